// The product that follows each norm, in int8, for Hopper only. It adds the bias, and applies a
// SiLU or a gated linear unit. cuBLASLt has neither those nor int8 with a scale for each row.
// CPU twin: `acoustic::cpu::linear`.
//
// One thread copies tiles into a ring in shared memory, and two groups of four warps multiply them.
// The two blocks of a cluster take the same weights, and each fetches half of them for both. A
// tile's sums are set aside in bf16, and are finished while the next tile is being multiplied.
#include "common.cuh"

constexpr u32 GROUP_ROWS = 64, WARPS = TILE_ROWS / GROUP_ROWS * 4, DEPTH_STEPS = DEPTH / TILE_DEPTH;
// A thread has 8 adjacent outputs of each strip of 32, in each of two rows that are 8 apart.
constexpr u32 STRIPS = TILE_OUTPUTS / 32, SUMS = 16 * STRIPS;

// A tile's constants are in use until the next has been multiplied, while the ring runs ahead.
static_assert(CONSTANT_SLOTS >= 2 + (STAGES + DEPTH_STEPS - 1) / DEPTH_STEPS);

// SILU writes FP8, and the others bf16. With GATE, the second half of the outputs are the gates of
// the first, and only the first half of each row of `out` is written.
enum Epilogue : u32 { STORE, SILU, GATE };

struct alignas(128) TensorMap {
  u64 opaque[16];
};

// Rust twin: `cuda::first_product::FirstProductLaunch`.
struct FirstProductLaunch {
  // The tensor map of the weights permutes each strip, so that a thread's outputs are adjacent.
  TensorMap inputs, weights;
  // The int8 scale of each row of the inputs and of the weights.
  const float *input_scales, *weight_scales, *bias;
  void* out;
  u32 rows, outputs;
  Epilogue epilogue;
  float fp8_gain;
};

struct Constants {
  float4 scales[TILE_OUTPUTS / 4], biases[TILE_OUTPUTS / 4];
};

struct Ring {
  u8 inputs[STAGES][TILE_ROWS * TILE_DEPTH], weights[STAGES][TILE_OUTPUTS * TILE_DEPTH];
  Constants constants[CONSTANT_SLOTS];
  u64 full[STAGES], empty[STAGES];
};
static_assert(sizeof(Ring) == RING_BYTES);

INLINE void wait(u64& barrier, u32 parity) {
  asm volatile(
      "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; "
      "@!done bra again; }" ::"r"(shared_address(&barrier)),
      "r"(parity)
      : "memory");
}

INLINE void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Calls `work(first row, first output)` for this block's tiles.
template <class Work>
INLINE void each_tile(const FirstProductLaunch& launch, Work work) {
  const u32 columns = launch.outputs / TILE_OUTPUTS, cluster_rows = CLUSTER * TILE_ROWS;
  const u32 count = (launch.rows + cluster_rows - 1) / cluster_rows * columns;
  for (u32 tile = blockIdx.x / CLUSTER; tile < count; tile += gridDim.x / CLUSTER) {
    work(tile / columns * cluster_rows + blockIdx.x % CLUSTER * TILE_ROWS,
         tile % columns * TILE_OUTPUTS);
  }
}

INLINE void copy_half(float4* to, const float* from, u32 barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(shared_address(to)),
      "l"(from), "n"(u32(TILE_OUTPUTS / 2 * sizeof(float))), "r"(barrier)
      : "memory");
}

INLINE void copy_inputs(const FirstProductLaunch& launch, Ring& ring, u32 stage, u32 row, u32 at) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
      "[%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(ring.inputs[stage])),
      "l"(&launch.inputs), "r"(at), "r"(row), "r"(shared_address(&ring.full[stage]))
      : "memory");
}

INLINE void fetch(const FirstProductLaunch& launch, Ring& ring) {
  static_assert(CLUSTER == 2);
  constexpr u32 HALF = TILE_OUTPUTS / 2, EARLY_STEPS = STAGES < DEPTH_STEPS ? STAGES : DEPTH_STEPS;
  const u32 own_half = blockIdx.x % CLUSTER;
  asm volatile("prefetch.tensormap [%0];" ::"l"(&launch.inputs));
  u32 step = 0;
  each_tile(launch, [&](u32 row, u32 output) {
    // Returns the layer's output at which a half of the tile begins.
    const auto start_of = [&](u32 half) {
      return launch.epilogue == GATE ? (output + half * launch.outputs) / 2 : output + half * HALF;
    };
    Constants& constants = ring.constants[step / DEPTH_STEPS % CONSTANT_SLOTS];
#pragma unroll 1
    for (u32 at = 0; at < DEPTH; at += TILE_DEPTH, ++step) {
      const u32 stage = step % STAGES, full = shared_address(&ring.full[stage]);
      const u32 bytes = (TILE_ROWS + TILE_OUTPUTS) * TILE_DEPTH + (at == 0 ? sizeof(Constants) : 0);
      wait(ring.empty[stage], (step / STAGES + 1) % 2);
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full), "r"(bytes)
                   : "memory");
      for (u32 half = 0; half < 2 && at == 0; ++half) {
        copy_half(constants.scales + half * HALF / 4, launch.weight_scales + start_of(half), full);
        copy_half(constants.biases + half * HALF / 4, launch.bias + start_of(half), full);
      }
      asm volatile(
          "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
          ".multicast::cluster [%0], [%1, {%2, 0, 0, 0, %3}], [%4], %5;" ::"r"(
              shared_address(&ring.weights[stage][own_half * HALF * TILE_DEPTH])),
          "l"(&launch.weights), "r"(at), "r"(start_of(own_half) / 32), "r"(full),
          "h"(u16((1 << CLUSTER) - 1))
          : "memory");
      if (step >= EARLY_STEPS) {
        copy_inputs(launch, ring, stage, row, at);
      } else if (step == EARLY_STEPS - 1) {
        // The first weights are on their way while the norm is still writing the inputs.
        wait_for_kernel_before();
#pragma unroll 1
        for (u32 i = 0; i < EARLY_STEPS; ++i) copy_inputs(launch, ring, i, row, i * TILE_DEPTH);
      }
    }
  });
}

// Tells each block of the cluster that this warp is done with a stage.
INLINE void release(u64& empty) {
  const u32 block = threadIdx.x % WARP;
  if (block >= CLUSTER) return;
  asm volatile(
      "{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; "
      "mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(shared_address(&empty)),
      "r"(block)
      : "memory");
}

// Returns the wgmma descriptor of a tile whose rows have 128 bytes, swizzled in groups of eight.
INLINE u64 describe(const void* tile) {
  return u64(shared_address(tile) % (1 << 18) >> 4) | 1ull << 16 | 64ull << 32 | 1ull << 62;
}

#define FOUR(i) "+r"(sums[i]), "+r"(sums[i + 1]), "+r"(sums[i + 2]), "+r"(sums[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define THIRTY_TWO(i) SIXTEEN(i), SIXTEEN(i + 16)

// `multiply` starts a product of 64 x 32 by 32 x TILE_OUTPUTS.
#if TILE_OUTPUTS == 256
#define ALL_SUMS THIRTY_TWO(0), THIRTY_TWO(32), THIRTY_TWO(64), THIRTY_TWO(96)
INLINE void multiply(int (&sums)[SUMS], u64 inputs, u64 weights, bool adds) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.u32 adds, %130, 0; "
      "wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, "
      "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, "
      "%36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, "
      "%53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, "
      "%70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, %84, %85, %86, "
      "%87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102, %103, "
      "%104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, "
      "%118, %119, %120, %121, %122, %123, %124, %125, %126, %127}, "
      "%128, %129, adds; }"
      : ALL_SUMS
      : "l"(inputs), "l"(weights), "r"(u32(adds)));
}
#elif TILE_OUTPUTS == 64
#define ALL_SUMS THIRTY_TWO(0)
INLINE void multiply(int (&sums)[SUMS], u64 inputs, u64 weights, bool adds) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.u32 adds, %34, 0; "
      "wgmma.mma_async.sync.aligned.m64n64k32.s32.s8.s8 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, "
      "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
      "%32, %33, adds; }"
      : ALL_SUMS
      : "l"(inputs), "l"(weights), "r"(u32(adds)));
}
#endif

// This thread's sums of a tile. They are finished in pieces, each of which is a strip of one row.
template <Epilogue EPILOGUE>
struct Unfinished {
  static constexpr u32 PIECES = EPILOGUE == GATE ? STRIPS : 2 * STRIPS;
  // Where its first 8 results go, in units of 8, and how many rows the output has from there on.
  u32 first_octet;
  int rows_left;
  float input_scales[2];
  u32 pairs[SUMS / 2];

  // Returns the first or the second four of this thread's results in a strip of a row.
  INLINE float4 results(const Constants& constants, u32 strip, u32 half, u32 i) const {
    const u32 quad = 8 * strip + 2 * (threadIdx.x % 4) + i;
    const u32* own = pairs + 8 * strip + 4 * i + half;
    const float4 sums = scaled(unpack_bf16(uint2{own[0], own[2]}), input_scales[half]);
    const float4 scales = constants.scales[quad], biases = constants.biases[quad];
    return {sums.x * scales.x + biases.x, sums.y * scales.y + biases.y,
            sums.z * scales.z + biases.z, sums.w * scales.w + biases.w};
  }

  INLINE void finish(const FirstProductLaunch& launch, const Constants& constants,
                     u32 piece) const {
    const u32 strip = piece / 2, half = piece % 2;
    const auto finished = [&](u32 i) -> float4 {
      const float4 own = results(constants, strip, half, i);
      if constexpr (EPILOGUE == STORE) return own;
      const float4 values = EPILOGUE == SILU ? scaled(own, launch.fp8_gain) : own;
      const float4 gates = EPILOGUE == SILU ? own : results(constants, strip + STRIPS / 2, half, i);
      return {gated(values.x, gates.x), gated(values.y, gates.y), gated(values.z, gates.z),
              gated(values.w, gates.w)};
    };
    const u32 octet = first_octet + half * launch.outputs + 4 * strip;
    if constexpr (EPILOGUE == SILU) {
      const uint2 packed = {pack_fp8(finished(0)), pack_fp8(finished(1))};
      if (rows_left > int(8 * half)) static_cast<uint2*>(launch.out)[octet] = packed;
    } else {
      const uint2 low = pack_bf16(finished(0)), high = pack_bf16(finished(1));
      const uint4 packed = {low.x, low.y, high.x, high.y};
      if (rows_left > int(8 * half)) static_cast<uint4*>(launch.out)[octet] = packed;
    }
    __syncwarp();
  }
};

template <Epilogue EPILOGUE>
INLINE void compute(const FirstProductLaunch& launch, Ring& ring) {
  const u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  int sums[SUMS] = {};
  Unfinished<EPILOGUE> before = {};
  constexpr u32 PIECES = before.PIECES;
  const auto constants_before = [&](u32 tile) -> const Constants& {
    return ring.constants[(tile - 1) % CONSTANT_SLOTS];
  };
  u32 step = 0;
  wait_for_kernel_before();
  each_tile(launch, [&](u32 row, u32 output) {
    const u32 tile = step / DEPTH_STEPS;
    row += 16 * warp + lane / 4;
    const float input_scales[2] = {__ldcg(launch.input_scales + min(row, launch.rows - 1)),
                                   __ldcg(launch.input_scales + min(row + 8, launch.rows - 1))};
#pragma unroll
    for (u32 at = 0; at < DEPTH_STEPS; ++at, ++step) {
      const u32 stage = step % STAGES;
      const u64 inputs = describe(&ring.inputs[stage][warp / 4 * GROUP_ROWS * TILE_DEPTH]);
      const u64 weights = describe(ring.weights[stage]);
      wait(ring.full[stage], step / STAGES % 2);
      asm volatile("wgmma.fence.sync.aligned;" : ALL_SUMS::"memory");
#pragma unroll
      for (u32 i = 0; i < TILE_DEPTH; i += 32) {
        multiply(sums, inputs + i / 16, weights + i / 16, at + i > 0);
      }
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::
                       : "memory");
      if (at > 0) release(ring.empty[(step - 1) % STAGES]);
#pragma unroll
      for (u32 piece = at * PIECES / DEPTH_STEPS; piece < (at + 1) * PIECES / DEPTH_STEPS;
           ++piece) {
        if (tile > 0) before.finish(launch, constants_before(tile), piece);
      }
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : ALL_SUMS::"memory");
    release(ring.empty[(step - 1) % STAGES]);
    before.first_octet =
        row * (launch.outputs / 8) + output / (EPILOGUE == GATE ? 16 : 8) + lane % 4;
    before.rows_left = launch.rows - row;
    before.input_scales[0] = input_scales[0], before.input_scales[1] = input_scales[1];
#pragma unroll
    for (u32 i = 0; i < SUMS / 2; ++i) before.pairs[i] = pack_bf16(sums[2 * i], sums[2 * i + 1]);
  });
#pragma unroll
  for (u32 piece = 0; piece < PIECES; ++piece) {
    if (step > 0) before.finish(launch, constants_before(step / DEPTH_STEPS), piece);
  }
}

// inputs: [rows, DEPTH]; weights: [outputs, DEPTH] -> out: [rows, outputs] bf16 or FP8
// Grid: at most a block for each multiprocessor, which takes tiles in turn.
// Shared: `Ring`, dynamic, about 200 KB.
extern "C" __global__ void __cluster_dims__(CLUSTER)
    __launch_bounds__((WARPS + 4) * WARP, 1)
                          first_product(const __grid_constant__ FirstProductLaunch launch) {
  extern __shared__ __align__(1024) u8 shared[];
  Ring& ring = *reinterpret_cast<Ring*>(shared);
  if (threadIdx.x < STAGES) {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], 1; mbarrier.init.shared::cta.b64 [%1], %2; "
        "fence.mbarrier_init.release.cluster;" ::"r"(shared_address(&ring.full[threadIdx.x])),
        "r"(shared_address(&ring.empty[threadIdx.x])), "n"(WARPS * CLUSTER)
        : "memory");
  }
  sync_cluster();
  // With wide tiles, the group that fetches gives most of its registers to the other two. Each
  // branch ends by waiting for the other block, which may still signal to this one's barriers.
  if (__shfl_sync(WHOLE_WARP, threadIdx.x / WARP, 0) < WARPS) {
    if constexpr (SUMS > 64) asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
    if (launch.epilogue == STORE) compute<STORE>(launch, ring);
    else if (launch.epilogue == SILU) compute<SILU>(launch, ring);
    else compute<GATE>(launch, ring);
    sync_cluster();
  } else {
    if constexpr (SUMS > 64) asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
    if (threadIdx.x == WARPS * WARP) fetch(launch, ring);
    sync_cluster();
  }
}
