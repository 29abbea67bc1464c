// The work of a conformer layer between its matrix products, except for attention. All of it is
// limited by memory bandwidth. CPU twin: `acoustic::cpu::layer`.
#include "batch.cuh"

// One row, held by one warp. Each lane holds groups of four values.
struct Row {
  static constexpr u32 QUADS = WIDTH / 4, PER_LANE = (QUADS + WARP - 1) / WARP;
  float4 values[PER_LANE];

  // Calls `work(value, its index in the row)` for this lane's share.
  template <class Work>
  INLINE void each(Work work) {
#pragma unroll
    for (u32 i = 0; i < PER_LANE; ++i) {
      const u32 quad = i * WARP + threadIdx.x % WARP;
      if (quad < QUADS) work(values[i], quad);
    }
  }

  INLINE void normalise(const float4* gains, const float4* biases) {
    float sum = 0.0f, squares = 0.0f;
    each([&](float4& v, u32) { sum += v.x + v.y + v.z + v.w; });
    const float mean = warp_sum(sum) / WIDTH;
    each([&](float4& v, u32) {
      v = {v.x - mean, v.y - mean, v.z - mean, v.w - mean};
      squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
    });
    const float scale = rsqrtf(warp_sum(squares) / WIDTH + NORM_EPSILON);
    each([&](float4& v, u32 quad) {
      const float4 g = gains[quad], b = biases[quad];
      v = {v.x * scale * g.x + b.x, v.y * scale * g.y + b.y, v.z * scale * g.z + b.z,
           v.w * scale * g.w + b.w};
    });
  }
};

// Runs between two modules. If `closing_gain` is given, it applies a layer's final norm to the
// residual stream. If `next_gain` is given, it writes the next module's normalised input.
//
// It also copies the previous module's committed rows into their channels' rings, which every
// window has read by now. `slots`, if given, has the address at which each row is saved, or null.
//
// frames: [rows, WIDTH] bf16, in place -> out: [rows, WIDTH] bf16, or FP8 if `fp8_gain` is not 0
// Grid: ROWS_PER_BLOCK rows to a block, a warp for each.
KERNEL(ROWS_PER_BLOCK* WARP)
normalise(u32 rows, uint2* __restrict__ frames, const float4* closing_gain,
          const float4* closing_bias, const float4* next_gain, const float4* next_bias,
          float fp8_gain, void* __restrict__ out, bf16* const* slots, u32 layer, const bf16* saved,
          u32 saved_stride) {
  const u64 index = blockIdx.x * ROWS_PER_BLOCK + threadIdx.x / WARP, first = index * Row::QUADS;
  if (index >= rows) return;
  bf16* const slot = slots ? slots[index] : nullptr;

  Row row;
  row.each([&](float4& v, u32 quad) { v = unpack_bf16(frames[first + quad]); });
  if (closing_gain) {
    row.normalise(closing_gain, closing_bias);
    row.each([&](float4& v, u32 quad) { frames[first + quad] = pack_bf16(v); });
  }
  if (!next_gain) return;
  row.normalise(next_gain, next_bias);
  if (fp8_gain > 0.0f) {
    row.each([&](float4& v, u32 quad) {
      static_cast<u32*>(out)[first + quad] = pack_fp8(scaled(v, fp8_gain));
    });
  } else {
    row.each([&](float4& v, u32 quad) { static_cast<uint2*>(out)[first + quad] = pack_bf16(v); });
  }

  if (!slot) return;
  static_assert(SAVED_WIDTH * sizeof(bf16) == WIDTH * sizeof(float));
  const float4* from = reinterpret_cast<const float4*>(saved + index * saved_stride);
  float4* to = reinterpret_cast<float4*>(slot + layer * SAVED_WIDTH);
  row.each([&](float4& v, u32 quad) { v = from[quad]; });
  row.each([&](float4& v, u32 quad) { to[quad] = v; });
}

// values: `groups` groups of 16 bf16, in place
// fp8: gets the output times `fp8_gain` instead, unless that is 0
// Grid: a thread for each group.
KERNEL(FLAT_THREADS)
silu(u64 groups, uint4* __restrict__ values, float fp8_gain, uint2* __restrict__ fp8) {
  const auto apply = [](u32 low, u32 high) {
    const float4 x = unpack_bf16(uint2{low, high});
    return float4{gated(x.x, x.x), gated(x.y, x.y), gated(x.z, x.z), gated(x.w, x.w)};
  };
  // A group's two halves are `groups` apart, so that a warp's accesses are coalesced.
  const u64 first = u64(blockIdx.x) * FLAT_THREADS + threadIdx.x;
  if (first >= groups) return;
  const uint4 octets[2] = {values[first], values[first + groups]};
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const uint4 input = octets[half];
    const float4 low = apply(input.x, input.y), high = apply(input.z, input.w);
    if (fp8_gain > 0.0f) {
      fp8[first + half * groups] = {pack_fp8(scaled(low, fp8_gain)),
                                    pack_fp8(scaled(high, fp8_gain))};
    } else {
      const uint2 a = pack_bf16(low), b = pack_bf16(high);
      values[first + half * groups] = {a.x, a.y, b.x, b.y};
    }
  }
}

// The gated linear unit, the depthwise convolution over time and its SiLU. If more audio follows
// the window, the convolution reads the window mirrored past its end.
//
// input: [rows, 2 * WIDTH] -> out: [rows, WIDTH]; weights: [CONV_KERNEL, WIDTH]
// Grid: (group of columns, group of CONV_FRAMES frames, part), a thread for each pair of columns.
KERNEL(CONV_THREADS)
convolve(const Part* parts, const Source* sources, u32 layer, const bf16* input,
         const float2* weights, const float2* bias, u32* out) {
  constexpr int REACH = CONV_KERNEL / 2, PAIRS = WIDTH / 2, SPAN = CONV_FRAMES + 2 * REACH;
  const Part window = parts[blockIdx.z];
  const int first = window.first_frame + blockIdx.y * CONV_FRAMES;
  const int pair = blockIdx.x * CONV_THREADS + threadIdx.x;
  if (first >= int(window.frames) || pair >= PAIRS) return;
  const VisibleFrames visible = {
      sources + window.first_tap, window.past_taps, input, SAVED_WIDTH, window.first_row, layer};

  // All loads come first, so that they are in flight together.
  u32 values[SPAN], gates[SPAN];
#pragma unroll
  for (int i = 0; i < SPAN; ++i) {
    int index = int(window.past_taps) + first - REACH + i;
    const int last = int(window.past_taps + window.frames) - 1;
    if (window.is_open && index > last) index = 2 * last + 1 - index;
    values[i] = gates[i] = 0;
    if (index < 0 || index > last) continue;
    const u32* row = reinterpret_cast<const u32*>(visible[index]);
    values[i] = __ldg(row + pair);
    gates[i] = __ldg(row + PAIRS + pair);
  }
  float2 inputs[SPAN], taps[CONV_KERNEL];
#pragma unroll
  for (int i = 0; i < SPAN; ++i) {
    const float2 value = unpack_bf16(values[i]), gate = unpack_bf16(gates[i]);
    inputs[i] = {gated(value.x, gate.x), gated(value.y, gate.y)};
  }
#pragma unroll
  for (int tap = 0; tap < CONV_KERNEL; ++tap) taps[tap] = weights[tap * PAIRS + pair];
  const float2 offset = bias[pair];

#pragma unroll
  for (int i = 0; i < CONV_FRAMES; ++i) {
    if (first + i >= int(window.frames)) return;
    float2 sum = offset;
#pragma unroll
    for (int tap = 0; tap < CONV_KERNEL; ++tap) {
      sum = {sum.x + taps[tap].x * inputs[i + tap].x, sum.y + taps[tap].y * inputs[i + tap].y};
    }
    out[u64(window.first_row + first + i) * PAIRS + pair] =
        pack_bf16(gated(sum.x, sum.x), gated(sum.y, sum.y));
  }
}
