// Pruning to a number of candidates, by a histogram of their costs. CPU twin: `search::round`.
#pragma once
#include "token.cuh"

// Of the candidates that are their own winner, drops all but the best `keep`. There must be more
// than that, with costs in [low, low + span).
//
// A histogram of costs finds the bin in which the limit falls. That bin is split again until it
// holds few candidates or one cost, and those are ranked against each other.
__device__ __noinline__ void keep_best(Candidate* candidates, u32 count, u32 keep, int low,
                                       u32 span, const Token* sources, u32* undecided) {
  __shared__ u32 histogram[SEARCH_THREADS];
  const auto in_range = [&](u32 i) {
    return i < count && candidates[i].winner == i && u32(candidates[i].cost - low) < span;
  };
  for (u32 in_bin = count; in_bin > WARP && span > 1;) {
    const u32 bin_width = (span + SEARCH_THREADS - 1) / SEARCH_THREADS;
    histogram[threadIdx.x] = 0;
    __syncthreads();
    FOR_EACH(i, count) {
      if (in_range(i)) atomicAdd(&histogram[u32(candidates[i].cost - low) / bin_width], 1);
    }
    __syncthreads();
    u32 total = 0;
    const u32 own = histogram[threadIdx.x], before = block_append(own, total);
    const bool holds_limit = before < keep && keep <= before + own;
    const u32 skipped = block_sum(holds_limit ? threadIdx.x * bin_width : 0);
    keep -= block_sum(holds_limit ? before : 0);
    in_bin = block_sum(holds_limit ? own : 0);
    low += skipped;
    span = min(bin_width, span - skipped);
  }

  u32 len = 0;
  FOR_EACH_IN_STEP(i, count) {
    const bool listed = in_range(i);
    const u32 place = block_append(listed, len);
    if (listed) undecided[place] = i;
    if (i < count && candidates[i].winner == i && candidates[i].cost >= low + int(span)) {
      candidates[i].winner = NONE;
    }
  }
  __syncthreads();
  FOR_EACH(i, len) {
    Candidate& own = candidates[undecided[i]];
    u32 better = 0;
    for (u32 j = 0; j < len; ++j) better += precedes(candidates[undecided[j]], own, sources);
    if (better >= keep) own.winner = NONE;
  }
  __syncthreads();
}

// Drops the candidates above `best + beam`, and all but the best `most`. Returns how many are left.
__device__ __noinline__ u32 prune_candidates(Candidate* candidates, u32 count, u32 most, int best,
                                             int beam, const Token* sources, u32* scratch) {
  u32 in_beam = 0;
  FOR_EACH(i, count) {
    if (candidates[i].cost <= best + beam) ++in_beam;
    else candidates[i].winner = NONE;
  }
  in_beam = block_sum(in_beam);
  if (in_beam > most) keep_best(candidates, count, most, best, beam + 1, sources, scratch);

  // Compacting in place is safe, because no candidate moves to a higher index, and each step reads
  // before its barrier and writes after it.
  u32 len = 0;
  FOR_EACH_IN_STEP(i, count) {
    const bool kept = i < count && candidates[i].winner != NONE;
    Candidate candidate;
    if (kept) candidate = candidates[i];
    candidate.winner = block_append(kept, len);
    if (kept) candidates[candidate.winner] = candidate;
  }
  __syncthreads();
  return len;
}

INLINE void apply_max_candidates(Round& round) {
  __syncthreads();
  round.count = prune_candidates(round.candidates, round.count, round.limits.max_candidates,
                                 round.best, round.limits.beam, round.sources, round.scratch);
}
