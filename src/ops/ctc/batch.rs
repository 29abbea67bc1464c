//! The inputs of the CTC operations.

use crate::ops::{Array, Ragged};

/// Logits, or log-probabilities, for the frames of some items.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Activations<'a> {
    /// `[frames, items, classes]`
    TimeMajor {
        /// The logits. Those in padding frames are not used.
        values: &'a Array<f32>,
        /// The number of frames of each item, without padding.
        lengths: &'a [usize],
    },
    /// `[items, frames, classes]`
    BatchMajor {
        /// The logits. Those in padding frames are not used.
        values: &'a Array<f32>,
        /// The number of frames of each item, without padding.
        lengths: &'a [usize],
    },
    /// A row for each item, which is its `[frames, classes]`.
    Ragged(&'a Ragged<f32, Array<f32>>),
}

/// A batch of items, and the labels to score each against.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct CtcBatch<'a> {
    /// The items' frames. The operation applies the softmax itself.
    pub activations: Activations<'a>,
    /// A row of any length for each item, without blanks.
    pub labels: &'a Ragged<u32>,
    /// The number of values in a frame, including the blank's.
    pub classes: usize,
    /// The blank's column.
    pub blank: u32,
}

impl<'a> CtcBatch<'a> {
    /// Makes a batch. The arguments are described at the fields of the same names.
    pub fn new(
        activations: Activations<'a>,
        labels: &'a Ragged<u32>,
        classes: usize,
        blank: u32,
    ) -> Self {
        Self { activations, labels, classes, blank }
    }
}
