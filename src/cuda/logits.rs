//! The encoder's output on the device.

use std::sync::{Arc, Mutex};

use cudarc::driver::CudaEvent;
use half::bf16;

use super::staging::Staging;
use super::{Buffer, Queue};
use crate::Result;
use crate::model::VOICE_WIDTH;

/// A matrix of `[rows, row_stride]`, which the device may still be computing.
///
/// It is freed in stream order on the queue that made it. So a reader on another queue must wait
/// for `ready` first, and must have finished before this is dropped.
pub(crate) struct Logits {
    pub(super) buffer: Buffer<f32>,
    pub(super) rows: usize,
    pub(super) row_stride: usize,
    /// `[rows, VOICE_WIDTH]`, if any lane wants voice vectors.
    pub(super) voices: Option<(Buffer<bf16>, Arc<VoiceReader>)>,
    pub(super) ready: CudaEvent,
}

/// Copies voice vectors to the host on a queue of its own, so that it does not wait for the next batch.
pub(super) struct VoiceReader {
    pub queue: Queue,
    pub staging: Mutex<Staging>,
}

impl Logits {
    /// Copies logits from the host, for scores that do not come from the encoder.
    pub fn upload(queue: &Queue, values: &[f32], row_stride: usize) -> Result<Self> {
        let (buffer, rows) = (queue.upload(values)?, values.len() / row_stride);
        Ok(Self { buffer, rows, row_stride, voices: None, ready: queue.mark()? })
    }

    /// Waits for the voice vectors, if there are any, and gives them to `read`.
    pub fn download_voices(&self, read: impl FnOnce(&[bf16])) -> Result<()> {
        let Some((buffer, reader)) = &self.voices else { return Ok(()) };
        reader.queue.wait_for(&self.ready)?;
        let mut staging =
            reader.staging.lock().expect("a stage that has panicked is not used again");
        staging.download(&reader.queue, buffer, self.rows * VOICE_WIDTH).map(read)
    }
}
