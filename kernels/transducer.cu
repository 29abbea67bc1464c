// A transducer's rounds, between the products of its networks. CPU twins:
// `acoustic::cpu::transducer` and `search::transducer::round`.
//
// Each task has a run of slots, one for each hypothesis that it may hold. Every slot is a row of
// every product, whether it has anything to do or not.
#include "space.cuh"

constexpr u32 STATE_LEN = (2 * LSTM_LAYERS + 1) * JOINT_WIDTH;
constexpr int WINS = -1;
constexpr u16 SLEEPS = 0xffff;

struct __align__(16) Hypothesis {
  Key key;
  int cost;
  u32 wake, symbols, pending;
};

struct Step {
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
  // The slot whose state it takes over, and the encoder's row that it looks at.
  u32 parent, row;
};

// Rust twin: `cuda::transducer::TransducerLaunch`.
struct TransducerLaunch {
  Task* tasks;
  Hypothesis* hypotheses;
  Slot* slots;
  // [slots, STATE_LEN], as of the last round and of this one.
  const float* old_states;
  float* states;
  const float *embedding, *frames;
  // What the next product takes, and what the last one gave.
  bf16* inputs;
  const float* outputs;
  // [slots, offers], from `top_k`.
  const float* scores;
  const u32* labels;
  // This round's: two for each slot.
  Step* steps;
  u64 seed;
  float temperature, top_p, label_beam;
  u32 offers, layer;
};

INLINE bf16 narrow(float value) { return pack_bf16(value, 0.0f); }

// Grid, for this and the next two: a block for each slot.
KERNEL(SLOT_THREADS)
inherit(const __grid_constant__ TransducerLaunch launch) {
  const float* from = launch.old_states + u64(launch.slots[blockIdx.x].parent) * STATE_LEN;
  float* to = launch.states + u64(blockIdx.x) * STATE_LEN;
  for (u32 i = threadIdx.x; i < STATE_LEN; i += SLOT_THREADS) to[i] = from[i];
  const u32 label = launch.hypotheses[blockIdx.x].pending;
  bf16* inputs = launch.inputs + u64(blockIdx.x) * 2 * JOINT_WIDTH;
  for (u32 i = threadIdx.x; i < JOINT_WIDTH; i += SLOT_THREADS) {
    inputs[i] = narrow(label == NONE ? 0.0f : launch.embedding[u64(label) * JOINT_WIDTH + i]);
    inputs[JOINT_WIDTH + i] = narrow(from[i]);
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
    inputs[i] = narrow(output[i]);
    if (!is_top) inputs[JOINT_WIDTH + i] = narrow(output[2 * JOINT_WIDTH + i]);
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
    launch.inputs[first + i] = narrow(fmaxf(prediction[i] + frame[i], 0.0f));
  }
}

struct Candidate {
  Hypothesis next;
  Step step;
};

// The weight of the offers within the beam, up to the first at which it is `enough`.
INLINE float weigh_offers(const TransducerLaunch& launch, const float* scores, float enough, u32& last) {
  float sum = 0.0f;
  for (last = 0;; ++last) {
    sum += expf((scores[last] - scores[0]) / launch.temperature);
    if (sum >= enough || last + 1 == launch.offers) return sum;
    if (!(scores[last + 1] >= scores[0] - launch.label_beam)) return sum;
  }
}

// The offer that a hypothesis draws.
INLINE u32 draw(const TransducerLaunch& launch, const float* scores, const Hypothesis& from) {
  u32 offer;
  const float all = weigh_offers(launch, scores, -minus_infinity(), offer);
  const float mass = weigh_offers(launch, scores, launch.top_p * all, offer);
  const u64 place = u64(from.wake) << 40 ^ u64(from.symbols) << 32 ^ from.key.label;
  const float share = (scramble(scramble(launch.seed) ^ place) >> 40) * 0x1p-24f;
  weigh_offers(launch, scores, share * mass, offer);
  return offer;
}

// Its cost is NO_COST if the hypothesis has no such offer.
INLINE Candidate expand(const TransducerLaunch& launch, const Task& task, u32 frame, u32 source, u32 offer) {
  const u64 slot = task.first_slot + source;
  Candidate own = {launch.hypotheses[slot], {frame, 0, 0, WINS, SLEEPS, (unsigned char)source}};
  Hypothesis& next = own.next;
  next.pending = NONE;
  const float* scores = launch.scores + slot * launch.offers;
  const bool has_one = next.wake > frame || launch.temperature > 0.0f;
  if (offer > 0 && (has_one || !(scores[offer] >= scores[0] - launch.label_beam))) {
    next.cost = NO_COST;
  }
  if (next.cost == NO_COST || next.wake > frame) return own;
  if (launch.temperature > 0.0f) offer = draw(launch, scores, next);

  const float* durations = launch.outputs + slot * JOINT_OUTPUTS + LABELS;
  u32 duration = 0;
  for (u32 i = 1; i < DURATIONS; ++i) duration = durations[i] > durations[duration] ? i : duration;
  const u32 label = launch.labels[slot * launch.offers + offer], blank = task.space->blank;
  own.step.label = label;
  own.step.acoustic = __float2int_rn(fminf(-scores[offer] * COST_PER_NAT, MAX_COST));
  bool stays = false;
  if (label != blank) {
    const Key& key = next.key;
    const Move taken =
        task.space->consume({key.state, key.context, key.phrase, blank}, label, task.phrases)
            .take();
    next.key = {taken.key.state, taken.key.context, taken.key.phrase, key.label << 16 | label};
    next.pending = label, own.step.weight = taken.weight;
    stays = duration == 0 && next.symbols + 1 < MOST_SYMBOLS;
  }
  next.cost += own.step.weight + own.step.acoustic;
  next.wake = stays ? frame : frame + max(duration, 1u);
  next.symbols = stays ? next.symbols + 1 : 0;
  return own;
}

// The earliest frame at which a hypothesis is awake. Each lane has one, or NONE.
INLINE u32 earliest(u32 wake) { return __reduce_min_sync(WHOLE_WARP, wake); }

// Grid: a warp for each task. Shared: the candidates, 16 KB. Lane i holds the i-th winner.
KERNEL(WARP)
choose(const __grid_constant__ TransducerLaunch launch) {
  __shared__ Candidate candidates[MOST_HYPOTHESES * BEAM_OFFERS];
  const Task task = launch.tasks[blockIdx.x];
  const u32 lane = threadIdx.x, slot = task.first_slot + lane;
  Step* steps = launch.steps + 2 * task.first_slot;
  if (lane < 2 * task.width) steps[lane].frame = NONE;
  const u32 frame = earliest(lane < task.count ? launch.hypotheses[slot].wake : NONE);
  if (frame >= task.end_frame) {
    if (lane < task.width) launch.hypotheses[slot].pending = NONE, launch.slots[slot].parent = slot;
    return;
  }

  const u32 offers = min(launch.offers, BEAM_OFFERS), count = task.count * offers;
  for (u32 i = lane; i < count; i += WARP) {
    candidates[i] = expand(launch, task, frame, i / offers, i % offers);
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

    const bool is_same = winner.wake == own.next.wake && !(winner.key != own.next.key);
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

  const u32 next_frame = min(earliest(winner.wake), task.end_frame - 1);
  if (lane == 0) launch.tasks[blockIdx.x].count = winners;
  if (lane < task.width) {
    launch.hypotheses[slot] = winner;
    launch.slots[slot] = {parent, task.first_row + next_frame - task.first_frame};
  }
}
