//! Restricts a multilingual model to one language's letters.

use crate::model::{Profile, Vocabulary, is_letter_of, language_code};
use crate::{Error, Result};

/// Returns for each label whether all its letters are in the writing system of `language`, which is
/// a tag such as `de` or `pt-BR`.
pub(super) fn usable_labels(
    language: &str,
    vocabulary: &Vocabulary,
    profile: &Profile,
) -> Result<Vec<bool>> {
    let (code, known) = (language_code(language), profile.languages());
    if !known.contains(&&code[..]) {
        let problem = match known {
            [] | [_] => "this model has no choice of languages; use --model parakeet-tdt".into(),
            _ => format!("must be one of {}", known.join(", ")),
        };
        return Err(Error::Config(format!("language is {language}, but {problem}")));
    }
    let is_usable = |text: &str| {
        text.chars()
            .filter(|symbol| symbol.is_alphabetic())
            .all(|letter| is_letter_of(&code, letter))
    };
    Ok(vocabulary.pieces.iter().map(|piece| is_usable(&piece.text)).collect())
}
