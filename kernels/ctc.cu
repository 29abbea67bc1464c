// CTC's loss and gradient. CPU twin: `ops::ctc::cpu`, which explains the recursion.
#include "common.cuh"

// Posteriors are summed in fixed point, so that the order of addition does not matter. This value
// stands for a probability of 1.
constexpr float FIXED_POINT_ONE = 1 << 30;
constexpr u32 TILE_CLASSES = 2048;
// How many frames ahead a sweep loads its inputs.
constexpr u32 PREFETCH_FRAMES = 4;

// Rust twin: `ops::ctc::plan::CtcItem`.
struct Item {
  u64 first_cell;
  u32 first_row, row_step, frames, first_label, labels, padding;

  INLINE u32 row(u32 frame) const { return first_row + frame * row_step; }
};

struct __align__(16) Row {
  float best, log_total, blank;
  u32 item;

  INLINE float log_probability(float logit) const { return logit - best - log_total; }
};

// Rust twin: `cuda::operations::CtcLaunch`.
struct CtcLaunch {
  // [row_count, classes]
  const float* logits;
  float* gradient;
  const Item* items;
  const u32* labels;
  // Each item's log-probability.
  double* totals;
  // Each item's loss, or null.
  float* losses;
  Row* rows;
  // [2 directions, 2, row_count]: the scores of a strip's last label, which the next strip of the
  // sweep reads.
  double* edges;
  // For each direction, each item's [frames, labels]. Null if no gradient is wanted.
  double* trellis[2];
  u32 item_count, row_count, classes, blank;
};

INLINE u32 item_of(const CtcLaunch& batch, u32 row) {
  if (batch.items[0].row_step > 1) return row % batch.item_count;
  u32 first = 0;
  for (u32 end = batch.item_count; end - first > 1;) {
    const u32 middle = (first + end) / 2;
    (batch.items[middle].first_row <= row ? first : end) = middle;
  }
  return first;
}

// Grid: a warp for each row.
KERNEL(CTC_THREADS)
ctc_normalise(const __grid_constant__ CtcLaunch batch) {
  const u32 row = blockIdx.x * (CTC_THREADS / WARP) + threadIdx.x / WARP, lane = threadIdx.x % WARP;
  if (row >= batch.row_count) return;
  const float* logits = batch.logits + u64(row) * batch.classes;
  float best = minus_infinity(), total = 0.0f;
#pragma unroll 8
  for (u32 label = lane; label < batch.classes; label += WARP) best = fmaxf(best, logits[label]);
  best = warp_max(best);
#pragma unroll 8
  for (u32 label = lane; label < batch.classes; label += WARP) total += expf(logits[label] - best);
  Row own = {best, logf(warp_sum(total)), 0.0f, item_of(batch, row)};
  own.blank = own.log_probability(logits[batch.blank]);
  if (lane == 0) batch.rows[row] = own;
}

// The log-probabilities grow with the frames, and need doubles. The term that is added to the
// larger one is below 1, so a float is enough for it.
INLINE double log_add(double a, double b) {
  const double high = a > b ? a : b, low = a > b ? b : a;
  return low == minus_infinity() ? high : high + __logf(1.0f + __expf(float(low - high)));
}

// What a thread reads for one frame.
struct Fetched {
  Row row;
  float logit;
  double edge;
};

// Runs the recursion over all of an item's frames for one strip, which is a run of its (blank,
// label) pairs with a thread for each.
INLINE void sweep_strip(const CtcLaunch& batch, const Item& item, u32 strip, bool is_backward) {
  __shared__ double passed[2][MAX_STRIP_PAIRS];
  const u32 pair = strip * blockDim.x + threadIdx.x;
  const bool has_label = pair < item.labels;
  const u32 place = is_backward ? item.labels - 1 - pair : pair;
  const u32* labels = batch.labels + item.first_label;
  const u32 label = has_label ? labels[place] : batch.blank;
  const bool may_skip =
      has_label && pair > 0 && label != labels[is_backward ? place + 1 : place - 1];
  const auto edges = [&](u32 strip) {
    return batch.edges + u64(2 * is_backward + strip % 2) * batch.row_count;
  };
  const auto frame_at = [&](u32 step) { return is_backward ? item.frames - 1 - step : step; };
  const auto fetch = [&](u32 step) -> Fetched {
    if (step >= item.frames) return {};
    const u32 row = item.row(frame_at(step));
    const bool has_edge = threadIdx.x == 0 && strip > 0;
    return {batch.rows[row], batch.logits[u64(row) * batch.classes + label],
            has_edge ? edges(strip - 1)[row] : minus_infinity()};
  };

  Fetched fetched[PREFETCH_FRAMES];
  for (u32 step = 0; step < PREFETCH_FRAMES; ++step) fetched[step] = fetch(step);
  double* const cells = batch.trellis[is_backward];
  double in_blank = pair == 0 ? 0.0 : minus_infinity();
  double in_label = minus_infinity(), in_label_before = minus_infinity();
  for (u32 first = 0; first < item.frames; first += PREFETCH_FRAMES) {
#pragma unroll
    for (u32 slot = 0; slot < PREFETCH_FRAMES; ++slot) {
      const u32 step = first + slot, frame = frame_at(step);
      if (step >= item.frames) break;
      const Fetched now = fetched[slot];
      fetched[slot] = fetch(step + PREFETCH_FRAMES);

      const double to_blank = log_add(in_blank, in_label_before);
      const double to_label = log_add(in_label, may_skip ? to_blank : in_blank);
      in_blank = to_blank + now.row.blank;
      in_label = to_label + now.row.log_probability(now.logit);
      if (cells && has_label) {
        cells[item.first_cell + u64(frame) * item.labels + place] =
            is_backward ? to_label : in_label;
      }
      if (threadIdx.x + 1 == blockDim.x && has_label) edges(strip)[item.row(frame)] = in_label;
      passed[slot % 2][threadIdx.x] = in_label;
      __syncthreads();
      in_label_before = threadIdx.x == 0 ? now.edge : passed[slot % 2][threadIdx.x - 1];
    }
  }
  if (pair == item.labels && !is_backward) {
    const double total = log_add(in_blank, in_label_before);
    batch.totals[blockIdx.x] = total;
    if (batch.losses) batch.losses[blockIdx.x] = -total;
  }
  __syncthreads();
}

// Grid: [items, directions]. An item with more pairs than the block has threads takes several
// strips, so its length has no limit. Shared: two doubles for each thread.
KERNEL(MAX_STRIP_PAIRS)
ctc_sweep(const __grid_constant__ CtcLaunch batch) {
  const Item item = batch.items[blockIdx.x];
  for (u32 strip = 0; strip <= item.labels / blockDim.x; ++strip) {
    sweep_strip(batch, item, strip, blockIdx.y == 1);
  }
}

// Grid: a block for each row. Shared: the posteriors of a tile of classes, 8 KB.
KERNEL(CTC_THREADS)
ctc_gradient(const __grid_constant__ CtcLaunch batch) {
  __shared__ u32 posteriors[TILE_CLASSES], all_labels;
  const Row row = batch.rows[blockIdx.x];
  const Item item = batch.items[row.item];
  const u32 frame = (blockIdx.x - item.first_row) / item.row_step;
  const double total = batch.totals[row.item];
  const float* logits = batch.logits + u64(blockIdx.x) * batch.classes;
  float* gradient = batch.gradient + u64(blockIdx.x) * batch.classes;
  if (frame >= item.frames || !(total > minus_infinity())) {
    for (u32 i = threadIdx.x; i < batch.classes; i += CTC_THREADS) gradient[i] = 0.0f;
    return;
  }

  const u64 first_cell = item.first_cell + u64(frame) * item.labels;
  if (threadIdx.x == 0) all_labels = 0;
  for (u32 first = 0; first < batch.classes; first += TILE_CLASSES) {
    const u32 count = min(TILE_CLASSES, batch.classes - first);
    for (u32 i = threadIdx.x; i < count; i += CTC_THREADS) posteriors[i] = 0;
    __syncthreads();
    u32 sum = 0;
    for (u32 place = threadIdx.x; place < item.labels; place += CTC_THREADS) {
      const u32 i = batch.labels[item.first_label + place] - first;
      if (i >= count) continue;
      const u64 cell = first_cell + place;
      const float nats = batch.trellis[0][cell] + batch.trellis[1][cell] - total;
      const u32 posterior = __float2uint_rn(FIXED_POINT_ONE * __expf(fminf(nats, 0.0f)));
      if (posterior > 0) atomicAdd(&posteriors[i], posterior);
      sum += posterior;
    }
    if (sum > 0) atomicAdd(&all_labels, sum);
    __syncthreads();
#pragma unroll 4
    for (u32 i = threadIdx.x; i < count; i += CTC_THREADS) {
      if (first + i == batch.blank) continue;
      gradient[first + i] =
          expf(row.log_probability(logits[first + i])) - posteriors[i] / FIXED_POINT_ONE;
    }
  }
  if (threadIdx.x == 0)
    gradient[batch.blank] = expf(row.blank) - (1.0f - all_labels / FIXED_POINT_ONE);
}
