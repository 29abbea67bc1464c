// A feed-forward module's first product, its bias and its SiLU, from FP8 to FP8, for Hopper only.
// cuBLASLt has no SiLU, and a separate pass for it takes more than half as long as the product.
// CPU twin: `acoustic::cpu::linear`, with `CpuEpilogue::Silu`.
//
// One warp copies tiles into a ring in shared memory, and two groups of four warps multiply them.
// The two blocks of a cluster take the same weights, and each fetches half of them for both.
#include "common.cuh"

constexpr u32 STAGES = 4, GROUP_ROWS = 64, WARPS = TILE_ROWS / GROUP_ROWS * 4;

struct alignas(128) TensorMap {
  u64 opaque[16];
};

// Rust twin: `cuda::feed_forward::FeedForwardLaunch`.
struct FeedForwardLaunch {
  // The tensor map of the weights permutes each 64 rows, so that the results which the tensor cores
  // give to one thread are 16 adjacent outputs.
  TensorMap inputs, weights;
  const float4* bias;
  unsigned char* out;
  u32 rows, outputs, depth;
  // `scale` removes the FP8 gains from the sums, and `gain` is the next layer's input gain.
  float scale, gain;
};

struct Ring {
  unsigned char inputs[STAGES][TILE_ROWS * TILE_DEPTH], weights[STAGES][TILE_OUTPUTS * TILE_DEPTH];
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
INLINE void each_tile(const FeedForwardLaunch& launch, Work work) {
  const u32 columns = launch.outputs / TILE_OUTPUTS, cluster_rows = CLUSTER * TILE_ROWS;
  const u32 count = (launch.rows + cluster_rows - 1) / cluster_rows * columns;
  for (u32 tile = blockIdx.x / CLUSTER; tile < count; tile += gridDim.x / CLUSTER) {
    work(tile / columns * cluster_rows + blockIdx.x % CLUSTER * TILE_ROWS,
         tile % columns * TILE_OUTPUTS);
  }
}

INLINE void fetch(const FeedForwardLaunch& launch, Ring& ring) {
  const u32 own_outputs = blockIdx.x % CLUSTER * (TILE_OUTPUTS / CLUSTER);
  u32 step = 0;
  each_tile(launch, [&](u32 row, u32 output) {
    for (u32 at = 0; at < launch.depth; at += TILE_DEPTH, ++step) {
      const u32 stage = step % STAGES, full = shared_address(&ring.full[stage]);
      wait(ring.empty[stage], (step / STAGES + 1) % 2);
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full),
                   "n"((TILE_ROWS + TILE_OUTPUTS) * TILE_DEPTH)
                   : "memory");
      asm volatile(
          "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
          "[%0], [%1, {%2, %3}], [%4];" ::"r"(shared_address(ring.inputs[stage])),
          "l"(&launch.inputs), "r"(at), "r"(row), "r"(full)
          : "memory");
      asm volatile(
          "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes"
          ".multicast::cluster [%0], [%1, {%2, 0, 0, 0, %3}], [%4], %5;" ::"r"(
              shared_address(&ring.weights[stage][own_outputs * TILE_DEPTH])),
          "l"(&launch.weights), "r"(at), "r"((output + own_outputs) / 64), "r"(full),
          "h"(u16((1 << CLUSTER) - 1))
          : "memory");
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

#define FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define SUMS                                                                                \
  SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48), SIXTEEN(64), SIXTEEN(80), SIXTEEN(96), \
      SIXTEEN(112)

// Starts a product of 64 x 32 by 32 x 256.
INLINE void multiply(float (&sums)[128], u64 inputs, u64 weights, bool adds) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.u32 adds, %130, 0; "
      "wgmma.mma_async.sync.aligned.m64n256k32.f32.e4m3.e4m3 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, "
      "%14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, "
      "%28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, "
      "%42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, "
      "%56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, "
      "%70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, "
      "%84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, "
      "%98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, "
      "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, "
      "%126, %127}, "
      "%128, %129, adds, 1, 1; }"
      : SUMS
      : "l"(inputs), "l"(weights), "r"(u32(adds)));
}

// `row` and `output` locate this thread's first result. The thread also holds results for
// `row + 8`.
INLINE void store(const FeedForwardLaunch& launch, const float (&sums)[128], u32 row, u32 output) {
  const auto finish = [&](float sum, float bias) {
    const float value = sum * launch.scale + bias;
    return gated(value * launch.gain, value);
  };
#pragma unroll
  for (u32 part = 0; part < TILE_OUTPUTS / 64; ++part, output += 64) {
    u32 words[2][4];
#pragma unroll
    for (u32 i = 0; i < 8; ++i) {
      const float4 bias = __ldg(launch.bias + output / 4 + i / 2);
      const float* own = sums + 32 * part + 8 * (i / 2) + 2 * (i % 2);
      words[i % 2][i / 2] = pack_fp8({finish(own[0], bias.x), finish(own[1], bias.y),
                                      finish(own[4], bias.z), finish(own[5], bias.w)});
    }
#pragma unroll
    for (u32 half = 0; half < 2; ++half) {
      if (row + 8 * half >= launch.rows) break;
      uint4* to =
          reinterpret_cast<uint4*>(launch.out + u64(row + 8 * half) * launch.outputs + output);
      *to = {words[half][0], words[half][1], words[half][2], words[half][3]};
    }
  }
}

INLINE void compute(const FeedForwardLaunch& launch, Ring& ring) {
  const u32 warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  float sums[128] = {};
  u32 step = 0;
  each_tile(launch, [&](u32 row, u32 output) {
    for (u32 at = 0; at < launch.depth; at += TILE_DEPTH, ++step) {
      const u32 stage = step % STAGES;
      const u64 inputs = describe(&ring.inputs[stage][warp / 4 * GROUP_ROWS * TILE_DEPTH]);
      const u64 weights = describe(ring.weights[stage]);
      wait(ring.full[stage], step / STAGES % 2);
      asm volatile("wgmma.fence.sync.aligned;" : SUMS::"memory");
#pragma unroll
      for (u32 i = 0; i < TILE_DEPTH; i += 32) {
        multiply(sums, inputs + i / 16, weights + i / 16, at + i > 0);
      }
      asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::
                       : "memory");
      if (at > 0) release(ring.empty[(step - 1) % STAGES]);
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");
    release(ring.empty[(step - 1) % STAGES]);
    store(launch, sums, row + 16 * warp + lane / 4, output + lane % 4 * 16);
  });
}

// inputs: [rows, depth]; weights: [outputs, depth] -> out: [rows, outputs]
// Grid: a block for each multiprocessor, which takes tiles in turn.
// Shared: `Ring`, dynamic, 192 KB.
extern "C" __global__ void __cluster_dims__(CLUSTER)
    __launch_bounds__((WARPS + 1) * WARP, 1)
                          feed_forward_silu(const __grid_constant__ FeedForwardLaunch launch) {
  extern __shared__ __align__(1024) unsigned char shared[];
  Ring& ring = *reinterpret_cast<Ring*>(shared);
  if (threadIdx.x < STAGES) {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], 1; mbarrier.init.shared::cta.b64 [%1], %2; "
        "fence.mbarrier_init.release.cluster;" ::"r"(shared_address(&ring.full[threadIdx.x])),
        "r"(shared_address(&ring.empty[threadIdx.x])), "n"(WARPS * CLUSTER)
        : "memory");
  }
  sync_cluster();
  if (__shfl_sync(WHOLE_WARP, threadIdx.x / WARP, 0) < WARPS) {
    compute(launch, ring);
  } else if (threadIdx.x % WARP == 0) {
    fetch(launch, ring);
  }
  // The other block may still signal to this one's barriers.
  sync_cluster();
}
