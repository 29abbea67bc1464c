//! The audio of one step, and where it lies in its stream.

use std::ops::Range;

use super::Signal;
use crate::support::units::SAMPLES_PER_FRAME;

/// The audio of one step of one channel.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Window {
    pub signal: Signal,
    /// The samples of the stream that the window's frames stand for.
    pub span: Range<u64>,
    /// The frames that the channel has committed before this window.
    pub past_frames: u64,
    /// How many of the latest of those frames this window may use as left context.
    pub context_frames: u64,
    /// Whether the utterance ends with this window, all of which is then committed.
    pub is_last: bool,
}

impl Window {
    /// Merges the utterance's next window into this one, so that one step does the work of both.
    pub fn absorb(&mut self, next: Self) {
        let Signal { samples, lead_frames, committed_frames, .. } = &mut self.signal;
        if *committed_frames == 0 {
            *self = next;
            return;
        }
        let shared_from = *lead_frames + *committed_frames - next.signal.lead_frames;
        samples.truncate(shared_from * SAMPLES_PER_FRAME);
        samples.extend(next.signal.samples);
        *committed_frames += next.signal.committed_frames;
        (self.span.end, self.is_last) = (next.span.end, next.is_last);
    }
}
