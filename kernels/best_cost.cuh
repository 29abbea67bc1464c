// The best cost of a round, and the cutoff that the beam sets above it.
// CPU twin: `search::round`.
//
// There is no separate pass to estimate the cutoff. Labels are proposed best first, and the cutoff
// tightens as each block's worth of candidates is scored.
#pragma once
#include "token.cuh"

// Starts a round over `tokens`, with a cutoff that lets any candidate in.
INLINE void begin_round(Round& round, const Token* tokens) {
  round.sources = tokens;
  round.count = 0;
  round.best = NO_COST - round.limits.beam;
}

// A candidate that costs more than this is dropped.
INLINE int cutoff(const Round& round) { return round.best + round.limits.beam; }

// Each thread passes the cost of one candidate, or NO_COST.
INLINE void update_best_cost(Round& round, int cost) {
  round.best = min(round.best, block_min(cost));
}
