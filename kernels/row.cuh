// A row of WIDTH values in the registers of one warp.
#pragma once
#include "common.cuh"

// Each lane holds groups of four values.
struct Row {
  static constexpr u32 QUADS = WIDTH / 4, PER_LANE = (QUADS + WARP - 1) / WARP;
  float4 values[PER_LANE];

  // Calls `work(value, its index in the row)` for this lane's share.
  template <class Work>
  INLINE void each(Work work) {
#pragma unroll
    for (u32 i = 0; i < PER_LANE; ++i) {
      const u32 quad = i * WARP + threadIdx.x % WARP;
      if (QUADS % WARP == 0 || quad < QUADS) work(values[i], quad);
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

  // Rounds the row to int8 after a Hadamard transform of each lane's values, and returns its
  // scale. The transform spreads out the few large values, which would leave the
  // others only a few levels. It is orthogonal, so two rows that both had it keep their product.
  // WIDTH must be a multiple of 128.
  INLINE float write_int8(u32* out) {
    float growth = 4.0f, largest = 1e-20f;
    each([](float4& v, u32) {
      const float4 pairs = {v.x + v.y, v.x - v.y, v.z + v.w, v.z - v.w};
      v = {pairs.x + pairs.z, pairs.y + pairs.w, pairs.x - pairs.z, pairs.y - pairs.w};
    });
#pragma unroll
    for (u32 half = 1; PER_LANE % (2 * half) == 0; half *= 2, growth *= 2.0f) {
#pragma unroll
      for (u32 pair = 0; pair < PER_LANE / 2; ++pair) {
        const u32 low = 2 * pair - pair % half;
        const float4 a = values[low], b = values[low + half];
        values[low] = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
        values[low + half] = {a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w};
      }
    }
    each([&](float4& v, u32) { largest = fmaxf(largest, largest_magnitude(v)); });
    const float step = warp_max(largest) / 127.0f, per_step = 1.0f / step;
    each([&](float4& v, u32 quad) { out[quad] = pack_int8(scaled(v, per_step)); });
    return step * rsqrtf(growth);
  }
};
