//! The inputs of the CTC operations.

use crate::ops::{Array, Ragged};

/// Logits, or log-probabilities, for the frames of some items.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Activations<'a> {
    /// `[frames, items, classes]`
    TimeMajor {
        /// Those of padding are not used.
        values: &'a Array<f32>,
        /// Each item's own frames.
        lengths: &'a [usize],
    },
    /// `[items, frames, classes]`
    BatchMajor {
        /// Those of padding are not used.
        values: &'a Array<f32>,
        /// Each item's own frames.
        lengths: &'a [usize],
    },
    /// A row for each item, which is its `[frames, classes]`.
    Ragged(&'a Ragged<f32, Array<f32>>),
}

/// Some items, and the labels to score each against.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct CtcBatch<'a> {
    /// The softmax is taken here.
    pub activations: Activations<'a>,
    /// A row of any length for each item, without blanks.
    pub labels: &'a Ragged<u32>,
    /// The values in a frame, the blank's among them.
    pub classes: usize,
    /// The blank's column.
    pub blank: u32,
}

impl<'a> CtcBatch<'a> {
    /// Takes the fields in their order.
    pub fn new(
        activations: Activations<'a>,
        labels: &'a Ragged<u32>,
        classes: usize,
        blank: u32,
    ) -> Self {
        Self { activations, labels, classes, blank }
    }
}
