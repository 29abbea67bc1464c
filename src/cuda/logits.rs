//! The encoder's output on the device.

use cudarc::driver::CudaEvent;

use super::{Buffer, Queue};
use crate::Result;

/// A matrix of `[rows, row_stride]`, which the device may still be computing.
///
/// It is freed in stream order on the queue that made it. So a reader on another queue must wait
/// for `ready` first, and must have finished before this is dropped.
pub(crate) struct Logits {
    pub(super) buffer: Buffer<f32>,
    pub(super) rows: usize,
    pub(super) row_stride: usize,
    pub(super) ready: CudaEvent,
}

impl Logits {
    /// Copies logits from the host, for scores that do not come from the encoder.
    pub fn upload(queue: &Queue, values: &[f32], row_stride: usize) -> Result<Self> {
        let (buffer, rows) = (queue.upload(values)?, values.len() / row_stride);
        Ok(Self { buffer, rows, row_stride, ready: queue.mark()? })
    }
}
