// Converts a channel's saved keys and values when they come to the card, and when they leave it.
#include "saved_keys.cuh"

// values: [rows, SAVED_WIDTH], which is read if it `packs`, and otherwise written
// saved: [rows, KEY_ROW_BYTES]
// Grid: a thread for each block of each row.
KERNEL(FLAT_THREADS)
convert_keys(u32 rows, u32 packs, bf16* values, u8* saved) {
  const u32 index = blockIdx.x * FLAT_THREADS + threadIdx.x, block = index % KEY_BLOCKS;
  const u64 row = index / KEY_BLOCKS;
  if (row >= rows) return;
  values += row * SAVED_WIDTH, saved += row * KEY_ROW_BYTES;
  if (packs) return pack_key_block(values, block, saved);
  unpack_key_block(reinterpret_cast<const uint4*>(saved)[block], saved[SAVED_WIDTH + block],
                   values + block * KEY_BLOCK);
}
