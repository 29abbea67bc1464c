// The moves that a token can make. CPU twin: `search::space`.
#pragma once
#include "common.cuh"

constexpr u32 NONE = 0xffffffffu;
constexpr int NO_COST = 0x7fffffff;

enum Kind : u16 { STAY, EPSILON, BLANK, REPEAT, PIECE };
enum Topology : u32 { CTC, EXPLICIT };

// Returns from a comparison if this pair of fields decides it.
#define ORDER_BY(a, b) \
  if ((a) != (b)) return (a) < (b)

struct Key {
  u32 state, label;

  INLINE bool operator!=(const Key& other) const { return state != other.state || label != other.label; }

  INLINE bool operator<(const Key& other) const {
    ORDER_BY(state, other.state);
    return label < other.label;
  }

  INLINE u32 hash() const { return ((u64(state) << 16 ^ label) * 0x9e3779b97f4a7c15ull) >> 40; }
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

// Some of a token's moves, taken one at a time: at most one that is given, and then a run of arcs.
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

struct Space {
  // Two rows for each state: its labelled arcs in the order of labels, then its epsilon arcs.
  const u32* offsets;
  const Arc* arcs;
  const int* final_weights;
  const u32* ranks;
  u32 start_state, blank;
  Topology topology;
  int least_weight;

  INLINE Key start() const { return {start_state, blank}; }

  INLINE Moves consume(Key key, u32 label) const {
    const Kind kind = label == blank ? BLANK : label == key.label ? REPEAT : PIECE;
    if (topology == CTC) key.label = label;
    const Move move = {key, kind, u16(label)};
    if (topology == CTC && kind != PIECE) return Moves::one(move);

    const Arc* first = arcs + offsets[2 * key.state];
    const Arc* const limit = arcs + offsets[2 * key.state + 1];
    for (const Arc* above = limit; first < above;) {
      const Arc* middle = first + (above - first) / 2;
      if (middle->label < label) first = middle + 1;
      else above = middle;
    }
    const Arc* end = first;
    while (end < limit && end->label == label) ++end;
    return {move, false, first, end};
  }

  // NO_COST, which is above any rank, if the key has no epsilon arcs.
  INLINE int epsilon_rank(Key key) const {
    return offsets[2 * key.state + 1] == offsets[2 * key.state + 2] ? NO_COST : ranks[key.state];
  }

  INLINE Moves epsilons(Key key) const {
    return {{key, EPSILON}, false, arcs + offsets[2 * key.state + 1], arcs + offsets[2 * key.state + 2]};
  }

  INLINE Moves finish(Key key) const {
    const int weight = final_weights[key.state];
    return {{Key{}, EPSILON, 0, 0, weight}, weight != NO_COST};
  }
};
