// Log-mel features and their normalisation. CPU twin: `features::FeatureExtractor`.
#include "batch.cuh"

constexpr u32 FFT_STAGES = 9;
static_assert(FFT_LEN == 1 << FFT_STAGES);

constexpr u32 LANE_POINTS = FFT_LEN / WARP;

INLINE float2 rotated(float2 point, float2 by) {
  return {point.x * by.x - point.y * by.y, point.x * by.y + point.y * by.x};
}

// A warp's Fourier transform, by decimation in frequency. A lane's point i is number WARP * i +
// lane. Samples go in in order, and bins come out in bit-reversed order.
INLINE void transform(float2 (&points)[LANE_POINTS], const float2* twiddles) {
  const u32 lane = threadIdx.x % WARP;
#pragma unroll
  for (u32 half = LANE_POINTS / 2; half > 0; half /= 2) {
#pragma unroll
    for (u32 pair = 0; pair < LANE_POINTS / 2; ++pair) {
      const u32 offset = pair % half, low = 2 * pair - offset;
      const float2 a = points[low], b = points[low + half];
      const float2 twiddle = __ldg(twiddles + (WARP * offset + lane) * (LANE_POINTS / 2 / half));
      points[low] = {a.x + b.x, a.y + b.y};
      points[low + half] = rotated({a.x - b.x, a.y - b.y}, twiddle);
    }
  }
  // In the later stages, the two points of a pair are in different lanes.
#pragma unroll
  for (u32 half = WARP / 2; half > 0; half /= 2) {
    const float sign = lane & half ? -1.0f : 1.0f;
    const float2 twiddle = __ldg(twiddles + (lane & half ? lane % half * (FFT_LEN / 2 / half) : 0));
#pragma unroll
    for (float2& own : points) {
      own = rotated({__shfl_xor_sync(WHOLE_WARP, own.x, half) + sign * own.x,
                     __shfl_xor_sync(WHOLE_WARP, own.y, half) + sign * own.y},
                    twiddle);
    }
  }
}

// The padding puts the bins that a warp writes together in different banks.
struct Spectrum {
  float2 bins[FFT_LEN + FFT_LEN / WARP];

  INLINE float2& operator[](u32 bin) { return bins[bin + bin / WARP]; }
};

// One transform takes two hops, as its real and its imaginary part.
//
// samples: pre-emphasised -> features: [hops, MEL_BINS]
// Grid: (window, group of HOPS_PER_BLOCK hops), a warp for each two hops.
// Shared: a spectrum for each warp, 17 KB.
KERNEL(HOPS_PER_BLOCK / 2 * WARP)
log_mel(const Window* windows, const float* samples, const float* hann, const float2* twiddles,
        const u32* filter_starts, const u32* filter_offsets, const float* filter_weights,
        float* features) {
  __shared__ Spectrum spectra[HOPS_PER_BLOCK / 2];
  const Window window = windows[blockIdx.x];
  const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
  const u32 hop = blockIdx.y * HOPS_PER_BLOCK + 2 * warp;
  if (hop >= window.hops) return;
  const bool has_second = hop + 1 < window.hops;

  const float* first = samples + window.first_sample + hop * SAMPLES_PER_HOP;
  const float* second = has_second ? first + SAMPLES_PER_HOP : first;
  float2 points[LANE_POINTS] = {};
#pragma unroll
  for (u32 i = 0; i < LANE_POINTS; ++i) {
    const u32 at = WARP * i + lane;
    if (at < ANALYSIS_SAMPLES) points[i] = {first[at] * hann[at], second[at] * hann[at]};
  }
  transform(points, twiddles);
  Spectrum& spectrum = spectra[warp];
#pragma unroll
  for (u32 i = 0; i < LANE_POINTS; ++i) {
    spectrum[__brev(WARP * i + lane) >> (32 - FFT_STAGES)] = points[i];
  }
  __syncwarp();

  // Each hop's bin follows from the joint bin and its mirror image. Their two powers replace it.
  for (u32 bin = lane; bin <= FFT_LEN / 2; bin += WARP) {
    const float2 own = spectrum[bin], mirrored = spectrum[(FFT_LEN - bin) % FFT_LEN];
    const auto power = [](float x, float y) { return 0.25f * (x * x + y * y); };
    spectrum[bin] = {power(own.x + mirrored.x, own.y - mirrored.y),
                     power(own.x - mirrored.x, own.y + mirrored.y)};
  }
  __syncwarp();

  features += u64(window.first_hop + hop) * MEL_BINS;
  for (u32 filter = lane; filter < MEL_BINS; filter += WARP) {
    float2 energy = {};
    u32 bin = filter_starts[filter];
    for (u32 i = filter_offsets[filter], end = filter_offsets[filter + 1]; i < end; ++i, ++bin) {
      const float2 power = spectrum[bin];
      energy = {energy.x + filter_weights[i] * power.x, energy.y + filter_weights[i] * power.y};
    }
    features[filter] = logf(energy.x + LOG_GUARD);
    if (has_second) features[MEL_BINS + filter] = logf(energy.y + LOG_GUARD);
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
