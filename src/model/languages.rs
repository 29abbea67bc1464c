//! The languages that sayso knows, and which of them a model's vocabulary can write.
//!
//! A checkpoint does not list its languages, but its tokenizer shows them. One that was trained on
//! a language has merged that language's commonest groups of letters into its pieces. An English
//! tokenizer may have foreign letters too, for names, but only singly.

use super::Vocabulary;

#[derive(Clone, Copy)]
enum WritingSystem {
    Latin,
    Cyrillic,
    Greek,
}

use WritingSystem::{Cyrillic, Greek, Latin};

/// Each language's code, its writing system, and very common groups of letters that set it apart.
const LANGUAGES: [(&str, WritingSystem, &str); 25] = [
    ("bg", Cyrillic, "ът ще"),
    ("cs", Latin, "ř př ně"),
    ("da", Latin, "æ ør på"),
    ("de", Latin, "ür sch ich"),
    ("el", Greek, "ου το"),
    ("en", Latin, "a e"),
    ("es", Latin, "ón que ñ"),
    ("et", Latin, "õi ks"),
    ("fi", Latin, "ää ssa"),
    ("fr", Latin, "ét qu è"),
    ("hr", Latin, "će ije"),
    ("hu", Latin, "és ő gy"),
    ("it", Latin, "che zion à"),
    ("lt", Latin, "ės ų"),
    ("lv", Latin, "ās ī"),
    ("mt", Latin, "għ ċ"),
    ("nl", Latin, "ij het een"),
    ("pl", Latin, "ię ł"),
    ("pt", Latin, "ão ç"),
    ("ro", Latin, "în ă"),
    ("ru", Cyrillic, "ый эт"),
    ("sk", Latin, "sť ľ"),
    ("sl", Latin, "č ki lj"),
    ("sv", Latin, "är å och"),
    ("uk", Cyrillic, "ні ї"),
];

/// Returns the language's code in a tag such as `pt-BR`.
pub(crate) fn language_code(tag: &str) -> String {
    tag.split(['-', '_']).next().unwrap_or_default().to_ascii_lowercase()
}

/// Whether `letter` belongs to the writing system of the language with this `code`.
pub(crate) fn is_letter_of(code: &str, letter: char) -> bool {
    match LANGUAGES.iter().find(|language| language.0 == code).map(|language| language.1) {
        Some(Latin) => matches!(letter, 'A'..='\u{2af}' | '\u{1e00}'..='\u{1eff}'),
        Some(Cyrillic) => matches!(letter, '\u{400}'..='\u{52f}'),
        Some(Greek) => matches!(letter, '\u{370}'..='\u{3ff}' | '\u{1f00}'..='\u{1fff}'),
        None => false,
    }
}

/// Returns the codes of the languages that the vocabulary can write.
pub(super) fn spelled_by(vocabulary: &Vocabulary) -> Vec<&'static str> {
    let pieces = Vec::from_iter(vocabulary.pieces.iter().map(|piece| &piece.text[..]));
    let pieces = pieces.join(" ").to_lowercase();
    let is_spelled = |groups: &str| groups.split(' ').all(|group| pieces.contains(group));
    LANGUAGES.iter().filter(|language| is_spelled(language.2)).map(|language| language.0).collect()
}
