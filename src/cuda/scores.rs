//! Shortlists on the device: the host's side of `kernels/shortlist.cu`.

use std::sync::Arc;

use super::compile::Program;
use super::launch::{Kernel, ROWS_PER_BLOCK, kernel_arguments};
use super::{Buffer, Geometry, Gpu, Logits, Ptr, Queue};
use crate::Result;
use crate::search::{COST_PER_NAT, MAX_COST, Score, SearchLane, Shortlist};
use crate::support::ragged::Ragged;

/// The shortlists of a batch's rows. They are written and read on the search's queue.
pub(crate) struct DeviceScores {
    pub(super) scores: Buffer<Score>,
    /// Each row's start and length.
    pub(super) rows: Buffer<[u32; 2]>,
}

kernel_arguments! {
    pub(super) struct ShortlistRows for shortlist {
        first_row: u32,
        rows: u32,
        logits: Ptr<f32>,
        row_stride: u32,
        labels: u32,
        usable: Ptr<bool>,
        blank: u32,
        len: u32,
        beam: f32,
        first_score: u32,
        scores: Ptr<Score>,
        score_rows: Ptr<[u32; 2]> as "ScoreRow*",
    }
}

pub(crate) struct Shortlister {
    kernel: Kernel<ShortlistRows>,
}

pub(super) fn program() -> Program {
    let floats = [("COST_PER_NAT", COST_PER_NAT), ("MAX_COST", MAX_COST as f32)];
    Program::new(&["shortlist.cu"], &[("ROWS_PER_BLOCK", ROWS_PER_BLOCK)], &floats)
}

impl DeviceScores {
    /// Waits for the shortlists, and returns those of the first `rows` rows.
    pub(super) fn download(&self, queue: &Queue, rows: usize) -> Result<Ragged<Score>> {
        let rows = queue.download::<[u32; 2]>(&self.rows, rows)?;
        let ranges = rows.iter().map(|&[start, len]| start as usize..(start + len) as usize);
        let end = ranges.clone().next_back().map_or(0, |last| last.end);
        let scores = queue.download::<Score>(&self.scores, end)?;
        Ok(ranges.map(|range| scores[range].iter().copied()).collect())
    }
}

impl Shortlister {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { kernel: program().load(gpu)?.kernel("shortlist")? })
    }

    /// Computes the shortlist of each row of the lanes, whose rows are consecutive in `logits`. It
    /// queues the work, and returns without waiting for it.
    pub fn select(
        &self,
        queue: &Queue,
        lanes: &[SearchLane],
        logits: &Logits,
    ) -> Result<DeviceScores> {
        queue.wait_for(&logits.ready)?;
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
            let mask = queue.upload(usable)?;
            let arguments = ShortlistRows {
                first_row: rows.start as u32,
                rows: rows.len() as u32,
                logits: logits.buffer.ptr(),
                row_stride: logits.row_stride as u32,
                labels: usable.len() as u32,
                usable: mask.ptr(),
                blank,
                len: len as u32,
                beam,
                first_score: first_score as u32,
                scores: scores.ptr(),
                score_rows: score_rows.ptr(),
            };
            // SAFETY: the rows and labels lie within the logits, and both outputs were just sized
            // for these rows.
            unsafe { queue.launch(&self.kernel, Geometry::by_rows(rows.len()), &arguments)? };
            first_score += run.iter().map(room).sum::<usize>();
        }
        Ok(DeviceScores { scores, rows: score_rows })
    }
}
