//! Where a batch's frames lie, and where each window finds the frames before it.
//!
//! Frames are packed one to a row, window after window, with no padding. A window's past lies
//! partly in earlier rows of its lane, and partly in the channel's saved state, which is a ring:
//! frame `n` of the channel is in slot `n % ring size`.

use std::ops::Range;

use crate::batch::{Batch, Lane};
use crate::support::ragged::Ragged;

pub(crate) struct Layout {
    pub rows: usize,
    pub windows: Vec<Placement>,
    /// The left context of attention's keys and values.
    pub keys: Lookback,
    /// The left context of the convolution's inputs, which are called its taps.
    pub taps: Lookback,
}

pub(crate) struct Placement {
    pub lane: usize,
    pub rows: Range<usize>,
    /// Whether it commits frames and more audio follows. If so, the convolution reads the window
    /// mirrored past its end, because the model takes zeros there for the end of speech, and emits
    /// its last words too early.
    pub is_open: bool,
}

/// Where each window reads its left context, and where each lane saves its own for later batches.
#[derive(Default)]
pub(crate) struct Lookback {
    /// For each window, the frames before it, oldest first.
    pub sources: Ragged<FrameSource>,
    /// For each lane, what to copy into its ring once every window has read the ring.
    pub saves: Ragged<Save>,
    /// For each lane, the size of its ring.
    pub slots: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum FrameSource {
    Row(usize),
    Slot(usize),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Save {
    pub row: usize,
    pub slot: usize,
}

impl Layout {
    pub fn new(batch: &Batch, conv_reach: usize) -> Self {
        let mut layout = Self {
            rows: 0,
            windows: Vec::new(),
            keys: Lookback::default(),
            taps: Lookback::default(),
        };
        for (index, lane) in batch.lanes.iter().enumerate() {
            let mut committed_rows = Vec::new();
            for window in &lane.windows {
                let rows = layout.rows..layout.rows + window.signal.frames();
                committed_rows.extend(rows.clone().take(window.signal.committed_frames));
                layout.rows = rows.end;
                layout.windows.push(Placement {
                    lane: index,
                    rows,
                    is_open: window.has_open_edge(),
                });
            }
            layout.keys.add(lane, &committed_rows, lane.left_frames as u64);
            layout.taps.add(lane, &committed_rows, conv_reach as u64);
        }
        layout
    }

    /// Whether the lane writes to its channel's state. A clip that fits in one batch never does.
    pub fn saves(&self, lane: usize) -> bool {
        !self.keys.saves[lane].is_empty()
    }
}

impl Lookback {
    fn add(&mut self, lane: &Lane, committed_rows: &[usize], ring: u64) {
        let first = lane.windows.first().map_or(0, |window| window.past_frames);
        let row_of = |frame: u64| committed_rows[(frame - first) as usize];
        let slot_of = |frame: u64| (frame % ring) as usize;
        for window in &lane.windows {
            let past = window.past_frames - window.context_frames.min(ring)..window.past_frames;
            self.sources.push(past.map(|frame| {
                if frame < first {
                    FrameSource::Slot(slot_of(frame))
                } else {
                    FrameSource::Row(row_of(frame))
                }
            }));
        }
        self.slots.push(ring as usize);
        let end = first + committed_rows.len() as u64;
        let start = if lane.closes { end } else { first.max(end.saturating_sub(ring)) };
        self.saves
            .push((start..end).map(|frame| Save { row: row_of(frame), slot: slot_of(frame) }));
    }
}
