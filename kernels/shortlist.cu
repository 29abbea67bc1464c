// Fused log-softmax and top-k. CPU twin: `search::Shortlist`.
#include "rank.cuh"

INLINE int cost_of(float nats) { return __float2int_rn(fminf(nats * COST_PER_NAT, MAX_COST)); }

// logits: [all rows, row_stride] -> scores: [rows, len + 1], starting at `first_score`.
// `score_rows` gets each row's start and number of scores.
// Grid: ROWS_PER_BLOCK rows to a block, and a warp for each row. Few labels are ever within the
// beam, so each lane holds the best of its share, and scans that share again only when its label is
// taken.
KERNEL(ROWS_PER_BLOCK* WARP)
shortlist(u32 first_row, u32 rows, const float* logits, u32 row_stride, u32 labels,
          const bool* usable, u32 blank, u32 len, float beam, u32 first_score, Score* scores,
          ScoreRow* score_rows) {
  const u32 row = blockIdx.x * ROWS_PER_BLOCK + threadIdx.x / WARP, lane = threadIdx.x % WARP;
  if (row >= rows) return;
  logits += u64(first_row + row) * row_stride;

  float best = minus_infinity(), total = 0.0f;
  for (u32 label = lane; label < labels; label += WARP) best = fmaxf(best, logits[label]);
  best = warp_max(best);
  const float floor = best - beam;
  for (u32 label = lane; label < labels; label += WARP) {
    if (logits[label] >= floor) total += __expf(logits[label] - best);
  }
  const int normaliser = cost_of(logf(warp_sum(total)));

  const auto best_below = [&](u64 last) {
    u64 own_best = 0;
    for (u32 label = lane; label < labels; label += WARP) {
      const float logit = logits[label];
      const u64 rank = rank_of(logit, label);
      if (logit >= floor && rank < last && rank > own_best && (usable[label] || logit == best)) {
        own_best = rank;
      }
    }
    return own_best;
  };
  const u32 start = first_score + row * (len + 1);
  u32 count = 0;
  const auto add = [&](u32 label) {
    if (lane == 0) scores[start + count] = {label, normaliser + cost_of(best - logits[label])};
    ++count;
  };
  bool has_blank = false;
  for (u64 own_best = best_below(~0ull); count < len;) {
    u64 next = own_best;
    for (u32 step = WARP / 2; step > 0; step /= 2) {
      next = max(next, __shfl_xor_sync(WHOLE_WARP, next, step));
    }
    if (next == 0) break;
    add(label_of(next));
    has_blank |= label_of(next) == blank;
    if (own_best == next) own_best = best_below(next);
  }
  if (!has_blank) add(blank);
  if (lane == 0) score_rows[first_row + row] = {start, count};
}
