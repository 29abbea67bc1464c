//! The audio of one step, and where it lies in its stream.

use std::ops::Range;

use super::Signal;
use crate::support::units::{ANALYSIS_SAMPLES, SAMPLES_PER_FRAME};

/// The audio of one step of one channel.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Window {
    pub signal: Signal,
    /// The samples of the stream that the search takes. They end where the window does.
    pub span: Range<u64>,
    /// The frames that advance the search, which are usually the committed ones. Those before them
    /// belong to a segment that has ended.
    pub searched: Range<usize>,
    /// Whether the search has not advanced since it last started.
    pub is_first: bool,
    /// The frames that the channel has committed before this window.
    pub past_frames: u64,
    /// How many of the latest of those frames this window may use as left context.
    pub context_frames: u64,
    /// Whether the search ends with this window, all of which it then takes.
    pub is_last: bool,
}

impl Window {
    /// Whether the model is told that more audio follows. It then holds back its last words, which
    /// keeps the committed frames right. A window that commits nothing is better off with them.
    pub fn has_open_edge(&self) -> bool {
        !self.is_last && self.signal.committed_frames > 0
    }

    /// Returns a rough power for each frame, from the first that is searched.
    pub fn powers(&self) -> Vec<f32> {
        let Signal { samples, lead_frames, .. } = &self.signal;
        // The sum of 8 pre-emphasised samples passes the band around 1 kHz, where voices are strong.
        let power = |frame: &[f32]| {
            frame.as_chunks::<8>().0.iter().map(|it| it.iter().sum::<f32>().powi(2)).sum()
        };
        let frames = samples[ANALYSIS_SAMPLES / 2..].chunks(SAMPLES_PER_FRAME);
        frames.skip(lead_frames + self.searched.start).map(power).collect()
    }
}
