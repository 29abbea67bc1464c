//! Converts words as people write them into letters that a model can spell.

use std::collections::HashSet;

use crate::model::Vocabulary;

/// These characters are not spoken. Other symbols, as in "C++", stand for words that only the
/// writer knows.
const PUNCTUATION: &str = "-‐‑–—_/\\.,;:!?¿¡…\"“”„«»()[]{}<>*·®™";
/// A word with up to this many capitals may be spoken letter by letter.
const LONGEST_ACRONYM: usize = 6;

/// Returns the form in which pieces and users' words are compared. It keeps letters, digits and
/// apostrophes, in lower case, and removes the accents of Latin letters. Compiled language models
/// depend on it.
pub(crate) fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for letter in text.chars().flat_map(char::to_lowercase) {
        match letter {
            '\'' | '’' | '‘' | 'ʼ' => folded.push('\''),
            _ if !letter.is_alphanumeric() => {}
            'ß'..='ɏ' | 'Ḁ'..='ỿ' => {
                folded.extend(deunicode::deunicode_char(letter).map(str::to_lowercase))
            }
            _ => folded.push(letter),
        }
    }
    folded
}

/// Returns the folded words of `text`, which is split at white space and at punctuation.
pub(super) fn folded_words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|symbol: char| symbol.is_whitespace() || PUNCTUATION.contains(symbol));
    words
        .map(|word| fold(&word.replace('&', "and")))
        .filter(|word| word.contains(char::is_alphanumeric))
}

pub(crate) fn is_punctuation(text: &str) -> bool {
    text.chars().all(|symbol| PUNCTUATION.contains(symbol))
}

/// A model's letters.
pub(super) struct Alphabet(HashSet<char>);

impl Alphabet {
    pub fn of(vocabulary: &Vocabulary) -> Self {
        Self(
            vocabulary
                .pieces
                .iter()
                .flat_map(|piece| fold(&piece.text).chars().collect::<Vec<_>>())
                .collect(),
        )
    }

    /// Returns the ways that the model may write `written`, each as folded words with single spaces
    /// between them. "Wi-Fi" is "wi fi" or "wifi", and "GPU" is "gpu" or "g p u". The error says
    /// why there is no way.
    pub fn spoken_forms(&self, written: &str) -> Result<Vec<String>, String> {
        let is_spelled = |symbol: char| match fold(symbol.encode_utf8(&mut [0; 4])) {
            folded if !folded.is_empty() => {
                folded.chars().all(|letter| letter == '\'' || self.0.contains(&letter))
            }
            _ => {
                symbol.is_whitespace()
                    || PUNCTUATION.contains(symbol)
                    || matches!(symbol, '&' | '\u{300}'..='\u{36f}')
            }
        };
        if let Some(symbol) = written.chars().find(|&symbol| !is_spelled(symbol)) {
            return Err(format!("the model cannot spell `{}`", symbol.escape_debug()));
        }
        let written = written.replace('&', " & ");
        let joined: Vec<String> =
            written.split_whitespace().map(|word| folded_words(word).collect()).collect();
        let mut forms = Vec::new();
        for text in [written.clone(), joined.join(" "), split_at_capitals(&written)] {
            let mut form = folded_words(&text).collect::<Vec<_>>().join(" ");
            form.retain(|letter| letter == ' ' || self.0.contains(&letter));
            if !form.is_empty() && !forms.contains(&form) {
                forms.push(form);
            }
        }
        if forms.is_empty() { Err("it has no letters".into()) } else { Ok(forms) }
    }
}

/// "PyTorch GPU" becomes "Py Torch G P U".
fn split_at_capitals(text: &str) -> String {
    let mut split = String::new();
    for word in
        text.split_inclusive(|symbol: char| !symbol.is_alphabetic() && !"'’".contains(symbol))
    {
        let is_all_capitals =
            word.chars().filter(|letter| letter.is_uppercase()).count() > LONGEST_ACRONYM;
        for letter in word.chars() {
            if letter.is_uppercase() && !is_all_capitals && split.ends_with(char::is_alphabetic) {
                split.push(' ');
            }
            split.push(letter);
        }
    }
    split
}
