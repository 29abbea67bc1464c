// The tables that describe a batch. Rust twin: `cuda::tables`.
//
// The model's dimensions (WIDTH, HEADS, MEL_BINS and so on) and the constants that the CPU shares
// are macros, which `cuda::encoder_kernels::program` defines.
#pragma once
#include "common.cuh"

struct Window {
  u32 first_sample;
  // These count log-mel vectors, including those of the lead frame.
  u32 first_hop, hops, committed_end_hop;
  // The window's first time step after two subsampling convolutions. Each step covers four hops.
  u32 first_quarter;
  u32 lead_frames, starts_afresh;
  u32 first_row, frames;
  u32 padding;
};

// Up to QUERY_TILE frames of a window, from `first_frame`. The other fields are the whole window's.
struct alignas(16) Part {
  u32 first_frame;
  u32 first_row, frames;
  // The window's ranges in the two tables of `Source`s.
  u32 first_key, past_keys;
  u32 first_tap, past_taps;
  // Whether more audio follows.
  u32 is_open;
};

struct Lane {
  // The count of hops, then each bin's sum and sum of squares. It is null if nothing is saved. The
  // values are undefined until a window that starts afresh has committed frames.
  double* statistics;
  u32 first_window, windows;
};

// A saved frame is a row of 2 * WIDTH values for each layer: its key and value, or the
// convolution's input and gate. The latter are bf16, and `saved_keys.cuh` describes the former.
constexpr u32 SAVED_WIDTH = 2 * WIDTH;

// Where to find a frame of left context. An odd value is `2 * row + 1` for a row of the batch, and
// an even value is the address of a saved frame.
using Source = u64;

// A row of one layer, which is either in the batch or saved.
struct FrameRow {
  const u8* bytes;
  bool is_saved;
};

// The frames that a window can read in one layer: its left context, and then its own.
struct VisibleFrames {
  const Source* sources;
  u32 past;
  const bf16* rows;
  // `layer_start` is where this layer's row begins in a saved frame, in bytes.
  u32 row_stride, first_row, layer_start;

  INLINE FrameRow operator[](u32 index) const {
    const auto in_batch = [&](u32 row) {
      return FrameRow{reinterpret_cast<const u8*>(rows + u64(row) * row_stride), false};
    };
    if (index >= past) return in_batch(first_row + index - past);
    const Source source = sources[index];
    if (source & 1) return in_batch(source >> 1);
    return {reinterpret_cast<const u8*>(source) + layer_start, true};
  }
};
