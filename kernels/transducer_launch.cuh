// What a transducer's search works on. Rust twin: `cuda::transducer`.
//
// Each task has a run of slots, one for each hypothesis that it may hold, and twice as many states
// of the prediction network. Hypotheses share a state until one of them feeds it a label. The
// result then goes to a state that no hypothesis has, so that states are never copied.
#pragma once
#include "phases.cuh"
#include "space.cuh"

// A state has each layer's output and cell, and then the prediction.
constexpr u32 STATE_LEN = (2 * LSTM_LAYERS + 1) * JOINT_WIDTH;
constexpr u32 LOGIT_TILES = JOINT_OUTPUTS / TILE_SIZE;

struct __align__(16) Hypothesis {
  Key key;
  int cost;
  u32 due_frame, symbols, pending;

  // What an unused slot holds.
  static INLINE Hypothesis absent() { return {{}, 0, NONE, 0, NONE}; }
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
  u32 first_slot, width, first_row, first_frame, end_frame;
  // How many of a hypothesis's best labels it needs.
  u32 top_k;
  // Each of its rounds has room for `2 * width - 1` moves from here on.
  u32 first_move;
  // The most rounds that it may take, and afterwards the number that it has taken.
  u32 rounds;
};

// A hypothesis that is due in a round.
struct __align__(16) Query {
  u32 task, slot;
  // The row of the encoder's output, and the label to feed to the prediction network, or NONE.
  u32 row, label;
  // Its state before and after that. Without a label they are the same.
  u32 old_state, state;
  u32 top_k;
  // Whether it is the first of its task.
  u32 is_first;
};

// One tile of a query's logits: the rank of the best, and the sum of exp(logit - base).
struct __align__(16) TileSummary {
  u64 best;
  float base, total;
};

// The weights are [outputs, inputs].
struct DenseLayer {
  const bf16* weights;
  const float* bias;
};

struct TransducerLaunch {
  // These three come from the host and go back to it. `saved_states` has one for each slot.
  Task* tasks;
  Hypothesis* hypotheses;
  float* saved_states;
  BeamMove* moves;
  Phase* phases;

  const float *embedding, *frames;
  DenseLayer layers[MAX_LSTM_LAYERS], prediction, joint;
  // [JOINT_OUTPUTS]: minus infinity for all but the labels that can be used, and else zero.
  const float* mask;

  // [2 * slots, STATE_LEN], and each layer's output again as [2 * slots, LSTM_LAYERS, JOINT_WIDTH].
  float* states;
  bf16* layer_outputs;
  // For each slot: which of its task's states it has, its label's embedding, its likeliest
  // duration, and its `top_k` best log-probabilities with their labels.
  u32* state_numbers;
  bf16* embedded;
  u32* durations;
  float* scores;
  u32* labels;
  // [2, slots], for the even and the odd rounds.
  Query* queries;
  // For each query: the joint network's input, its logits, and a summary of each tile of those.
  bf16* joined;
  float* logits;
  TileSummary* summaries;

  u64 seed;
  float temperature, top_p, label_beam;
  u32 top_k, task_count, slot_count;
};

// These move four values at once.
INLINE float4 load_quad(const float* from) { return *reinterpret_cast<const float4*>(from); }
INLINE void store_quad(float* to, float4 values) { *reinterpret_cast<float4*>(to) = values; }
INLINE void store_quad(bf16* to, float4 values) {
  *reinterpret_cast<uint2*>(to) = pack_bf16(values);
}
