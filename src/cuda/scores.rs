//! Shortlists on the device, which pass from the encoder's queue to the search's.

use std::sync::Arc;

use cudarc::driver::{CudaEvent, CudaFunction};

use super::compile::Program;
use super::encoder::Logits;
use super::encoder::kernels::ROWS_PER_BLOCK;
use super::queue::{Buffer, Geometry, Queue};
use super::{Gpu, WARP};
use crate::Result;
use crate::ragged::Ragged;
use crate::search::{COST_PER_NAT, MAX_COST, Score, SearchLane, Shortlist};

pub(crate) struct Scores {
    pub(super) scores: Buffer,
    /// Each row's start and length.
    pub(super) rows: Buffer,
    pub(super) ready: CudaEvent,
}

pub(crate) struct Shortlister {
    kernel: CudaFunction,
    uploads: Queue,
}

pub(super) fn program() -> Program {
    let floats = [("COST_PER_NAT", COST_PER_NAT), ("MAX_COST", MAX_COST as f32)];
    Program::new(&["shortlist.cu"], &[("ROWS_PER_BLOCK", ROWS_PER_BLOCK)], &floats)
}

impl Scores {
    /// Waits for them, and returns the first `rows`.
    pub(super) fn download(&self, queue: &Queue, rows: usize) -> Result<Ragged<Score>> {
        queue.wait_for(&self.ready)?;
        let rows = queue.download::<[u32; 2]>(&self.rows, rows)?;
        let ranges = rows.iter().map(|&[start, len]| start as usize..(start + len) as usize);
        let end = ranges.clone().next_back().map_or(0, |last| last.end);
        let scores = queue.download::<Score>(&self.scores, end)?;
        Ok(ranges.map(|range| scores[range].iter().copied()).collect())
    }
}

impl Shortlister {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { kernel: program().load(gpu)?.kernel("shortlist")?, uploads: Queue::new(gpu)? })
    }

    /// For logits that no encoder has made.
    pub fn upload(&self, values: &[f32], row_stride: usize) -> Result<Logits> {
        let (queue, rows) = (self.uploads.clone(), values.len() / row_stride);
        Ok(Logits { buffer: queue.upload(values)?, queue, rows, row_stride })
    }

    /// For each row of the lanes, which follow each other in `logits`. It queues the work, and
    /// returns without waiting for it.
    pub fn select(&self, lanes: &[SearchLane], logits: &Logits) -> Result<Scores> {
        let queue = &logits.queue;
        let room = |lane: &SearchLane| lane.rows.len() * (lane.space.shortlist.len + 1);
        let scores = queue.scratch::<Score>(lanes.iter().map(room).sum())?;
        let score_rows = queue.scratch::<[u32; 2]>(logits.rows)?;
        let mut first_score = 0;
        for run in lanes.chunk_by(|a, b| Arc::ptr_eq(&a.space, &b.space)) {
            let Shortlist { blank, len, beam, ref usable } = run[0].space.shortlist;
            let rows = run[0].rows.start..run[run.len() - 1].rows.end;
            assert!(
                rows.end <= logits.rows
                    && usable.len() <= logits.row_stride
                    && (blank as usize) < usable.len()
            );
            assert_eq!(rows.len(), run.iter().map(|lane| lane.rows.len()).sum::<usize>());
            let mask = queue.upload::<u8>(bytemuck::cast_slice(usable))?;
            let geometry =
                Geometry::new([rows.len().div_ceil(ROWS_PER_BLOCK), 1, 1], ROWS_PER_BLOCK * WARP);
            let arguments = [
                rows.start as u64,
                rows.len() as u64,
                logits.buffer.address,
                logits.row_stride as u64,
                usable.len() as u64,
                mask.address,
                blank.into(),
                len as u64,
                beam.to_bits().into(),
                first_score as u64,
                scores.address,
                score_rows.address,
            ];
            // SAFETY: the rows and labels lie within the logits, and both outputs were just sized
            // for these rows.
            unsafe { queue.launch(&self.kernel, geometry, &arguments)? };
            first_score += run.iter().map(room).sum::<usize>();
        }
        Ok(Scores { scores, rows: score_rows, ready: queue.mark()? })
    }
}
