//! The work that the host gives to a back end, and the moves that come back.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::search::space::Key;
use crate::search::{Cost, PhraseTrie, Space};

pub(super) const NONE: u32 = u32::MAX;

/// Those with the same key and `wake` are taken to have the same future.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Hypothesis {
    /// Its `label` holds the last two.
    pub(super) key: Key,
    pub(super) cost: Cost,
    /// The frame of the utterance that it looks at next.
    pub wake: u32,
    /// The pieces that it has emitted at that frame.
    pub(super) symbols: u32,
    /// The label that its state has yet to take in, or `NONE`.
    pub(super) pending: u32,
}

/// One hypothesis's way into the next round. A round's winners come first, in their new order.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct BeamMove {
    pub(super) frame: u32,
    pub(super) weight: Cost,
    pub(super) acoustic: Cost,
    /// Over the target's winner, or `WINS`.
    pub(super) slack: Cost,
    /// `SLEEPS` if it does nothing.
    pub(super) label: u16,
    pub(super) source: u8,
    pub(super) target: u8,
}

pub(super) const WINS: Cost = -1;
pub(super) const SLEEPS: u16 = u16::MAX;

impl Hypothesis {
    /// What fills an unused slot on a GPU.
    pub const ABSENT: Self = Self {
        key: Key { state: 0, context: 0, phrase: 0, label: 0 },
        cost: 0,
        wake: NONE,
        symbols: 0,
        pending: NONE,
    };

    pub fn exists(&self) -> bool {
        self.wake != NONE
    }
}

impl BeamMove {
    /// A GPU leaves these where a round has fewer moves than there is room for.
    pub fn is_empty(&self) -> bool {
        self.frame == NONE
    }
}

/// Some hypotheses, to be taken through some frames.
pub(crate) struct Task {
    pub space: Arc<Space>,
    pub phrases: Option<Arc<PhraseTrie>>,
    /// Of the encoder's output. The first is this frame of the utterance.
    pub rows: Range<usize>,
    pub first_frame: u32,
    /// The most hypotheses.
    pub width: usize,
    pub hypotheses: Vec<Hypothesis>,
    /// The prediction network's, for each.
    pub states: Vec<f32>,
    pub moves: Vec<BeamMove>,
}

impl Task {
    pub fn end_frame(&self) -> u32 {
        self.first_frame + self.rows.len() as u32
    }

    /// That of the next round, if there is one.
    pub(super) fn next_frame(&self) -> Option<u32> {
        self.hypotheses.iter().map(|it| it.wake).min().filter(|&frame| frame < self.end_frame())
    }

    pub fn next_row(&self) -> Option<usize> {
        Some(self.rows.start + (self.next_frame()? - self.first_frame) as usize)
    }
}
