//! The shared weights, and what one encoder adds to them.

use std::sync::Arc;

use half::bf16;

use crate::Result;
use crate::acoustic::Positions;
use crate::cuda::blas::{Blas, Epilogue};
use crate::cuda::dense::{Dense, to_bf16};
use crate::cuda::encoder_kernels::ShiftPositions;
use crate::cuda::{Buffer, CudaWeights, Geometry, Queue};
use crate::model::VoiceProjection;

/// One encoder's view of the model. It never changes after loading.
pub(super) struct DeviceModel {
    /// The queue on which all the encoder's kernels run, including those of captured graphs.
    pub queue: Queue,
    pub weights: Arc<CudaWeights>,
    /// The number of layers before the voice projection, and that projection.
    pub voices: Option<(usize, Dense)>,
    pub positions: Positions,
    /// There is one table for each layer.
    pub position_tables: Vec<PositionTable>,
}

pub(super) struct PositionTable {
    /// The sinusoids after the layer's projection.
    pub projected: Buffer<bf16>,
    /// Their products with each head's position shift.
    pub shifts: Buffer<f32>,
}

impl DeviceModel {
    /// The model uses the same queue as `blas`.
    pub fn new(
        weights: Arc<CudaWeights>,
        voices: Option<&VoiceProjection>,
        positions: Positions,
        blas: &mut Blas,
    ) -> Result<Self> {
        let (queue, size, rows) = (blas.queue.clone(), &weights.size, positions.rows);
        let sinusoids = queue.upload(&to_bf16(&positions.sinusoids(size.width)))?;
        let mut position_tables = Vec::new();
        for attention in weights.network.layers.iter().map(|layer| &layer.attention) {
            let (projected, shifts) =
                (queue.allocate(rows * size.width)?, queue.allocate(size.heads * rows)?);
            let arguments = ShiftPositions {
                rows: rows as u32,
                positions: projected.ptr(),
                shift: attention.position_shift.ptr(),
                out: shifts.ptr(),
            };
            // SAFETY: each buffer was just allocated with the shape that these calls take.
            unsafe {
                blas.apply(
                    &attention.position,
                    rows,
                    sinusoids.ptr(),
                    projected.ptr(),
                    Epilogue::Bf16,
                )?;
                queue.launch(
                    &weights.kernels.shift_positions,
                    Geometry::flat(size.heads * rows),
                    &arguments,
                )?;
            }
            position_tables.push(PositionTable { projected, shifts });
        }
        let upload =
            |table: &VoiceProjection| Dense::of_voices(&queue, table).map(|it| (table.layer, it));
        Ok(Self {
            voices: voices.map(upload).transpose()?,
            queue,
            weights,
            positions,
            position_tables,
        })
    }
}

impl Drop for DeviceModel {
    fn drop(&mut self) {
        // The weights are freed on another queue, so this one must have finished with them. An
        // error can be ignored, because a failed device has nothing running.
        self.queue.synchronize().ok();
    }
}
