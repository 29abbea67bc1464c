//! The languages that sayso knows, and which of them a model's vocabulary can write.
//!
//! A checkpoint does not list its languages, but its tokenizer shows them. One that was trained on
//! a language has merged that language's commonest groups of letters into its pieces. An English
//! tokenizer may have foreign letters too, for names, but only singly.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};
use whatlang::Lang;

use super::Vocabulary;

#[derive(Clone, Copy)]
enum WritingSystem {
    Latin,
    Cyrillic,
    Greek,
}

use WritingSystem::{Cyrillic, Greek, Latin};

pub(crate) struct Language {
    pub code: &'static str,
    writing_system: WritingSystem,
    /// Very common groups of letters that set it apart.
    letter_groups: &'static str,
    /// Its name in the library that tells languages by their trigrams.
    pub trigrams: Option<Lang>,
}

/// For each language, its usual short answers, and those together with its commonest words.
static WORDS: LazyLock<FxHashMap<&str, (&str, FxHashSet<&str>)>> = LazyLock::new(|| {
    let parse = |line: &'static str| {
        let (code, words) = line.split_once(": ")?;
        Some((code, (words.split_once(" | ")?.0, words.split(' ').collect())))
    };
    include_str!("words.txt").lines().filter_map(parse).collect()
});

const fn language(
    code: &'static str,
    writing_system: WritingSystem,
    letter_groups: &'static str,
    trigrams: Option<Lang>,
) -> Language {
    Language { code, writing_system, letter_groups, trigrams }
}

static LANGUAGES: [Language; 25] = [
    language("bg", Cyrillic, "ът ще", Some(Lang::Bul)),
    language("cs", Latin, "ř př ně", Some(Lang::Ces)),
    language("da", Latin, "æ ør på", Some(Lang::Dan)),
    language("de", Latin, "ür sch ich", Some(Lang::Deu)),
    language("el", Greek, "ου το", Some(Lang::Ell)),
    language("en", Latin, "a e", Some(Lang::Eng)),
    language("es", Latin, "ón que ñ", Some(Lang::Spa)),
    language("et", Latin, "õi ks", Some(Lang::Est)),
    language("fi", Latin, "ää ssa", Some(Lang::Fin)),
    language("fr", Latin, "ét qu è", Some(Lang::Fra)),
    language("hr", Latin, "će ije", Some(Lang::Hrv)),
    language("hu", Latin, "és ő gy", Some(Lang::Hun)),
    language("it", Latin, "che zion à", Some(Lang::Ita)),
    language("lt", Latin, "ės ų", Some(Lang::Lit)),
    language("lv", Latin, "ās ī", Some(Lang::Lav)),
    language("mt", Latin, "għ ċ", None),
    language("nl", Latin, "ij het een", Some(Lang::Nld)),
    language("pl", Latin, "ię ł", Some(Lang::Pol)),
    language("pt", Latin, "ão ç", Some(Lang::Por)),
    language("ro", Latin, "în ă", Some(Lang::Ron)),
    language("ru", Cyrillic, "ый эт", Some(Lang::Rus)),
    language("sk", Latin, "sť ľ", Some(Lang::Slk)),
    language("sl", Latin, "č ki lj", Some(Lang::Slv)),
    language("sv", Latin, "är å och", Some(Lang::Swe)),
    language("uk", Cyrillic, "ні ї", Some(Lang::Ukr)),
];

/// Returns the language's code in a tag such as `pt-BR`.
pub(crate) fn language_code(tag: &str) -> String {
    tag.split(['-', '_']).next().unwrap_or_default().to_ascii_lowercase()
}

/// Returns a word in lower case, without the punctuation around it.
pub(crate) fn bare(word: &str) -> String {
    word.trim_matches(|symbol: char| !symbol.is_alphanumeric()).to_lowercase()
}

impl Language {
    pub fn find(code: &str) -> Option<&'static Self> {
        LANGUAGES.iter().find(|language| language.code == code)
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        LANGUAGES.iter()
    }

    /// Whether `letter` belongs to its writing system.
    pub fn has_letter(&self, letter: char) -> bool {
        match self.writing_system {
            Latin => matches!(letter, 'A'..='\u{2af}' | '\u{1e00}'..='\u{1eff}'),
            Cyrillic => matches!(letter, '\u{400}'..='\u{52f}'),
            Greek => matches!(letter, '\u{370}'..='\u{3ff}' | '\u{1f00}'..='\u{1fff}'),
        }
    }

    /// Returns its digits, and words such as "yes" and "thanks".
    pub fn short_answers(&self) -> impl Iterator<Item = &'static str> {
        WORDS[self.code].0.split(' ')
    }

    /// Whether a [`bare`] word is one of its short answers or commonest words.
    pub fn has_word(&self, word: &str) -> bool {
        WORDS[self.code].1.contains(word)
    }
}

/// Returns the codes of the languages that the vocabulary can write.
pub(super) fn spelled_by(vocabulary: &Vocabulary) -> Vec<&'static str> {
    let pieces = Vec::from_iter(vocabulary.pieces.iter().map(|piece| &piece.text[..]));
    let pieces = pieces.join(" ").to_lowercase();
    let is_spelled = |groups: &str| groups.split(' ').all(|group| pieces.contains(group));
    LANGUAGES
        .iter()
        .filter(|language| is_spelled(language.letter_groups))
        .map(|language| language.code)
        .collect()
}
