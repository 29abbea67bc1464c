// Types and warp helpers for every kernel. No kernel includes a CUDA header, so that NVRTC alone
// can compile them.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
// The bits of a bfloat16.
using bf16 = unsigned short;

#define INLINE __device__ __forceinline__
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)

constexpr u32 WARP = 32;
constexpr u32 WHOLE_WARP = 0xffffffffu;

INLINE float minus_infinity() { return __int_as_float(0xff800000); }

// If the next kernel is launched to start early, it may do so once every block has called this.
INLINE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Waits until the kernel before has ended. What that wrote must not be read with `__ldg` or a
// restricted pointer, since the compiler may move such a load above this call.
INLINE void wait_for_kernel_before() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

INLINE u32 pack_bf16(float low, float high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

INLINE float2 unpack_bf16(u32 pair) {
  return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000u)};
}

// Packs four values into 8 bits each (e4m3), saturating at 448. The host uses FP8 only on Ada and
// later cards.
INLINE u32 pack_fp8(float4 values) {
#if __CUDA_ARCH__ >= 890
  u16 low, high;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(low) : "f"(values.y), "f"(values.x));
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(high) : "f"(values.w), "f"(values.z));
  return u32(high) << 16 | low;
#else
  __trap();
  return 0;
#endif
}

// Rounds four values from -127 to 127 to a byte each. The sum has the integer in its low bits.
INLINE u32 pack_int8(float4 v) {
  const auto bits = [](float value) { return __float_as_uint(value + 12582912.0f); };
  return __byte_perm(__byte_perm(bits(v.x), bits(v.y), 0x40),
                     __byte_perm(bits(v.z), bits(v.w), 0x40), 0x5410);
}

INLINE float4 scaled(float4 v, float gain) {
  return {v.x * gain, v.y * gain, v.z * gain, v.w * gain};
}

INLINE float largest_magnitude(float4 v) {
  return fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w)));
}

INLINE float4 unpack_bf16(uint2 quad) {
  const float2 low = unpack_bf16(quad.x), high = unpack_bf16(quad.y);
  return {low.x, low.y, high.x, high.y};
}

INLINE uint2 pack_bf16(float4 v) { return {pack_bf16(v.x, v.y), pack_bf16(v.z, v.w)}; }

// Returns `value * sigmoid(gate)`. Going through tanh takes one special-function instruction
// instead of two, and its error is at most 2^-11.
INLINE float gated(float value, float gate) {
  float tanh;
  asm("tanh.approx.f32 %0, %1;" : "=f"(tanh) : "f"(0.5f * gate));
  return 0.5f * value * tanh + 0.5f * value;
}

INLINE u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

struct f16 {
  u16 bits;

  INLINE operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

// This and `warp_max` reduce over each aligned group of `lanes` lanes.
template <u32 lanes = WARP>
INLINE float warp_sum(float value) {
  for (u32 step = lanes / 2; step > 0; step /= 2) value += __shfl_xor_sync(WHOLE_WARP, value, step);
  return value;
}

template <u32 lanes = WARP>
INLINE float warp_max(float value) {
  for (u32 step = lanes / 2; step > 0; step /= 2) {
    value = fmaxf(value, __shfl_xor_sync(WHOLE_WARP, value, step));
  }
  return value;
}

// SplitMix64. Rust twin: `random::scramble`.
INLINE u64 scramble(u64 bits) {
  bits += 0x9e3779b97f4a7c15ull;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ull;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebull;
  return bits ^ bits >> 31;
}

// A label and its cost. Rust twin: `search::Score`.
struct Score {
  u32 label;
  int cost;
};

// Where a frame's scores are.
struct ScoreRow {
  u32 start, len;
};
