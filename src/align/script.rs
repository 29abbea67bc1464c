//! The known text, and the model's pieces, as letters that can be compared.

use std::collections::HashSet;
use std::ops::Range;

use crate::model::Vocabulary;
use crate::resources::{fold, is_punctuation};
use crate::support::ragged::Ragged;
use crate::text::ends_sentence;

pub(crate) struct Script<'a> {
    pub(super) words: Vec<ScriptWord<'a>>,
    /// The letters of all the words, end to end.
    pub(super) letters: Vec<char>,
}

pub(super) struct ScriptWord<'a> {
    pub text: &'a str,
    pub kind: WordKind,
    /// The word's range in the script's letters. It is empty unless the kind is `Spelled`.
    pub letters: Range<usize>,
    /// For a numeral or a foreign word, the number of its characters other than punctuation. It is
    /// 0 for other words.
    pub symbols: usize,
    pub ends_sentence: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WordKind {
    Spelled,
    /// The word has digits or symbols, and may be spoken in any way.
    Numeral,
    /// The word has letters that the model lacks.
    Foreign,
    Punctuation,
}

/// The spellings of a model's labels.
pub(crate) struct Spellings {
    pub(super) vocabulary: Vocabulary,
    /// The letters of each label.
    pub(super) letters: Ragged<char>,
    alphabet: HashSet<char>,
}

impl Spellings {
    pub fn new(vocabulary: &Vocabulary) -> Self {
        let letters: Ragged<_> =
            vocabulary.pieces.iter().map(|piece| letters_of(&piece.text)).collect();
        let alphabet = letters.values().iter().copied().filter(|it| !it.is_numeric()).collect();
        Self { vocabulary: vocabulary.clone(), letters, alphabet }
    }
}

impl<'a> Script<'a> {
    /// Splits the text into words at white space.
    pub fn new(text: &'a str, spellings: &Spellings) -> Self {
        let mut script = Self { words: Vec::new(), letters: Vec::new() };
        let mut words = text.split_whitespace().peekable();
        while let Some(text) = words.next() {
            let (own, start) = (letters_of(text), script.letters.len());
            let kind = if own.iter().any(|letter| letter.is_numeric()) {
                WordKind::Numeral
            } else if own.is_empty() {
                if is_punctuation(&text.replace(['\'', '‘', '’'], "")) {
                    WordKind::Punctuation
                } else {
                    WordKind::Numeral
                }
            } else if own.iter().all(|letter| spellings.alphabet.contains(letter)) {
                script.letters.extend(own);
                WordKind::Spelled
            } else {
                WordKind::Foreign
            };
            let symbols = text
                .matches(|symbol: char| !is_punctuation(symbol.encode_utf8(&mut [0; 4])))
                .count();
            let symbols =
                if matches!(kind, WordKind::Numeral | WordKind::Foreign) { symbols } else { 0 };
            let ends_sentence = ends_sentence(text, words.peek().copied().unwrap_or_default());
            script.words.push(ScriptWord {
                text,
                kind,
                letters: start..script.letters.len(),
                symbols,
                ends_sentence,
            });
        }
        script
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn is_foreign(&self) -> bool {
        self.letters.is_empty() && self.words.iter().any(|word| word.kind == WordKind::Foreign)
    }
}

fn letters_of(text: &str) -> Vec<char> {
    fold(text).chars().filter(|&letter| letter != '\'').collect()
}
