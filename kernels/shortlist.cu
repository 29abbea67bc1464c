// Fused log-softmax and top-k. CPU twin: `search::Shortlist`.
#include "common.cuh"

// Orders labels by logit, and equal logits by the lower label.
INLINE u64 rank_of(float logit, u32 label) {
  const u32 bits = __float_as_uint(logit);
  return u64(bits >> 31 ? ~bits : bits | 0x80000000u) << 32 | ~label;
}

// logits: [rows, row_stride] -> scores: [rows, len + 1], of which `score_rows` says how many count
// Grid: ROWS_PER_BLOCK rows to a block, a warp for each. Few labels are ever within the beam, so
// the warp scans the row, which stays in its cache, once for each.
KERNEL(ROWS_PER_BLOCK * WARP)
shortlist(u32 rows, const float* logits, u32 row_stride, u32 labels, u32 blank, u32 len, float beam,
          Score* scores, ScoreRow* score_rows) {
  const u32 row = blockIdx.x * ROWS_PER_BLOCK + threadIdx.x / WARP, lane = threadIdx.x % WARP;
  if (row >= rows) return;
  logits += u64(row) * row_stride;

  float best = minus_infinity(), total = 0.0f;
  for (u32 label = lane; label < labels; label += WARP) best = fmaxf(best, logits[label]);
  best = warp_max(best);
  for (u32 label = lane; label < labels; label += WARP) total += __expf(logits[label] - best);
  const float log_total = logf(warp_sum(total));

  const u32 start = row * (len + 1);
  u32 count = 0;
  const auto add = [&](u32 label) {
    const float cost = fminf((best - logits[label] + log_total) * COST_PER_NAT, MAX_COST);
    if (lane == 0) scores[start + count] = {label, __float2int_rn(cost)};
    ++count;
  };
  bool has_blank = false;
  for (u64 last = ~0ull; count < len;) {
    u64 next = 0;
    for (u32 label = lane; label < labels; label += WARP) {
      const u64 rank = rank_of(logits[label], label);
      if (rank < last && rank > next && logits[label] >= best - beam) next = rank;
    }
    for (u32 step = WARP / 2; step > 0; step /= 2) next = max(next, __shfl_xor_sync(WHOLE_WARP, next, step));
    if (next == 0) break;
    add(~u32(next));
    has_blank |= ~u32(next) == blank;
    last = next;
  }
  if (!has_blank) add(blank);
  if (lane == 0) score_rows[row] = {start, count};
}
