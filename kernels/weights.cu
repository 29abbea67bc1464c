// Work that is done once, when a model is loaded.
#include "common.cuh"

// From the layout of `model::Int8Weights` to bf16 [outputs, inputs].
// Grid: a thread for each group of 4 weights.
KERNEL(FLAT_THREADS)
dequantise(u32 outputs, u32 inputs, const char4* panels, const float* scales, uint2* out) {
  const u32 index = blockIdx.x * FLAT_THREADS + threadIdx.x, groups = inputs / 4;
  const u32 output = index / groups, group = index % groups;
  if (output >= outputs) return;
  const char4 w =
      panels[(output / PANEL_WIDTH * groups + group) * PANEL_WIDTH + output % PANEL_WIDTH];
  const float scale = scales[output];
  out[index] = {pack_bf16(w.x * scale, w.y * scale), pack_bf16(w.z * scale, w.w * scale)};
}

// The part of an attention score that depends on the position alone.
// CPU twin: `acoustic::cpu::attention::HeadPositions`.
//
// positions: [rows, WIDTH] bf16, shift: [WIDTH] -> out: [HEADS, rows]
// Grid: a thread for each result.
KERNEL(FLAT_THREADS)
shift_positions(u32 rows, const u32* positions, const float2* shift, float* out) {
  constexpr u32 PAIRS = WIDTH / HEADS / 2;
  const u32 index = blockIdx.x * FLAT_THREADS + threadIdx.x, head = index / rows,
            row = index % rows;
  if (head >= HEADS) return;
  float sum = 0.0f;
  for (u32 pair = head * PAIRS; pair < (head + 1) * PAIRS; ++pair) {
    const float2 position = unpack_bf16(positions[row * (WIDTH / 2) + pair]);
    sum += position.x * shift[pair].x + position.y * shift[pair].y;
  }
  out[index] = sum;
}
