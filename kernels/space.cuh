// The moves that a token can make. CPU twin: `search::space`.
#pragma once
#include "words.cuh"

constexpr int NO_COST = 0x7fffffff;

enum Kind : u16 { STAY, EPSILON, BLANK, REPEAT, PIECE };
enum Topology : u32 { CTC, EXPLICIT };

// Returns from a comparison if this pair of fields decides it.
#define ORDER_BY(a, b) \
  if ((a) != (b)) return (a) < (b)

struct Key {
  u32 state, context, phrase, label;

  INLINE bool operator!=(const Key& other) const {
    return state != other.state || context != other.context || phrase != other.phrase ||
           label != other.label;
  }

  INLINE bool operator<(const Key& other) const {
    ORDER_BY(state, other.state);
    ORDER_BY(context, other.context);
    ORDER_BY(phrase, other.phrase);
    return label < other.label;
  }

  INLINE u32 hash() const {
    return ((u64(state) << 16 ^ label) * 0x9e3779b97f4a7c15ull +
            (u64(context) << 24 ^ phrase) * 0x2545f4914f6cdd1dull) >>
           40;
  }
};

struct Move {
  Key key;
  Kind kind;
  u16 label;
  u32 output;
  int weight;
};

struct __align__(16) Arc {
  u32 label, next;
  int weight;
  u32 output;
};

// An iterator over some of a token's moves: at most one given move, and then a run of arcs.
struct Moves {
  Move move;
  bool has_move = false;
  const Arc *arc = nullptr, *end = nullptr;

  INLINE static Moves one(const Move& move) { return {move, true}; }

  INLINE bool any() const { return has_move || arc != end; }

  INLINE Move take() {
    if (has_move) {
      has_move = false;
      return move;
    }
    const Arc taken = *arc++;
    Move next = move;
    next.key.state = taken.next;
    next.output = taken.output;
    next.weight += taken.weight;
    return next;
  }
};

struct Graph {
  // Each state has two rows: its labelled arcs sorted by label, and then its epsilon arcs.
  const u32* offsets;
  const Arc* arcs;
  const int* final_weights;
  const u32* ranks;
  u32 start;
  Topology topology;

  // Returns a copy of `move` along each arc that has its label.
  INLINE Moves follow(const Move& move) const {
    const Arc* first = arcs + offsets[2 * move.key.state];
    const Arc* const limit = arcs + offsets[2 * move.key.state + 1];
    const Arc* above = limit;
    // Where a state has one arc for each label, as in the open loop, no search is needed.
    if (move.label > 0 && move.label < limit - first && first[move.label - 1].label < move.label &&
        first[move.label].label == move.label) {
      above = first += move.label;
    }
    while (first < above) {
      const Arc* middle = first + (above - first) / 2;
      if (middle->label < move.label) first = middle + 1;
      else above = middle;
    }
    const Arc* end = first;
    while (end < limit && end->label == move.label) ++end;
    return {move, false, first, end};
  }

  // Returns NO_COST, which is above any rank, if the state has no epsilon arcs.
  INLINE int epsilon_rank(u32 state) const {
    return offsets[2 * state + 1] == offsets[2 * state + 2] ? NO_COST : ranks[state];
  }

  INLINE Moves epsilons(const Key& key) const {
    const u32* row = offsets + 2 * key.state + 1;
    return {{key, EPSILON}, false, arcs + row[0], arcs + row[1]};
  }
};

struct Limits {
  int beam, lattice_beam;
  u32 max_active, max_candidates, history;
};

// Either `graph` or `model` is all zeros. Rust twin: `cuda::spaces::DeviceSpace`.
struct Space {
  Graph graph;
  Ngrams model;
  const Letters* letters;
  Limits limits;
  u32 blank;
  int least_weight;
  u32 has_epsilons;

  INLINE Key start() const {
    if (model.hashes) return {BOUNDARY, START_CONTEXT, BOUNDARY, blank};
    return {graph.start, 0, BOUNDARY, blank};
  }

  INLINE Moves consume(const Key& key, u32 label, const Phrases* phrases) const {
    Move move = {key, label == blank ? BLANK : label == key.label ? REPEAT : PIECE, u16(label)};
    if (graph.topology == CTC) {
      move.key.label = label;
      if (move.kind != PIECE) return Moves::one(move);
    }
    if (phrases) move.weight = phrases->step(move.key.phrase, letters[label]);
    if (!model.hashes) return graph.follow(move);

    const WordPosition position = model.step({key.state, key.context, move.weight}, letters[label]);
    move.key.state = position.node, move.key.context = position.context,
    move.weight = position.weight;
    return Moves::one(move);
  }

  INLINE static Move leave_phrases(const Key& key, const Phrases* phrases) {
    const int weight = phrases ? phrases->leave(key.phrase) : 0;
    return {{key.state, key.context, OUTSIDE, key.label}, EPSILON, 0, 0, weight};
  }

  INLINE Moves finish(const Key& key, bool heard_speech, const Phrases* phrases) const {
    const bool is_empty = key.state == BOUNDARY && key.context == START_CONTEXT;
    const int weight = !model.hashes              ? graph.final_weights[key.state]
                       : heard_speech && is_empty ? NO_COST
                                                  : model.finish({key.state, key.context, 0});
    if (weight == NO_COST) return {};
    return Moves::one({Key{}, EPSILON, 0, 0, weight + leave_phrases(key, phrases).weight});
  }
};
static_assert(sizeof(Space) == SPACE_BYTES);
