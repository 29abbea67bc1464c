// Converts between ragged and padded batches. CPU twin: `ops::pack`.
#include "common.cuh"

// Sizes and offsets are counted in units. A unit is the widest load whose size divides a step of a
// row. Rust twin: `cuda::operations::PackLaunch`.
struct PackLaunch {
  // The padding value, repeated.
  u64 fill[2];
  void *ragged, *padded;
  const u32* offsets;
  u64 padded_units;
  u32 row_units, unit_bytes;
};

// A block takes PACK_UNITS consecutive units of the padded batch, and loads them all before it
// stores any.
template <class Unit, bool UNPACKS>
INLINE void move_units(const PackLaunch& move) {
  constexpr u32 LOADS = PACK_UNITS / PACK_THREADS;
  const u64 first = u64(blockIdx.x) * PACK_UNITS;
  const u32 count = min(u64(PACK_UNITS), move.padded_units - first);
  const u32* offsets = move.offsets + first / move.row_units;
  const u32 first_column = first % move.row_units;
  Unit *padded = static_cast<Unit*>(move.padded) + first, *ragged = static_cast<Unit*>(move.ragged);

  Unit fill, units[LOADS];
  memcpy(&fill, move.fill, sizeof(Unit));
  u32 places[LOADS];
  bool is_present[LOADS];
  for (u32 load = 0, i = threadIdx.x; load < LOADS; ++load, i += PACK_THREADS) {
    const u32 along = first_column + min(i, count - 1), row = along / move.row_units;
    const u32 column = along - row * move.row_units, start = offsets[row];
    places[load] = start + column;
    is_present[load] = i < count && column < offsets[row + 1] - start;
  }
  for (u32 load = 0, i = threadIdx.x; load < LOADS; ++load, i += PACK_THREADS) {
    units[load] = !is_present[load] ? fill : UNPACKS ? ragged[places[load]] : padded[i];
  }
  for (u32 load = 0, i = threadIdx.x; load < LOADS; ++load, i += PACK_THREADS) {
    if (UNPACKS && i < count) padded[i] = units[load];
    if (!UNPACKS && is_present[load]) ragged[places[load]] = units[load];
  }
}

template <bool UNPACKS>
INLINE void move_any(const PackLaunch& move) {
  switch (move.unit_bytes) {
    case 16:
      return move_units<uint4, UNPACKS>(move);
    case 8:
      return move_units<u64, UNPACKS>(move);
    case 4:
      return move_units<u32, UNPACKS>(move);
    case 2:
      return move_units<u16, UNPACKS>(move);
    default:
      return move_units<char, UNPACKS>(move);
  }
}

// Grid: a block for each PACK_UNITS of the padded batch.
KERNEL(PACK_THREADS)
pack(const __grid_constant__ PackLaunch move) { move_any<false>(move); }
KERNEL(PACK_THREADS)
unpack(const __grid_constant__ PackLaunch move) { move_any<true>(move); }

// offsets: [rows + 1], with `step_units` to a step -> mask: [rows, length]
// Grid: a thread for each 16 steps of the mask, which it stores at once if they are alike.
KERNEL(PACK_THREADS)
write_mask(const u32* offsets, u32 step_units, u32 length, u64 steps, bool* mask) {
  const u64 first = (u64(blockIdx.x) * PACK_THREADS + threadIdx.x) * sizeof(uint4);
  if (first >= steps) return;
  offsets += first / length;
  u32 step = first % length, own_steps = (offsets[1] - offsets[0]) / step_units;
  if (step + sizeof(uint4) <= own_steps || (step >= own_steps && step + sizeof(uint4) <= length)) {
    const u32 four = step < own_steps ? 0x01010101 : 0;
    *reinterpret_cast<uint4*>(mask + first) = {four, four, four, four};
    return;
  }
  for (u64 i = first; i < min(steps, first + sizeof(uint4)); ++i, ++step) {
    if (step == length) ++offsets, step = 0;
    mask[i] = step * step_units < offsets[1] - offsets[0];
  }
}
