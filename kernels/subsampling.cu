// The 3 by 3 convolutions of stride 2 that turn hops into frames. The pointwise ones between them
// are matrix products. CPU twin: `acoustic::cpu::subsampling`.
#include "batch.cuh"

INLINE int halved(int len) { return (len + 1) / 2; }

// The first convolution, its ReLU and the first depthwise convolution. They are fused, because the
// feature map between them would be the largest tensor of the network.
//
// features: [hops, MEL_BINS] -> out: [quarters, MEL_BINS / 4, CHANNELS]
// Grid: (window, time of the output), a thread for each channel. Shared: 7 hops, 2 KB.
KERNEL(CHANNELS)
subsample_twice(const Window* windows, const float* features, const float* first_weights,
                const float* first_bias, const float* weights, const float* bias, bf16* out) {
  // Column 0 is the padding before the lowest bin.
  __shared__ __align__(16) float hops[7][MEL_BINS + 4];
  const Window window = windows[blockIdx.x];
  const int time = blockIdx.y, halves = halved(window.hops);
  if (time >= halved(halves)) return;

  for (u32 i = threadIdx.x; i < 7 * (MEL_BINS + 1); i += CHANNELS) {
    const int row = i / (MEL_BINS + 1), column = i % (MEL_BINS + 1), hop = 4 * time - 3 + row;
    const bool inside = column > 0 && hop >= 0 && hop < int(window.hops);
    hops[row][column] = inside ? features[u64(window.first_hop + hop) * MEL_BINS + column - 1] : 0;
  }
  const u32 channel = threadIdx.x;
  float first[9], second[9];
  for (u32 tap = 0; tap < 9; ++tap) {
    first[tap] = first_weights[tap * CHANNELS + channel];
    // A time step outside the first convolution's output is padding, so its weight is set to zero.
    const int middle_time = 2 * time - 1 + int(tap / 3);
    second[tap] = middle_time >= 0 && middle_time < halves ? weights[tap * CHANNELS + channel] : 0;
  }
  const float first_offset = first_bias[channel], second_offset = bias[channel];
  __syncthreads();

  const auto middle = [&](u32 row, u32 bin) {
    float sum = first_offset;
#pragma unroll
    for (u32 tap = 0; tap < 9; ++tap)
      sum += first[tap] * hops[2 * row + tap / 3][2 * bin + tap % 3];
    return fmaxf(sum, 0.0f);
  };
  out += u64(window.first_quarter + time) * (MEL_BINS / 4) * CHANNELS + channel;
  float below[3] = {0.0f, 0.0f, 0.0f};
  for (u32 bin = 0; bin < MEL_BINS / 4; ++bin) {
    float sum = second_offset;
#pragma unroll
    for (u32 row = 0; row < 3; ++row) {
      sum += second[3 * row] * below[row] + second[3 * row + 1] * middle(row, 2 * bin);
      below[row] = middle(row, 2 * bin + 1);
      sum += second[3 * row + 2] * below[row];
    }
    out[bin * CHANNELS] = bf16(pack_bf16(sum, 0.0f));
  }
}

// The second depthwise convolution. It leaves out each window's lead frame.
//
// input: [quarters, MEL_BINS / 4, CHANNELS] -> out: [rows, MEL_BINS / 8, CHANNELS]
// Grid: (window, frame), a thread for each pair of channels.
KERNEL(CHANNELS / 2)
subsample_last(const Window* windows, const u32* __restrict__ input, const float2* weights,
               const float2* bias, u32* __restrict__ out) {
  constexpr int PAIRS = CHANNELS / 2, BINS = MEL_BINS / 4;
  const Window window = windows[blockIdx.x];
  if (blockIdx.y >= window.frames) return;
  const int time = blockIdx.y + window.lead_frames, quarters = halved(halved(window.hops));
  input += u64(window.first_quarter) * BINS * PAIRS + threadIdx.x;
  out += u64(window.first_row + blockIdx.y) * (BINS / 2) * PAIRS + threadIdx.x;

#pragma unroll
  for (int bin = 0; bin < BINS / 2; ++bin) {
    float2 sum = bias[threadIdx.x];
#pragma unroll
    for (int tap = 0; tap < 9; ++tap) {
      const int from_time = 2 * time - 1 + tap / 3, from_bin = 2 * bin - 1 + tap % 3;
      if (from_time < 0 || from_time >= quarters || from_bin < 0) continue;
      const float2 value = unpack_bf16(input[(from_time * BINS + from_bin) * PAIRS]);
      const float2 weight = weights[tap * PAIRS + threadIdx.x];
      sum = {sum.x + weight.x * value.x, sum.y + weight.y * value.y};
    }
    out[bin * PAIRS] = pack_bf16(sum.x, sum.y);
  }
}
