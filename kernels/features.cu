// Log-mel features and their normalisation. CPU twin: `features::FeatureExtractor`.
#include "batch.cuh"

constexpr u32 FFT_STAGES = 9;
static_assert(FFT_LEN == 1 << FFT_STAGES);

// samples: pre-emphasised -> features: [hops, MEL_BINS]
// Grid: (window, group of HOPS_PER_BLOCK hops), a warp for each hop.
// Shared: one complex transform for each warp, 32 KB.
KERNEL(HOPS_PER_BLOCK* WARP)
log_mel(const Window* windows, const float* samples, const float* hann, const float2* twiddles,
        const u32* filter_starts, const u32* filter_offsets, const float* filter_weights,
        float* features) {
  __shared__ float2 transforms[HOPS_PER_BLOCK][FFT_LEN];
  const Window window = windows[blockIdx.x];
  const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const u32 hop = blockIdx.y * HOPS_PER_BLOCK + warp;
  if (hop >= window.hops) return;

  // Decimation in frequency: samples go in in order, and bins come out in bit-reversed order.
  float2* points = transforms[warp];
  const float* frame = samples + window.first_sample + hop * SAMPLES_PER_HOP;
  for (u32 i = lane; i < FFT_LEN; i += WARP) {
    points[i] = {i < ANALYSIS_SAMPLES ? frame[i] * hann[i] : 0.0f, 0.0f};
  }
  __syncwarp();
#pragma unroll
  for (u32 half = FFT_LEN / 2; half > 0; half /= 2) {
    for (u32 pair = lane; pair < FFT_LEN / 2; pair += WARP) {
      const u32 offset = pair % half, low = 2 * pair - offset;
      const float2 a = points[low], b = points[low + half];
      const float2 twiddle = twiddles[offset * (FFT_LEN / 2 / half)];
      const float2 d = {a.x - b.x, a.y - b.y};
      points[low] = {a.x + b.x, a.y + b.y};
      points[low + half] = {d.x * twiddle.x - d.y * twiddle.y, d.x * twiddle.y + d.y * twiddle.x};
    }
    __syncwarp();
  }

  for (u32 filter = lane; filter < MEL_BINS; filter += WARP) {
    float energy = 0.0f;
    u32 bin = filter_starts[filter];
    for (u32 i = filter_offsets[filter]; i < filter_offsets[filter + 1]; ++i, ++bin) {
      const float2 point = points[__brev(bin) >> (32 - FFT_STAGES)];
      energy += filter_weights[i] * (point.x * point.x + point.y * point.y);
    }
    features[u64(window.first_hop + hop) * MEL_BINS + filter] = logf(energy + LOG_GUARD);
  }
}

struct Moments {
  double hops, sum, squares;

  INLINE Moments operator+(const Moments& other) const {
    return {hops + other.hops, sum + other.sum, squares + other.squares};
  }
};

// Returns the moments of this thread's bin over hops [first, end). Every thread of the block must
// call it.
INLINE Moments measure(const float* column, u32 first, u32 end) {
  __shared__ double2 parts[HOP_GROUPS][MEL_BINS];
  const u32 bin = threadIdx.x % MEL_BINS, group = threadIdx.x / MEL_BINS;
  double2 part = {0.0, 0.0};
  for (u32 hop = first + group; hop < end; hop += HOP_GROUPS) {
    const double value = column[hop * MEL_BINS];
    part = {part.x + value, part.y + value * value};
  }
  parts[group][bin] = part;
  __syncthreads();
  Moments total = {double(end - first), 0.0, 0.0};
  for (u32 i = 0; i < HOP_GROUPS; ++i)
    total = total + Moments{0.0, parts[i][bin].x, parts[i][bin].y};
  __syncthreads();
  return total;
}

// features: [hops, MEL_BINS], in place
// Grid: a block for each lane, which takes its windows in turn. Block: HOP_GROUPS x MEL_BINS.
// Shared: 10 KB for 80 bins.
KERNEL(HOP_GROUPS* MEL_BINS)
normalise_features(const Lane* lanes, const Window* windows, float* features) {
  const Lane lane = lanes[blockIdx.x];
  const u32 bin = threadIdx.x % MEL_BINS, group = threadIdx.x / MEL_BINS;
  double* saved = lane.statistics;
  if (lane.windows == 0) return;

  Moments past = {0.0, 0.0, 0.0};
  if (saved) past = {saved[0], saved[1 + 2 * bin], saved[2 + 2 * bin]};
  for (u32 i = 0; i < lane.windows; ++i) {
    const Window window = windows[lane.first_window + i];
    float* column = features + u64(window.first_hop) * MEL_BINS + bin;
    const u32 lead_hops = window.lead_frames * HOPS_PER_FRAME;
    Moments committed = measure(column, lead_hops, window.committed_end_hop);
    if (!window.starts_afresh) committed = past + committed;
    const Moments whole = committed + measure(column, window.committed_end_hop, window.hops);

    const double mean = whole.sum / whole.hops;
    const double variance = fmax(whole.squares - whole.sum * mean, 0.0) / (whole.hops - 1.0);
    const float gain = 1.0f / (float(sqrt(variance)) + DEVIATION_GUARD);
    for (u32 hop = group; hop < window.hops; hop += HOP_GROUPS) {
      column[hop * MEL_BINS] = (column[hop * MEL_BINS] - float(mean)) * gain;
    }
    if (window.committed_end_hop == lead_hops) continue;
    const double keep = fmin(PAST_HOPS / committed.hops, 1.0);
    past = {committed.hops * keep, committed.sum * keep, committed.squares * keep};
  }
  if (saved && group == 0) {
    if (bin == 0) saved[0] = past.hops;
    saved[1 + 2 * bin] = past.sum;
    saved[2 + 2 * bin] = past.squares;
  }
}
