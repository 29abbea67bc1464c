// Tokens, the candidates that may become tokens, and the links between them.
// CPU twin: `search::round`.
#pragma once
#include "block.cuh"
#include "space.cuh"

constexpr u32 ROOT = NONE;

struct __align__(8) Token {
  Key key;
  int cost;
  u32 node;
};
static_assert(sizeof(Token) == TOKEN_BYTES);

struct __align__(16) Link {
  u32 from, to, frames;
  u16 label;
  Kind kind;
  u32 output;
  int weight, acoustic, slack;
};

struct __align__(16) Candidate {
  Move move;
  int cost, acoustic;
  // The index of the token that moves.
  u32 source;
  // The index of the best candidate with this key, or NONE once this one is dropped.
  u32 winner;
  // The index of its link, or NONE. For a winner, that is its node.
  u32 link;
};
static_assert(sizeof(Candidate) == CANDIDATE_BYTES);

// The total order of a round's candidates.
INLINE bool precedes(const Candidate& a, const Candidate& b, const Token* sources) {
  ORDER_BY(a.cost, b.cost);
  ORDER_BY(a.move.key, b.move.key);
  ORDER_BY(a.move.kind, b.move.kind);
  ORDER_BY(a.move.label, b.move.label);
  ORDER_BY(a.move.output, b.move.output);
  ORDER_BY(a.move.weight, b.move.weight);
  return sources[a.source].key < sources[b.source].key;
}

// The state of one round, which each of its stages works on. Every thread holds the same values.
struct Round {
  Limits limits;
  // This has room for `2 * max_candidates + SEARCH_THREADS` candidates.
  Candidate* candidates;
  // Scratch memory for `keep_best`'s list, and for a hashmap that does not fit in shared memory.
  u32* scratch;
  const Token* sources;
  u32 count;
  // The least cost of any candidate so far.
  int best;
};
