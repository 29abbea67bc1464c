// Language models and phrases, stepped by each piece's spelling.
// CPU twins: `search::prefixes`, `search::ngrams` and `search::phrases`.
#pragma once
#include "common.cuh"

constexpr u32 NONE = 0xffffffffu;
constexpr u32 BOUNDARY = 0, OUTSIDE = 1;
constexpr u32 NO_CONTEXT = 0, START_CONTEXT = 1, END_WORD = 0;

struct Letters {
  u64 multiplier, addend;
  u32 len, starts_word;
};

INLINE u32 home_slot(u64 key, u32 slots) {
  return __umulhi((key * 0x9e3779b97f4a7c15ull) >> 32, slots);
}

// Returns the node that `letters` lead to, or NONE.
INLINE u32 step_prefix(const u64* hashes, u32 slots, u32 node, const Letters& letters) {
  const u64 hash = hashes[node] * letters.multiplier + letters.addend;
  for (u32 slot = home_slot(hash, slots);; slot = slot + 1 == slots ? 0 : slot + 1) {
    const u64 held = hashes[slot];
    if (held == 0) return NONE;
    if (held == hash) return slot;
  }
}

struct __align__(8) Prefix {
  u32 word;
  u16 lookahead, len;
};

struct __align__(16) Ngram {
  u32 context, word;
  int cost;
  u32 next;
};

struct __align__(8) Backoff {
  u32 context;
  int cost;
};

struct WordPosition {
  u32 node, context;
  int weight;
};

struct Ngrams {
  const u64* hashes;
  const Prefix* prefixes;
  const Ngram* ngrams;
  const Backoff* backoffs;
  u32 hash_slots, ngram_slots;
  int scale, word_bonus, unknown_word, unknown_letter;

  INLINE Ngram find(u32 context, u32 word) const {
    u32 slot = home_slot(u64(context) << 32 | word, ngram_slots);
    for (;; slot = slot + 1 == ngram_slots ? 0 : slot + 1) {
      const Ngram held = ngrams[slot];
      if (held.word == NONE || (held.context == context && held.word == word)) return held;
    }
  }

  // Returns the scaled cost of `word`, or of backing off all the way if it is NONE. Advances
  // `context` past the word.
  INLINE int query(u32& context, u32 word) const {
    for (int cost = 0;;) {
      if (word != NONE) {
        const Ngram ngram = find(context, word);
        if (ngram.word != NONE) {
          context = ngram.next;
          return scaled(min(max(cost + ngram.cost, 0), MAX_WORD_COST));
        }
      }
      if (context == NO_CONTEXT) return scaled(max(cost, 0));
      const Backoff backoff = backoffs[context];
      context = backoff.context;
      cost = min(max(cost + backoff.cost, -MAX_WORD_COST), MAX_WORD_COST);
    }
  }

  INLINE int scaled(int cost) const { return cost * scale >> 8; }

  INLINE int paid(u32 node) const {
    return node == BOUNDARY ? 0 : scaled(prefixes[node].lookahead) - word_bonus;
  }

  INLINE void charge_word(WordPosition& position, u32 word, u32 more_letters) const {
    position.weight += query(position.context, word) - word_bonus - paid(position.node);
    if (word == NONE) {
      position.weight +=
          unknown_word + int(prefixes[position.node].len + more_letters) * unknown_letter;
    }
    position.node = OUTSIDE;
  }

  INLINE void end_word(WordPosition& position) const {
    if (position.node > OUTSIDE) charge_word(position, prefixes[position.node].word, 0);
    position.node = BOUNDARY;
  }

  INLINE WordPosition step(WordPosition position, const Letters& letters) const {
    if (letters.starts_word) end_word(position);
    if (letters.len == 0 || position.node == OUTSIDE) {
      return {position.node, position.context, position.weight + int(letters.len) * unknown_letter};
    }
    const u32 next = step_prefix(hashes, hash_slots, position.node, letters);
    if (next != NONE)
      return {next, position.context, position.weight + paid(next) - paid(position.node)};
    charge_word(position, NONE, letters.len);
    return position;
  }

  INLINE int finish(WordPosition position) const {
    end_word(position);
    return position.weight +
           (position.context == START_CONTEXT ? 0 : query(position.context, END_WORD));
  }
};

struct __align__(16) PhraseNode {
  u32 fallback, after_word;
  int prepaid, earned;
};

struct Phrases {
  const u64* hashes;
  const PhraseNode* nodes;
  u32 slots;
  int least_weight;

  // Moves `node` on, and returns the weight of the step.
  INLINE int step(u32& node, const Letters& letters) const {
    const PhraseNode here = nodes[node];
    int weight = here.prepaid;
    if (letters.starts_word) node = here.after_word, weight -= here.earned;
    while (letters.len > 0 && node != OUTSIDE) {
      const u32 next = step_prefix(hashes, slots, node, letters);
      node = next == NONE ? nodes[node].fallback : next;
      if (next != NONE) break;
    }
    return weight - nodes[node].prepaid;
  }

  INLINE int leave(u32 node) const { return nodes[node].prepaid - nodes[node].earned; }
};
