// Work that is done once, when a model is loaded.
#include "row.cuh"

// Converts from the layout of `model::Int8Weights` to bf16 [outputs, inputs].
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

// Finds each output's largest weight, and the largest magnitude that the output can have after a
// norm with these gains and shifts. The bound holds because a normalised row has the length
// √inputs.
//
// weights: [outputs, inputs] bf16 -> out: [outputs]. Without `gains`, the bound is meaningless.
// Grid: ROWS_PER_BLOCK outputs to a block, a warp for each.
KERNEL(ROWS_PER_BLOCK* WARP)
measure_rows(u32 inputs, const bf16* weights, const float* bias, const float* gains,
             const float* shifts, float2* out) {
  const u32 output = blockIdx.x * ROWS_PER_BLOCK + threadIdx.x / WARP;
  float largest = 0.0f, squares = 0.0f, offset = 0.0f;
  for (u32 i = threadIdx.x % WARP; i < inputs; i += WARP) {
    const float weight = unpack_bf16(u32(weights[u64(output) * inputs + i])).x;
    largest = fmaxf(largest, fabsf(weight));
    if (!gains) continue;
    squares += weight * gains[i] * weight * gains[i];
    offset += weight * shifts[i];
  }
  const float bound = sqrtf(inputs * warp_sum(squares)) + fabsf(warp_sum(offset) + bias[output]);
  largest = warp_max(largest);
  if (threadIdx.x % WARP == 0) out[output] = {largest, bound};
}

// Grid: a thread for each group of 4 weights.
KERNEL(FLAT_THREADS)
to_fp8(u32 groups, const uint2* weights, float gain, u32* out) {
  const u32 index = blockIdx.x * FLAT_THREADS + threadIdx.x;
  if (index < groups) out[index] = pack_fp8(scaled(unpack_bf16(weights[index]), gain));
}

// weights: [outputs, WIDTH] bf16 -> out: the same in int8, and scales: [outputs]
// Grid: ROWS_PER_BLOCK outputs to a block, a warp for each.
KERNEL(ROWS_PER_BLOCK* WARP)
to_int8(const uint2* weights, u32* out, float* scales) {
  const u64 output = blockIdx.x * ROWS_PER_BLOCK + threadIdx.x / WARP;
  Row row;
  row.each([&](float4& v, u32 quad) { v = unpack_bf16(weights[output * Row::QUADS + quad]); });
  scales[output] = row.write_int8(out + output * Row::QUADS);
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
