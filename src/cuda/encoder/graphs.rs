//! CUDA graphs for small batches, whose kernels would take the host longer to launch than they take
//! the device to run. Such batches are padded to a few shapes, and each shape's launches are
//! captured once.

use std::collections::HashMap;

use tracing::debug;

use super::model::DeviceModel;
use super::pass::{CudaActivations, CudaPass};
use crate::Result;
use crate::cuda::blas::Blas;
use crate::cuda::queue::CapturedGraph;
use crate::cuda::tables::{Shape, Tables};
use crate::cuda::{Buffer, Gpu, Queue};

const MAX_ROWS: usize = 1024;
const MIN_ROWS: usize = 32;
/// A padded shape has one part for this many rows. A live window has more rows than this, so few
/// batches need more rows just to make room for their parts.
const ROWS_PER_PART: usize = 8;
/// This is more than the layers' tables take for the largest shape, with the longest left context.
const TABLE_BYTES: usize = 1 << 20;

/// A graph holds fixed addresses, so all the graphs work in these buffers.
pub(super) struct GraphCache {
    pub buffers: CudaActivations,
    tables: Buffer<u8>,
    /// Its queue is used only to capture graphs, and never runs them.
    capture_blas: Blas,
    /// Each shape has a graph with the voice projection, and one without.
    graphs_by_shape: HashMap<(Shape, bool), CapturedGraph>,
}

impl GraphCache {
    pub fn new(gpu: &Gpu, model: &DeviceModel) -> Result<Self> {
        let capture_blas = Blas::new(&Queue::new(gpu)?)?;
        capture_blas.queue.synchronize()?;
        Ok(Self {
            buffers: CudaActivations::new(model, MAX_ROWS)?,
            tables: model.queue.allocate::<u8>(TABLE_BYTES)?,
            capture_blas,
            graphs_by_shape: HashMap::new(),
        })
    }

    /// Rounds a shape up to one that has a graph. A shape that is too large is returned unchanged.
    pub fn pad(shape: Shape) -> Shape {
        if !Self::covers(shape) {
            return shape;
        }
        let rows = shape.rows.max(shape.parts * ROWS_PER_PART).max(MIN_ROWS);
        let rows = rows.next_multiple_of(rows.next_power_of_two().min(128));
        Shape { rows, parts: rows / ROWS_PER_PART }
    }

    pub fn covers(shape: Shape) -> bool {
        shape.rows.max(shape.parts * ROWS_PER_PART) <= MAX_ROWS
    }

    /// Runs the layers on [`Self::buffers`].
    ///
    /// # Safety
    /// `uploaded` must begin with the `tables`, whose shape must pass [`Self::covers`].
    pub unsafe fn run(
        &mut self,
        model: &DeviceModel,
        blas: &mut Blas,
        tables: &Tables,
        uploaded: &Buffer<u8>,
        wants_voices: bool,
    ) -> Result<()> {
        let (pointers, shape, buffers) =
            (&tables.pointers(self.tables.ptr()), (tables.shape, wants_voices), &self.buffers);
        model.queue.copy(uploaded, &mut self.tables, tables.layer_bytes())?;
        if let Some(graph) = self.graphs_by_shape.get(&shape) {
            // SAFETY: the graph uses only the model's buffers and this cache's, which are all live.
            return unsafe { model.queue.launch_graph(graph) };
        }
        // SAFETY: the buffers have room for every shape that is covered, and the tables are copied
        // to where the pointers lead before each run and each graph launch.
        let pass =
            |blas: &mut Blas| unsafe { CudaPass::run(model, blas, shape, pointers, buffers) };
        pass(blas)?;
        let queue = self.capture_blas.queue.clone();
        match queue.capture(|| pass(&mut self.capture_blas)) {
            Ok(graph) => _ = self.graphs_by_shape.insert(shape, graph),
            // Capture fails if another thread synchronises the whole device meanwhile.
            Err(error) => debug!("the launches are not recorded this time: {error}"),
        }
        Ok(())
    }
}
