// Recombining the candidates that have the same key, in a hashmap with open addressing. The hashmap
// is in shared memory if SHARED_SLOTS are enough. CPU twin: `search::round`.
#pragma once
#include "best_cost.cuh"

// Finds each candidate's winner, which is the best candidate with the same key. Returns the number
// of winners.
INLINE u32 recombine(Round& round) {
  __shared__ u32 shared_table[SHARED_SLOTS];
  const u32 slots = 1u << (32 - __clz(2 * round.count - 1));
  u32* table = slots <= SHARED_SLOTS ? shared_table : round.scratch;
  FOR_EACH(slot, slots) table[slot] = NONE;
  __syncthreads();

  FOR_EACH(i, round.count) {
    Candidate& own = round.candidates[i];
    own.winner = NONE;
    if (own.cost > cutoff(round)) continue;
    // Once a slot is taken its key never changes: only a better candidate with that key enters.
    u32 slot = own.move.key.hash() & (slots - 1), held;
    while ((held = atomicCAS(&table[slot], NONE, i)) != NONE &&
           round.candidates[held].move.key != own.move.key) {
      slot = (slot + 1) & (slots - 1);
    }
    while (held != NONE && precedes(own, round.candidates[held], round.sources)) {
      const u32 found = atomicCAS(&table[slot], held, i);
      held = found == held ? NONE : found;
    }
    own.winner = slot;
  }
  __syncthreads();

  u32 winners = 0;
  FOR_EACH(i, round.count) {
    u32& winner = round.candidates[i].winner;
    if (winner != NONE) winner = table[winner];
    winners += winner == i;
  }
  return block_sum(winners);
}
