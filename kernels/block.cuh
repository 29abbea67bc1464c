// Reductions and scans over a block of the search. Every thread must make each call, and each is
// also a barrier. Their results are the same in every thread, so the search's counts live in
// registers, and its control flow is uniform.
#pragma once
#include "common.cuh"

constexpr u32 SEARCH_WARPS = SEARCH_THREADS / WARP;

// Loops over this thread's share of [0, count).
#define FOR_EACH(index, count) \
  for (u32 index = threadIdx.x; index < (count); index += SEARCH_THREADS)
// Like FOR_EACH, but every thread runs the same number of iterations, so the body may have
// barriers. `index` may pass `count` in the last iteration.
#define FOR_EACH_IN_STEP(index, count) \
  for (u32 index = threadIdx.x; index - threadIdx.x < (count); index += SEARCH_THREADS)

// Gives every thread the value of each warp's last lane.
INLINE void exchange(int value, int (&values)[SEARCH_WARPS]) {
  __shared__ int slots[SEARCH_WARPS];
  if (threadIdx.x % WARP == WARP - 1) slots[threadIdx.x / WARP] = value;
  __syncthreads();
  for (u32 warp = 0; warp < SEARCH_WARPS; ++warp) values[warp] = slots[warp];
  __syncthreads();
}

INLINE int block_min(int value) {
  int least[SEARCH_WARPS];
  exchange(__reduce_min_sync(WHOLE_WARP, value), least);
  for (u32 warp = 0; warp < SEARCH_WARPS; ++warp) value = min(value, least[warp]);
  return value;
}

INLINE int block_max(int value) { return -block_min(-value); }

// Returns the inclusive prefix sum over the warp's lanes.
INLINE u32 warp_scan(bool flag) {
  return __popc(__ballot_sync(WHOLE_WARP, flag) << (WARP - 1 - threadIdx.x % WARP));
}

INLINE u32 warp_scan(u32 through) {
  for (u32 step = 1; step < WARP; step *= 2) {
    const u32 before = __shfl_up_sync(WHOLE_WARP, through, step);
    if (threadIdx.x % WARP >= step) through += before;
  }
  return through;
}

// Reserves `count` places at the end of a list of length `len`, in the order of threads, and
// returns the first of them.
template <class Count>
INLINE u32 block_append(Count count, u32& len) {
  const u32 through = warp_scan(count);
  int totals[SEARCH_WARPS];
  exchange(through, totals);
  u32 place = len + through - count;
  for (u32 warp = 0; warp < SEARCH_WARPS; ++warp) {
    if (warp < threadIdx.x / WARP) place += totals[warp];
    len += totals[warp];
  }
  return place;
}

INLINE u32 block_sum(u32 count) {
  int sums[SEARCH_WARPS];
  exchange(__reduce_add_sync(WHOLE_WARP, count), sums);
  u32 total = 0;
  for (const int sum : sums) total += sum;
  return total;
}

// Adds to a counter that all blocks share, and returns its previous value to every thread.
INLINE u32 block_take(u32* counter, u32 count) {
  return block_sum(threadIdx.x == 0 ? atomicAdd(counter, count) : 0);
}
