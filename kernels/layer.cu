// The work of a conformer layer between its matrix products, except for attention. All of it is
// limited by memory bandwidth. CPU twin: `acoustic::cpu::layer`.
#include "row.cuh"
#include "saved_keys.cuh"

constexpr u32 TAP_ROW_BYTES = SAVED_WIDTH * sizeof(bf16);
// Two gates in bf16 whose sigmoid is 1.
constexpr u32 OPEN_GATES = 0x42004200;

// What a module leaves to be saved. If its product has applied the gates, it has written only the
// first half of each row.
enum SavedRows : u32 { KEYS, TAPS, GATED_TAPS };

// Runs between two modules. If `closing_gain` is given, it applies a layer's final norm to the
// residual stream. If `next_gain` is given, it writes the next module's normalised input.
//
// It also copies the previous module's committed rows into their channels' rings, which every
// window has read by now. `slots`, if given, has the address at which each row is saved, or null.
//
// frames: [rows, WIDTH] bf16, in place -> out: [rows, WIDTH]. That is int8 if there are `scales` to
// write for its rows, FP8 if `fp8_gain` is not 0, and otherwise bf16.
// Grid: ROWS_PER_BLOCK rows to a block, a warp for each.
KERNEL(ROWS_PER_BLOCK* WARP)
normalise(u32 rows, uint2* frames, const float4* closing_gain, const float4* closing_bias,
          const float4* next_gain, const float4* next_bias, float fp8_gain, float* scales,
          void* __restrict__ out, u8* const* slots, u32 layer, const bf16* saved,
          SavedRows saved_rows) {
  let_next_kernel_start();
  wait_for_kernel_before();
  const u64 index = blockIdx.x * ROWS_PER_BLOCK + threadIdx.x / WARP, first = index * Row::QUADS;
  if (index >= rows) return;
  u8* const slot = slots ? slots[index] : nullptr;

  Row row;
  row.each([&](float4& v, u32 quad) { v = unpack_bf16(frames[first + quad]); });
  if (closing_gain) {
    row.normalise(closing_gain, closing_bias);
    row.each([&](float4& v, u32 quad) { frames[first + quad] = pack_bf16(v); });
  }
  if (!next_gain) return;
  row.normalise(next_gain, next_bias);
  if (scales) {
    scales[index] = row.write_int8(static_cast<u32*>(out) + first);
  } else if (fp8_gain > 0.0f) {
    row.each([&](float4& v, u32 quad) {
      static_cast<u32*>(out)[first + quad] = pack_fp8(scaled(v, fp8_gain));
    });
  } else {
    row.each([&](float4& v, u32 quad) { static_cast<uint2*>(out)[first + quad] = pack_bf16(v); });
  }

  if (!slot) return;
  if (saved_rows == KEYS) {
    // Each row is a query, a key and a value, of which the last two are saved.
    for (u32 block = threadIdx.x % WARP; block < KEY_BLOCKS; block += WARP) {
      pack_key_block(saved + (3 * index + 1) * WIDTH, block, slot + layer * KEY_ROW_BYTES);
    }
    return;
  }
  const uint4* from = reinterpret_cast<const uint4*>(saved + index * SAVED_WIDTH);
  uint4* to = reinterpret_cast<uint4*>(slot + layer * TAP_ROW_BYTES);
  // All the loads come before the stores, so that they overlap.
  constexpr u32 OCTETS = SAVED_WIDTH / 8, PER_LANE = (OCTETS + WARP - 1) / WARP;
  uint4 octets[PER_LANE];
#pragma unroll
  for (u32 own = 0; own < PER_LANE; ++own) {
    const u32 i = min(own * WARP + threadIdx.x % WARP, OCTETS - 1);
    const bool is_open = saved_rows == GATED_TAPS && i >= WIDTH / 8;
    octets[own] = is_open ? uint4{OPEN_GATES, OPEN_GATES, OPEN_GATES, OPEN_GATES} : from[i];
  }
#pragma unroll
  for (u32 own = 0; own < PER_LANE; ++own) {
    if (const u32 i = own * WARP + threadIdx.x % WARP; i < OCTETS) to[i] = octets[own];
  }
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
// the window, the convolution reads the window mirrored past its end. If the input `is_gated`
// already, the second half of its rows is not read.
//
// input: [rows, 2 * WIDTH] -> out: [rows, WIDTH]; weights: [CONV_KERNEL, WIDTH]
// Grid: (group of columns, group of CONV_FRAMES frames, part), a thread for each pair of columns.
KERNEL(CONV_THREADS)
convolve(const Part* parts, const Source* sources, u32 layer, const bf16* input, u32 is_gated,
         const float2* weights, const float2* bias, u32* out) {
  constexpr int REACH = CONV_KERNEL / 2, PAIRS = WIDTH / 2, SPAN = CONV_FRAMES + 2 * REACH;
  const Part window = parts[blockIdx.z];
  const int first = window.first_frame + blockIdx.y * CONV_FRAMES;
  const int pair = blockIdx.x * CONV_THREADS + threadIdx.x;
  if (first >= int(window.frames) || pair >= PAIRS) return;
  const VisibleFrames visible = {
      sources + window.first_tap, window.past_taps,     input, SAVED_WIDTH,
      window.first_row,           layer * TAP_ROW_BYTES};

  // Each lane finds one row for its whole warp.
  constexpr int GROUPS = (SPAN + WARP - 1) / WARP;
  u64 addresses[GROUPS];
  u32 have_gates[GROUPS];
#pragma unroll
  for (int start = 0; start < SPAN; start += WARP) {
    const int i = start + threadIdx.x % WARP;
    int index = int(window.past_taps) + first - REACH + i;
    const int last = int(window.past_taps + window.frames) - 1;
    if (window.is_open && index > last) index = 2 * last + 1 - index;
    const FrameRow row = i < SPAN && index >= 0 && index <= last ? visible[index] : FrameRow{};
    addresses[start / WARP] = reinterpret_cast<u64>(row.bytes);
    have_gates[start / WARP] = __ballot_sync(WHOLE_WARP, row.bytes && (row.is_saved || !is_gated));
  }
  // All loads come first, so that they are in flight together.
  u32 values[SPAN], gates[SPAN];
#pragma unroll
  for (int i = 0; i < SPAN; ++i) {
    const u64 address = __shfl_sync(WHOLE_WARP, addresses[i / WARP], i % WARP);
    const u32* pairs = reinterpret_cast<const u32*>(address) + pair;
    values[i] = address ? __ldg(pairs) : 0;
    gates[i] = have_gates[i / WARP] >> i % WARP & 1 ? __ldg(pairs + PAIRS) : OPEN_GATES;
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
