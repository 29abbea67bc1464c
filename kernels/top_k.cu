// Fused log-softmax and top-k, and the step of a beam search. CPU twin: `ops::top_k`.
#include "rank.cuh"

constexpr u32 MAX_LISTED = 512;
constexpr u32 LOADS = 4;
constexpr float LOWEST = -3.4028234e38f;

// Calls `take(place, rank)` for each of the best `k` of `count` ranks, none of which may be below
// `floor`. The ranks that reach the floor go into a list, where each finds its place by counting
// the better ones. If the list overflows, its k-th best becomes a higher floor for another try.
template <class RankAt, class Take>
INLINE void select_best(u32 count, u32 k, u64 floor, RankAt rank_at, Take take) {
  __shared__ u64 listed[MAX_LISTED], higher_floor;
  __shared__ u32 above_floor;
  for (;; floor = higher_floor) {
    if (threadIdx.x == 0) above_floor = 0;
    __syncthreads();
    for (u32 first = threadIdx.x; first < count; first += LOADS * blockDim.x) {
      u64 ranks[LOADS];
      for (u32 load = 0, i = first; load < LOADS; ++load, i += blockDim.x) {
        ranks[load] = i < count ? rank_at(i) : 0;
      }
      for (u32 load = 0; load < LOADS; ++load) {
        if (ranks[load] == 0 || ranks[load] < floor) continue;
        const u32 place = atomicAdd(&above_floor, 1);
        if (place < MAX_LISTED) listed[place] = ranks[load];
      }
    }
    __syncthreads();
    const bool fits = above_floor <= MAX_LISTED;
    const u32 len = min(above_floor, MAX_LISTED);
    for (u32 i = threadIdx.x; i < len; i += blockDim.x) {
      const u64 rank = listed[i];
      u32 better_count = 0;
      for (u32 j = 0; j < len; ++j) better_count += listed[j] > rank;
      if (fits && better_count < k) take(better_count, rank);
      if (!fits && better_count == k - 1) higher_floor = rank;
    }
    if (fits) return;
    __syncthreads();
  }
}

struct RowSummary {
  float best, log_total;
  // At least k logits reach this value, which is in the encoding of `ordered`.
  u32 floor;
};

// Finds a row's maximum, its softmax denominator and a floor for its top k, in one pass. Each warp
// finds a value that its share of the k logits reach, from its threads' best logits, and the floor
// is the lowest of those.
template <class LogitAt>
INLINE RowSummary summarise_row(u32 classes, u32 k, LogitAt logit_at) {
  float top = minus_infinity(), base = LOWEST, total = 0.0f;
  for (u32 first = threadIdx.x; first < classes; first += LOADS * blockDim.x) {
    float logits[LOADS];
    for (u32 load = 0, i = first; load < LOADS; ++load, i += blockDim.x) {
      logits[load] = i < classes ? logit_at(i) : minus_infinity();
    }
    for (const float logit : logits) top = fmaxf(top, logit);
    const float new_base = fmaxf(base, top);
    total *= __expf(base - new_base), base = new_base;
    for (const float logit : logits) total += __expf(logit - base);
  }

  const u32 warps = blockDim.x / WARP, lane = threadIdx.x % WARP;
  u32 floor = 0;
  for (u32 own = ordered(top), counted = 0; counted * warps < k;) {
    floor = __reduce_max_sync(WHOLE_WARP, own);
    counted += __popc(__ballot_sync(WHOLE_WARP, own == floor));
    if (own == floor) own = 0;
  }

  __shared__ float bases[WARP], totals[WARP];
  __shared__ u32 floors[WARP];
  const float warp_base = warp_max(base), warp_total = warp_sum(total * __expf(base - warp_base));
  if (const u32 warp = threadIdx.x / WARP; lane == 0) {
    bases[warp] = warp_base, totals[warp] = warp_total, floors[warp] = floor;
  }
  __syncthreads();
  const float best = warp_max(bases[lane % warps]);
  return {best, logf(warp_sum(lane < warps ? totals[lane] * __expf(bases[lane] - best) : 0.0f)),
          __reduce_min_sync(WHOLE_WARP, floors[lane % warps])};
}

// Rust twin: `cuda::operations::TopKLaunch`.
struct TopKLaunch {
  // [rows, row_stride], each beginning with its classes
  const void* logits;
  // [classes], [rows] and [rows]. Each may be null.
  const float *bias, *earned;
  const bool* finished;
  // [rows, k]
  float* scores;
  u32* labels;
  u32 classes, k, end, row_stride;
};

template <class Float>
INLINE void top_k(const TopKLaunch& launch) {
  const u32 row = blockIdx.x, k = launch.k;
  const float earned = launch.earned ? launch.earned[row] : 0.0f;
  const auto write_result = [&](u32 place, u32 label, float score) {
    launch.labels[u64(row) * k + place] = label;
    launch.scores[u64(row) * k + place] = earned + score;
  };
  if (launch.finished && launch.finished[row]) {
    const u32 place = threadIdx.x;
    if (place == 0) write_result(0, launch.end, 0.0f);
    else if (place < k) write_result(place, place - (place <= launch.end), minus_infinity());
    return;
  }
  const Float* logits = static_cast<const Float*>(launch.logits) + u64(row) * launch.row_stride;
  const float* bias = launch.bias;
  const auto logit_at = [=](u32 label) { return float(logits[label]) + (bias ? bias[label] : 0); };
  const RowSummary found = summarise_row(launch.classes, k, logit_at);
  select_best(
      launch.classes, k, u64(found.floor) << 32,
      [=](u32 label) { return rank_of(logit_at(label), label); },
      [&](u32 place, u64 rank) {
        write_result(place, label_of(rank), score_of(rank) - found.best - found.log_total);
      });
}

// Grid: a block for each row, of 64 to 1,024 threads. Shared: the list, 4 KB.
KERNEL(1024)
top_k_f32(const __grid_constant__ TopKLaunch launch) { top_k<float>(launch); }
KERNEL(1024)
top_k_f16(const __grid_constant__ TopKLaunch launch) { top_k<f16>(launch); }

// candidate_*: [items, beams, k] -> scores, labels, parents: [items, k]
// Grid: a block for each item. Shared: the list, 4 KB.
KERNEL(1024)
merge_beams(const float* candidate_scores, const u32* candidate_labels, u32 beams, u32 k,
            float* scores, u32* labels, u32* parents) {
  const u64 first_candidate = u64(blockIdx.x) * beams * k, first = u64(blockIdx.x) * k;
  select_best(
      beams * k, k, 0,
      [=](u32 candidate) {
        return rank_of(candidate_scores[first_candidate + candidate], candidate);
      },
      [=](u32 place, u64 rank) {
        scores[first + place] = score_of(rank);
        labels[first + place] = candidate_labels[first_candidate + label_of(rank)];
        parents[first + place] = label_of(rank) / k;
      });
}
