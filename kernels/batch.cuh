// The tables that describe a batch. Rust twin: `cuda::tables`.
//
// The model's dimensions (WIDTH, HEADS, MEL_BINS and so on) and the constants that the CPU shares
// are macros, which `cuda::compile` defines.
#pragma once
#include "common.cuh"

struct Window {
  u32 first_sample;
  // Log-mel vectors, with those of the lead frame.
  u32 first_hop, hops, committed_end_hop;
  // Times after two halvings.
  u32 first_quarter;
  u32 lead_frames, starts_afresh;
  u32 first_row, frames;
  u32 padding;
};

// Up to QUERY_TILE frames of a window, from `first_frame`. The other fields are the whole window's.
struct alignas(16) Part {
  u32 first_frame;
  u32 first_row, frames;
  // Its entries in the tables of `Source`s.
  u32 first_key, past_keys;
  u32 first_tap, past_taps;
  // Whether more audio follows.
  u32 is_open;
};

struct Lane {
  // The count of hops, then each bin's sum and sum of squares. Null if nothing is saved.
  // They are not set until a window that starts afresh has committed frames.
  double* statistics;
  u32 first_window, windows;
};

// A saved frame is a row of 2 * WIDTH values for each layer: its key and value, or the
// convolution's input and gate.
constexpr u32 SAVED_WIDTH = 2 * WIDTH;

// A frame before a window: twice a row of the batch plus one, or else a saved frame's address.
using Source = u64;

// What a window sees in one layer: the frames before it, then its own.
struct Visible {
  const Source* sources;
  u32 past;
  const bf16* rows;
  u32 row_stride, first_row, layer;

  INLINE const bf16* operator[](u32 index) const {
    if (index >= past) return rows + u64(first_row + index - past) * row_stride;
    const Source source = sources[index];
    if (source & 1) return rows + (source >> 1) * row_stride;
    return reinterpret_cast<const bf16*>(source) + layer * SAVED_WIDTH;
  }
};
