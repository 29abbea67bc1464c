// The kernels of a transducer's round, which run between its networks' matrix products.
// CPU twins: `acoustic::cpu::transducer` and `search::transducer::round`.
//
// Each task has a run of slots, one for each hypothesis that it may hold. Every slot is a row of
// every product, whether it has anything to do or not.
#include "space.cuh"

constexpr u32 STATE_LEN = (2 * LSTM_LAYERS + 1) * JOINT_WIDTH;
constexpr int WINNER = -1;
constexpr u16 NO_LABEL = 0xffff;

struct __align__(16) Hypothesis {
  Key key;
  int cost;
  u32 due_frame, symbols, pending;
};

struct BeamMove {
  u32 frame;
  int weight, acoustic, slack;
  u16 label;
  unsigned char source, target;
};

struct Task {
  const Space* space;
  const Phrases* phrases;
  u32 first_slot, width, count, first_row, first_frame, end_frame;
};

// What a slot does in the next round.
struct Slot {
  // The slot whose state this one inherits, and the row of the encoder's output that it reads.
  u32 parent, row;
};

// Rust twin: `cuda::transducer::TransducerLaunch`.
struct TransducerLaunch {
  Task* tasks;
  Hypothesis* hypotheses;
  Slot* slots;
  // The states of the last round and of this one, each [slots, STATE_LEN].
  const float* old_states;
  float* states;
  const float *embedding, *frames;
  // The input of the next matrix product, and the output of the last one.
  bf16* inputs;
  const float* outputs;
  // The best log-probabilities and their labels, each [slots, top_k], from `top_k.cu`.
  const float* scores;
  const u32* labels;
  // This round's moves, with room for two for each slot.
  BeamMove* steps;
  u64 seed;
  float temperature, top_p, label_beam;
  u32 top_k, layer;
};

INLINE bf16 round_to_bf16(float value) { return pack_bf16(value, 0.0f); }

// Copies each slot's state from its parent, and writes the first LSTM layer's input.
// Grid, for this kernel and the next two: a block for each slot.
KERNEL(SLOT_THREADS)
inherit(const __grid_constant__ TransducerLaunch launch) {
  const float* from = launch.old_states + u64(launch.slots[blockIdx.x].parent) * STATE_LEN;
  float* to = launch.states + u64(blockIdx.x) * STATE_LEN;
  for (u32 i = threadIdx.x; i < STATE_LEN; i += SLOT_THREADS) to[i] = from[i];
  const u32 label = launch.hypotheses[blockIdx.x].pending;
  bf16* inputs = launch.inputs + u64(blockIdx.x) * 2 * JOINT_WIDTH;
  for (u32 i = threadIdx.x; i < JOINT_WIDTH; i += SLOT_THREADS) {
    inputs[i] =
        round_to_bf16(label == NONE ? 0.0f : launch.embedding[u64(label) * JOINT_WIDTH + i]);
    inputs[JOINT_WIDTH + i] = round_to_bf16(from[i]);
  }
}

INLINE float sigmoid(float x) { return 1.0f / (1.0f + __expf(-x)); }

KERNEL(SLOT_THREADS)
update_cell(const __grid_constant__ TransducerLaunch launch) {
  const bool is_top = launch.layer + 1 == LSTM_LAYERS;
  const bool is_pending = launch.hypotheses[blockIdx.x].pending != NONE;
  float* output = launch.states + u64(blockIdx.x) * STATE_LEN + 2 * launch.layer * JOINT_WIDTH;
  const float* gates = launch.outputs + u64(blockIdx.x) * 4 * JOINT_WIDTH;
  bf16* inputs = launch.inputs + u64(blockIdx.x) * (is_top ? 1 : 2) * JOINT_WIDTH;
  for (u32 i = threadIdx.x; i < JOINT_WIDTH; i += SLOT_THREADS) {
    if (is_pending) {
      const auto gate = [&](u32 index) { return gates[index * JOINT_WIDTH + i]; };
      float& cell = output[JOINT_WIDTH + i];
      cell = cell * sigmoid(gate(1)) + tanhf(gate(2)) * sigmoid(gate(0));
      output[i] = tanhf(cell) * sigmoid(gate(3));
    }
    inputs[i] = round_to_bf16(output[i]);
    if (!is_top) inputs[JOINT_WIDTH + i] = round_to_bf16(output[2 * JOINT_WIDTH + i]);
  }
}

KERNEL(SLOT_THREADS)
join(const __grid_constant__ TransducerLaunch launch) {
  const bool is_pending = launch.hypotheses[blockIdx.x].pending != NONE;
  const u64 first = u64(blockIdx.x) * JOINT_WIDTH;
  float* prediction = launch.states + u64(blockIdx.x + 1) * STATE_LEN - JOINT_WIDTH;
  const float* frame = launch.frames + u64(launch.slots[blockIdx.x].row) * JOINT_WIDTH;
  for (u32 i = threadIdx.x; i < JOINT_WIDTH; i += SLOT_THREADS) {
    if (is_pending) prediction[i] = launch.outputs[first + i];
    launch.inputs[first + i] = round_to_bf16(fmaxf(prediction[i] + frame[i], 0.0f));
  }
}

struct Candidate {
  Hypothesis next;
  BeamMove step;
};

// Sums the sampling weights of the labels within the beam, and stops once the sum is `enough`.
// `last` becomes the rank of the last label that was added.
INLINE float sum_weights(const TransducerLaunch& launch, const float* scores, float enough,
                         u32& last) {
  float sum = 0.0f;
  for (last = 0;; ++last) {
    sum += expf((scores[last] - scores[0]) / launch.temperature);
    if (sum >= enough || last + 1 == launch.top_k) return sum;
    if (!(scores[last + 1] >= scores[0] - launch.label_beam)) return sum;
  }
}

// Returns the rank of the label that a hypothesis samples.
INLINE u32 draw(const TransducerLaunch& launch, const float* scores, const Hypothesis& from) {
  u32 rank;
  const float all = sum_weights(launch, scores, -minus_infinity(), rank);
  const float mass = sum_weights(launch, scores, launch.top_p * all, rank);
  const u64 place = u64(from.due_frame) << 40 ^ u64(from.symbols) << 32 ^ from.key.label;
  const float share = (scramble(scramble(launch.seed) ^ place) >> 40) * 0x1p-24f;
  sum_weights(launch, scores, share * mass, rank);
  return rank;
}

// Whether taking `label` in place of the `best` one adds a word or drops one, which a phrase's bonus
// must not pay for.
INLINE bool changes_word_count(const Space& space, u32 best, u32 label) {
  const Letters &first = space.letters[best], &own = space.letters[label];
  if (first.starts_word) return own.len == 0 && !own.starts_word;
  return first.len == 0 && own.starts_word;
}

// Expands a hypothesis with its label of this `rank`. The cost is NO_COST if it has no such label.
INLINE Candidate expand(const TransducerLaunch& launch, const Task& task, u32 frame, u32 source,
                        u32 rank) {
  const u64 slot = task.first_slot + source;
  Candidate own = {launch.hypotheses[slot], {frame, 0, 0, WINNER, NO_LABEL, (unsigned char)source}};
  Hypothesis& next = own.next;
  next.pending = NONE;
  const float* scores = launch.scores + slot * launch.top_k;
  const bool has_one = next.due_frame > frame || launch.temperature > 0.0f;
  if (rank > 0 && (has_one || !(scores[rank] >= scores[0] - launch.label_beam))) {
    next.cost = NO_COST;
  }
  if (next.cost == NO_COST || next.due_frame > frame) return own;
  if (launch.temperature > 0.0f) rank = draw(launch, scores, next);

  const float* durations = launch.outputs + slot * JOINT_OUTPUTS + LABELS;
  u32 duration = 0;
  for (u32 i = 1; i < DURATIONS; ++i) duration = durations[i] > durations[duration] ? i : duration;
  const u32 label = launch.labels[slot * launch.top_k + rank], blank = task.space->blank;
  const u32 best = launch.labels[slot * launch.top_k];
  if (task.phrases && !has_one && changes_word_count(*task.space, best, label)) {
    next.cost = NO_COST;
    return own;
  }
  own.step.label = label;
  own.step.acoustic = __float2int_rn(fminf(-scores[rank] * COST_PER_NAT, MAX_COST));
  bool stays = false;
  if (label != blank) {
    const Key& key = next.key;
    const Move taken =
        task.space->consume({key.state, key.context, key.phrase, blank}, label, task.phrases)
            .take();
    next.key = {taken.key.state, taken.key.context, taken.key.phrase, key.label << 16 | label};
    next.pending = label, own.step.weight = taken.weight;
    stays = duration == 0 && next.symbols + 1 < MAX_SYMBOLS;
  }
  next.cost += own.step.weight + own.step.acoustic;
  next.due_frame = stays ? frame : frame + max(duration, 1u);
  next.symbols = stays ? next.symbols + 1 : 0;
  return own;
}

// Returns the earliest frame at which a hypothesis is due. Each lane of the warp gives one frame,
// or NONE.
INLINE u32 earliest(u32 due_frame) { return __reduce_min_sync(WHOLE_WARP, due_frame); }

// Expands a task's hypotheses, and keeps the best. Lane i of the warp holds the i-th winner.
// Grid: a warp for each task. Shared memory: 16 KB for the candidates.
KERNEL(WARP)
choose(const __grid_constant__ TransducerLaunch launch) {
  __shared__ Candidate candidates[MAX_HYPOTHESES * BEAM_TOP_K];
  const Task task = launch.tasks[blockIdx.x];
  const u32 lane = threadIdx.x, slot = task.first_slot + lane;
  BeamMove* steps = launch.steps + 2 * task.first_slot;
  if (lane < 2 * task.width) steps[lane].frame = NONE;
  const u32 frame = earliest(lane < task.count ? launch.hypotheses[slot].due_frame : NONE);
  if (frame >= task.end_frame) {
    if (lane < task.width) launch.hypotheses[slot].pending = NONE, launch.slots[slot].parent = slot;
    return;
  }

  const u32 top_k = min(launch.top_k, BEAM_TOP_K), count = task.count * top_k;
  for (u32 i = lane; i < count; i += WARP) {
    candidates[i] = expand(launch, task, frame, i / top_k, i % top_k);
  }
  __syncwarp();

  const Limits limits = task.space->limits;
  Hypothesis winner = {{}, 0, NONE, 0, NONE};
  u32 parent = slot, winners = 0, losers = 0;
  for (int best; winners < task.width || losers + 1 < task.width;) {
    int least = NO_COST;
    u32 index = NONE;
    for (u32 i = lane; i < count; i += WARP) {
      if (candidates[i].next.cost < least) least = candidates[i].next.cost, index = i;
    }
    const int cost = __reduce_min_sync(WHOLE_WARP, least);
    if (winners == 0) best = cost;
    if (cost == NO_COST || cost > best + limits.beam) break;
    index = __reduce_min_sync(WHOLE_WARP, least == cost ? index : NONE);
    Candidate own = candidates[index];
    own.next.cost -= best;
    __syncwarp();
    if (lane == 0) candidates[index].next.cost = NO_COST;
    __syncwarp();

    const bool is_same = winner.due_frame == own.next.due_frame && !(winner.key != own.next.key);
    if (const u32 same = __ballot_sync(WHOLE_WARP, is_same)) {
      own.step.target = __ffs(same) - 1;
      own.step.slack = own.next.cost - __shfl_sync(WHOLE_WARP, winner.cost, own.step.target);
      if (own.step.slack > limits.lattice_beam || losers + 1 == task.width) continue;
      if (lane == 0) steps[task.width + losers] = own.step;
      ++losers;
    } else if (winners < task.width) {
      own.step.target = winners;
      if (lane == winners) winner = own.next, parent = task.first_slot + own.step.source;
      if (lane == 0) steps[winners] = own.step;
      ++winners;
    }
  }

  const u32 next_frame = min(earliest(winner.due_frame), task.end_frame - 1);
  if (lane == 0) launch.tasks[blockIdx.x].count = winners;
  if (lane < task.width) {
    launch.hypotheses[slot] = winner;
    launch.slots[slot] = {parent, task.first_row + next_frame - task.first_frame};
  }
}
