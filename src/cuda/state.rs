//! The encoder's part of a channel on the device: one buffer, with the ring of taps, the ring of
//! keys, and the feature statistics. A ring is `[slots, layers, 2 * width]` of bf16.

use half::bf16;

use super::{Buffer, Queue};
use crate::Result;
use crate::acoustic::{Context, Fill, Values};
use crate::features::Statistics;
use crate::model::Dimensions;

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
        self.tap(self.0.conv_reach() + slot)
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
    pub fn download(
        &self,
        queue: &Queue,
        buffer: &Buffer<u8>,
        fill: Fill,
    ) -> Result<(Statistics, Context)> {
        let [keys, taps] = fill.ring_lengths(&self.0);
        let statistics = Statistics {
            hops: queue.read_at(buffer, self.statistics(fill.left_frames), 1)?[0],
            sums: queue.read_at(buffer, self.sums(fill.left_frames), self.0.mel_bins)?,
        };
        let context = Context {
            keys: Values::Bf16(queue.read_at(buffer, self.key(0), keys)?),
            taps: Values::Bf16(queue.read_at(buffer, self.tap(0), taps)?),
        };
        Ok((statistics, context))
    }

    pub fn upload(
        &self,
        queue: &Queue,
        fill: Fill,
        statistics: &Statistics,
        context: &Context,
    ) -> Result<Buffer<u8>> {
        let mut buffer = queue.allocate::<u8>(self.bytes(fill.left_frames))?;
        queue.write_at(&mut buffer, self.tap(0), &context.taps.to_bf16())?;
        queue.write_at(&mut buffer, self.key(0), &context.keys.to_bf16())?;
        queue.write_at(&mut buffer, self.statistics(fill.left_frames), &[statistics.hops])?;
        queue.write_at(&mut buffer, self.sums(fill.left_frames), &statistics.sums)?;
        Ok(buffer)
    }
}
