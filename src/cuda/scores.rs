//! Shortlists on the device, which pass from the encoder's queue to the search's.

use cudarc::driver::{CudaEvent, CudaFunction};

use super::Gpu;
use super::compile::Program;
use super::encoder::Logits;
use super::encoder::kernels::{ROWS_PER_BLOCK, WARP};
use super::queue::{Buffer, Geometry};
use crate::Result;
use crate::search::{COST_PER_NAT, MAX_COST, Score, Shortlist};

pub(crate) struct Scores {
    pub(super) scores: Buffer,
    /// Each row's start and length.
    pub(super) rows: Buffer,
    pub(super) ready: CudaEvent,
}

pub(crate) struct Shortlister {
    kernel: CudaFunction,
}

pub(super) fn program() -> Program {
    let floats = [("COST_PER_NAT", COST_PER_NAT), ("MAX_COST", MAX_COST as f32)];
    Program::new(&["shortlist.cu"], &[("ROWS_PER_BLOCK", ROWS_PER_BLOCK)], &floats)
}

impl Shortlister {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { kernel: program().load(gpu)?.kernel("shortlist")? })
    }

    /// Queues the work, and returns without waiting for it.
    pub fn select(&self, shortlist: &Shortlist, logits: &Logits) -> Result<Scores> {
        let queue = &logits.queue;
        assert!(
            shortlist.labels <= logits.row_stride && (shortlist.blank as usize) < shortlist.labels
        );
        let scores = queue.scratch::<Score>(logits.rows * (shortlist.len + 1))?;
        let rows = queue.scratch::<[u32; 2]>(logits.rows)?;
        let geometry =
            Geometry::new([logits.rows.div_ceil(ROWS_PER_BLOCK), 1, 1], ROWS_PER_BLOCK * WARP);
        let arguments = [
            logits.rows as u64,
            logits.buffer.address,
            logits.row_stride as u64,
            shortlist.labels as u64,
            shortlist.blank.into(),
            shortlist.len as u64,
            shortlist.beam.to_bits().into(),
            scores.address,
            rows.address,
        ];
        // SAFETY: the labels lie within a row, and both outputs were just sized for these rows.
        unsafe { queue.launch(&self.kernel, geometry, &arguments)? };
        Ok(Scores { scores, rows, ready: queue.mark()? })
    }
}
