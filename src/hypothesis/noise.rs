//! Tells the words that a model invents for noise from those that were said.
//!
//! Invented words have a low confidence, and most are hums and interjections.

use super::Segment;
use super::words::SpelledWord;
use crate::model::{Profile, bare};
use crate::search::{COST_PER_NAT, Cost};

const INTERJECTIONS: [&str; 9] = ["a", "ah", "ha", "i", "o", "oh", "ooh", "uh", "um"];
/// These are real answers too, but are also the first words that a model tries for any noise.
const BACKCHANNELS: [&str; 5] = ["hey", "ok", "okay", "well", "yeah"];
/// A segment of nothing but hums and interjections needs this confidence.
const MIN_FOR_INTERJECTIONS: f32 = 0.75;
/// One of digits, "yes" or "no" needs this. Such a word is never sure when it stands alone, and a
/// caller who is not heard has to say it again.
const MIN_FOR_ANSWERS: f32 = 0.35;
const ANSWERS: [&str; 12] =
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "yes", "no"];
/// Any other needs this, or else one word that is sure.
const MIN_CONFIDENCE: f32 = 0.55;
const SURE_WORD: f32 = 0.87;
/// A word whose pieces cost less than this has a probability of over a half.
const LIKELY_WORD_COST: Cost = (0.7 * COST_PER_NAT) as Cost;

pub(super) fn is_noise(segment: &Segment, profile: &Profile) -> bool {
    let mut words = segment.words.iter();
    if segment.confidence >= MIN_FOR_INTERJECTIONS {
        false
    } else if words.clone().all(|word| is_interjection(&word.word)) {
        true
    } else if words.clone().all(|word| is_answer(&word.word)) {
        segment.confidence < MIN_FOR_ANSWERS
    } else {
        segment.confidence < MIN_CONFIDENCE
            && words.len() <= profile.max_invented_words
            && words.all(|word| word.confidence < SURE_WORD)
    }
}

/// Whether a partial has a word that noise would hardly give.
pub(super) fn is_surely_speech(words: &[SpelledWord]) -> bool {
    let is_telling =
        |word: &str| !is_interjection(word) && !BACKCHANNELS.contains(&&bare(word)[..]);
    words.iter().any(|word| word.acoustic_cost < LIKELY_WORD_COST && is_telling(&word.text))
}

fn is_interjection(word: &str) -> bool {
    let word = bare(word);
    word.chars().all(|letter| "mh-".contains(letter)) || INTERJECTIONS.contains(&&word[..])
}

fn is_answer(word: &str) -> bool {
    let word = bare(word);
    ANSWERS.contains(&&word[..]) || word.bytes().all(|byte| byte.is_ascii_digit())
}
