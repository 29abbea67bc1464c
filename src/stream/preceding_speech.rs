//! The end of a stream's last final, kept as the context for words that a pause has cut off from it.
//!
//! A transducer is seldom sure of such a word by itself, and often takes it for noise. With the pause left
//! out, it hears the word as the rest of its sentence.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::recent_audio::RecentAudio;
use crate::features::{Window, loud_offset, peak_power};
use crate::hypothesis::MAX_PAUSE_IN_SENTENCE;
use crate::support::units::{SAMPLES_PER_FRAME, sample_at, samples_in_frames};

/// This is 2 s.
const KEPT_SAMPLES: u64 = samples_in_frames(25);
/// A word may begin softly, this long before its first loud frame.
const SOFT_ONSET: u64 = samples_in_frames(2);

/// It is empty where there is no speech to go on from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PrecedingSpeech(RecentAudio);

impl PrecedingSpeech {
    /// Keeps the end of the `spoken` samples of the `audio`.
    pub fn new(audio: &RecentAudio, spoken: Range<u64>) -> Self {
        Self(audio.part(spoken.start.max(spoken.end.saturating_sub(KEPT_SAMPLES))..spoken.end))
    }

    pub fn is_valid(&self) -> bool {
        self.0.is_valid()
    }

    /// Forgets the speech if nothing from the sample `next` on can belong to its sentence.
    pub fn expire(&mut self, next: u64) {
        if self.is_long_before(next) {
            *self = Self::default();
        }
    }

    fn is_long_before(&self, sound: u64) -> bool {
        sound.saturating_sub(self.0.span().end) > sample_at(MAX_PAUSE_IN_SENTENCE)
    }

    /// Returns a window in which the sound of a `gap` follows this speech at once, and the sample at which
    /// that sound begins. The sound keeps its own times, so the speech seems later than it was.
    ///
    /// There is none if the sound is much quieter than the speech, or too late to be of its sentence.
    pub fn joined_to(&self, gap: &RecentAudio) -> Option<(Window, u64)> {
        let speech = self.0.samples_in(self.0.span());
        let speech =
            Some(&speech[speech.len() % SAMPLES_PER_FRAME..]).filter(|it| !it.is_empty())?;
        let pause = loud_offset(gap.samples_in(gap.span()), peak_power(speech))?;
        let onset = gap.span().start + pause.saturating_sub(SOFT_ONSET);
        // Sound that no pause comes before may be the end of the last word, which would be written twice.
        if onset <= self.0.span().end || self.is_long_before(onset) {
            return None;
        }
        let mut window = gap.window(onset..gap.span().end);
        window.span.start = onset.checked_sub(speech.len() as u64)?;
        window.signal.samples.splice(..0, speech.iter().copied());
        window.signal.committed_frames = window.signal.frames();
        window.searched = 0..window.signal.committed_frames;
        Some((window, onset))
    }
}
