//! The encoder's output on the device.

use cudarc::driver::CudaEvent;

use super::{Buffer, Queue};
use crate::Result;

/// A matrix of `[rows, row_stride]`, which may still be in the making.
///
/// It is freed in the order of the queue that made it. So a reader on another queue must wait for
/// `ready` first, and must have finished before this is dropped.
pub(crate) struct Logits {
    pub(super) buffer: Buffer<f32>,
    pub(super) rows: usize,
    pub(super) row_stride: usize,
    pub(super) ready: CudaEvent,
}

impl Logits {
    /// For logits that no encoder has made.
    pub fn upload(queue: &Queue, values: &[f32], row_stride: usize) -> Result<Self> {
        let (buffer, rows) = (queue.upload(values)?, values.len() / row_stride);
        Ok(Self { buffer, rows, row_stride, ready: queue.mark()? })
    }
}
