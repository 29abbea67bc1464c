//! A word's evidence about its speaker, and the phrases that words are grouped into.

use serde::{Deserialize, Serialize};

use super::VoiceSum;
use crate::support::units::{SAMPLES_PER_FRAME, seconds};

/// A change of speaker in fluent speech must be borne out by this much evidence. A word of 4 frames gives
/// about 1 for its own speaker over another.
const CHANGE_COST: f32 = 2.4;
/// A sentence's end leaves this share of that cost, and a long pause leaves the second.
const SHARE_AFTER_SENTENCE: f32 = 0.35;
const SHARE_AFTER_PAUSE: f32 = 0.3;
/// A pause of so many seconds is long.
const LONG_PAUSE: f32 = 0.5;
/// A phrase ends once it has so many frames, or where a change of speaker costs less than this share.
const PHRASE_FRAMES: f32 = 16.0;
const PHRASE_END_SHARE: f32 = 0.5;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct WordVoice {
    /// In seconds.
    pub start: f64,
    /// Its frames that are not silent.
    pub(super) sum: VoiceSum,
    /// That of its loudest frame.
    pub(super) level_db: f32,
    pub(super) ends_sentence: bool,
}

impl WordVoice {
    pub fn frames(&self) -> f32 {
        self.sum.frames
    }

    /// Returns what a cosine of 1 with this word counts for. Frames of one word tell much the same.
    pub(super) fn weight(&self) -> f32 {
        self.sum.frames.powf(0.75)
    }

    /// Returns the cost of a change of speaker between it and the `next` word.
    pub(super) fn change_cost(&self, next: &Self) -> f32 {
        let sounding = self.sum.frames * seconds(SAMPLES_PER_FRAME as u64) as f32;
        let pause = (((next.start - self.start) as f32 - sounding) / LONG_PAUSE).clamp(0.0, 1.0);
        let after_mark = if self.ends_sentence { SHARE_AFTER_SENTENCE } else { 1.0 };
        CHANGE_COST * after_mark * (1.0 - (1.0 - SHARE_AFTER_PAUSE) * pause)
    }
}

/// Divides words into runs of about a second, each of which is likely to have one speaker.
pub(super) fn phrases(words: &[WordVoice]) -> impl Iterator<Item = &[WordVoice]> {
    let mut frames = 0.0;
    words.chunk_by(move |word, next| {
        frames += word.sum.frames;
        let goes_on =
            frames < PHRASE_FRAMES && word.change_cost(next) >= PHRASE_END_SHARE * CHANGE_COST;
        frames = if goes_on { frames } else { 0.0 };
        goes_on
    })
}

pub(super) fn sum_of(words: &[WordVoice]) -> VoiceSum {
    words.iter().map(|word| &word.sum).sum()
}
