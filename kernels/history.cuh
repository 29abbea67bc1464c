// Traceback: prunes a lane's links, and sends those that all its paths share to the host.
// CPU twin: `search::history`.
#pragma once
#include "token.cuh"

constexpr int UNREACHED = NO_COST / 2;
constexpr int BEST_ONLY = -1;

// The header before each run of settled links in the output. It has the size of a link.
struct RecordHeader {
  u32 chunk, is_tentative, links, padding[5];
};
static_assert(sizeof(RecordHeader) == sizeof(Link));

// All lanes append to one buffer. If `used` ends above `capacity`, the host grows the buffer and
// launches again, which is safe because a launch never overwrites the state that it loaded.
struct Output {
  Link* records;
  u32* used;
  u32 capacity;
  u32 chunk, is_tentative;
};

struct History {
  Link* links;
  // Scratch memory, with four numbers for each link.
  int* scratch;
  u32 count;
};

// Finds for each node the least total slack on a path from it to a token. Links are taken from last
// to first, a block's worth at a time, and each such group is relaxed until nothing changes.
template <class IsLive>
INLINE void measure_slack(const History& history, const Token* tokens, u32 token_count, int* extra,
                          IsLive is_live) {
  FOR_EACH(i, history.count) extra[i] = UNREACHED;
  __syncthreads();
  FOR_EACH(i, token_count) {
    if (tokens[i].node != ROOT) extra[tokens[i].node] = 0;
  }
  __syncthreads();
  FOR_EACH_IN_STEP(back, history.count) {
    const u32 index = history.count - 1 - back;
    const bool leads_back = back < history.count && history.links[index].from != ROOT;
    Link link;
    if (leads_back) link = history.links[index];
    int passed = UNREACHED;
    for (bool changed = true; changed; changed = __syncthreads_or(changed)) {
      const int total =
          leads_back ? *static_cast<volatile int*>(extra + link.to) + link.slack : UNREACHED;
      changed = total < passed && is_live(index, link.to, total);
      if (changed) atomicMin(extra + link.from, passed = total);
    }
  }
}

// Returns the latest frame count whose live links all leave one node, or 0. A link is live unless
// its entry in `new_indices` is NONE.
INLINE u32 latest_shared_frame(const History& history, const u32* new_indices, u32* lowest,
                               u32* highest) {
  // Every frame has a link, so there are no more frames than links.
  const u32 first_frame = history.links[0].frames;
  const u32 frames = history.links[history.count - 1].frames - first_frame + 1;
  FOR_EACH(frame, frames) lowest[frame] = NONE, highest[frame] = 0;
  __syncthreads();
  FOR_EACH(i, history.count) {
    const Link& link = history.links[i];
    if (new_indices[i] == NONE || link.kind < BLANK) continue;
    atomicMin(lowest + link.frames - first_frame, link.from);
    atomicMax(highest + link.frames - first_frame, link.from);
  }
  __syncthreads();
  int latest = 0;
  FOR_EACH(frame, frames) {
    if (lowest[frame] == highest[frame]) latest = first_frame + frame;
  }
  return block_max(latest);
}

// Drops the links outside `beam`, and moves the part that all paths share to `output`. Returns the
// number of links that stay.
__device__ __noinline__ u32 collect(History history, Token* tokens, u32 token_count, int beam,
                                    Output output) {
  if (history.count == 0) return 0;
  int* extra = history.scratch;
  u32* new_indices = reinterpret_cast<u32*>(extra + history.count);
  const auto is_live = [=](u32 index, u32 to, int total) {
    return total <= beam || (to == index && total == 0);
  };
  measure_slack(history, tokens, token_count, extra, is_live);

  u32 live = 0;
  FOR_EACH_IN_STEP(i, history.count) {
    const Link* link = history.links + i;
    const bool kept = i < history.count && is_live(i, link->to, extra[link->to] + link->slack);
    const u32 new_index = block_append(kept, live);
    if (i < history.count) new_indices[i] = kept ? new_index : NONE;
  }
  __syncthreads();

  u32 shared = live;
  if (token_count > 1) {
    const u32 frame = latest_shared_frame(history, new_indices, new_indices + history.count,
                                          new_indices + 2 * history.count);
    u32 before = 0;
    FOR_EACH(i, history.count) before += new_indices[i] != NONE && history.links[i].frames < frame;
    shared = block_sum(before);
  }
  const u32 start = shared > 0 ? block_take(output.used, shared + 1) : 0;
  const bool fits = shared > 0 && u64(start) + shared < output.capacity;
  if (fits && threadIdx.x == 0) {
    *reinterpret_cast<RecordHeader*>(output.records + start) = {output.chunk, output.is_tentative,
                                                                shared};
  }

  const auto renumber = [=](u32 node, u32 first) {
    return node == ROOT || new_indices[node] < first ? ROOT : new_indices[node] - first;
  };
  FOR_EACH(i, token_count) tokens[i].node = renumber(tokens[i].node, shared);
  FOR_EACH_IN_STEP(i, history.count) {
    const u32 new_index = i < history.count ? new_indices[i] : NONE;
    Link link;
    if (new_index != NONE) link = history.links[i];
    // The links that stay move down in place.
    __syncthreads();
    if (new_index == NONE) continue;
    const u32 first = new_index < shared ? 0 : shared;
    link.from = renumber(link.from, first);
    link.to = renumber(link.to, first);
    if (new_index >= shared) history.links[new_index - shared] = link;
    else if (fits) output.records[start + 1 + new_index] = link;
  }
  __syncthreads();
  return live - shared;
}
