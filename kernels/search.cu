// The search: one launch advances every lane through all its chunks. CPU twin: `search::cpu`.
#include "history.cuh"
#include "round.cuh"

// Each run of a frame's labels is this many times as long as the run before.
constexpr u32 LABEL_RUN_GROWTH = 16;

enum Then : u32 { WAIT, PEEK, FINISH };

struct Chunk {
  // The phrases of this chunk and of the one before. Either is null if there are none.
  const Phrases *phrases, *phrases_before;
  u32 first_row, end_row, peek_end_row;
  Then then;
};

// The header of a channel's saved state. Room for `history / 2` links and `max_active` tokens
// follows it.
struct __align__(16) Frontier {
  u32 token_count, link_count, frames, heard_speech;
};

struct SearchLane {
  const Space* space;
  // The state to load, which is null between utterances.
  Frontier* from;
  // Where to save the state, which is null if every chunk finishes an utterance.
  Frontier* to;
  u32 first_chunk, chunks;
};

struct Counts {
  u32 crowded_rounds, history_overflows, dead_frames, unfinished, heard_speech;
  int least_piece_cost;
};

// The size of a block's part of the workspace, and where its arrays begin in that.
struct Workspace {
  u32 bytes, tokens_at[2], candidates_at, links_at, scratch_at;
};

// Rust twin: `cuda::search::SearchLaunch`.
struct SearchLaunch {
  const SearchLane* lanes;
  const Chunk* chunks;
  const Score* scores;
  const ScoreRow* score_rows;
  // Each block has a part of this, which `layout` describes.
  char* workspace;
  Link* records;
  // Two counters: the next lane for a block to take, and the number of records used.
  u32* counters;
  Counts* counts;
  u32 lane_count, record_capacity;
  Workspace layout;
};

template <class T>
INLINE void block_copy(T* to, const T* from, u32 count) {
  FOR_EACH(i, count) to[i] = from[i];
}

// Advances one lane through its chunks. Every thread of the block holds the same values.
struct ChunkSearch {
  const SearchLaunch& launch;
  const Space& space;
  const Phrases* phrases = nullptr;
  Round round;
  History history;
  Output output;
  Token *tokens, *spare_tokens;
  u32 token_count = 0, frames = 0, heard_speech = 0;
  Counts counts = {};

  INLINE ChunkSearch(const SearchLaunch& launch, const Space& space)
      : launch(launch), space(space) {
    char* workspace = launch.workspace + u64(blockIdx.x) * launch.layout.bytes;
    tokens = reinterpret_cast<Token*>(workspace + launch.layout.tokens_at[0]);
    spare_tokens = reinterpret_cast<Token*>(workspace + launch.layout.tokens_at[1]);
    round = {space.limits, reinterpret_cast<Candidate*>(workspace + launch.layout.candidates_at),
             reinterpret_cast<u32*>(workspace + launch.layout.scratch_at)};
    history = {reinterpret_cast<Link*>(workspace + launch.layout.links_at),
               reinterpret_cast<int*>(round.scratch), 0};
    output = {launch.records, launch.counters + 1, launch.record_capacity};
  }

  INLINE Link* saved_links(Frontier* saved) const { return reinterpret_cast<Link*>(saved + 1); }

  INLINE Token* saved_tokens(Frontier* saved) const {
    return reinterpret_cast<Token*>(saved_links(saved) + space.limits.history / 2);
  }

  INLINE void load_channel(Frontier* saved) {
    token_count = saved->token_count, history.count = saved->link_count, frames = saved->frames;
    heard_speech = saved->heard_speech;
    block_copy(tokens, saved_tokens(saved), token_count);
    block_copy(history.links, saved_links(saved), history.count);
    __syncthreads();
  }

  INLINE void save_channel(Frontier* saved) const {
    if (threadIdx.x == 0) *saved = {token_count, history.count, frames, heard_speech};
    block_copy(saved_tokens(saved), tokens, token_count);
    block_copy(saved_links(saved), history.links, history.count);
    __syncthreads();
  }

  // `moves_of` gives the moves of a key that consume no label.
  template <class MovesOf>
  INLINE void propose_for_all(MovesOf moves_of) {
    FOR_EACH_IN_STEP(i, token_count)
      expand_arcs(round, i < token_count ? moves_of(tokens[i].key) : Moves{}, i, 0);
  }

  INLINE void propose_staying() {
    propose_for_all([](Key key) { return Moves::one({key, STAY}); });
  }

  // Proposes labels [first, end) to each token, as far as they can come within the beam. Good
  // tokens get many more labels than bad ones, so the pairs of token and label are counted first,
  // and then divided evenly among the threads.
  INLINE void propose_labels(const Score* scores, u32 first, u32 end) {
    __shared__ u32 starts[SEARCH_THREADS];
    const int least_offset =
        space.least_weight + (phrases ? phrases->least_weight : 0) - scores[0].cost;
    FOR_EACH_IN_STEP(token, token_count) {
      u32 low = first, high = token < token_count ? end : first, pairs = 0;
      while (low < high) {
        const u32 middle = (low + high) / 2;
        if (tokens[token].cost + scores[middle].cost + least_offset > cutoff(round)) high = middle;
        else low = middle + 1;
      }
      starts[threadIdx.x] = block_append(low - first, pairs);
      __syncthreads();
      FOR_EACH_IN_STEP(pair, pairs) {
        u32 owner = 0;
        for (u32 step = SEARCH_THREADS / 2; step > 0; step /= 2) {
          if (starts[owner + step] <= pair) owner += step;
        }
        const u32 source = token - threadIdx.x + owner;
        const Score score = scores[pair < pairs ? first + pair - starts[owner] : 0];
        const bool may_stay =
            pair < pairs && tokens[source].cost + score.cost + least_offset <= cutoff(round);
        expand_arcs(round,
                    may_stay ? space.consume(tokens[source].key, score.label, phrases) : Moves{},
                    source, score.cost - scores[0].cost);
      }
    }
  }

  // Labels go best first, in growing runs, so that the cutoff is soon tight and rules out the rest.
  INLINE void propose_frame(u32 row) {
    const Score* scores = launch.scores + launch.score_rows[row].start;
    const u32 labels = launch.score_rows[row].len;
    heard_speech |= space.letters[scores[0].label].len > 0;
    for (u32 first = 0, run = max(SEARCH_THREADS / token_count, 1); first < labels;
         run *= LABEL_RUN_GROWTH) {
      propose_labels(scores, first, min(first + run, labels));
      first += run;
    }
    if (round.count == 0) {
      ++counts.dead_frames;
      propose_for_all([](Key key) { return Moves::one({key, BLANK}); });
    }
    ++frames;
  }

  INLINE void propose_finishing() {
    propose_for_all([&](Key key) { return space.finish(key, heard_speech, phrases); });
    if (round.count == 0) {
      counts.unfinished = 1;
      propose_for_all([](Key) { return Moves::one({Key{}, EPSILON}); });
    }
  }

  // Returns the lowest rank of epsilon arcs, from `lowest` up, that a token can follow, or NO_COST.
  INLINE int next_epsilon_rank(int lowest) const {
    int next = NO_COST;
    FOR_EACH(i, token_count) {
      const int rank = space.graph.epsilon_rank(tokens[i].key.state);
      if (rank >= lowest) next = min(next, rank);
    }
    return block_min(next);
  }

  INLINE bool finish_round(u32 max_active) {
    const bool crowded = choose_tokens(round, max_active);
    write_links(round, frames, history.links, history.count);
    token_count = write_tokens(round, spare_tokens);
    Token* const old_tokens = tokens;
    tokens = spare_tokens, spare_tokens = old_tokens;
    return crowded;
  }

  INLINE void collect_history(int beam) {
    history.count = collect(history, tokens, token_count, beam, output);
  }

  // Keeps the best `count` tokens, and only their best paths.
  INLINE void keep_best_tokens(u32 count) {
    begin_round(round, tokens);
    propose_staying();
    finish_round(count);
    collect_history(BEST_ONLY);
  }

  // Shrinks the history to half its limit. It first prunes without loss, then drops the worse
  // alternatives, then all alternatives, and finally the worst tokens.
  INLINE void compact() {
    collect_history(round.limits.lattice_beam);
    if (history.count > round.limits.history / 2) {
      ++counts.history_overflows;
      collect_history(round.limits.lattice_beam >> 1);
    }
    if (history.count > round.limits.history / 2) collect_history(BEST_ONLY);
    while (history.count > round.limits.history / 2) keep_best_tokens(token_count / 2);
  }

  INLINE void leave_phrases(const Phrases* before) {
    begin_round(round, tokens);
    propose_for_all([&](Key key) { return Moves::one(Space::leave_phrases(key, before)); });
    finish_round(round.limits.max_active);
    if (history.count > round.limits.history) compact();
  }

  // Runs the rounds of rows [row, end_row). If the utterance begins here, the start state's epsilon
  // rounds come first. If it `finishes`, a round over the final weights comes last.
  INLINE void run(u32 row, u32 end_row, bool finishes) {
    int lowest_rank = NO_COST;
    if (token_count == 0) {
      if (threadIdx.x == 0) tokens[0] = {space.start(), 0, ROOT};
      __syncthreads();
      token_count = 1, frames = 0, heard_speech = 0, lowest_rank = 0;
    }
    for (;;) {
      const bool may_follow = space.has_epsilons && lowest_rank != NO_COST;
      const int rank = may_follow ? next_epsilon_rank(lowest_rank) : NO_COST;
      begin_round(round, tokens);
      if (rank != NO_COST) {
        propose_staying();
        propose_for_all([&](Key key) {
          return space.graph.epsilon_rank(key.state) == rank ? space.graph.epsilons(key) : Moves{};
        });
        lowest_rank = rank + 1;
      } else if (row < end_row) {
        propose_frame(row++);
        lowest_rank = 0;
      } else if (finishes) {
        propose_finishing();
        finishes = false, lowest_rank = NO_COST;
      } else {
        return;
      }
      counts.crowded_rounds += finish_round(round.limits.max_active);
      if (history.count > round.limits.history) compact();
    }
  }

  // Returns the least cost of a row's best label that has letters, or 0 if none has.
  INLINE int least_piece_cost(u32 first_row, u32 end_row) const {
    int least = NO_COST;
    FOR_EACH(i, end_row - first_row) {
      const Score best = launch.scores[launch.score_rows[first_row + i].start];
      if (space.letters[best.label].len > 0) least = min(least, best.cost);
    }
    least = block_min(least);
    return least == NO_COST ? 0 : least;
  }

  INLINE void search_chunk(const SearchLane& lane, u32 index) {
    const Chunk chunk = launch.chunks[index];
    const bool is_lane_end = index + 1 == lane.first_chunk + lane.chunks;
    counts = {}, output.chunk = index, output.is_tentative = false;
    phrases = chunk.phrases;
    if (token_count > 0 && phrases != chunk.phrases_before) leave_phrases(chunk.phrases_before);
    run(chunk.first_row, chunk.end_row, chunk.then == FINISH);
    // A finished utterance has one token, so all of its lattice settles here.
    compact();
    counts.heard_speech = heard_speech;
    counts.least_piece_cost =
        least_piece_cost(chunk.first_row, chunk.then == PEEK ? chunk.peek_end_row : chunk.end_row);
    if (threadIdx.x == 0) launch.counts[index] = counts;

    if (chunk.then == FINISH) token_count = 0;
    else if (chunk.then == PEEK || is_lane_end) save_channel(lane.to);
    if (chunk.then == PEEK) {
      round.limits.lattice_beam = BEST_ONLY, output.is_tentative = true;
      run(chunk.end_row, chunk.peek_end_row, false);
      keep_best_tokens(1);
      round.limits.lattice_beam = space.limits.lattice_beam;
      if (!is_lane_end) load_channel(lane.to);
    }
  }
};

// Grid: as many blocks as run at once. Each block takes one lane after another.
// Shared memory: 5 KB for the space, the hashmap (SHARED_SLOTS) and the histogram. A round with
// more candidates puts its hashmap in the workspace.
extern "C" __global__ void __launch_bounds__(SEARCH_THREADS, SEARCH_BLOCKS_PER_SM) search(
    const __grid_constant__ SearchLaunch launch) {
  __shared__ Space space;
  for (u32 index; (index = block_take(launch.counters, 1)) < launch.lane_count;) {
    const SearchLane lane = launch.lanes[index];
    if (threadIdx.x == 0) space = *lane.space;
    __syncthreads();
    ChunkSearch lane_search(launch, space);
    if (lane.from) lane_search.load_channel(lane.from);
    for (u32 chunk = 0; chunk < lane.chunks; ++chunk)
      lane_search.search_chunk(lane, lane.first_chunk + chunk);
  }
}
