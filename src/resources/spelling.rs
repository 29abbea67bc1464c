//! From words as people write them to letters that a model can spell.

use std::collections::HashSet;

use crate::model::Vocabulary;

/// These are not spoken. Other signs, as in "C++", stand for words that only the writer knows.
const PUNCTUATION: &str = "-‐‑–—_/\\.,;:!?¿¡…\"“”„«»()[]{}<>*·®™";
/// Capitals up to this many may be spoken one by one.
const LONGEST_ACRONYM: usize = 6;

/// The form in which pieces and users' words are compared: letters, digits and apostrophes, in
/// lower case, and for Latin letters without accents. Compiled language models depend on it.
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

/// The folded words of `text`, which punctuation also parts.
pub(super) fn folded_words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|sign: char| sign.is_whitespace() || PUNCTUATION.contains(sign));
    words
        .map(|word| fold(&word.replace('&', "and")))
        .filter(|word| word.contains(char::is_alphanumeric))
}

pub(crate) fn is_punctuation(text: &str) -> bool {
    text.chars().all(|sign| PUNCTUATION.contains(sign))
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

    /// The ways that the model may write `written`, each as folded words with a space between them:
    /// "Wi-Fi" is "wi fi" or "wifi", and "GPU" is "gpu" or "g p u". Fails with the reason.
    pub fn spoken_forms(&self, written: &str) -> Result<Vec<String>, String> {
        let is_spelled = |sign: char| match fold(sign.encode_utf8(&mut [0; 4])) {
            folded if !folded.is_empty() => {
                folded.chars().all(|letter| letter == '\'' || self.0.contains(&letter))
            }
            _ => {
                sign.is_whitespace()
                    || PUNCTUATION.contains(sign)
                    || matches!(sign, '&' | '\u{300}'..='\u{36f}')
            }
        };
        if let Some(sign) = written.chars().find(|&sign| !is_spelled(sign)) {
            return Err(format!("the model cannot spell `{}`", sign.escape_debug()));
        }
        let written = written.replace('&', " & ");
        let joined: Vec<String> =
            written.split_whitespace().map(|word| folded_words(word).collect()).collect();
        let mut forms = Vec::new();
        for text in [written.clone(), joined.join(" "), parted_at_capitals(&written)] {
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
fn parted_at_capitals(text: &str) -> String {
    let mut parted = String::new();
    for word in text.split_inclusive(|sign: char| !sign.is_alphabetic() && !"'’".contains(sign)) {
        let is_shouted =
            word.chars().filter(|letter| letter.is_uppercase()).count() > LONGEST_ACRONYM;
        for letter in word.chars() {
            if letter.is_uppercase() && !is_shouted && parted.ends_with(char::is_alphabetic) {
                parted.push(' ');
            }
            parted.push(letter);
        }
    }
    parted
}
