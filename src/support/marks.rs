//! A written word, and the punctuation around it.

use std::borrow::Cow;

const OPENING: [char; 10] = ['"', '\'', '“', '‘', '«', '„', '(', '¿', '¡', '‚'];
const CLOSING_QUOTES: [char; 7] = ['"', '\'', '”', '’', '»', '“', ')'];
const PUNCTUATION: [char; 7] = ['.', ',', ';', ':', '!', '?', '…'];

/// Returns the marks before a word, the word itself, and the marks after it.
pub(crate) fn split(word: &str) -> [&str; 3] {
    let open =
        word.trim_end_matches(|mark| PUNCTUATION.contains(&mark) || CLOSING_QUOTES.contains(&mark));
    let core = open.trim_start_matches(OPENING);
    [&open[..open.len() - core.len()], core, &word[open.len()..]]
}

pub(crate) fn closing(word: &str) -> &str {
    split(word)[2]
}

/// Returns the punctuation mark that a word ends with, within any quotes.
pub(crate) fn last_mark(word: &str) -> Option<char> {
    word.trim_end_matches(CLOSING_QUOTES)
        .chars()
        .next_back()
        .filter(|mark| PUNCTUATION.contains(mark))
}

/// Returns the form by which a word is looked up: in lower case, without the marks around it.
pub(crate) fn key(word: &str) -> Cow<'_, str> {
    let core = split(word)[1];
    match core.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        true => core.into(),
        false => core.to_lowercase().replace('’', "'").into(),
    }
}

pub(crate) fn is_capitalised(word: &str) -> bool {
    word.trim_start_matches(OPENING).starts_with(char::is_uppercase)
}

/// Gives a word a capital. One with its own spelling, such as "iPhone" or an address, stays as it is.
pub(crate) fn capitalised(word: &str) -> String {
    let [opening, core, closing] = split(word);
    let mut letters = core.chars();
    match letters.next() {
        Some(first)
            if !letters.as_str().contains(|c: char| c.is_uppercase() || "@./".contains(c)) =>
        {
            format!("{opening}{}{}{closing}", first.to_uppercase(), letters.as_str())
        }
        _ => word.into(),
    }
}
