//! Judges from its last words whether a sentence could have ended.

use serde::{Deserialize, Serialize};

use super::endings::EndRate;
use super::noise::DIGITS;
use crate::search::{COST_PER_NAT, Cost};

/// What the place after a word is.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Boundary {
    /// The word needs another after it, or a model that punctuates has put no mark.
    Unfinished,
    /// It is a digit, and more may be being read out.
    Digit,
    Clause,
    /// A sentence could end here, but more often goes on.
    Doubtful,
    /// Nothing speaks against an end, but the model writes no punctuation.
    Unknown,
    Sentence,
}

/// What is known of some words beside their text.
#[derive(Clone, Copy)]
pub(super) struct TextKind {
    pub is_punctuated: bool,
    pub may_be_english: bool,
}

/// English words that no statement or question ends with, whatever mark a model puts after them.
const NEVER_LAST: &str = "a an the and or but nor because if although unless whether than whose my \
    your our their its every mr mrs mister missus um uh er erm i'm i'll i'd i've we're we'll we've \
    you're you'll you've they're they'll they've he's she's it's that's there's let's very";
/// These stand among digits that are read out.
const AMONG_DIGITS: [&str; 3] = ["oh", "double", "triple"];
/// A transducer puts a full stop before most pauses. One that costs less than this has a probability of
/// three quarters, and outweighs the word before it.
const SURE_STOP: Cost = (0.3 * COST_PER_NAT) as Cost;
/// One that costs more has a probability of under 45%.
const LIKELY_STOP: Cost = (0.8 * COST_PER_NAT) as Cost;
const MAX_SHORT_ANSWER_WORDS: usize = 3;

impl Boundary {
    /// Judges the place after the last of the `words`, whose punctuation had this `mark_cost`.
    pub fn after(words: &[&str], mark_cost: Cost, kind: TextKind) -> Self {
        let Some(last) = words.last() else { return Self::Unknown };
        let bare = |word: &&str| word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let backwards = words.iter().rev().map(bare);
        let [word, before] = [0, 1].map(|back| backwards.clone().nth(back).unwrap_or_default());
        let is_never_last = kind.may_be_english && is_never_last(&word);
        // In the table's text a number is mostly followed by what it counts, but in an answer it is not.
        let is_listed = kind.may_be_english && !DIGITS.contains(&&word[..]);
        let ending = if is_listed { EndRate::after(&before, &word) } else { EndRate::Often };
        let is_short_answer = words.len() <= MAX_SHORT_ANSWER_WORDS;

        let mark = last.trim_end_matches(['"', '\'', ')', '»', '”']);
        match (mark.chars().next_back(), ending) {
            _ if is_never_last || mark.ends_with("..") => Self::Unfinished,
            (Some('?' | '!'), _) => Self::Sentence,
            _ if is_reading_out(backwards, kind) => Self::Digit,
            (Some(',' | ';' | ':'), _) => Self::Clause,
            (Some('.'), _) if is_short_answer && mark_cost < SURE_STOP => Self::Sentence,
            (_, EndRate::Rarely) => Self::Unfinished,
            (Some('.'), EndRate::Seldom) if mark_cost < SURE_STOP => Self::Sentence,
            (Some('.'), EndRate::Often) if mark_cost < LIKELY_STOP => Self::Sentence,
            // A lone word is usually an answer.
            _ if words.len() == 1 => Self::Unknown,
            (Some('.'), _) => Self::Doubtful,
            _ if kind.is_punctuated => Self::Unfinished,
            (_, EndRate::Seldom) => Self::Doubtful,
            (_, EndRate::Often) => Self::Unknown,
        }
    }
}

/// Takes an English word in lower case, without punctuation.
pub(crate) fn is_never_last(word: &str) -> bool {
    NEVER_LAST.split(' ').any(|it| it == word)
}

/// Whether the words, which come `backwards`, end with several digits.
fn is_reading_out(backwards: impl Iterator<Item = String> + Clone, kind: TextKind) -> bool {
    let is_digit = |word: &String| {
        (kind.may_be_english && DIGITS.iter().chain(&AMONG_DIGITS).any(|digit| digit == word))
            || word.split('-').all(|part| part.parse::<u64>().is_ok())
    };
    let mut digits = backwards.take_while(is_digit);
    digits.clone().count() > 1
        || digits.any(|word| word.chars().filter(char::is_ascii_digit).count() > 2)
}

#[cfg(test)]
mod tests {
    use super::Boundary::*;
    use super::*;

    fn after(text: &str, is_punctuated: bool) -> Boundary {
        let kind = TextKind { is_punctuated, may_be_english: true };
        Boundary::after(&Vec::from_iter(text.split(' ')), 0, kind)
    }

    #[test]
    fn the_last_word_and_its_punctuation_tell_whether_more_will_come() {
        for (text, expected) in [
            ("Make an entry for Friday.", Sentence),
            ("Make an entry for.", Unfinished),
            ("What is it for?", Sentence),
            ("Yes, I am.", Sentence),
            ("It was late, and.", Unfinished),
            ("It was very late,", Clause),
            ("It was very late", Unfinished),
            ("My number is five five.", Digit),
            ("My number is 555-01.", Digit),
            ("I would like two.", Sentence),
        ] {
            assert_eq!(after(text, true), expected, "{text}");
        }
        for (text, expected) in [
            ("make an entry for", Unfinished),
            ("make an entry for friday", Unknown),
            ("it was rather good", Doubtful),
            ("i want to tell you", Doubtful),
            ("that is all thank you", Unknown),
            ("no", Unknown),
            ("we", Unfinished),
            ("four five", Digit),
        ] {
            assert_eq!(after(text, false), expected, "{text}");
        }
    }

    #[test]
    fn english_words_do_not_count_in_another_language() {
        let kind = TextKind { is_punctuated: true, may_be_english: false };
        assert_eq!(Boundary::after(&["Das", "fängt", "gut", "an."], 0, kind), Sentence);
    }

    #[test]
    fn a_full_stop_must_be_the_surer_the_less_its_word_ends_sentences() {
        let kind = TextKind { is_punctuated: true, may_be_english: true };
        for (text, expected) in [
            ("I will come tomorrow.", [Sentence, Sentence, Doubtful]),
            ("It was rather good.", [Sentence, Doubtful, Doubtful]),
            ("Make an entry for.", [Unfinished; 3]),
        ] {
            let words = Vec::from_iter(text.split(' '));
            let found = [0, SURE_STOP, LIKELY_STOP].map(|cost| Boundary::after(&words, cost, kind));
            assert_eq!(found, expected, "{text}");
        }
    }
}
