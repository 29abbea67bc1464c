//! The settings and limits of a transducer's search.

use bytemuck::{Pod, Zeroable};

use crate::model::TransducerSize;

pub(crate) const MOST_HYPOTHESES: usize = 16;
/// The labels that one hypothesis offers: to a beam, and to sampling.
pub(crate) const BEAM_OFFERS: usize = 16;
pub(crate) const MOST_OFFERS: usize = 64;

/// What a space adds for a transducer.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Rules {
    /// The hypotheses of a channel without phrases, and with them.
    pub widths: [usize; 2],
    pub sampling: LabelSampling,
    pub size: TransducerSize,
    /// Its label, if the model has one.
    pub comma: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct LabelSampling {
    pub seed: u64,
    /// 0 for none.
    pub temperature: f32,
    pub top_p: f32,
}
