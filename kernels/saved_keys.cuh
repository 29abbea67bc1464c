// Saved keys and values take a byte each, which nearly doubles the streams that fit on a card.
//
// A frame's row of one layer is SAVED_WIDTH values in int8, and then an exponent for each block of
// KEY_BLOCK values. Steps are powers of two, so each value is exact in bf16, and a state that has
// left the card and come back is unchanged.
#pragma once
#include "batch.cuh"

constexpr u32 KEY_BLOCKS = SAVED_WIDTH / KEY_BLOCK;
static_assert(KEY_BLOCK == sizeof(uint4) && KEY_ROW_BYTES >= SAVED_WIDTH + KEY_BLOCKS);

// Packs one block of a row of bf16 into the saved `row`.
INLINE void pack_key_block(const bf16* values, u32 block, u8* row) {
  const uint4* from = reinterpret_cast<const uint4*>(values + block * KEY_BLOCK);
  const uint4 low = from[0], high = from[1];
  const float4 quads[4] = {unpack_bf16(uint2{low.x, low.y}), unpack_bf16(uint2{low.z, low.w}),
                           unpack_bf16(uint2{high.x, high.y}), unpack_bf16(uint2{high.z, high.w})};
  float largest = 1e-20f;
  for (const float4& v : quads) {
    largest = fmaxf(largest, largest_magnitude(v));
  }
  // The largest value becomes 64 to 127 steps.
  const u32 exponent = (__float_as_uint(largest) >> 23) - 6;
  const float per_step = __uint_as_float((254 - exponent) << 23);
  const auto level = [&](float value) { return fmaxf(fminf(value * per_step, 127.0f), -127.0f); };
  const auto pack = [&](float4 v) {
    return pack_int8({level(v.x), level(v.y), level(v.z), level(v.w)});
  };
  reinterpret_cast<uint4*>(row)[block] = {pack(quads[0]), pack(quads[1]), pack(quads[2]),
                                          pack(quads[3])};
  row[SAVED_WIDTH + block] = exponent;
}

// Writes the KEY_BLOCK values of one block as bf16.
INLINE void unpack_key_block(uint4 levels, u32 exponent, bf16* out) {
  // A byte under these bits is a float, which spares a slow conversion.
  constexpr u32 TWO_TO_THE_23 = 0x4b000000;
  const float step = __uint_as_float(exponent << 23), offset = -(8388608.0f + 128.0f) * step;
  const auto pair = [&](u32 word, u32 first) {
    const auto value = [&](u32 byte) {
      const u32 bits = __byte_perm(word ^ 0x80808080, TWO_TO_THE_23, 0x7440 + byte);
      return __float_as_uint(fmaf(__uint_as_float(bits), step, offset));
    };
    return __byte_perm(value(first), value(first + 1), 0x7632);
  };
  uint4* to = reinterpret_cast<uint4*>(out);
  to[0] = {pair(levels.x, 0), pair(levels.x, 2), pair(levels.y, 0), pair(levels.y, 2)};
  to[1] = {pair(levels.z, 0), pair(levels.z, 2), pair(levels.w, 0), pair(levels.w, 2)};
}
