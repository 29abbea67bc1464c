//! Keeping a multilingual model to one language's letters.

use crate::model::Vocabulary;
use crate::{Error, Result};

const LATIN: [&str; 21] = [
    "cs", "da", "de", "en", "es", "et", "fi", "fr", "hr", "hu", "it", "lt", "lv", "mt", "nl", "pl",
    "pt", "ro", "sk", "sl", "sv",
];
const CYRILLIC: [&str; 3] = ["bg", "ru", "uk"];
const GREEK: [&str; 1] = ["el"];

/// Of a tag such as `pt-BR`.
pub(crate) fn code_of(tag: &str) -> String {
    tag.split(['-', '_']).next().unwrap_or_default().to_ascii_lowercase()
}

/// The languages that a model hears.
pub(crate) fn codes(vocabulary: &Vocabulary) -> Vec<&'static str> {
    let mut codes = match vocabulary.is_transducer() {
        true => [&LATIN[..], &CYRILLIC, &GREEK].concat(),
        false => vec!["en"],
    };
    codes.sort_unstable();
    codes
}

/// For each label, whether all its letters are in the script of `language`, such as `de` or `pt-BR`.
pub(super) fn usable_labels(language: &str, vocabulary: &Vocabulary) -> Result<Vec<bool>> {
    let code = code_of(language);
    if !vocabulary.is_transducer() && code != "en" {
        return Err(Error::Config(format!(
            "language is {language}, but a CTC model has no choice of languages; use --model parakeet-tdt"
        )));
    }
    let is_own: fn(char) -> bool = match &code[..] {
        code if LATIN.contains(&code) => {
            |letter| matches!(letter, 'A'..='\u{2af}' | '\u{1e00}'..='\u{1eff}')
        }
        code if CYRILLIC.contains(&code) => |letter| matches!(letter, '\u{400}'..='\u{52f}'),
        code if GREEK.contains(&code) => {
            |letter| matches!(letter, '\u{370}'..='\u{3ff}' | '\u{1f00}'..='\u{1fff}')
        }
        _ => {
            let known = codes(vocabulary).join(", ");
            return Err(Error::Config(format!(
                "language is {language}, but must be one of {known}"
            )));
        }
    };
    let is_usable = |text: &str| text.chars().filter(|sign| sign.is_alphabetic()).all(is_own);
    Ok(vocabulary.pieces.iter().map(|piece| is_usable(&piece.text)).collect())
}
