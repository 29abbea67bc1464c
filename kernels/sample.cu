// Top-k and top-p sampling without a sort. CPU twin: `ops::sample`.
#include "rank.cuh"

// Rust twin: `cuda::operations::SampleLaunch`.
struct SampleLaunch {
  // [rows, classes] -> [rows]
  const void* logits;
  u32* labels;
  u64 seed;
  u32 classes, top_k;
  float top_p, temperature;
};

template <class Combine>
INLINE u64 block_reduce(u64 value, Combine combine) {
  __shared__ u64 by_warp[SAMPLE_THREADS / WARP];
  for (u32 step = WARP / 2; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, step));
  }
  __syncthreads();
  if (threadIdx.x % WARP == 0) by_warp[threadIdx.x / WARP] = value;
  __syncthreads();
  value = by_warp[0];
  for (u32 warp = 1; warp < SAMPLE_THREADS / WARP; ++warp) value = combine(value, by_warp[warp]);
  return value;
}

template <class Float>
struct Labels {
  const Float* logits;
  u32 count;

  INLINE u64 rank(u32 label) const {
    return rank_of(fmaxf(logits[label], minus_infinity()), label);
  }

  INLINE float best() const {
    u64 best = 0;
    for (u32 label = threadIdx.x; label < count; label += SAMPLE_THREADS) {
      best = max(best, rank(label));
    }
    return score_of(block_reduce(best, [](u64 a, u64 b) { return max(a, b); }));
  }

  // Returns the total weight of the labels from the best down to the rank `last`.
  template <class Weigh>
  INLINE u64 weight_down_to(u64 last, Weigh weigh) const {
    u64 sum = 0;
    for (u32 label = threadIdx.x; label < count; label += SAMPLE_THREADS) {
      if (const u64 own = rank(label); own >= last) sum += weigh(score_of(own));
    }
    return block_reduce(sum, [](u64 a, u64 b) { return a + b; });
  }

  // Returns the rank at which the cumulative weight from the best label reaches `wanted`. It is a
  // binary search over the rank's bits.
  template <class Weigh>
  INLINE u64 rank_that_reaches(u64 wanted, Weigh weigh) const {
    // A rank holds its label inverted, so the bits above the largest label are set in every rank.
    u64 rank = ~u32(0xffffffffull >> __clz(count));
    for (u64 bit = 1ull << 63; bit > 0; bit >>= 1) {
      if (!(rank & bit) && weight_down_to(rank | bit, weigh) >= wanted) rank |= bit;
    }
    return rank;
  }
};

template <class Float>
INLINE void sample(const SampleLaunch& launch) {
  const Labels<Float> labels = {
      static_cast<const Float*>(launch.logits) + u64(blockIdx.x) * launch.classes, launch.classes};
  const float best = labels.best(), temperature = launch.temperature;
  const auto weigh = [=](float logit) {
    return logit == best ? 1ull << 32 : u64(0x1p32f * expf((logit - best) / temperature));
  };
  u64 last = 0;
  if (launch.top_k < launch.classes) {
    last = labels.rank_that_reaches(launch.top_k, [](float) { return 1; });
  }
  u64 mass = labels.weight_down_to(last, weigh);
  if (launch.top_p < 1.0f) {
    last = labels.rank_that_reaches(ceil(double(launch.top_p) * mass), weigh);
    mass = labels.weight_down_to(last, weigh);
  }
  const u64 drawn = __umul64hi(scramble(scramble(launch.seed) + blockIdx.x), mass);
  const u32 label = label_of(labels.rank_that_reaches(drawn + 1, weigh));
  if (threadIdx.x == 0) launch.labels[blockIdx.x] = label;
}

// Grid: a block for each row.
KERNEL(SAMPLE_THREADS)
sample_f32(const __grid_constant__ SampleLaunch launch) { sample<float>(launch); }
KERNEL(SAMPLE_THREADS)
sample_f16(const __grid_constant__ SampleLaunch launch) { sample<f16>(launch); }
