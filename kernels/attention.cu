// Relative-position attention on tensor cores, with an online softmax, reading saved keys and
// values where they lie. CPU twin: `acoustic::cpu::attention`.
//
// The position term of query i and key j depends on j - i. For 16 queries and 32 keys that is 47
// distances, so a warp multiplies its queries by 48 rows of the position table, and reads each
// query's 32 results back from shared memory, one column further left than the query before.
#include "batch.cuh"
#include "tensor_core.cuh"

constexpr int HEAD_WIDTH = WIDTH / HEADS;
// The shape of one tensor-core product is 16 x 16 by 16 x 8.
constexpr int DEPTH_STEPS = HEAD_WIDTH / 16;
constexpr int WARPS = QUERY_TILE / 16;
constexpr int KEY_TILE = 32;
constexpr int WARP_POSITIONS = 16 + KEY_TILE;
// Each key tile needs KEY_TILE positions more than the one before, so they are kept in a ring.
constexpr int POSITION_RING = QUERY_TILE + KEY_TILE;

// 16 bytes of padding put the 8 rows of a matrix load in different banks.
using TileRow = bf16[HEAD_WIDTH + 8];

struct Tiles {
  TileRow keys[KEY_TILE], values[KEY_TILE], positions[POSITION_RING];
  float shifts[POSITION_RING];
  float by_position[WARPS][16][WARP_POSITIONS + 8];
};
static_assert(sizeof(Tiles) == ATTENTION_SHARED_BYTES);

INLINE void start_copy(float* to, const float* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(to)), "l"(from)
               : "memory");
}

// Waits for the copies of the whole block.
INLINE void finish_copies() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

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
  float best[2] = {minus_infinity(), minus_infinity()}, total[2] = {};

  // Rows past `count` repeat the last row, and their results are not stored.
  INLINE void load(const bf16* first, int count) {
#pragma unroll
    for (int i = 0; i < 4 * DEPTH_STEPS; ++i) {
      const bf16* from = first + min(row + i % 2 * 8, count - 1) * 3 * WIDTH;
      queries[i / 4][i % 4] = *reinterpret_cast<const u32*>(from + i / 2 * 8 + column);
    }
  }

  INLINE void score_positions(Tiles& tiles, int first_position, float (&scores)[KEY_TILE / 8][4]) {
    auto& by_position = tiles.by_position[threadIdx.x / WARP];
#pragma unroll
    for (int first = 0; first < WARP_POSITIONS; first += 16) {
      const int slot = (first_position + first) % POSITION_RING;
      float sums[2][4];
#pragma unroll
      for (int i = 0; i < 8; ++i)
        sums[i / 4][i % 4] = tiles.shifts[slot + i / 4 * 8 + column + i % 2];
      add_scores(sums[0], sums[1], queries, tiles.positions + slot);
#pragma unroll
      for (int i = 0; i < 8; i += 2) {
        float* to = &by_position[row + i % 4 * 4][first + i / 4 * 8 + column];
        *reinterpret_cast<float2*>(to) = {sums[i / 4][i % 4], sums[i / 4][i % 4 + 1]};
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
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float most = best[half];
#pragma unroll
      for (int i = 0; i < KEY_TILE / 4; ++i) {
        float& score = scores[i / 2][2 * half + i % 2];
        if (i / 2 * 8 + column + i % 2 >= keys) score = minus_infinity();
        most = fmaxf(most, score);
      }
      most = warp_max<4>(most);
      const float rescale = __expf(best[half] - most);
      best[half] = most;
      total[half] *= rescale;
#pragma unroll
      for (int i = 0; i < KEY_TILE / 4; ++i) {
        float& score = scores[i / 2][2 * half + i % 2];
        score = __expf(score - most);
        total[half] += score;
      }
#pragma unroll
      for (int i = 0; i < 4 * DEPTH_STEPS; ++i) mixed[i / 2][2 * half + i % 2] *= rescale;
    }
  }

  INLINE void score(Tiles& tiles, int first_position, float (&scores)[KEY_TILE / 8][4]) {
    score_positions(tiles, first_position, scores);
#pragma unroll
    for (int i = 0; i < KEY_TILE / 8; i += 2) {
      add_scores(scores[i], scores[i + 1], queries, tiles.keys + 8 * i);
    }
  }

  // Accumulates the values of one tile, in which only the first `keys` keys exist.
  INLINE void mix(Tiles& tiles, float (&scores)[KEY_TILE / 8][4], int keys) {
    exponentiate(scores, keys);
#pragma unroll
    for (int i = 0; i < KEY_TILE / 8; i += 2) {
      const float(&low)[4] = scores[i], (&high)[4] = scores[i + 1];
      const u32 weights[4] = {pack_bf16(low[0], low[1]), pack_bf16(low[2], low[3]),
                              pack_bf16(high[0], high[1]), pack_bf16(high[2], high[3])};
      add_values(mixed, weights, tiles.values + 8 * i);
    }
  }

  INLINE void store(bf16* first, int count) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float scale = 1.0f / warp_sum<4>(total[half]);
      if (row + 8 * half >= count) continue;
      u32* to = reinterpret_cast<u32*>(first + (row + 8 * half) * WIDTH + column);
#pragma unroll
      for (int i = 0; i < 2 * DEPTH_STEPS; ++i) {
        to[4 * i] = pack_bf16(mixed[i][2 * half] * scale, mixed[i][2 * half + 1] * scale);
      }
    }
  }
};

// projected: [rows, 3 * WIDTH] -> out: [rows, WIDTH]
// positions: [position_rows, WIDTH]; shifts: [HEADS, position_rows]
// Grid: (head, part), a warp for each 16 queries. Shared: `Tiles`, dynamic, 57 KB for heads of 128.
extern "C" __global__ void __launch_bounds__(WARPS* WARP, 3) attend(const Part* parts, const Source* sources,
                                                       u32 layer, const bf16* projected,
                                                       const bf16* positions, const float* shifts,
                                                       int position_rows, int zero_row, bf16* out) {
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
                                 window.first_row,           layer};
  // Position 0 is the distance from the block's last query to the first key. Positions beyond the
  // table belong to queries or keys that do not exist.
  const int first_table_row = zero_row - (int(window.past_keys) + first_query + QUERY_TILE - 1);
  const auto table_row = [&](int position) {
    return min(max(first_table_row + position, 0), position_rows - 1);
  };

  // A tile's values lie beside its keys, so each thread finds its rows once for both.
  constexpr int ROW_THREADS = WARPS * WARP / KEY_TILE;
  const int own_row = threadIdx.x / ROW_THREADS;
  const auto find = [&](int first_key) {
    return visible[min(first_key + own_row, key_count - 1)] + head_start;
  };
  const auto copy_row = [&](TileRow& to, const bf16* from) {
#pragma unroll
    for (int i = 0; i < HEAD_WIDTH; i += 8 * ROW_THREADS) {
      const int column = i + threadIdx.x % ROW_THREADS * 8;
      if (column < HEAD_WIDTH) start_copy(to + column, from + column);
    }
  };
  const auto copy_positions = [&](int first) {
    const int slot = (first + own_row) % POSITION_RING, row = table_row(first + own_row);
    copy_row(tiles.positions[slot], positions + row * WIDTH + head_start);
    if (threadIdx.x % ROW_THREADS > 0) return;
    start_copy(&tiles.shifts[slot], shifts + blockIdx.x * position_rows + row);
  };

  const bf16* key = find(0);
  copy_row(tiles.keys[own_row], key);
  for (int first = 0; first < POSITION_RING; first += KEY_TILE) copy_positions(first);
  Queries queries;
  if (warp_queries > 0) queries.load(projected + warp_row * 3 * WIDTH + head_start, warp_queries);

  // Values arrive while the keys are scored, and the next keys while the values are mixed.
  for (int first_key = 0; first_key < key_count; first_key += KEY_TILE) {
    finish_copies();
    copy_row(tiles.values[own_row], key + WIDTH);
    key = find(first_key + KEY_TILE);
    float scores[KEY_TILE / 8][4];
    if (warp_queries > 0) queries.score(tiles, first_key + QUERY_TILE - 16 - warp_start, scores);

    finish_copies();
    if (first_key + KEY_TILE < key_count) {
      copy_row(tiles.keys[own_row], key);
      copy_positions(first_key + POSITION_RING);
    }
    if (warp_queries > 0) queries.mix(tiles, scores, key_count - first_key);
  }
  if (warp_queries > 0) queries.store(out + warp_row * WIDTH + head_start, warp_queries);
}
