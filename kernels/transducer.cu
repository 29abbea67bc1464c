// All the rounds of a transducer's search, in one launch. A round is six small steps, of which each
// needs the one before. As launches of their own, each would wait for the encoder's next batch to
// make room.
#include "transducer_beam.cuh"
#include "transducer_networks.cuh"

constexpr u32 WARPS = TRANSDUCER_THREADS / WARP, CHOOSING_WARPS = 5;

union Workspace {
  Tile tile;
  Candidates candidates[CHOOSING_WARPS];
};
static_assert(sizeof(Workspace) == TRANSDUCER_SHARED_BYTES);

// One warp takes in the states that a task's hypotheses have come with, and plans its first round.
INLINE void begin_task(const TransducerLaunch& launch, u32 index, NextRound first) {
  const Task task = launch.tasks[index];
  const Hypothesis own = load_hypothesis(launch, task);
  const u32 lane = threadIdx.x % WARP;
  const u32 count = __popc(__ballot_sync(WHOLE_WARP, own.due_frame != NONE));
  for (u32 number = 0; number < count; ++number) {
    const u32 state = 2 * task.first_slot + number;
    const float* saved = launch.saved_states + u64(task.first_slot + number) * STATE_LEN;
#pragma unroll 5
    for (u32 at = 4 * lane; at < STATE_LEN; at += 4 * WARP) {
      // Nothing writes the saved states before the last round has ended.
      const float4 values = __ldg(reinterpret_cast<const float4*>(saved + at));
      store_quad(launch.states + u64(state) * STATE_LEN + at, values);
      const u32 layer = at / (2 * JOINT_WIDTH), column = at % (2 * JOINT_WIDTH);
      if (layer < LSTM_LAYERS && column < JOINT_WIDTH) {
        store_quad(layer_output(launch, state, layer) + column, values);
      }
    }
  }
  plan_round(launch, index, task, own, lane, first);
}

INLINE void save_states(const TransducerLaunch& launch, const Task& task) {
  for (u32 slot = task.first_slot; slot < task.first_slot + task.width; ++slot) {
    if (launch.hypotheses[slot].due_frame == NONE) return;
    const u64 state = 2 * task.first_slot + launch.state_numbers[slot];
    for (u32 at = 4 * threadIdx.x; at < STATE_LEN; at += 4 * TRANSDUCER_THREADS) {
      store_quad(launch.saved_states + u64(slot) * STATE_LEN + at,
                 load_quad(launch.states + state * STATE_LEN + at));
    }
  }
}

// Runs a phase in which so many `warps` of a block each take one of `count` things.
template <class Work>
INLINE void by_warps(Phases& phases, u32 count, u32 warps, Work work) {
  const u32 warp = threadIdx.x / WARP;
  phases.run((count + warps - 1) / warps, [&](u32 item) {
    if (warp < warps && item * warps + warp < count) work(item * warps + warp);
  });
}

// Runs a phase that cuts `all` the queries into groups, each of which has so many `tiles`.
template <class Work>
INLINE void by_tiles(Phases& phases, QueryGroup all, u32 tiles, Work work) {
  phases.run((all.count + TILE_SIZE - 1) / TILE_SIZE * tiles, [&](u32 item) {
    const u32 first = item / tiles * TILE_SIZE;
    work(QueryGroup{all.queries + first, first, min(all.count - first, TILE_SIZE)}, item % tiles);
  });
}

// Grid: a block for each multiprocessor. Shared: `Workspace`, dynamic, 90 KB.
extern "C" __global__ void __launch_bounds__(TRANSDUCER_THREADS, 1) transducer_search(
    const __grid_constant__ TransducerLaunch launch) {
  extern __shared__ uint4 shared[];
  Workspace& workspace = *reinterpret_cast<Workspace*>(shared);
  Phases phases(launch.phases);
  const u32 warp = threadIdx.x / WARP;
  const auto queries_of = [&](u32 round) { return launch.queries + round % 2 * launch.slot_count; };
  const auto planning = [&](u32 round) {
    return NextRound{round, queries_of(round), &phases.current->results};
  };

  by_warps(phases, launch.task_count, WARPS,
           [&](u32 task) { begin_task(launch, task, planning(0)); });
  for (u32 round = 0, count; (count = phases.last_results()) > 0; ++round) {
    const Query* queries = queries_of(round);
    const QueryGroup all = {queries, 0, count};
#pragma unroll 1
    for (u32 layer = 0; layer < LSTM_LAYERS; ++layer) {
      by_tiles(phases, all, JOINT_WIDTH / TILE_CELLS, [&](QueryGroup group, u32 tile) {
        update_cells(launch, workspace.tile, group, layer, tile * TILE_CELLS);
      });
    }
    by_tiles(phases, all, JOINT_WIDTH / TILE_SIZE, [&](QueryGroup group, u32 tile) {
      predict(launch, workspace.tile, group, tile * TILE_SIZE);
    });
    by_tiles(phases, all, LOGIT_TILES, [&](QueryGroup group, u32 tile) {
      score_labels(launch, workspace.tile, group, tile * TILE_SIZE);
    });
    // Greedy tasks have one query each, so their two last steps need not wait for other warps.
    const bool is_greedy = launch.slot_count == launch.task_count;
    const auto select = [&](u32 index) { select_labels(launch, queries[index], index); };
    if (!is_greedy) by_warps(phases, count, WARPS, select);
    by_warps(phases, count, CHOOSING_WARPS, [&](u32 index) {
      if (is_greedy) select(index);
      __syncwarp();
      const Query query = queries[index];
      if (query.is_first)
        choose(launch, query.task, workspace.candidates[warp], planning(round + 1));
    });
  }
  for (u32 task = blockIdx.x; task < launch.task_count; task += gridDim.x) {
    save_states(launch, launch.tasks[task]);
  }
}
