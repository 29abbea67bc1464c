// A transducer's beam, from one round to the next. One warp has a task, and its lane i has the i-th
// hypothesis. CPU twin: `search::transducer::round`.
#pragma once
#include "transducer_launch.cuh"

constexpr int WINNER = -1;
constexpr u16 NO_LABEL = 0xffff;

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

// Whether taking `label` in place of the `best` one adds a word or drops one, which a phrase's
// bonus must not pay for.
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
  const float* scores = launch.scores + slot * launch.top_k;
  const bool has_one = next.due_frame > frame || launch.temperature > 0.0f;
  if (rank > 0 && (has_one || !(scores[rank] >= scores[0] - launch.label_beam))) {
    next.cost = NO_COST;
  }
  if (next.cost == NO_COST || next.due_frame > frame) return own;
  if (launch.temperature > 0.0f) rank = draw(launch, scores, next);

  const u32 duration = launch.durations[slot];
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

using Candidates = Candidate[MAX_HYPOTHESES * BEAM_TOP_K];

// Where the queries of a round are listed and counted.
struct NextRound {
  u32 number;
  Query* queries;
  u32* count;
};

// Returns the earliest frame at which a hypothesis is due, to which an absent one gives NONE.
INLINE u32 earliest(const Hypothesis& own) { return __reduce_min_sync(WHOLE_WARP, own.due_frame); }

INLINE Hypothesis load_hypothesis(const TransducerLaunch& launch, const Task& task) {
  const u32 lane = threadIdx.x % WARP;
  return lane < task.width ? launch.hypotheses[task.first_slot + lane]
                           : Hypothesis::absent();
}

// Stores the task's hypotheses, each with the number of its `state`. Unless the task stops here,
// those that are due become queries of the `next` round.
INLINE void plan_round(const TransducerLaunch& launch, u32 index, const Task& task, Hypothesis own,
                       u32 state, NextRound next) {
  const u32 lane = threadIdx.x % WARP, slot = task.first_slot + lane, frame = earliest(own);
  if (frame >= task.end_frame || next.number == task.rounds) {
    if (lane == 0) launch.tasks[index].rounds = next.number;
  } else {
    const bool is_due = own.due_frame == frame, is_fed = is_due && own.pending != NONE;
    const u32 due = __ballot_sync(WHOLE_WARP, is_due), fed = __ballot_sync(WHOLE_WARP, is_fed);
    const u32 lower_lanes = (1u << lane) - 1, place = __popc(due & lower_lanes), old_state = state;
    u32 first = lane == 0 ? atomicAdd(next.count, __popc(due)) : 0;
    u32 unused = ~__reduce_or_sync(WHOLE_WARP, own.due_frame == NONE ? 0 : 1u << state);
    for (u32 i = __popc(fed & lower_lanes); i > 0; --i) unused &= unused - 1;
    if (is_fed) state = __ffs(unused) - 1;

    for (u32 rest = fed; rest; rest &= rest - 1) {
      const u32 source = __ffs(rest) - 1, label = __shfl_sync(WHOLE_WARP, own.pending, source);
      const float4* from =
          reinterpret_cast<const float4*>(launch.embedding + u64(label) * JOINT_WIDTH);
      bf16* to = launch.embedded + u64(task.first_slot + source) * JOINT_WIDTH;
#pragma unroll
      for (u32 i = 0; i < JOINT_WIDTH / 4; i += WARP) {
        if (i + lane < JOINT_WIDTH / 4) store_quad(to + 4 * (i + lane), __ldg(from + i + lane));
      }
    }
    first = __shfl_sync(WHOLE_WARP, first, 0);
    if (is_due) {
      const u32 row = task.first_row + frame - task.first_frame, states = 2 * task.first_slot;
      next.queries[first + place] = {
          index,          slot,       row,       own.pending, states + old_state,
          states + state, task.top_k, place == 0};
      own.pending = NONE;
    }
  }
  if (lane < task.width) launch.hypotheses[slot] = own, launch.state_numbers[slot] = state;
}

// Expands a task's hypotheses, keeps the best, and plans the `next` round.
INLINE void choose(const TransducerLaunch& launch, u32 index_of_task, Candidates& candidates,
                   NextRound next) {
  const Task task = launch.tasks[index_of_task];
  const u32 lane = threadIdx.x % WARP, room = 2 * task.width - 1;
  BeamMove* steps = launch.moves + task.first_move + (next.number - 1) * room;
  if (lane < room) steps[lane].frame = NONE;
  const Hypothesis before = load_hypothesis(launch, task);
  const u32 state = lane < task.width ? launch.state_numbers[task.first_slot + lane] : 0;
  const u32 frame = earliest(before), top_k = min(task.top_k, BEAM_TOP_K);
  const u32 count = __popc(__ballot_sync(WHOLE_WARP, before.due_frame != NONE)) * top_k;
  for (u32 i = lane; i < count; i += WARP) {
    candidates[i] = expand(launch, task, frame, i / top_k, i % top_k);
  }
  __syncwarp();

  const Limits limits = task.space->limits;
  Hypothesis winner = Hypothesis::absent();
  u32 parent = 0, winners = 0, losers = 0;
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
      if (lane == winners) winner = own.next, parent = own.step.source;
      if (lane == 0) steps[winners] = own.step;
      ++winners;
    }
  }

  plan_round(launch, index_of_task, task, winner, __shfl_sync(WHOLE_WARP, state, parent), next);
}
