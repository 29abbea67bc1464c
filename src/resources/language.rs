//! Restricts a multilingual model to one language's letters.

use crate::model::{Language, Profile, Vocabulary, language_code};
use crate::{Error, Result};

/// Returns the language of a tag such as `de` or `pt-BR`, if the model can write it.
pub(super) fn find(language: &str, profile: &Profile) -> Result<&'static Language> {
    let (code, known) = (language_code(language), profile.languages());
    Language::find(&code).filter(|found| known.contains(&found.code)).ok_or_else(|| {
        let problem = match known {
            [] | [_] => "this model has no choice of languages; use --model parakeet-tdt".into(),
            _ => format!("must be one of {}", known.join(", ")),
        };
        Error::Config(format!("language is {language}, but {problem}"))
    })
}

/// Returns for each label whether all its letters are in the writing system of the `language`.
pub(super) fn usable_labels(language: &Language, vocabulary: &Vocabulary) -> Vec<bool> {
    let is_usable = |text: &str| {
        text.chars()
            .filter(|symbol| symbol.is_alphabetic())
            .all(|letter| language.has_letter(letter))
    };
    vocabulary.pieces.iter().map(|piece| is_usable(&piece.text)).collect()
}
