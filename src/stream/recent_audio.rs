//! The audio of an utterance's latest windows, kept so that parts of it can be encoded again.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::features::{Signal, Window};
use crate::support::sealed;
use crate::support::units::{
    ANALYSIS_SAMPLES, LATEST_POSITION, SAMPLES_PER_FRAME, SAMPLES_PER_HOP, samples_in_frames,
};

/// The samples that a window has beyond those of its hops.
const OVERHANG: usize = ANALYSIS_SAMPLES - SAMPLES_PER_HOP;
/// The number of different eased windows.
pub(super) const EASED_WINDOWS: usize = 2;
/// An eased window may begin with this much of its own audio, reversed.
pub(super) const MIRRORED_FRAMES: usize = 6;
const FADE_SAMPLES: usize = 3000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RecentAudio {
    /// The sample of the stream at which its first frame begins.
    start: u64,
    /// Pre-emphasised, as a [`Signal`] has them, but without a lead frame.
    #[serde(with = "sealed::plain")]
    samples: Vec<f32>,
}

impl RecentAudio {
    pub fn is_valid(&self) -> bool {
        self.start <= LATEST_POSITION && self.samples.iter().all(|sample| sample.is_finite())
    }

    pub fn span(&self) -> Range<u64> {
        self.start..self.start + self.samples.len().saturating_sub(OVERHANG) as u64
    }

    /// Takes the utterance's next window, and keeps at most `kept_frames` from before it.
    pub fn add(&mut self, Window { mut signal, span, searched, .. }: Window, kept_frames: usize) {
        self.forget_before(span.start.saturating_sub(samples_in_frames(kept_frames)));
        let first = span.start.max(self.start);
        let skipped = (signal.lead_frames + searched.start) * SAMPLES_PER_FRAME;
        let offset = (first - self.start) as usize;
        if self.samples.is_empty()
            || first > self.span().end
            || !offset.is_multiple_of(SAMPLES_PER_HOP)
        {
            signal.samples.drain(..skipped);
            *self = Self { start: span.start, samples: signal.samples };
        } else {
            self.samples.truncate(offset);
            self.samples
                .extend(signal.samples.iter().skip(skipped + (first - span.start) as usize));
        }
    }

    pub fn forget_before(&mut self, position: u64) {
        let len = self.offset(position);
        self.samples.drain(..len);
        self.start += len as u64;
    }

    pub fn samples_in(&self, span: Range<u64>) -> &[f32] {
        &self.samples[self.offset(span.start)..self.offset(span.end.max(span.start))]
    }

    /// Returns a copy of as much of a `span` as it holds.
    pub fn part(&self, span: Range<u64>) -> Self {
        let (first, end) = (self.offset(span.start), self.offset(span.end.max(span.start)));
        let samples = self.samples.get(first..end + OVERHANG).unwrap_or_default();
        Self { start: self.start + first as u64, samples: samples.to_vec() }
    }

    /// Returns a window of a `span` that it holds, for a channel of its own.
    pub fn window(&self, span: Range<u64>) -> Window {
        let part = self.part(span);
        let (span, samples) = (part.span(), part.samples);
        let mut signal =
            Signal { samples, lead_frames: 0, committed_frames: 0, starts_afresh: true };
        signal.committed_frames = signal.frames();
        Window {
            searched: 0..signal.committed_frames,
            is_first: true,
            signal,
            span,
            past_frames: 0,
            context_frames: 0,
            is_last: true,
        }
    }

    /// Returns a window of all that it holds, but with another beginning for each `attempt` from 1 on.
    /// A transducer often takes audio that begins abruptly for noise, and then writes nothing at all.
    pub fn eased_window(&self, attempt: usize) -> Window {
        let mut window = self.window(self.span());
        let samples = &mut window.signal.samples;
        let lead_frames =
            if attempt == 1 { MIRRORED_FRAMES.min(samples.len() / SAMPLES_PER_FRAME) } else { 0 };
        let mirrored =
            Vec::from_iter(samples[..lead_frames * SAMPLES_PER_FRAME].iter().rev().copied());
        samples.splice(..0, mirrored);
        let ramp = (0..FADE_SAMPLES).map(|index| index as f32 / FADE_SAMPLES as f32);
        samples.iter_mut().zip(ramp).for_each(|(sample, gain)| *sample *= gain);
        window.signal.committed_frames += lead_frames;
        Window { searched: lead_frames..window.signal.committed_frames, ..window }
    }

    /// Returns the index of the hop's first sample that is nearest before `position`.
    fn offset(&self, position: u64) -> usize {
        let offset = (position.clamp(self.start, self.span().end) - self.start) as usize;
        offset - offset % SAMPLES_PER_HOP
    }
}
