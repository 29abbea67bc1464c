//! The encoder's part of a channel on the device: one buffer, with the ring of taps, the ring of
//! keys, and the feature statistics. A ring is `[slots, layers]` of rows with `2 * width` values. Those
//! of taps are bf16, and `kernels/saved_keys.cuh` describes those of keys.

use half::bf16;

use super::launch::{Kernel, kernel_arguments};
use super::{Buffer, Geometry, Ptr, Queue};
use crate::Result;
use crate::acoustic::{Context, Fill, Values};
use crate::features::Statistics;
use crate::model::Dimensions;

/// So many saved keys or values share an exponent.
pub(super) const KEY_BLOCK: usize = 16;

kernel_arguments! {
    pub(super) struct ConvertKeys for convert_keys {
        rows: u32,
        packs: u32,
        values: Ptr<bf16>,
        saved: Ptr<u8> as "u8*",
    }
}

pub(super) fn key_row_bytes(size: &Dimensions) -> usize {
    (2 * size.width + 2 * size.width / KEY_BLOCK).next_multiple_of(KEY_BLOCK)
}

/// Gives the offset in bytes of each part of that buffer.
#[derive(Clone, Copy)]
pub(crate) struct StateLayout(Dimensions);

impl StateLayout {
    pub fn new(size: &Dimensions) -> Self {
        Self(*size)
    }

    pub fn tap(&self, slot: usize) -> usize {
        slot * self.0.layers * 2 * self.0.width * size_of::<bf16>()
    }

    pub fn key(&self, slot: usize) -> usize {
        self.tap(self.0.conv_reach()) + slot * self.0.layers * key_row_bytes(&self.0)
    }

    /// Returns the offset of the statistics, which are the number of hops and then the sums.
    pub fn statistics(&self, left_frames: usize) -> usize {
        self.key(left_frames)
    }

    fn sums(&self, left_frames: usize) -> usize {
        self.statistics(left_frames) + size_of::<f64>()
    }

    pub fn bytes(&self, left_frames: usize) -> usize {
        self.sums(left_frames) + self.0.mel_bins * size_of::<[f64; 2]>()
    }

    /// Slots that were never written hold what other channels left there, and are not read.
    pub(super) fn download(
        &self,
        queue: &Queue,
        kernel: &Kernel<ConvertKeys>,
        buffer: &Buffer<u8>,
        fill: Fill,
    ) -> Result<(Statistics, Context)> {
        let [keys, taps] = fill.ring_lengths(&self.0);
        let unpacked = queue.scratch(keys)?;
        // SAFETY: both buffers have room for so many keys.
        unsafe { self.convert_keys(queue, kernel, false, &unpacked, keys, buffer)? };
        let statistics = Statistics {
            hops: queue.read_at(buffer, self.statistics(fill.left_frames), 1)?[0],
            sums: queue.read_at(buffer, self.sums(fill.left_frames), self.0.mel_bins)?,
        };
        let context = Context {
            keys: Values::Bf16(queue.download(&unpacked, keys)?),
            taps: Values::Bf16(queue.read_at(buffer, self.tap(0), taps)?),
        };
        Ok((statistics, context))
    }

    /// The `context` must be valid for the `fill`.
    pub(super) fn upload(
        &self,
        queue: &Queue,
        kernel: &Kernel<ConvertKeys>,
        fill: Fill,
        statistics: &Statistics,
        context: &Context,
    ) -> Result<Buffer<u8>> {
        let mut buffer = queue.allocate::<u8>(self.bytes(fill.left_frames))?;
        queue.write_at(&mut buffer, self.tap(0), &context.taps.to_bf16())?;
        let [keys, _] = fill.ring_lengths(&self.0);
        let mut unpacked = queue.scratch(keys)?;
        queue.write(&mut unpacked, &context.keys.to_bf16())?;
        // SAFETY: both buffers have room for so many keys.
        unsafe { self.convert_keys(queue, kernel, true, &unpacked, keys, &buffer)? };
        queue.write_at(&mut buffer, self.statistics(fill.left_frames), &[statistics.hops])?;
        queue.write_at(&mut buffer, self.sums(fill.left_frames), &statistics.sums)?;
        Ok(buffer)
    }

    /// # Safety
    /// The `values` and the ring of keys in the `state` must both have room for `len` values.
    unsafe fn convert_keys(
        &self,
        queue: &Queue,
        kernel: &Kernel<ConvertKeys>,
        packs: bool,
        values: &Buffer<bf16>,
        len: usize,
        state: &Buffer<u8>,
    ) -> Result<()> {
        let arguments = ConvertKeys {
            rows: (len / (2 * self.0.width)) as u32,
            packs: packs.into(),
            values: values.ptr(),
            saved: state.ptr().offset(self.key(0)),
        };
        // SAFETY: the caller guarantees the room.
        unsafe { queue.launch(kernel, Geometry::flat(len / KEY_BLOCK), &arguments) }
    }
}
