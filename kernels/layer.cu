// What a conformer layer does between its matrix products, but for attention. All of it is bound
// by memory. CPU twin: `acoustic::cpu::layer`.
#include "batch.cuh"

INLINE float gated(float value, float gate) { return __fdividef(value, 1.0f + __expf(-gate)); }

// A warp's row, four values to a lane at a time.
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

// The seam between two modules: adds one's output to the residual stream, applies the norm that
// closes a layer, if given, and writes the next module's input through its norm, if given.
//
// frames: [rows, WIDTH] f32, read unless `is_first`; narrow: [rows, WIDTH] bf16, in and out
// Grid: ROWS_PER_BLOCK rows to a block, a warp for each.
KERNEL(ROWS_PER_BLOCK* WARP)
add_and_normalise(u32 rows, u32 is_first, float4* __restrict__ frames, uint2* __restrict__ narrow,
                  const float4* closing_gain, const float4* closing_bias, const float4* next_gain,
                  const float4* next_bias) {
  const u64 index = blockIdx.x * ROWS_PER_BLOCK + threadIdx.x / WARP;
  if (index >= rows) return;
  frames += index * Row::QUADS;
  narrow += index * Row::QUADS;

  Row row;
  row.each([&](float4& v, u32 quad) { v = is_first ? float4{0, 0, 0, 0} : frames[quad]; });
  row.each([&](float4& v, u32 quad) {
    const uint2 added = narrow[quad];
    const float2 low = unpack_bf16(added.x), high = unpack_bf16(added.y);
    v = {v.x + low.x, v.y + low.y, v.z + high.x, v.w + high.y};
  });
  if (closing_gain) row.normalise(closing_gain, closing_bias);
  row.each([&](float4& v, u32 quad) { frames[quad] = v; });
  if (next_gain) row.normalise(next_gain, next_bias);
  row.each([&](float4& v, u32 quad) { narrow[quad] = {pack_bf16(v.x, v.y), pack_bf16(v.z, v.w)}; });
}

// values: `octets` groups of 8 bf16, in place. Grid: a thread for each group.
KERNEL(FLAT_THREADS)
silu(u64 octets, uint4* values) {
  const u64 index = u64(blockIdx.x) * FLAT_THREADS + threadIdx.x;
  if (index >= octets) return;
  const auto apply = [](u32 pair) {
    const float2 x = unpack_bf16(pair);
    return pack_bf16(gated(x.x, x.x), gated(x.y, x.y));
  };
  const uint4 octet = values[index];
  values[index] = {apply(octet.x), apply(octet.y), apply(octet.z), apply(octet.w)};
}

// The gated linear unit, the depthwise convolution over time and its SiLU.
//
// in: [rows, 2 * WIDTH] -> out: [rows, WIDTH]; weights: [CONV_KERNEL, WIDTH]
// Grid: (window, group of CONV_FRAMES frames, group of columns), a thread for each pair of columns.
KERNEL(CONV_THREADS)
convolve(const Window* windows, const Source* sources, u32 layer, const bf16* in,
         const float2* weights, const float2* bias, u32* out) {
  constexpr int REACH = CONV_KERNEL / 2, PAIRS = WIDTH / 2, SPAN = CONV_FRAMES + 2 * REACH;
  const Window window = windows[blockIdx.x];
  const int first = blockIdx.y * CONV_FRAMES, pair = blockIdx.z * CONV_THREADS + threadIdx.x;
  if (first >= int(window.frames) || pair >= PAIRS) return;
  const Visible visible = {
      sources + window.first_tap, window.past_taps, in, SAVED_WIDTH, window.first_row, layer};

  // All loads come first, so that they are in flight together.
  u32 values[SPAN], gates[SPAN];
#pragma unroll
  for (int i = 0; i < SPAN; ++i) {
    const int index = int(window.past_taps) + first - REACH + i;
    values[i] = gates[i] = 0;
    if (index < 0 || index >= int(window.past_taps + window.frames)) continue;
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

// Copies committed rows into their channels' rings. Grid: a block for each row.
KERNEL(FLAT_THREADS)
save_rows(const Save* saves, u32 layer, const bf16* rows, u32 row_stride) {
  const Save save = saves[blockIdx.x];
  const uint4* from = reinterpret_cast<const uint4*>(rows + save.row * row_stride);
  uint4* to = reinterpret_cast<uint4*>(save.slot + layer * SAVED_WIDTH);
  for (u32 i = threadIdx.x; i < SAVED_WIDTH / 8; i += FLAT_THREADS) to[i] = from[i];
}
