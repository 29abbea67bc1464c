//! Begins paragraphs at long pauses, and where the speaker changes.

use serde::{Deserialize, Serialize};

use super::abbreviations::ends_sentence;
use crate::support::marks;
use crate::{TextBreak, Word};

/// A pause of so many seconds between sentences always begins a paragraph.
const LONG_PAUSE: f64 = 2.5;
/// The pause that it takes has halved when a paragraph has so many words, and is nothing at the second number.
const HALVING_WORDS: f64 = 20.0;
const FULL_WORDS: f64 = 150.0;
/// A transducer's last word lasts through most of a pause, so its end is also estimated from its letters.
const SECONDS_PER_LETTER: f64 = 0.055;
const SECONDS_PER_WORD: f64 = 0.15;
/// In text without punctuation, a pause of so many seconds stands for the end of a sentence.
const SENTENCE_PAUSE: f64 = 0.6;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Paragraphs {
    /// The last word, and when it ended.
    last: Option<(String, f64)>,
    words: u32,
    is_punctuated: bool,
    #[serde(default)]
    speaker: Option<String>,
}

impl Paragraphs {
    pub fn mark(&mut self, words: &mut [Word]) {
        for index in 0..words.len() {
            let (earlier, [word, ..]) = words.split_at_mut(index) else { return };
            let before = earlier.last().map(|last| (&last.word, end_of(last)));
            if let Some((last, end)) = before.or(self.last.as_ref().map(|last| (&last.0, last.1))) {
                let pause = (word.start - end).max(0.0);
                self.is_punctuated |= marks::last_mark(last).is_some();
                let is_within_number =
                    [last, &word.word].iter().all(|it| it.starts_with(char::is_numeric));
                let is_boundary = ends_sentence(last, &word.word)
                    || (!self.is_punctuated && pause >= SENTENCE_PAUSE && !is_within_number);
                let is_other = word.speaker.is_some() && word.speaker != self.speaker;
                if is_other || (is_boundary && pause >= pause_after(f64::from(self.words))) {
                    word.begins = Some(TextBreak::Paragraph);
                }
            }
            self.speaker.clone_from(&word.speaker);
            self.words = if word.begins == Some(TextBreak::Paragraph) {
                1
            } else {
                self.words.saturating_add(1)
            };
        }
        if let Some(last) = words.last() {
            self.last = Some((last.word.clone(), end_of(last)));
        }
    }
}

/// Returns the pause that ends a paragraph of so many `words`.
fn pause_after(words: f64) -> f64 {
    let falling = |words: f64| LONG_PAUSE * HALVING_WORDS / (HALVING_WORDS + words);
    falling(words) - falling(FULL_WORDS) * words / FULL_WORDS
}

fn end_of(word: &Word) -> f64 {
    let last = word.spoken.as_ref().and_then(|spoken| spoken.last()).unwrap_or(word);
    let length = SECONDS_PER_WORD + SECONDS_PER_LETTER * last.word.chars().count() as f64;
    if last.word.contains(char::is_alphabetic) && !last.word.contains('[') {
        word.end.min(last.start + length)
    } else {
        word.end
    }
}
