//! The settings and limits of a transducer's search.

use bytemuck::{Pod, Zeroable};

use crate::model::TransducerSize;

pub(crate) const MAX_HYPOTHESES: usize = 16;
/// The most labels that a hypothesis is expanded with in a beam search.
pub(crate) const BEAM_TOP_K: usize = 16;
/// The most labels that sampling draws from.
pub(crate) const MAX_TOP_K: usize = 64;

/// The extra settings that a space has when the model is a transducer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct TransducerSettings {
    /// The number of hypotheses for a channel without phrases, and for one with phrases.
    pub widths: [usize; 2],
    pub sampling: LabelSampling,
    pub size: TransducerSize,
    /// The comma's label, if the model has one.
    pub comma: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LabelSampling {
    pub seed: u64,
    /// A temperature of 0 turns sampling off.
    pub temperature: f32,
    pub top_p: f32,
}
