//! Phrases that are written in a way of their own.

use super::groups;
use super::tokens::{TextTokens, Writing};
use crate::text::lexicon::is_among;

const PHRASES: [(&[&str], &str); 9] = [
    (&["twenty", "four", "seven"], "24/7"),
    (&["nine", "eleven"], "9/11"),
    (&["fifty", "fifty"], "50-50"),
    (&["four", "oh", "one", "k"], "401k"),
    (&["covid", "nineteen"], "COVID-19"),
    (&["three", "d"], "3D"),
    (&["s", "and", "p"], "S&P"),
    (&["r", "and", "d"], "R&D"),
    (&["q", "and", "a"], "Q&A"),
];

pub fn write(tokens: &TextTokens, at: usize) -> Option<Writing> {
    let is_said = |words: &[&str]| {
        tokens.key(at) == words[0]
            && (at + 1..).zip(&words[1..]).all(|(at, word)| tokens.linked(at) == *word)
    };
    let (words, text) = PHRASES.iter().find(|phrase| is_said(phrase.0))?;
    let end = at + words.len();
    let goes_on = tokens.is_linked(end)
        && text.starts_with(char::is_numeric)
        && (groups::group(tokens, end).is_some()
            || tokens.is_letter(end) && !is_among(tokens.key(end), "a i")
            || groups::is_unit(tokens, end)
            || is_among(tokens.key(end), "am pm"));
    (!goes_on && !is_among(tokens.before(at), "call dial at")).then(|| Writing::new(at..end, *text))
}
