// Expanding the arcs of tokens into candidates. CPU twin: `search::round`.
#pragma once
#include "best_cost.cuh"
#include "histogram.cuh"

// Each thread proposes the moves of one token, if it has any. The cutoff tightens after each step.
// Pruning early, when the buffer is full, drops nothing that would have stayed.
INLINE void expand_arcs(Round& round, Moves moves, u32 source, int acoustic) {
  while (__syncthreads_or(moves.any())) {
    Candidate candidate = {{}, NO_COST, acoustic, source, NONE, NONE};
    while (moves.any() && candidate.cost == NO_COST) {
      candidate.move = moves.take();
      const int cost = round.sources[source].cost + candidate.move.weight + acoustic;
      if (cost <= cutoff(round)) candidate.cost = cost;
    }
    update_best_cost(round, candidate.cost);
    const bool in_beam = candidate.cost != NO_COST && candidate.cost <= cutoff(round);
    candidate.winner = block_append(in_beam, round.count);
    if (in_beam) round.candidates[candidate.winner] = candidate;
    if (round.count > 2 * round.limits.max_candidates) apply_max_candidates(round);
  }
}
