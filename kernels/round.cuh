// One round: expand, prune by a cost histogram, recombine in a hashmap, and write tokens and
// links. CPU twin: `search::round`.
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

// Of the candidates that are their own winner, drops all but the best `keep`. There must be more
// than that, with costs in [low, low + span).
//
// A histogram of costs finds the bin in which the limit falls. That bin is split again until it
// holds few candidates or one cost, and those are ranked against each other.
__device__ __noinline__ void keep_best(Candidate* candidates, u32 count, u32 keep, int low,
                                       u32 span, const Token* sources, u32* undecided) {
  __shared__ u32 histogram[SEARCH_THREADS];
  const auto in_range = [&](u32 i) {
    return i < count && candidates[i].winner == i && u32(candidates[i].cost - low) < span;
  };
  for (u32 in_bin = count; in_bin > WARP && span > 1;) {
    const u32 bin_width = (span + SEARCH_THREADS - 1) / SEARCH_THREADS;
    histogram[threadIdx.x] = 0;
    __syncthreads();
    FOR_EACH(i, count) {
      if (in_range(i)) atomicAdd(&histogram[u32(candidates[i].cost - low) / bin_width], 1);
    }
    __syncthreads();
    u32 total = 0;
    const u32 own = histogram[threadIdx.x], before = block_append(own, total);
    const bool holds_limit = before < keep && keep <= before + own;
    const u32 skipped = block_sum(holds_limit ? threadIdx.x * bin_width : 0);
    keep -= block_sum(holds_limit ? before : 0);
    in_bin = block_sum(holds_limit ? own : 0);
    low += skipped;
    span = min(bin_width, span - skipped);
  }

  u32 len = 0;
  FOR_EACH_IN_STEP(i, count) {
    const bool listed = in_range(i);
    const u32 place = block_append(listed, len);
    if (listed) undecided[place] = i;
    if (i < count && candidates[i].winner == i && candidates[i].cost >= low + int(span)) {
      candidates[i].winner = NONE;
    }
  }
  __syncthreads();
  FOR_EACH(i, len) {
    Candidate& own = candidates[undecided[i]];
    u32 better = 0;
    for (u32 j = 0; j < len; ++j) better += precedes(candidates[undecided[j]], own, sources);
    if (better >= keep) own.winner = NONE;
  }
  __syncthreads();
}

// Drops the candidates above `best + beam`, and all but the best `most`. Returns how many are left.
__device__ __noinline__ u32 thin(Candidate* candidates, u32 count, u32 most, int best, int beam,
                                 const Token* sources, u32* scratch) {
  u32 in_beam = 0;
  FOR_EACH(i, count) {
    if (candidates[i].cost <= best + beam) ++in_beam;
    else candidates[i].winner = NONE;
  }
  in_beam = block_sum(in_beam);
  if (in_beam > most) keep_best(candidates, count, most, best, beam + 1, sources, scratch);

  // In place: nothing moves up, and each step reads before its barrier and writes after it.
  u32 len = 0;
  FOR_EACH_IN_STEP(i, count) {
    const bool kept = i < count && candidates[i].winner != NONE;
    Candidate candidate;
    if (kept) candidate = candidates[i];
    candidate.winner = block_append(kept, len);
    if (kept) candidates[candidate.winner] = candidate;
  }
  __syncthreads();
  return len;
}

struct Round {
  Limits limits;
  // Room for `2 * max_candidates + SEARCH_THREADS`.
  Candidate* candidates;
  // For `keep_best`'s list, and for a hashmap that shared memory is too small for.
  u32* scratch;
  const Token* sources;
  u32 count;
  int best;

  INLINE void begin(const Token* tokens) {
    sources = tokens;
    count = 0;
    best = NO_COST - limits.beam;
  }

  INLINE int cutoff() const { return best + limits.beam; }

  // Each thread proposes the moves of one token, if it has any. The cutoff tightens after each
  // step. Thinning when the buffer is full drops nothing that would have stayed.
  INLINE void expand(Moves moves, u32 source, int acoustic) {
    while (__syncthreads_or(moves.any())) {
      Candidate candidate = {{}, NO_COST, acoustic, source, NONE, NONE};
      while (moves.any() && candidate.cost == NO_COST) {
        candidate.move = moves.take();
        const int cost = sources[source].cost + candidate.move.weight + acoustic;
        if (cost <= cutoff()) candidate.cost = cost;
      }
      best = min(best, block_min(candidate.cost));
      const bool in_beam = candidate.cost != NO_COST && candidate.cost <= cutoff();
      candidate.winner = block_append(in_beam, count);
      if (in_beam) candidates[candidate.winner] = candidate;
      if (count > 2 * limits.max_candidates) apply_max_candidates();
    }
  }

  INLINE void apply_max_candidates() {
    __syncthreads();
    count = thin(candidates, count, limits.max_candidates, best, limits.beam, sources, scratch);
  }

  // Finds each candidate's winner, and returns the number of winners.
  INLINE u32 recombine() {
    __shared__ u32 shared_table[SHARED_SLOTS];
    const u32 slots = 1u << (32 - __clz(2 * count - 1));
    u32* table = slots <= SHARED_SLOTS ? shared_table : scratch;
    FOR_EACH(slot, slots) table[slot] = NONE;
    __syncthreads();

    FOR_EACH(i, count) {
      Candidate& own = candidates[i];
      own.winner = NONE;
      if (own.cost > cutoff()) continue;
      // Once a slot is taken its key never changes: only a better candidate with that key enters.
      u32 slot = own.move.key.hash() & (slots - 1), held;
      while ((held = atomicCAS(&table[slot], NONE, i)) != NONE &&
             candidates[held].move.key != own.move.key) {
        slot = (slot + 1) & (slots - 1);
      }
      while (held != NONE && precedes(own, candidates[held], sources)) {
        const u32 found = atomicCAS(&table[slot], held, i);
        held = found == held ? NONE : found;
      }
      own.winner = slot;
    }
    __syncthreads();

    u32 winners = 0;
    FOR_EACH(i, count) {
      u32& winner = candidates[i].winner;
      if (winner != NONE) winner = table[winner];
      winners += winner == i;
    }
    return block_sum(winners);
  }

  INLINE void write_links(u32 frames, Link* links, u32& link_count) {
    constexpr u32 WANTED = 0;
    FOR_EACH(i, count) {
      Candidate& own = candidates[i];
      if (own.winner == NONE) continue;
      Candidate& winner = candidates[own.winner];
      // A token that stays needs a new node only if another link joins it there.
      const bool wanted =
          own.winner == i ? own.move.kind != STAY
                          : winner.winner != NONE && own.cost - winner.cost <= limits.lattice_beam;
      if (wanted) own.link = winner.link = WANTED;
    }
    __syncthreads();
    FOR_EACH_IN_STEP(i, count) {
      const bool wanted = i < count && candidates[i].link == WANTED;
      const u32 place = block_append(wanted, link_count);
      if (wanted) candidates[i].link = place;
    }
    __syncthreads();
    FOR_EACH(i, count) {
      const Candidate& own = candidates[i];
      if (own.link == NONE) continue;
      const Candidate& winner = candidates[own.winner];
      links[own.link] = {sources[own.source].node, winner.link,   frames,
                         own.move.label,           own.move.kind, own.move.output,
                         own.move.weight,          own.acoustic,  own.cost - winner.cost};
    }
  }

  INLINE u32 write_tokens(Token* tokens) {
    u32 len = 0;
    FOR_EACH_IN_STEP(i, count) {
      const bool kept = i < count && candidates[i].winner == i;
      const u32 place = block_append(kept, len);
      if (!kept) continue;
      const Candidate& own = candidates[i];
      tokens[place] = {own.move.key, own.cost - best,
                       own.link == NONE ? sources[own.source].node : own.link};
    }
    __syncthreads();
    return len;
  }

  // Picks the round's tokens. Returns whether `max_active` dropped any.
  INLINE bool choose(u32 max_active) {
    if (count > limits.max_candidates) apply_max_candidates();
    const bool crowded = recombine() > max_active;
    if (crowded) keep_best(candidates, count, max_active, best, limits.beam + 1, sources, scratch);
    return crowded;
  }
};
