//! Small batches, whose launches would take the host longer than they take the device. They are
//! padded to a few shapes, and each shape's launches are recorded once.

use std::collections::HashMap;

use tracing::debug;

use super::model::DeviceModel;
use super::pass::{CudaActivations, CudaPass};
use crate::Result;
use crate::cuda::blas::Blas;
use crate::cuda::queue::Recording;
use crate::cuda::tables::{Shape, Tables};
use crate::cuda::{Buffer, Gpu, Queue};

const MOST_ROWS: usize = 1024;
const LEAST_ROWS: usize = 32;
/// Fewer than a live window has, so that few batches have too many parts for their rows.
const ROWS_PER_PART: usize = 8;
/// More than the layers' tables take for the largest shape, with the longest look back.
const TABLE_BYTES: usize = 1 << 20;

/// Recordings hold addresses, so they all work in these buffers.
pub(super) struct Replays {
    pub buffers: CudaActivations,
    tables: Buffer<u8>,
    /// On a queue that only records.
    recorder: Blas,
    recordings: HashMap<Shape, Recording>,
}

impl Replays {
    pub fn new(gpu: &Gpu, model: &DeviceModel) -> Result<Self> {
        let recorder = Blas::new(&Queue::new(gpu)?)?;
        recorder.queue.synchronize()?;
        Ok(Self {
            buffers: CudaActivations::new(model, MOST_ROWS)?,
            tables: model.queue.allocate::<u8>(TABLE_BYTES)?,
            recorder,
            recordings: HashMap::new(),
        })
    }

    /// A shape that it does not serve stays as it is.
    pub fn pad(shape: Shape) -> Shape {
        if !Self::serves(shape) {
            return shape;
        }
        let rows = shape.rows.max(shape.parts * ROWS_PER_PART).max(LEAST_ROWS);
        let rows = rows.next_multiple_of(rows.next_power_of_two().min(128));
        Shape { rows, parts: rows / ROWS_PER_PART }
    }

    pub fn serves(shape: Shape) -> bool {
        shape.rows.max(shape.parts * ROWS_PER_PART) <= MOST_ROWS
    }

    /// Runs the layers on [`Self::buffers`].
    ///
    /// # Safety
    /// `uploaded` must begin with the `tables`, whose shape must be one that it [serves](Self::serves).
    pub unsafe fn run(
        &mut self,
        model: &DeviceModel,
        blas: &mut Blas,
        tables: &Tables,
        uploaded: &Buffer<u8>,
    ) -> Result<()> {
        let (places, shape, buffers) =
            (&tables.places(self.tables.ptr()), tables.shape, &self.buffers);
        model.queue.copy(uploaded, &mut self.tables, tables.layer_bytes())?;
        if let Some(recording) = self.recordings.get(&shape) {
            // SAFETY: it uses the model's buffers and these.
            return unsafe { model.queue.replay(recording) };
        }
        // SAFETY: the buffers have room for every shape that is served, and the tables are copied to
        // their places before each run and each replay.
        let pass = |blas: &mut Blas| unsafe { CudaPass::run(model, blas, shape, places, buffers) };
        pass(blas)?;
        let queue = self.recorder.queue.clone();
        match queue.record(|| pass(&mut self.recorder)) {
            Ok(recording) => _ = self.recordings.insert(shape, recording),
            // That happens if another thread waits for the whole device meanwhile.
            Err(error) => debug!("the launches are not recorded this time: {error}"),
        }
        Ok(())
    }
}
