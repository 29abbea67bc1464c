//! The audio of an utterance since its last word, kept so that it can be encoded again.

use serde::{Deserialize, Serialize};

use super::{Signal, Window};
use crate::snapshot;
use crate::units::SAMPLES_PER_FRAME;

/// 1.5 s, of which the silence that ends an utterance is a third.
const LEAST_FRAMES: usize = 19;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Recall {
    /// The sample of the stream at which its first frame begins.
    start: u64,
    /// As a [`Signal`] has them, without a lead.
    #[serde(with = "snapshot::plain")]
    samples: Vec<f32>,
}

impl Recall {
    pub fn is_valid(&self) -> bool {
        self.samples.iter().all(|sample| sample.is_finite())
    }

    /// Takes the utterance's next window, and forgets what lies before the sample `spoken_until`.
    /// At the utterance's end it returns the rest, if that is long enough to hold lost words, as a
    /// window of up to `most_frames` for a channel of its own.
    pub fn add(&mut self, window: Window, spoken_until: u64, most_frames: usize) -> Option<Window> {
        let Window { signal, span, is_last, .. } = window;
        let shared_from = span.start.checked_sub(self.start).map(|offset| offset as usize);
        match shared_from
            .filter(|&at| at <= self.samples.len() && at.is_multiple_of(SAMPLES_PER_FRAME))
        {
            Some(offset) => self.samples.truncate(offset),
            None => *self = Self { start: span.start, samples: Vec::new() },
        }
        self.samples.extend(&signal.samples[signal.lead_frames * SAMPLES_PER_FRAME..]);

        let earliest = span.end.saturating_sub((most_frames * SAMPLES_PER_FRAME) as u64);
        let frames = (spoken_until.max(earliest).saturating_sub(self.start) as usize)
            .div_ceil(SAMPLES_PER_FRAME);
        self.samples.drain(..self.samples.len().min(frames * SAMPLES_PER_FRAME));
        self.start += (frames * SAMPLES_PER_FRAME) as u64;

        let Self { start, samples } = is_last.then(|| std::mem::take(self))?;
        if samples.len() < LEAST_FRAMES * SAMPLES_PER_FRAME {
            return None;
        }
        let mut signal =
            Signal { samples, lead_frames: 0, committed_frames: 0, starts_afresh: true };
        signal.committed_frames = signal.frames();
        Some(Window { signal, span: start..span.end, past_frames: 0, context_frames: 0, is_last })
    }
}
