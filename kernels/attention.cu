// Relative-position attention on tensor cores, with an online softmax, reading saved keys and
// values where they lie. CPU twin: `acoustic::cpu::attention`.
//
// The position term of query i and key j depends on j - i. For 16 queries and 32 keys that is 47
// distances, so a warp multiplies its queries by 48 rows of the position table, and reads each
// query's 32 results back from shared memory, one column further left than the query before.
// The last 16 of those rows are the first of the next 32 keys, so their results are kept.
//
// The limit is the bandwidth of shared memory and the first cache, so all global accesses are wide.
#include "saved_keys.cuh"
#include "tensor_core.cuh"

constexpr int HEAD_WIDTH = WIDTH / HEADS;
// The shape of one tensor-core product is 16 x 16 by 16 x 8.
constexpr int DEPTH_STEPS = HEAD_WIDTH / 16;
constexpr int WARPS = QUERY_TILE / 16;
constexpr int KEY_TILE = 32;
constexpr float LOG2_E = 1.442695041f;
constexpr int WARP_POSITIONS = 16 + KEY_TILE;
// Each key tile needs KEY_TILE positions more than the one before, so they are kept in a ring.
constexpr int POSITION_RING = QUERY_TILE + KEY_TILE;

// 16 bytes of padding put the 8 rows of a matrix load in different banks.
using TileRow = bf16[HEAD_WIDTH + 8];

struct LoopTiles {
  TileRow values[KEY_TILE];
  float by_position[WARPS][16][WARP_POSITIONS + 8];
};

struct Tiles {
  TileRow keys[KEY_TILE], positions[POSITION_RING];
  float shifts[POSITION_RING];
  union {
    LoopTiles loop;
    // The queries pass through here at the start, and their results at the end.
    TileRow own[QUERY_TILE];
  };
};
static_assert(sizeof(Tiles) == ATTENTION_SHARED_BYTES);

INLINE void start_copy(float* to, const float* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(to)), "l"(from)
               : "memory");
}

// Unlike `exp2f`, this is one instruction, since it gives no subnormal numbers.
INLINE float power_of_two(float exponent) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(exponent));
  return exponent;
}

// So many threads copy one row, and the block copies 16 rows at a time.
constexpr int ROW_THREADS = WARPS * WARP / 16;

INLINE void copy_row(TileRow& to, const bf16* from) {
#pragma unroll
  for (int i = 0; i < HEAD_WIDTH; i += 8 * ROW_THREADS) {
    const int column = i + threadIdx.x % ROW_THREADS * 8;
    if (column < HEAD_WIDTH) start_copy(to + column, from + column);
  }
}

// This thread's part in copying a tile of keys, and then their values, which lie beside them.
struct TileCopy {
  static constexpr int ROWS = KEY_TILE / 16;
  static_assert(HEAD_WIDTH <= ROW_THREADS * KEY_BLOCK);
  FrameRow rows[ROWS];
  u32 exponents[ROWS];

  // Keys that do not exist repeat the last.
  INLINE void find(const VisibleFrames& visible, int first_key, int key_count) {
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
      rows[i] = visible[min(first_key + 16 * i + int(threadIdx.x / ROW_THREADS), key_count - 1)];
    }
  }

  // Calls `work(the tile's values, the row, their column, their exponent)` for each saved block.
  template <class Work>
  INLINE void each_saved_block(TileRow* tile, Work work) {
    const int column = threadIdx.x % ROW_THREADS * KEY_BLOCK;
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
      if (!rows[i].is_saved || column >= HEAD_WIDTH) continue;
      work(&tile[16 * i + threadIdx.x / ROW_THREADS][column], rows[i].bytes, column, exponents[i]);
    }
  }

  INLINE void start(TileRow* tile, int first_column) {
#pragma unroll
    for (int i = 0; i < ROWS; ++i) {
      const bf16* from = reinterpret_cast<const bf16*>(rows[i].bytes) + first_column;
      if (!rows[i].is_saved) copy_row(tile[16 * i + threadIdx.x / ROW_THREADS], from);
    }
    each_saved_block(tile, [&](bf16* to, const u8* row, int column, u32& exponent) {
      start_copy(to, reinterpret_cast<const bf16*>(row + first_column + column));
      exponent = __ldg(row + SAVED_WIDTH + (first_column + column) / KEY_BLOCK);
    });
  }

  // Waits for all the copies of the block. Saved blocks are unpacked where they have landed.
  INLINE void finish(TileRow* tile) {
    asm volatile("cp.async.wait_all;" ::: "memory");
    each_saved_block(tile, [](bf16* values, const u8*, int, u32& exponent) {
      unpack_key_block(*reinterpret_cast<const uint4*>(values), exponent, values);
    });
    __syncthreads();
  }
};

// Adds the products of 16 queries with 16 rows, the first 8 to `low` and the rest to `high`.
INLINE void add_scores(float (&low)[4], float (&high)[4], const u32 (&queries)[DEPTH_STEPS][4],
                       const TileRow* rows) {
  const int lane = threadIdx.x % WARP;
  const u32 address = shared_address(&rows[lane % 8 + lane / 16 * 8][lane / 8 % 2 * 8]);
#pragma unroll
  for (int step = 0; step < DEPTH_STEPS; ++step) {
    u32 b[4];
    load_matrices(b, address + step * 32);
    multiply_add(low, queries[step], b[0], b[1]);
    multiply_add(high, queries[step], b[2], b[3]);
  }
}

// Adds 16 rows of values, weighted for each of 16 queries.
INLINE void add_values(float (&sums)[2 * DEPTH_STEPS][4], const u32 (&weights)[4],
                       const TileRow* rows) {
  const int lane = threadIdx.x % WARP;
  const u32 address = shared_address(&rows[lane % 16][lane / 16 * 8]);
#pragma unroll
  for (int step = 0; step < DEPTH_STEPS; ++step) {
    u32 b[4];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                 : "r"(address + step * 32)
                 : "memory");
    multiply_add(sums[2 * step], weights, b[0], b[1]);
    multiply_add(sums[2 * step + 1], weights, b[2], b[3]);
  }
}

// One warp's 16 queries. Of each 16 x 8 block of results, a lane holds columns `column` and
// `column + 1` of rows `row` (elements 0 and 1) and `row + 8` (elements 2 and 3).
struct Queries {
  const int row = threadIdx.x % WARP / 4, column = threadIdx.x % 4 * 2;
  u32 queries[DEPTH_STEPS][4];
  float mixed[2 * DEPTH_STEPS][4] = {};
  // The best score so far, in bits, and the sum of the numerators.
  float best[2] = {minus_infinity(), minus_infinity()}, total[2] = {};

  // The scores of the last 16 positions that were multiplied.
  float latest[2][4];

  INLINE void load(Tiles& tiles, int first_position) {
    const int lane = threadIdx.x % WARP, first = threadIdx.x / WARP * 16;
    const u32 address = shared_address(&tiles.own[first + lane % 16][lane / 16 * 8]);
#pragma unroll
    for (int step = 0; step < DEPTH_STEPS; ++step)
      load_matrices(queries[step], address + step * 32);
    multiply_positions(tiles, first_position);
  }

  INLINE void multiply_positions(Tiles& tiles, int first_position) {
    const int slot = first_position % POSITION_RING;
#pragma unroll
    for (int i = 0; i < 8; ++i)
      latest[i / 4][i % 4] = tiles.shifts[slot + i / 4 * 8 + column + i % 2];
    add_scores(latest[0], latest[1], queries, tiles.positions + slot);
  }

  INLINE void score_positions(Tiles& tiles, int first_position, float (&scores)[KEY_TILE / 8][4],
                              int keys) {
    auto& by_position = tiles.loop.by_position[threadIdx.x / WARP];
#pragma unroll
    for (int first = 0; first < WARP_POSITIONS; first += 16) {
      if (first > 0 && first - 16 < keys) multiply_positions(tiles, first_position + first);
#pragma unroll
      for (int i = 0; i < 8; i += 2) {
        float* to = &by_position[row + i % 4 * 4][first + i / 4 * 8 + column];
        *reinterpret_cast<float2*>(to) = {latest[i / 4][i % 4], latest[i / 4][i % 4 + 1]};
      }
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < KEY_TILE / 2; ++i) {
      const int query = row + i % 4 / 2 * 8, key = i / 4 * 8 + column + i % 2;
      scores[i / 4][i % 4] = by_position[query][key + 15 - query];
    }
  }

  // Turns scores into softmax numerators, and rescales what is summed so far to the new best.
  INLINE void exponentiate(float (&scores)[KEY_TILE / 8][4], int keys) {
    if (keys < KEY_TILE) {
#pragma unroll
      for (int i = 0; i < KEY_TILE / 2; ++i) {
        if (i / 4 * 8 + column + i % 2 >= keys) scores[i / 4][i % 4] = minus_infinity();
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float most = scores[0][2 * half];
#pragma unroll
      for (int i = 1; i < KEY_TILE / 4; ++i) most = fmaxf(most, scores[i / 2][2 * half + i % 2]);
      most = fmaxf(best[half], warp_max<4>(most) * LOG2_E);
      const float rescale = power_of_two(best[half] - most);
      best[half] = most;
      total[half] *= rescale;
#pragma unroll
      for (int i = 0; i < KEY_TILE / 4; ++i) {
        float& score = scores[i / 2][2 * half + i % 2];
        score = power_of_two(score * LOG2_E - most);
        total[half] += score;
      }
#pragma unroll
      for (int i = 0; i < 4 * DEPTH_STEPS; ++i) mixed[i / 2][2 * half + i % 2] *= rescale;
    }
  }

  // Scores one tile, in which only the first `keys` keys exist.
  INLINE void score(Tiles& tiles, int first_position, float (&scores)[KEY_TILE / 8][4], int keys) {
    score_positions(tiles, first_position, scores, keys);
#pragma unroll
    for (int i = 0; i < KEY_TILE / 8; i += 2) {
      if (i == 0 || 8 * i < keys) add_scores(scores[i], scores[i + 1], queries, tiles.keys + 8 * i);
    }
  }

  // Accumulates the values of that tile.
  INLINE void mix(Tiles& tiles, float (&scores)[KEY_TILE / 8][4], int keys) {
    exponentiate(scores, keys);
#pragma unroll
    for (int i = 0; i < KEY_TILE / 8; i += 2) {
      const float (&low)[4] = scores[i], (&high)[4] = scores[i + 1];
      const u32 weights[4] = {pack_bf16(low[0], low[1]), pack_bf16(low[2], low[3]),
                              pack_bf16(high[0], high[1]), pack_bf16(high[2], high[3])};
      if (i == 0 || 8 * i < keys) add_values(mixed, weights, tiles.loop.values + 8 * i);
    }
  }

  // `first` is the index in `out` of the first query's first result.
  INLINE void store(Tiles& tiles, void* out, float fp8_gain, u64 first, int count) {
    TileRow* const results = tiles.own + threadIdx.x / WARP * 16;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float scale = (fp8_gain > 0.0f ? fp8_gain : 1.0f) / warp_sum<4>(total[half]);
      u32* to = reinterpret_cast<u32*>(&results[row + 8 * half][column]);
#pragma unroll
      for (int i = 0; i < 2 * DEPTH_STEPS; ++i) {
        to[4 * i] = pack_bf16(mixed[i][2 * half] * scale, mixed[i][2 * half + 1] * scale);
      }
    }
    __syncwarp();
    constexpr int OCTETS = HEAD_WIDTH / 8;
#pragma unroll
    for (int i = 0; i < 16 * OCTETS; i += WARP) {
      const int index = i + threadIdx.x % WARP, query = index / OCTETS, octet = index % OCTETS;
      if (query >= count) break;
      const uint4 v = reinterpret_cast<const uint4*>(results[query])[octet];
      const u64 to = (first + query * WIDTH) / 8 + octet;
      if (fp8_gain > 0.0f) {
        static_cast<uint2*>(out)[to] = {pack_fp8(unpack_bf16(uint2{v.x, v.y})),
                                        pack_fp8(unpack_bf16(uint2{v.z, v.w}))};
      } else {
        static_cast<uint4*>(out)[to] = v;
      }
    }
  }
};

// projected: [rows, 3 * WIDTH] -> out: [rows, WIDTH] bf16, or FP8 if `fp8_gain` is not 0
// positions: [position_rows, WIDTH]; shifts: [HEADS, position_rows]
// Grid: (head, part), a warp for each 16 queries. Shared: `Tiles`, dynamic, 57 KB for heads of 128.
extern "C" __global__ void __launch_bounds__(WARPS* WARP, 3)
                                                 attend(const Part* parts, const Source* sources,
                                                        u32 layer, const bf16* projected,
                                                        const bf16* positions, const float* shifts,
                                                        int position_rows, int zero_row,
                                                        float fp8_gain, void* out) {
  extern __shared__ uint4 shared[];
  Tiles& tiles = *reinterpret_cast<Tiles*>(shared);
  const Part window = parts[blockIdx.y];
  const int first_query = window.first_frame, head_start = blockIdx.x * HEAD_WIDTH;
  if (first_query >= int(window.frames)) return;

  const int key_count = window.past_keys + window.frames, warp_start = threadIdx.x / WARP * 16;
  const int warp_queries = int(window.frames) - first_query - warp_start;
  const u64 warp_row = window.first_row + first_query + warp_start;
  const VisibleFrames visible = {sources + window.first_key, window.past_keys,
                                 projected + WIDTH,          3 * WIDTH,
                                 window.first_row,           layer * KEY_ROW_BYTES};
  // Position 0 is the distance from the block's last query to the first key. Positions beyond the
  // table belong to queries or keys that do not exist.
  const int first_table_row = zero_row - (int(window.past_keys) + first_query + QUERY_TILE - 1);
  const auto table_row = [&](int position) {
    return min(max(first_table_row + position, 0), position_rows - 1);
  };

  const int own_row = threadIdx.x / ROW_THREADS;
  const auto copy_positions = [&](int first, int count) {
#pragma unroll
    for (int i = 0; i < count; i += 16) {
      const int slot = (first + i + own_row) % POSITION_RING, row = table_row(first + i + own_row);
      copy_row(tiles.positions[slot], positions + row * WIDTH + head_start);
      if (threadIdx.x % ROW_THREADS > 0) continue;
      start_copy(&tiles.shifts[slot], shifts + blockIdx.x * position_rows + row);
    }
  };

  TileCopy copy;
  copy.find(visible, 0, key_count);
  // Queries that do not exist repeat the last, and their results are not stored.
  for (int first = 0; first < QUERY_TILE && first_query + first < int(window.frames); first += 16) {
    const u64 row = window.first_row + min(first_query + first + own_row, int(window.frames) - 1);
    copy_row(tiles.own[first + own_row], projected + row * 3 * WIDTH + head_start);
  }
  copy_positions(0, POSITION_RING);
  copy.start(tiles.keys, head_start);
  copy.finish(tiles.keys);
  const int first_position = QUERY_TILE - 16 - warp_start;
  Queries queries;
  if (warp_queries > 0) queries.load(tiles, first_position);
  __syncthreads();

  // Values arrive while the keys are scored, and the next keys while the values are mixed.
  for (int first_key = 0; first_key < key_count; first_key += KEY_TILE) {
    const int keys = key_count - first_key;
    copy.start(tiles.loop.values, WIDTH + head_start);
    TileCopy next;
    next.find(visible, first_key + KEY_TILE, key_count);
    float scores[KEY_TILE / 8][4];
    if (warp_queries > 0) queries.score(tiles, first_key + first_position, scores, keys);
    copy.finish(tiles.loop.values);

    copy = next;
    if (keys > KEY_TILE) {
      copy.start(tiles.keys, head_start);
      copy_positions(first_key + POSITION_RING, KEY_TILE);
    }
    if (warp_queries > 0) queries.mix(tiles, scores, keys);
    keys > KEY_TILE ? copy.finish(tiles.keys) : __syncthreads();
  }
  if (warp_queries > 0) {
    queries.store(tiles, out, fp8_gain, warp_row * WIDTH + head_start, warp_queries);
  }
}
