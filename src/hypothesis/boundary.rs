//! Judges from a word whether a sentence could end with it.

use serde::{Deserialize, Serialize};

/// What the place after a word is, by that word alone.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Boundary {
    /// The word needs another after it, or a model that punctuates has put no mark.
    Unfinished,
    /// It is a digit, and more may be being read out.
    Digit,
    Clause,
    /// Nothing speaks against an end, but the model writes no punctuation.
    Unknown,
    Sentence,
}

/// English words that no statement or question ends with.
const NEVER_LAST: &str = "a an the and or but nor because if although unless whether than whose my \
    your our their its every mr mrs mister missus um uh er erm i'm i'll i'd i've we're we'll we've \
    you're you'll you've they're they'll they've he's she's it's that's there's let's very";
/// English words that seldom end one. A full stop after them is believed only in a short answer.
const SELDOM_LAST: &str = "of to for with from at by into upon as about onto toward towards between \
    among without during against under through in on i he she we they his which who whom when where \
    while until till since whenever what how is are was were am be been being has have had having \
    will would shall should can could may might must does did don't doesn't didn't won't can't \
    couldn't wouldn't isn't wasn't also just such quite rather really some any each these those \
    another said says like called named";
/// English words that can end a sentence, but far more often do not. They count where there is no
/// punctuation to go by.
const MOSTLY_INNER: &str = "that this not so no all her then only even still most more many much few \
    little great good old own other same first last next new long over after before make made take \
    took get got give gave put let want wanted need see saw say tell told think thought know knew \
    find found seemed began came went go going come looked never always ever almost soon both";
const DIGITS: &str = "zero oh one two three four five six seven eight nine double triple";

impl Boundary {
    /// Judges the place after the last of the `words`, which are English if `is_english`.
    pub fn after(words: &[&str], is_punctuated: bool, is_english: bool) -> Self {
        let Some(last) = words.last() else { return Self::Unknown };
        let bare = |word: &str| word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let is_in = |list: &str, word: &str| {
            let word = bare(word);
            is_english && list.split(' ').any(|listed| listed == word)
        };
        let is_digit = |word: &&str| {
            let word = bare(word);
            is_in(DIGITS, &word) || word.split('-').all(|part| part.parse::<u64>().is_ok())
        };
        let digits = words.iter().rev().take_while(|word| is_digit(word));
        let is_reading_out = digits.clone().count() > 1
            || digits.clone().any(|word| word.chars().filter(char::is_ascii_digit).count() > 2);
        let mark = last.trim_end_matches(['"', '\'', ')', '»', '”']);
        let is_short_answer = words.len() <= 3;
        match mark.chars().next_back() {
            _ if is_in(NEVER_LAST, last) => Self::Unfinished,
            Some('?' | '!') => Self::Sentence,
            _ if is_reading_out => Self::Digit,
            Some(',' | ';' | ':') => Self::Clause,
            Some('.') if mark.ends_with("..") => Self::Unfinished,
            Some('.') if is_short_answer || !is_in(SELDOM_LAST, last) => Self::Sentence,
            _ if is_punctuated && words.len() > 1 || is_in(SELDOM_LAST, last) => Self::Unfinished,
            _ if !is_short_answer && is_in(MOSTLY_INNER, last) => Self::Unfinished,
            _ => Self::Unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Boundary::{self, *};

    fn after(text: &str, is_punctuated: bool) -> Boundary {
        Boundary::after(&Vec::from_iter(text.split(' ')), is_punctuated, true)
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
            ("make an entry", Unknown),
            ("no", Unknown),
            ("four five", Digit),
        ] {
            assert_eq!(after(text, false), expected, "{text}");
        }
    }

    #[test]
    fn english_words_do_not_count_in_another_language() {
        assert_eq!(Boundary::after(&["Das", "fängt", "gut", "an."], true, false), Sentence);
    }
}
