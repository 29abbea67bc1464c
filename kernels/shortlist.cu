// Fused log-softmax and top-k. CPU twin: `search::Shortlist`.
#include "rank.cuh"

INLINE int cost_of(float nats) { return __float2int_rn(fminf(nats * COST_PER_NAT, MAX_COST)); }

// logits: [all rows, row_stride] -> scores: [rows, len + 1], starting at `first_score`.
// `score_rows` gets each row's start and number of scores.
// Grid: ROWS_PER_BLOCK rows to a block, and a warp for each row. Each lane holds the best label of
// one share of the row. When that is taken, the whole warp scans that share again.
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
  const u32 share_len = (labels + WARP - 1) / WARP;
  // It has a bit for each share with a label within the beam.
  u32 near_shares = 0;
  for (u32 label = lane; label < labels; label += WARP) {
    if (!(logits[label] >= floor)) continue;
    total += __expf(logits[label] - best);
    near_shares |= 1u << label / share_len;
  }
  const int normaliser = cost_of(logf(warp_sum(total)));

  u64 own_best = 0;
  const auto find_best_below = [&](u32 share, u64 last) {
    u64 found = 0;
    const u32 end = min((share + 1) * share_len, labels);
    for (u32 label = share * share_len + lane; label < end; label += WARP) {
      const float logit = logits[label];
      const u64 rank = rank_of(logit, label);
      if (logit >= floor && rank < last && (usable[label] || logit == best))
        found = max(found, rank);
    }
    found = best_rank(found);
    if (lane == share) own_best = found;
  };
  for (u32 rest = __reduce_or_sync(WHOLE_WARP, near_shares); rest; rest &= rest - 1) {
    find_best_below(__ffs(rest) - 1, ~0ull);
  }
  const u32 start = first_score + row * (len + 1);
  u32 count = 0;
  const auto add = [&](u32 label) {
    if (lane == 0) scores[start + count] = {label, normaliser + cost_of(best - logits[label])};
    ++count;
  };
  bool has_blank = false;
  for (u64 next; count < len && (next = best_rank(own_best)) != 0;) {
    add(label_of(next));
    has_blank |= label_of(next) == blank;
    find_best_below(__ffs(__ballot_sync(WHOLE_WARP, own_best == next)) - 1, next);
  }
  if (!has_blank) add(blank);
  if (lane == 0) score_rows[first_row + row] = {start, count};
}
