//! Speech that the text lacks, and its division among the numerals that stand for it.

use std::ops::Range;

use super::script::ScriptWord;
use crate::support::units::seconds;

/// A numeral is expected to begin after the share of the letters that those before it have of the symbols.
/// A pause of this many seconds makes up for being so many letters from there.
const PAUSE: (f64, f64) = (0.3, 8.0);
/// So does a word that a number with its first digit can begin with.
const LETTERS_FOR_FIRST_WORD: f64 = 8.0;
const FIRST_WORDS: [&str; 10] = [
    "zero oh",
    "one ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen first",
    "two twenty second",
    "three thirty third",
    "four forty fourth",
    "five fifty fifth",
    "six sixty sixth",
    "seven seventy seventh",
    "eight eighty eighth",
    "nine ninety ninth",
];

pub(super) struct Extra {
    pub samples: Range<u64>,
    pub text: String,
    pub before_letter: usize,
    pub letters: usize,
    /// The span of each word that the model has heard in it, and the number of letters before that word.
    pub words: Vec<(Range<u64>, usize)>,
}

impl Extra {
    /// Returns a span for each of the `written` words, which take all its `letters`.
    pub fn divide(&self, written: &[ScriptWord], letters: usize) -> Vec<Range<u64>> {
        let total: usize = written.iter().map(|word| word.symbols).sum();
        let (texts, Range { start, end }) =
            (Vec::from_iter(self.text.split(' ')), self.samples.clone());
        let mut later = written.iter().filter(|word| word.symbols > 0).count();
        let (mut spans, mut before, mut first, mut from) = (Vec::new(), 0, 0, start);
        for (index, word) in written.iter().enumerate() {
            (before, later) = (before + word.symbols, later - usize::from(word.symbols > 0));
            let cost = |&next: &usize| {
                let pause =
                    seconds(self.words[next].0.start.saturating_sub(self.words[next - 1].0.end));
                let distance = self.words[next].1 as f64 - (letters * before) as f64 / total as f64;
                let fits =
                    texts.get(next).is_some_and(|text| can_begin(written[index + 1].text, text));
                distance.abs()
                    - PAUSE.1 * (pause / PAUSE.0).min(1.0)
                    - LETTERS_FOR_FIRST_WORD * f64::from(fits)
            };
            let places = first + 1..=self.words.len().saturating_sub(later);
            let (to, next_from) = match (word.symbols, later) {
                (0, _) => (from, from),
                (_, 0) => (end, end),
                _ if let Some(next) = places.min_by(|a, b| cost(a).total_cmp(&cost(b))) => {
                    first = next;
                    (self.words[next - 1].0.end, self.words[next].0.start)
                }
                // The model has heard too few words, so the time is shared.
                (own, _) => {
                    let to = from + (end - from) * own as u64 / (total - before + own) as u64;
                    first = self.words.len();
                    (to, to)
                }
            };
            spans.push(from..to.max(from));
            from = next_from.max(from);
        }
        spans
    }
}

fn can_begin(numeral: &str, word: &str) -> bool {
    let digit = numeral.chars().find_map(|symbol| symbol.to_digit(10));
    digit.is_some_and(|digit| FIRST_WORDS[digit as usize].split(' ').any(|own| own == word))
}
