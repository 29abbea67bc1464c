// A total order for the labels of a row: by score, with ties going to the lower label.
// CPU twin: `ops::rank`.
#pragma once
#include "common.cuh"

// Returns an integer that compares as the scores do, with NaN above all.
INLINE u32 ordered(float score) {
  // The sum makes -0 into 0, and any NaN into a positive one.
  const u32 bits = __float_as_uint(score + 0.0f);
  return bits >> 31 ? ~bits : bits | 0x80000000u;
}

// Packs a score and its label into one number, of which higher is better.
INLINE u64 rank_of(float score, u32 label) { return u64(ordered(score)) << 32 | ~label; }

INLINE u32 label_of(u64 rank) { return ~u32(rank); }

INLINE float score_of(u64 rank) {
  const u32 bits = rank >> 32;
  return __uint_as_float(bits >> 31 ? bits & 0x7fffffffu : ~bits);
}

// Returns the best rank of each aligned group of `lanes` lanes.
template <u32 lanes = WARP>
INLINE u64 best_rank(u64 rank) {
  if constexpr (lanes == WARP) {
    const u32 score = __reduce_max_sync(WHOLE_WARP, u32(rank >> 32));
    return u64(score) << 32 | __reduce_max_sync(WHOLE_WARP, rank >> 32 == score ? u32(rank) : 0u);
  } else {
    for (u32 step = lanes / 2; step > 0; step /= 2) {
      rank = max(rank, __shfl_xor_sync(WHOLE_WARP, rank, step));
    }
    return rank;
  }
}
