//! The audio of an utterance since its last word, kept so that it can be encoded again.

use serde::{Deserialize, Serialize};

use crate::features::{Signal, Window};
use crate::support::sealed;
use crate::support::units::SAMPLES_PER_FRAME;

/// A shorter tail is not encoded again. This is 1.5 s, a third of which is the silence that ended
/// the utterance.
const MIN_FRAMES: usize = 19;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct TailBuffer {
    /// The sample of the stream at which its first frame begins.
    start: u64,
    /// Pre-emphasised, as a [`Signal`] has them, but without a lead frame.
    #[serde(with = "sealed::plain")]
    samples: Vec<f32>,
}

impl TailBuffer {
    pub fn is_valid(&self) -> bool {
        self.samples.iter().all(|sample| sample.is_finite())
    }

    /// Takes the utterance's next window, and forgets what lies before the sample `spoken_until`.
    /// At the utterance's end it returns the rest, if that is long enough to hold lost words, as a
    /// window of up to `max_frames` for a channel of its own.
    pub fn add(&mut self, window: Window, spoken_until: u64, max_frames: usize) -> Option<Window> {
        let Window { signal, span, is_last, .. } = window;
        let shared_from = span.start.checked_sub(self.start).map(|offset| offset as usize);
        match shared_from
            .filter(|&at| at <= self.samples.len() && at.is_multiple_of(SAMPLES_PER_FRAME))
        {
            Some(offset) => self.samples.truncate(offset),
            None => *self = Self { start: span.start, samples: Vec::new() },
        }
        self.samples.extend(&signal.samples[signal.lead_frames * SAMPLES_PER_FRAME..]);

        let earliest = span.end.saturating_sub((max_frames * SAMPLES_PER_FRAME) as u64);
        let frames = (spoken_until.max(earliest).saturating_sub(self.start) as usize)
            .div_ceil(SAMPLES_PER_FRAME);
        self.samples.drain(..self.samples.len().min(frames * SAMPLES_PER_FRAME));
        self.start += (frames * SAMPLES_PER_FRAME) as u64;

        let Self { start, samples } = is_last.then(|| std::mem::take(self))?;
        if samples.len() < MIN_FRAMES * SAMPLES_PER_FRAME {
            return None;
        }
        let mut signal =
            Signal { samples, lead_frames: 0, committed_frames: 0, starts_afresh: true };
        signal.committed_frames = signal.frames();
        Some(Window { signal, span: start..span.end, past_frames: 0, context_frames: 0, is_last })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::WindowConfig;
    use crate::features::ungated_windows;

    #[test]
    fn the_tail_is_the_audio_after_the_last_word_whatever_the_windows() {
        let samples = crate::testing::clip("samples/harbour.flac");
        let tail = |chunk_frames, spoken_frames: u64, max_frames| {
            let config = WindowConfig {
                left_frames: 9,
                chunk_frames,
                right_frames: 25,
                commit_frames: None,
            };
            let (mut buffer, spoken_until) = (TailBuffer::default(), spoken_frames * 1280);
            let add = |window: Window| {
                let committed_until =
                    window.span.start + window.signal.committed_frames as u64 * 1280;
                buffer.add(window, spoken_until.min(committed_until), max_frames)
            };
            ungated_windows(&[&samples], config, false).into_iter().find_map(add)
        };
        let whole = tail(100, 0, 100).unwrap();
        for (spoken_frames, max_frames, first) in [(0, 100, 0), (30, 100, 30), (2, 50, 25)] {
            let rest = tail(7, spoken_frames, max_frames).unwrap();
            assert_eq!(rest.span, first as u64 * 1280..whole.span.end);
            assert!(rest.signal.samples == whole.signal.samples[first * 1280..]);
            assert_eq!(rest.signal.committed_frames, 75 - first);
        }
        assert_eq!(tail(7, 60, 100), None);
    }
}
