//! The samples of one window, as the features take them.

use crate::support::units::{ANALYSIS_SAMPLES, HOPS_PER_FRAME, SAMPLES_PER_HOP};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Signal {
    /// The pre-emphasised samples. Hop `i` reads [`ANALYSIS_SAMPLES`] of them from
    /// `i * SAMPLES_PER_HOP`.
    pub samples: Vec<f32>,
    /// This is 1 if the first frame belongs to the previous window and is here only as context for
    /// subsampling. Otherwise it is 0.
    pub lead_frames: usize,
    /// How many frames after the lead are committed. The rest are provisional.
    pub committed_frames: usize,
    /// Whether the window is encoded without the channel's saved context. That context is discarded
    /// if this window commits any frames.
    pub starts_afresh: bool,
}

impl Signal {
    /// Returns the number of log-mel vectors, including those of the lead frame.
    pub fn hops(&self) -> usize {
        (self.samples.len() - ANALYSIS_SAMPLES) / SAMPLES_PER_HOP + 1
    }

    /// Returns the number of encoder frames, without the lead frame.
    pub fn frames(&self) -> usize {
        self.hops().div_ceil(HOPS_PER_FRAME) - self.lead_frames
    }

    pub fn lead_hops(&self) -> usize {
        self.lead_frames * HOPS_PER_FRAME
    }

    /// The hop at which the committed frames end.
    pub fn committed_end_hop(&self) -> usize {
        self.hops().min(self.lead_hops() + self.committed_frames * HOPS_PER_FRAME)
    }
}
