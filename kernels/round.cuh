// The end of a round: choosing its tokens, and writing them and their links.
// CPU twin: `search::round`.
//
// The stages before that each have a file: `expand_arcs.cuh`, `best_cost.cuh`, `hashmap.cuh` and
// `histogram.cuh`. All of them run in the one launch of `search.cu`.
#pragma once
#include "expand_arcs.cuh"
#include "hashmap.cuh"

// Picks the round's tokens. Returns whether `max_active` dropped any.
INLINE bool choose_tokens(Round& round, u32 max_active) {
  if (round.count > round.limits.max_candidates) apply_max_candidates(round);
  const bool crowded = recombine(round) > max_active;
  if (crowded) keep_best(round.candidates, round.count, max_active, round.best, round.limits.beam + 1, round.sources, round.scratch);
  return crowded;
}

INLINE void write_links(Round& round, u32 frames, Link* links, u32& link_count) {
  constexpr u32 WANTED = 0;
  FOR_EACH(i, round.count) {
    Candidate& own = round.candidates[i];
    if (own.winner == NONE) continue;
    Candidate& winner = round.candidates[own.winner];
    // A token that stays needs a new node only if another link joins it there.
    const bool wanted =
        own.winner == i ? own.move.kind != STAY
                        : winner.winner != NONE && own.cost - winner.cost <= round.limits.lattice_beam;
    if (wanted) own.link = winner.link = WANTED;
  }
  __syncthreads();
  FOR_EACH_IN_STEP(i, round.count) {
    const bool wanted = i < round.count && round.candidates[i].link == WANTED;
    const u32 place = block_append(wanted, link_count);
    if (wanted) round.candidates[i].link = place;
  }
  __syncthreads();
  FOR_EACH(i, round.count) {
    const Candidate& own = round.candidates[i];
    if (own.link == NONE) continue;
    const Candidate& winner = round.candidates[own.winner];
    links[own.link] = {round.sources[own.source].node, winner.link,   frames,
                       own.move.label,           own.move.kind, own.move.output,
                       own.move.weight,          own.acoustic,  own.cost - winner.cost};
  }
}

INLINE u32 write_tokens(const Round& round, Token* tokens) {
  u32 len = 0;
  FOR_EACH_IN_STEP(i, round.count) {
    const bool kept = i < round.count && round.candidates[i].winner == i;
    const u32 place = block_append(kept, len);
    if (!kept) continue;
    const Candidate& own = round.candidates[i];
    tokens[place] = {own.move.key, own.cost - round.best,
                     own.link == NONE ? round.sources[own.source].node : own.link};
  }
  __syncthreads();
  return len;
}
