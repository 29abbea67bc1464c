// Lets the blocks of one launch work through a series of phases, each of which needs all the
// results of the one before.
//
// A phase's items go to whichever blocks ask for them. So a block only ever waits for blocks that
// are running, and the launch ends however few of them other kernels leave room for.
#pragma once
#include "common.cuh"

// The host sets all of it to zero.
struct __align__(16) Phase {
  u32 taken, done;
  // The phase's work may count its results here.
  u32 results;
};

// Every thread of every block makes the same calls.
struct Phases {
  // There must be one more than are run.
  Phase* current;
  // The item that this block has taken. Only its first thread knows it.
  u32 taken = 0;

  INLINE Phases(Phase* first) : current(first) {
    if (threadIdx.x == 0) taken = atomicAdd(&current->taken, 1);
  }

  // Calls `work(item)` for this block's share, and waits for the other blocks' shares.
  template <class Work>
  INLINE void run(u32 items, Work work) {
    __shared__ u32 item;
    for (;;) {
      if (threadIdx.x == 0) item = taken;
      __syncthreads();
      if (item >= items) break;
      work(item);
      __syncthreads();
      if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(&current->done, 1);
        taken = atomicAdd(&current->taken, 1);
      }
    }
    if (threadIdx.x == 0) {
      taken = atomicAdd(&current[1].taken, 1);
      while (*static_cast<volatile u32*>(&current->done) < items) continue;
      __threadfence();
    }
    ++current;
    __syncthreads();
  }

  INLINE u32 last_results() const { return *static_cast<volatile u32*>(&current[-1].results); }
};
