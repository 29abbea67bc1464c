// The 3 by 3 convolutions of stride 2 that turn hops into frames. The pointwise ones between them
// are matrix products. CPU twin: `acoustic::cpu::subsampling`.
#include "batch.cuh"

INLINE int halved(int len) { return (len + 1) / 2; }

// One tensor-core product takes 16 points of the output and 8 channels. Its depth of 16 holds the
// first convolution's nine taps, and then the bias in two parts, since f16 would round it.
constexpr int TILE_POINTS = 16, CHANNEL_TILES = CHANNELS / 8, OUTPUT_BINS = MEL_BINS / 4;

INLINE u32 pack_f16(float low, float high) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// The channels are permuted, so that a lane's results from four tiles in a row are adjacent.
INLINE int channel_of(int tile, int column) {
  return tile / 4 * 32 + column / 2 * 8 + tile % 4 * 2 + column % 2;
}

struct SubsamplingWeights {
  // For each tile, each lane's part of the product's second operand.
  uint2 first[CHANNEL_TILES][WARP];
  // For each pair of a tile's channels, the nine taps and the bias of the depthwise convolution.
  alignas(16) float2 second[CHANNEL_TILES][4][10];

  INLINE void load(const float* first_weights, const float* first_bias, const float* weights,
                   const float* bias) {
    for (int i = threadIdx.x; i < CHANNEL_TILES * WARP; i += blockDim.x) {
      const int channel = channel_of(i / WARP, i % WARP / 4), pair = i % 4;
      const auto tap = [&](int index) { return first_weights[index * CHANNELS + channel]; };
      const float whole = first_bias[channel], rest = whole - f16{u16(pack_f16(whole, 0.0f))};
      const u32 last = pair == 0 ? pack_f16(tap(8), whole) : pair == 1 ? pack_f16(rest, 0.0f) : 0;
      first[i / WARP][i % WARP] = {pack_f16(tap(2 * pair), tap(2 * pair + 1)), last};
    }
    for (int i = threadIdx.x; i < CHANNEL_TILES * 4 * 10; i += blockDim.x) {
      const int tile = i / 4 % CHANNEL_TILES, tap = i / 4 / CHANNEL_TILES;
      const float* from = (tap < 9 ? weights + tap * CHANNELS : bias) + channel_of(tile, i % 4 * 2);
      second[tile][i % 4][tap] = {from[0], from[1]};
    }
    __syncthreads();
  }
};

// Returns this lane's part of the first convolution's inputs at one place of its output. A place
// outside that output is padding, and gets zeros for the bias too.
INLINE uint2 first_inputs(const float* features, int hops, int time, int bin) {
  if (time < 0 || time >= halved(hops) || bin < 0) return {};
  const auto input = [&](int tap) {
    const int hop = 2 * time - 1 + tap / 3, column = 2 * bin - 1 + tap % 3;
    return hop >= 0 && hop < hops && column >= 0 ? __ldg(features + hop * MEL_BINS + column) : 0.0f;
  };
  const int pair = threadIdx.x % 4;
  return {pack_f16(input(2 * pair), input(2 * pair + 1)),
          pack_f16(pair == 0 ? input(8) : 1.0f, 1.0f)};
}

INLINE float4 multiply_f16(uint2 upper, uint2 lower, uint2 weights) {
  float4 sums;
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%10,%10,%10,%10};"
      : "=f"(sums.x), "=f"(sums.y), "=f"(sums.z), "=f"(sums.w)
      : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(weights.x), "r"(weights.y),
        "f"(0.0f));
  return sums;
}

// The first convolution, its ReLU and the first depthwise convolution. They are fused, because the
// feature map between them would be the largest tensor of the network. Each tap of the depthwise
// convolution has a product of its own, so that a lane has all that its outputs need.
//
// features: [hops, MEL_BINS] -> out: [quarters, MEL_BINS / 4, CHANNELS]
// Grid: (window, group of SUBSAMPLING_POINTS points), where a point is a time and a bin of the
// output. A lane has two points, 8 apart. Shared: the weights, 18 KB for 256 channels.
KERNEL(SUBSAMPLING_THREADS)
subsample_twice(const Window* windows, const float* features, const float* first_weights,
                const float* first_bias, const float* weights, const float* bias, bf16* out) {
  __shared__ SubsamplingWeights shared;
  const Window window = windows[blockIdx.x];
  const int start = blockIdx.y * SUBSAMPLING_POINTS, lane = threadIdx.x % WARP;
  const int end = min(start + SUBSAMPLING_POINTS, halved(halved(window.hops)) * OUTPUT_BINS);
  if (start >= end) return;
  shared.load(first_weights, first_bias, weights, bias);
  features += u64(window.first_hop) * MEL_BINS;
  out += u64(window.first_quarter) * OUTPUT_BINS * CHANNELS;

  constexpr int STEP = SUBSAMPLING_THREADS / WARP * TILE_POINTS;
  for (int first = start + threadIdx.x / WARP * TILE_POINTS; first < end; first += STEP) {
    const int points[2] = {first + lane / 4, first + lane / 4 + 8};
    uint2 inputs[9][2];
#pragma unroll
    for (int i = 0; i < 18; ++i) {
      const int tap = i / 2, time = points[i % 2] / OUTPUT_BINS, bin = points[i % 2] % OUTPUT_BINS;
      inputs[tap][i % 2] =
          first_inputs(features, window.hops, 2 * time - 1 + tap / 3, 2 * bin - 1 + tap % 3);
    }
    __syncwarp();
#pragma unroll 1
    for (int first_tile = 0; first_tile < CHANNEL_TILES; first_tile += 4) {
      uint2 results[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float2* taps = shared.second[first_tile + i][lane % 4];
        const uint2 operand = shared.first[first_tile + i][lane];
        float4 sums = {taps[9].x, taps[9].y, taps[9].x, taps[9].y};
#pragma unroll
        for (int tap = 0; tap < 9; ++tap) {
          const float4 middle = multiply_f16(inputs[tap][0], inputs[tap][1], operand);
          sums.x += taps[tap].x * fmaxf(middle.x, 0.0f);
          sums.y += taps[tap].y * fmaxf(middle.y, 0.0f);
          sums.z += taps[tap].x * fmaxf(middle.z, 0.0f);
          sums.w += taps[tap].y * fmaxf(middle.w, 0.0f);
        }
        results[i] = pack_bf16(sums);
      }
      const auto store = [&](int point, uint4 values) {
        bf16* to = out + u64(point) * CHANNELS + channel_of(first_tile, lane % 4 * 2);
        if (point < end) *reinterpret_cast<uint4*>(to) = values;
      };
      store(points[0], {results[0].x, results[1].x, results[2].x, results[3].x});
      store(points[1], {results[0].y, results[1].y, results[2].y, results[3].y});
    }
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
