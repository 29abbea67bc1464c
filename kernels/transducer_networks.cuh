// A transducer's prediction and joint networks, in tiles of TILE_SIZE queries by TILE_SIZE outputs.
// CPU twin: `acoustic::cpu::transducer`.
#pragma once
#include "rank.cuh"
#include "tensor_core.cuh"
#include "transducer_launch.cuh"

constexpr u32 STAGES = 5, STAGE_DEPTH = 64;
// A tile of an LSTM layer has all four gates of so many cells.
constexpr u32 TILE_CELLS = TILE_SIZE / 4;
// When a tile's results are put to use, so many threads share a query.
constexpr u32 QUERY_THREADS = 16;
// A block then takes so many queries at a time, and a thread has so many in turn.
constexpr u32 BLOCK_QUERIES = TRANSDUCER_THREADS / QUERY_THREADS;
constexpr u32 THREAD_QUERIES = TILE_SIZE / BLOCK_QUERIES;
constexpr float LOWEST = -3.4028234e38f;
static_assert(TILE_SIZE == 64 && TRANSDUCER_THREADS == 256);

// One block's product. Its inputs pass through a ring of stages, whose place the sums then take.
struct Tile {
  // 16 bytes of padding put the 8 rows of a matrix load in different banks.
  using Rows = bf16[TILE_SIZE][STAGE_DEPTH + 8];
  struct Stage {
    Rows inputs, weights;
  };
  union {
    Stage stages[STAGES];
    float sums[TILE_SIZE][TILE_SIZE + 4];
  };

  // Multiplies the inputs of `count` queries with some rows of a layer. An input has PARTS parts of
  // JOINT_WIDTH values, which lie at `input_of(query, part)`. Column i gets the row `output_of(i)`.
  template <u32 PARTS, class InputOf, class OutputOf>
  INLINE void multiply(const DenseLayer& layer, u32 count, InputOf input_of, OutputOf output_of) {
    constexpr u32 DEPTH = PARTS * JOINT_WIDTH, STEPS = DEPTH / STAGE_DEPTH;
    const u32 rows[2] = {threadIdx.x / 8, threadIdx.x / 8 + 32}, column = threadIdx.x % 8 * 8;
    const bf16 *weights[2], *first_part[2], *last_part[2];
#pragma unroll
    for (u32 i = 0; i < 2; ++i) {
      weights[i] = layer.weights + u64(output_of(rows[i])) * DEPTH + column;
      first_part[i] = input_of(min(rows[i], count - 1), 0) + column;
      last_part[i] = input_of(min(rows[i], count - 1), PARTS - 1) + column;
    }
    const auto fetch = [&](u32 step) {
      auto& stage = stages[step % STAGES];
      const u32 at = step * STAGE_DEPTH;
#pragma unroll
      for (u32 i = 0; i < 2; ++i) {
        if (step >= STEPS) break;
        start_copy(&stage.weights[rows[i]][column], weights[i] + at);
        if (rows[i] >= count) continue;
        start_copy(&stage.inputs[rows[i]][column],
                   at < JOINT_WIDTH ? first_part[i] + at : last_part[i] + (at - JOINT_WIDTH));
      }
      asm volatile("cp.async.commit_group;" ::: "memory");
    };

    // A warp has 16 queries and 32 outputs.
    const u32 lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const u32 first_query = warp / 2 * 16, first_output = warp % 2 * 32;
    const auto column_of = [&](u32 part, u32 i) {
      return first_output + part * 8 + lane % 4 * 2 + i % 2;
    };
    float own[4][4] = {}, biases[4][2];
    for (u32 step = 0; step + 1 < STAGES; ++step) fetch(step);
#pragma unroll
    for (u32 i = 0; i < 8; ++i)
      biases[i / 2][i % 2] = __ldg(layer.bias + output_of(column_of(i / 2, i)));
#pragma unroll 1
    for (u32 step = 0; step < STEPS; ++step) {
      asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
      __syncthreads();
      fetch(step + STAGES - 1);
      if (first_query >= count) continue;
      const auto& stage = stages[step % STAGES];
#pragma unroll
      for (u32 at = 0; at < STAGE_DEPTH; at += 16) {
        u32 a[4], b[4];
        load_matrices(a,
                      shared_address(&stage.inputs[first_query + lane % 16][at + lane / 16 * 8]));
#pragma unroll
        for (u32 i = 0; i < 4; i += 2) {
          const u32 output = first_output + 8 * i + lane % 8 + lane / 16 * 8;
          load_matrices(b, shared_address(&stage.weights[output][at + lane / 8 % 2 * 8]));
          multiply_add(own[i], a, b[0], b[1]);
          multiply_add(own[i + 1], a, b[2], b[3]);
        }
      }
    }
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < 16; ++i) {
      const u32 query = first_query + lane / 4 + i % 4 / 2 * 8;
      sums[query][column_of(i / 4, i)] = own[i / 4][i % 4] + biases[i / 4][i % 2];
    }
    __syncthreads();
  }
};

// Some queries, which are those from `first` on in their round.
struct QueryGroup {
  const Query* queries;
  u32 first, count;

  // Returns the index of this thread's query in a `turn`. It may be past the last.
  static INLINE u32 own_index(u32 turn) {
    return turn * BLOCK_QUERIES + threadIdx.x / QUERY_THREADS;
  }

  // Returns that query, or else the last.
  INLINE Query own(u32 turn) const { return queries[min(own_index(turn), count - 1)]; }
};

INLINE bf16* layer_output(const TransducerLaunch& launch, u32 state, u32 layer) {
  return launch.layer_outputs + (u64(state) * LSTM_LAYERS + layer) * JOINT_WIDTH;
}

INLINE float sigmoid(float x) { return 1.0f / (1.0f + __expf(-x)); }

// Updates TILE_CELLS cells of an LSTM layer, for the queries that have a label.
INLINE void update_cells(const TransducerLaunch& launch, Tile& tile, QueryGroup group, u32 layer,
                         u32 first_cell) {
  const auto input_of = [&](u32 index, u32 part) -> const bf16* {
    const Query& query = group.queries[index];
    if (part == 1) return layer_output(launch, query.old_state, layer);
    if (layer > 0) return layer_output(launch, query.state, layer - 1);
    return launch.embedded + u64(query.slot) * JOINT_WIDTH;
  };
  // A round is a chain of waits for memory, so all that follows the product is fetched before it.
  const u32 own = threadIdx.x % QUERY_THREADS, at = 2 * layer * JOINT_WIDTH + first_cell + own;
  Query queries[THREAD_QUERIES];
  float old_cells[THREAD_QUERIES];
#pragma unroll
  for (u32 turn = 0; turn < THREAD_QUERIES; ++turn) {
    queries[turn] = group.own(turn);
    old_cells[turn] = launch.states[u64(queries[turn].old_state) * STATE_LEN + JOINT_WIDTH + at];
  }
  tile.multiply<2>(launch.layers[layer], group.count, input_of, [&](u32 column) {
    return column / TILE_CELLS * JOINT_WIDTH + first_cell + column % TILE_CELLS;
  });

#pragma unroll
  for (u32 turn = 0; turn < THREAD_QUERIES; ++turn) {
    const u32 i = group.own_index(turn);
    const Query& query = queries[turn];
    if (i >= group.count || query.label == NONE) continue;
    const auto gate = [&](u32 index) { return tile.sums[i][index * TILE_CELLS + own]; };
    const float cell = old_cells[turn] * sigmoid(gate(1)) + tanhf(gate(2)) * sigmoid(gate(0));
    const float output = tanhf(cell) * sigmoid(gate(3));
    float* state = launch.states + u64(query.state) * STATE_LEN + at;
    state[0] = output, state[JOINT_WIDTH] = cell;
    layer_output(launch, query.state, layer)[first_cell + own] = pack_bf16(output, 0.0f);
  }
}

// Updates a tile of the predictions, and joins them with the encoder's frames.
INLINE void predict(const TransducerLaunch& launch, Tile& tile, QueryGroup group, u32 first) {
  const auto input_of = [&](u32 index, u32) {
    return layer_output(launch, group.queries[index].state, LSTM_LAYERS - 1);
  };
  const u32 column = threadIdx.x % QUERY_THREADS * 4, at = first + column;
  const auto saved = [&](const Query& query) {
    return launch.states + u64(query.state + 1) * STATE_LEN - JOINT_WIDTH + at;
  };
  Query queries[THREAD_QUERIES];
  float4 frames[THREAD_QUERIES], predictions[THREAD_QUERIES];
#pragma unroll
  for (u32 turn = 0; turn < THREAD_QUERIES; ++turn) {
    const Query query = queries[turn] = group.own(turn);
    frames[turn] = load_quad(launch.frames + u64(query.row) * JOINT_WIDTH + at);
    if (query.label == NONE) predictions[turn] = load_quad(saved(query));
  }
  tile.multiply<1>(launch.prediction, group.count, input_of, [&](u32 i) { return first + i; });

#pragma unroll
  for (u32 turn = 0; turn < THREAD_QUERIES; ++turn) {
    const u32 i = group.own_index(turn);
    if (i >= group.count) break;
    const bool is_fed = queries[turn].label != NONE;
    const float4 own = is_fed ? load_quad(&tile.sums[i][column]) : predictions[turn];
    const float4 frame = frames[turn];
    if (is_fed) store_quad(saved(queries[turn]), own);
    store_quad(launch.joined + u64(group.first + i) * JOINT_WIDTH + at,
               {fmaxf(own.x + frame.x, 0.0f), fmaxf(own.y + frame.y, 0.0f),
                fmaxf(own.z + frame.z, 0.0f), fmaxf(own.w + frame.w, 0.0f)});
  }
}

// Outputs that are not labels rank below all others.
INLINE u64 rank_of_output(float logit, u32 output) {
  return output < LABELS ? rank_of(logit, output) : 0;
}

// Writes a tile of the joint network's logits, and its summary.
INLINE void score_labels(const TransducerLaunch& launch, Tile& tile, QueryGroup group, u32 first) {
  const auto input_of = [&](u32 index, u32) {
    return launch.joined + u64(group.first + index) * JOINT_WIDTH;
  };
  const u32 column = threadIdx.x % QUERY_THREADS * 4, at = first + column;
  const float4 mask = load_quad(launch.mask + at);
  tile.multiply<1>(launch.joint, group.count, input_of, [&](u32 i) { return first + i; });

  // All the lanes of a warp must take part in its reductions.
#pragma unroll
  for (u32 turn = 0; turn < THREAD_QUERIES; ++turn) {
    if (turn * BLOCK_QUERIES >= group.count) break;
    const u32 i = group.own_index(turn);
    const float4 raw = load_quad(&tile.sums[i][column]);
    const float logits[4] = {raw.x + mask.x, raw.y + mask.y, raw.z + mask.z, raw.w + mask.w};
    TileSummary own = {0, LOWEST, 0.0f};
#pragma unroll
    for (u32 j = 0; j < 4; ++j) {
      own.best = max(own.best, rank_of_output(logits[j], at + j));
      own.base = fmaxf(own.base, logits[j]);
    }
    own.best = best_rank<QUERY_THREADS>(own.best), own.base = warp_max<QUERY_THREADS>(own.base);
    for (const float logit : logits) own.total += __expf(logit - own.base);
    own.total = warp_sum<QUERY_THREADS>(own.total);
    if (i >= group.count) continue;
    const u64 query = group.first + i;
    store_quad(launch.logits + query * JOINT_OUTPUTS + at, raw);
    if (column == 0) launch.summaries[query * LOGIT_TILES + first / TILE_SIZE] = own;
  }
}

// One warp finds a query's likeliest duration, and its best labels within the label beam. It reads
// only the tiles of logits that those come from. The ranks that are left get minus infinity.
INLINE void select_labels(const TransducerLaunch& launch, const Query query, u64 index) {
  constexpr u32 LANE_TILES = (LOGIT_TILES + WARP - 1) / WARP;
  const u32 lane = threadIdx.x % WARP;
  const float* logits = launch.logits + index * JOINT_OUTPUTS;
  TileSummary tiles[LANE_TILES];
  float base = LOWEST, total = 0.0f;
#pragma unroll
  for (u32 i = 0; i < LANE_TILES; ++i) {
    const u32 tile = i * WARP + lane;
    tiles[i] = tile < LOGIT_TILES ? launch.summaries[index * LOGIT_TILES + tile]
                                  : TileSummary{0, LOWEST, 0.0f};
    base = fmaxf(base, tiles[i].base);
  }
  u64 duration = 0;
  for (u32 i = lane; i < DURATIONS; i += WARP)
    duration = max(duration, rank_of(logits[LABELS + i], i));
  duration = best_rank(duration);
  if (lane == 0) launch.durations[query.slot] = label_of(duration);
  base = warp_max(base);
  for (const TileSummary& tile : tiles) total += tile.total * __expf(tile.base - base);
  const float log_total = logf(warp_sum(total));

  const u64 first = u64(query.slot) * launch.top_k;
  u32 count = 0;
  for (;;) {
    u64 next = 0;
    for (const TileSummary& tile : tiles) next = max(next, tile.best);
    next = best_rank(next);
    if (count > 0 && !(next > 0 && score_of(next) >= base - launch.label_beam)) break;
    if (lane == 0) {
      launch.labels[first + count] = label_of(next);
      launch.scores[first + count] = score_of(next) - base - log_total;
    }
    if (++count == query.top_k) break;

    const u32 tile = label_of(next) / TILE_SIZE;
    u64 runner_up = 0;
#pragma unroll
    for (u32 i = 0; i < TILE_SIZE; i += WARP) {
      const u32 output = tile * TILE_SIZE + i + lane;
      const u64 rank = rank_of_output(logits[output] + launch.mask[output], output);
      if (rank < next) runner_up = max(runner_up, rank);
    }
    runner_up = best_rank(runner_up);
#pragma unroll
    for (u32 i = 0; i < LANE_TILES; ++i) {
      if (i * WARP + lane == tile) tiles[i].best = runner_up;
    }
  }
  for (u32 i = count + lane; i < launch.top_k; i += WARP)
    launch.scores[first + i] = minus_infinity();
}
