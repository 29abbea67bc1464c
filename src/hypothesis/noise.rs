//! Tells the words that a model invents for noise from those that were said.
//!
//! Invented words have a low confidence, and most are hums and interjections.

use super::Segment;
use super::words::SpelledWord;
use crate::model::{NoiseLimits, bare};
use crate::search::{Cost, cost};

const INTERJECTIONS: [&str; 10] = ["a", "ah", "ha", "i", "o", "oh", "ooh", "uh", "um", "yeah"];
/// These are real answers too, but are also the first words that a model tries for any noise.
const BACKCHANNELS: [&str; 4] = ["hey", "ok", "okay", "well"];
/// A transducer's favourite sentence for noise. Its second word is certain once it has written the first,
/// which lifts the segment's confidence.
const STOCK_PHRASE: [&str; 2] = ["thank", "you"];
/// A segment of nothing but hums and interjections, or of that phrase, needs this confidence.
const MIN_FOR_INTERJECTIONS: f32 = 0.75;
/// One of digits, "yes" or "no" needs this. Such a word is never sure when it stands alone, and a
/// caller who is not heard has to say it again.
const MIN_FOR_ANSWERS: f32 = 0.35;
pub(super) const DIGITS: [&str; 10] =
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
/// Any other needs what its model's limits ask, or else one word with this confidence.
const SURE_WORD: f32 = 0.87;

pub(super) fn is_noise(segment: &Segment, limits: NoiseLimits) -> bool {
    let mut words = segment.words.iter();
    if segment.confidence >= MIN_FOR_INTERJECTIONS {
        false
    } else if words.clone().all(|word| is_interjection(&word.word))
        || words.clone().map(|word| bare(&word.word)).eq(STOCK_PHRASE)
    {
        true
    } else if words.clone().all(|word| is_answer(&word.word)) {
        segment.confidence < MIN_FOR_ANSWERS
    } else {
        let least =
            if words.len() <= limits.short_words { limits.min_short } else { limits.min_long };
        segment.confidence < least && words.all(|word| word.confidence < SURE_WORD)
    }
}

/// Whether a partial has a word that noise would hardly give. Its costs leave out a `shared_cost`.
pub(super) fn is_surely_speech(
    words: &[SpelledWord],
    shared_cost: Cost,
    limits: NoiseLimits,
) -> bool {
    let most = cost(-limits.min_for_turn.ln());
    let is_telling =
        |word: &str| !is_interjection(word) && !BACKCHANNELS.contains(&&bare(word)[..]);
    let is_likely = |word: &SpelledWord| word.acoustic_cost.saturating_add(shared_cost) < most;
    words.iter().any(|word| is_likely(word) && is_telling(&word.text))
}

fn is_interjection(word: &str) -> bool {
    let word = bare(word);
    word.chars().all(|letter| "mh-".contains(letter)) || INTERJECTIONS.contains(&&word[..])
}

fn is_answer(word: &str) -> bool {
    let word = bare(word);
    DIGITS.iter().chain(&["yes", "no"]).any(|answer| *answer == word)
        || word.bytes().all(|byte| byte.is_ascii_digit())
}
