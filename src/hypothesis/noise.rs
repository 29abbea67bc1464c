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
/// A segment that begins within so many seconds of a sure one is mostly the rest of its sentence.
pub(crate) const MAX_PAUSE_IN_SENTENCE: f64 = 2.0;

/// Whether a segment is speech, whatever its words are.
pub(crate) fn is_sure(segment: &Segment) -> bool {
    segment.confidence >= MIN_FOR_INTERJECTIONS
}

/// The last sure segment before this one, if there was any, has lasted until the second `sure_until`.
pub(super) fn is_noise(segment: &Segment, sure_until: Option<f64>, limits: NoiseLimits) -> bool {
    let mut words = segment.words.iter();
    if is_sure(segment) {
        false
    } else if words.clone().all(|word| is_interjection(&word.word))
        || words.clone().map(|word| bare(&word.word)).eq(STOCK_PHRASE)
    {
        true
    } else if words.clone().all(|word| is_answer(&word.word)) {
        segment.confidence < MIN_FOR_ANSWERS
    } else {
        let goes_on = sure_until.is_some_and(|end| segment.start - end <= MAX_PAUSE_IN_SENTENCE);
        let least = match words.len() <= limits.short_words {
            true if goes_on => limits.min_after_speech,
            true => limits.min_short,
            false => limits.min_long,
        };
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Word;

    const LIMITS: NoiseLimits = NoiseLimits {
        short_words: 4,
        min_short: 0.6,
        min_after_speech: 0.4,
        min_long: 0.4,
        min_for_turn: 0.5,
    };

    #[test]
    fn a_doubtful_word_is_speech_only_soon_after_sure_speech() {
        for (text, confidence, sure_until, expected) in [
            ("arrive", 0.5, Some(9.0), false),
            ("arrive", 0.5, Some(7.0), true),
            ("arrive", 0.5, None, true),
            ("arrive", 0.3, Some(9.0), true),
            ("Mhm.", 0.5, Some(9.0), true),
        ] {
            let word = Word::new(text.to_owned(), 10.0, 10.5, confidence);
            let segment = Segment::of(vec![word]).unwrap();
            assert_eq!(is_noise(&segment, sure_until, LIMITS), expected, "{text} {sure_until:?}");
        }
    }
}
