//! The work that the host gives to a back end, and the moves that come back.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::search::space::{Base, Key};
use crate::search::{Cost, PhraseTrie, Space};

pub(super) const NONE: u32 = u32::MAX;

/// One entry of the beam. Hypotheses with the same `key` and `due_frame` are assumed to have the
/// same future, and recombine.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Hypothesis {
    /// The key's `label` holds the last two labels, in 16 bits each.
    pub(super) key: Key,
    pub(super) cost: Cost,
    /// The frame of the utterance at which the hypothesis is next expanded.
    pub due_frame: u32,
    /// The number of pieces that it has already emitted at that frame.
    pub(super) symbols: u32,
    /// The label that has yet to be fed to its prediction network, or `NONE`.
    pub(super) pending: u32,
}

/// The transition of one hypothesis into the next round. A round's winners come first, in their new
/// order.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct BeamMove {
    pub(super) frame: u32,
    pub(super) weight: Cost,
    pub(super) acoustic: Cost,
    /// The cost relative to the best move into `target`, or `WINNER` if this is that move.
    pub(super) slack: Cost,
    /// This is `NO_LABEL` if the hypothesis only waits.
    pub(super) label: u16,
    pub(super) source: u8,
    pub(super) target: u8,
}

pub(super) const WINNER: Cost = -1;
pub(super) const NO_LABEL: u16 = u16::MAX;

impl Hypothesis {
    /// The value that fills an unused slot on a GPU.
    pub const ABSENT: Self = Self {
        key: Key { state: 0, context: 0, phrase: 0, label: 0 },
        cost: 0,
        due_frame: NONE,
        symbols: 0,
        pending: NONE,
    };

    pub fn exists(&self) -> bool {
        self.due_frame != NONE
    }
}

impl BeamMove {
    /// A GPU leaves empty moves where a round has fewer moves than there is room for.
    pub fn is_empty(&self) -> bool {
        self.frame == NONE
    }

    #[cfg(test)]
    pub fn without_costs(&self) -> (u32, u16) {
        (self.frame, self.label)
    }

    #[cfg(test)]
    pub fn cost(&self) -> Cost {
        self.weight + self.acoustic
    }
}

/// A beam's hypotheses, and the frames that a back end must advance them through.
#[derive(Clone)]
pub(crate) struct Task {
    pub space: Arc<Space>,
    pub phrases: Option<Arc<PhraseTrie>>,
    /// The rows of the encoder's output. The first is frame `first_frame` of the utterance.
    pub rows: Range<usize>,
    pub first_frame: u32,
    /// The largest number of hypotheses to keep.
    pub width: usize,
    pub hypotheses: Vec<Hypothesis>,
    /// The prediction network's state for each hypothesis.
    pub states: Vec<f32>,
    pub moves: Vec<BeamMove>,
}

impl Task {
    pub fn end_frame(&self) -> u32 {
        self.first_frame + self.rows.len() as u32
    }

    /// Returns the frame of the next round, or `None` if the task has ended.
    pub(super) fn next_frame(&self) -> Option<u32> {
        self.hypotheses
            .iter()
            .map(|it| it.due_frame)
            .min()
            .filter(|&frame| frame < self.end_frame())
    }

    /// Whether any but a hypothesis's likeliest label can be chosen.
    pub fn weighs_labels(&self) -> bool {
        // The only graph that a transducer searches is the open loop, which has no weights.
        self.width > 1
            || self.phrases.is_some()
            || matches!(self.space.base, Base::Ngrams(_))
            || self.space.transducer_settings().sampling.temperature > 0.0
    }

    pub fn next_row(&self) -> Option<usize> {
        Some(self.rows.start + (self.next_frame()? - self.first_frame) as usize)
    }
}
