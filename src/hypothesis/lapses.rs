//! Keeps the words that a transducer has once been sure of.
//!
//! Now and then its encoder takes a whole window for noise, and gives nothing for speech that it had
//! recognised a step before. The earlier words then stay on show, and become the final if they do not
//! return.

use serde::{Deserialize, Serialize};

use super::Word;
use crate::support::units::{LATEST_POSITION, seconds};

/// Losing fewer words is an ordinary correction.
const MIN_LOST_WORDS: usize = 2;
/// Half of the lost words must have this confidence. Others were more often invented, or misheard.
const MIN_CONFIDENCE: f32 = 0.8;
/// A word may move by so many seconds from one step to the next.
const SLACK: f64 = 0.3;

/// The words since the last final, as of the latest regular step that had not lapsed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct KnownWords(Vec<Word>);

impl KnownWords {
    /// Whether words from a snapshot have times that a stream can reach.
    pub fn is_valid(&self) -> bool {
        let is_time = |time: f64| (0.0..=seconds(LATEST_POSITION)).contains(&time);
        self.0.iter().all(|word| is_time(word.start) && is_time(word.end))
    }

    /// Whether the `words` of a later step have nothing in the place of several of these that were sure.
    pub fn are_missing_from(&self, words: &[Word]) -> bool {
        let is_covered = |known: &Word| {
            let next = words.partition_point(|word| word.end + SLACK <= known.start);
            words.get(next).is_some_and(|word| word.start < known.end + SLACK)
        };
        let lost = self.0.iter().filter(|known| !is_covered(known));
        let sure = lost.clone().filter(|known| known.confidence >= MIN_CONFIDENCE).count();
        sure >= MIN_LOST_WORDS && 2 * sure >= lost.count()
    }

    /// Takes the `words` of a step that has heard so many `seconds`. One at its edge may be cut short.
    pub fn replace(&mut self, mut words: Vec<Word>, seconds: f64) {
        words.pop_if(|word| word.end + SLACK > seconds);
        self.0 = words;
    }

    pub fn forget_before(&mut self, seconds: f64) {
        self.0.retain(|word| (word.start + word.end) / 2.0 > seconds);
    }

    pub fn take(&mut self) -> Vec<Word> {
        std::mem::take(&mut self.0)
    }
}
