//! Lists of words and phrases to listen for.

use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::spelling::Alphabet;
use super::{ResourceError, Respellings, fold, pasted};
use crate::config::MAX_PHRASES;
use crate::model::bare;
use crate::search::{Cost, PhraseTrie, cost};
use crate::support::text_file;
use crate::{Error, Result};

pub(crate) const LONGEST_PHRASE_BYTES: usize = 200;
const MAX_WEIGHT: f32 = 10.0;
/// Phrases get their whole bonus in a list of up to this many.
const SHORT_LIST: f32 = 100.0;
/// With fewer, many different words have the same consonants.
const MIN_CONSONANTS: usize = 5;
/// More warnings than this would only fill the screen.
const MAX_WARNINGS: usize = 20;

/// One line of a list: `WRITTEN [= SPOKEN] [:WEIGHT]`.
#[derive(Debug, PartialEq)]
pub(crate) struct Phrase {
    pub(super) written: String,
    pub(super) sounds_like: Option<String>,
    pub(super) weight: f32,
}

/// One way that the model may spell a phrase.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Form {
    spoken: String,
    written: String,
    weight: f32,
}

impl Form {
    /// Whether a form that comes from a snapshot is safe to use.
    pub(super) fn is_valid(&self) -> bool {
        let is_words = |text: &str| text.split(' ').all(|word| !word.is_empty());
        (0.0..=MAX_WEIGHT).contains(&self.weight) && is_words(&self.spoken)
    }
}

/// A phrase list, compiled for one vocabulary.
pub(crate) struct Phrases {
    pub trie: Arc<PhraseTrie>,
    pub respellings: Respellings,
    pub forms: Vec<Form>,
    /// The index of each form of one word, by its consonants. Few searches need it.
    by_consonants: OnceLock<FxHashMap<String, usize>>,
}

impl Phrase {
    /// Parses a list that is not in a file. Errors name `source` as its origin.
    pub fn parse_all(source: &str, lines: &[impl AsRef<str>]) -> Result<Vec<Self>> {
        parse_lines(lines.iter().map(AsRef::as_ref))
            .map_err(|error| Error::input(source, error.problem))
    }

    fn parse(line: &str) -> Result<Self, String> {
        if line.len() > LONGEST_PHRASE_BYTES {
            return Err(format!(
                "a phrase is longer than {LONGEST_PHRASE_BYTES} bytes; give one on each line"
            ));
        }
        let weighted = line.rsplit_once([':', '\t']).and_then(|(text, weight)| {
            let is_time = text.ends_with(|c: char| c.is_ascii_digit()) && weight.len() == 2;
            let weight: f32 = weight.trim().replace(',', ".").parse().ok()?;
            (weight.is_finite() && !is_time).then_some((text, weight))
        });
        let (text, weight) = weighted.unwrap_or((line, 1.0));
        if !(0.0..=MAX_WEIGHT).contains(&weight) {
            return Err(format!(
                "the weight of `{}` is {weight}, but must be from 0 to {MAX_WEIGHT}",
                text.escape_debug()
            ));
        }
        let (written, sounds_like) =
            text.split_once(" = ").map_or((text, None), |(a, b)| (a, Some(b.into())));
        let words = written
            .split(|symbol: char| symbol.is_whitespace() || symbol.is_control())
            .filter(|word| !word.is_empty());
        Ok(Self { written: words.collect::<Vec<_>>().join(" "), sounds_like, weight })
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<Phrase>> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => format!("{error}; give a file that has one phrase on each line"),
        _ => error.to_string(),
    };
    let text = text_file::read(path).map_err(unreadable).map_err(ResourceError::new);
    text.and_then(|text| parse_lines(text_file::lines(&text))).map_err(|error| error.in_file(path))
}

fn parse_lines<'a>(lines: impl Iterator<Item = &'a str>) -> Result<Vec<Phrase>, ResourceError> {
    let mut phrases = Vec::new();
    for (text, line) in lines.zip(1..) {
        if text.trim() == "#" || text.trim_start().starts_with("# ") {
            continue;
        }
        for phrase in pasted::phrases_in(text).iter().take(MAX_PHRASES + 1) {
            phrases.push(
                Phrase::parse(phrase).map_err(|problem| ResourceError::at_line(line, problem))?,
            );
        }
        if phrases.len() > MAX_PHRASES {
            let problem =
                format!("there are more than {MAX_PHRASES} phrases; keep the rarest, or use --lm");
            return Err(ResourceError::new(problem));
        }
    }
    Ok(phrases)
}

/// Returns the phrases' spoken forms, and warnings about the phrases that are left out because the
/// model cannot spell them.
pub(super) fn spell(phrases: Vec<Phrase>, alphabet: &Alphabet) -> (Vec<Form>, Vec<String>) {
    let (mut forms, mut warnings) = (Vec::new(), Vec::new());
    for Phrase { written, sounds_like, weight } in phrases {
        match alphabet.spoken_forms(sounds_like.as_ref().unwrap_or(&written)) {
            Ok(spoken) => forms.extend(spoken.into_iter().map(|spoken| Form {
                spoken,
                written: written.clone(),
                weight,
            })),
            Err(_) if written.contains("=>") => warnings.push(format!(
                "`{written}` is left out, as it is a replacement; give those with --replace"
            )),
            Err(why) => warnings.push(format!(
                "`{written}` is left out, as {why}; write `{written} = how it sounds`"
            )),
        }
    }
    if warnings.len() > MAX_WARNINGS {
        let more = warnings.drain(MAX_WARNINGS..).count();
        warnings.push(format!("{more} more phrases are left out"));
    }
    (forms, warnings)
}

impl Phrases {
    /// `letter_bonus` is in nats.
    pub(super) fn new(forms: Vec<Form>, letter_bonus: f32, most_prepaid: Cost) -> Self {
        // The longer the list, the less likely each of its phrases.
        let length_penalty = (forms.chunk_by(|a, b| a.written == b.written).count() as f32
            / SHORT_LIST)
            .ln()
            .max(0.0);
        let bonus = |form: &Form| {
            cost(
                (form.weight * letter_bonus * bonus_letters(&form.spoken) - length_penalty)
                    .max(0.0),
            )
        };
        let possessives: Vec<_> = forms
            .iter()
            .filter(|form| !form.spoken.ends_with("'s"))
            .map(|form| (format!("{}'s", form.spoken), form))
            .collect();
        let mut respellings = Respellings::default();
        forms.iter().for_each(|form| respellings.add(&form.spoken, &form.written));
        possessives
            .iter()
            .for_each(|(spoken, form)| respellings.add(spoken, &format!("{}'s", form.written)));

        let plain = forms.iter().map(|form| (&form.spoken[..], bonus(form)));
        // A possessive gets a smaller bonus, so that an unclear ending does not displace the phrase
        // as it was given.
        let possessive =
            possessives.iter().map(|(spoken, form)| (&spoken[..], bonus(form) * 3 / 4));
        let trie = PhraseTrie::new(&plain.chain(possessive).collect::<Vec<_>>(), most_prepaid);
        Self { trie: Arc::new(trie), respellings, forms, by_consonants: OnceLock::new() }
    }

    /// Returns the phrase that differs from `word` only in its vowels, if it has so many consonants
    /// that this is no accident. A name is often spelled with other vowels than it is said with.
    pub fn sound_alike(&self, word: &str) -> Option<&str> {
        let key = consonants(&fold(word))?;
        let index = self.by_consonants.get_or_init(|| {
            let forms = self.forms.iter().enumerate().rev().filter(|it| it.1.weight > 0.0);
            forms.filter_map(|(index, form)| Some((consonants(&form.spoken)?, index))).collect()
        });
        index.get(&key).map(|&index| &self.forms[index].written[..])
    }

    /// Whether any phrase, as it is written, has this [`bare`] word.
    pub fn has_word(&self, word: &str) -> bool {
        self.forms.iter().any(|form| form.written.split(' ').any(|own| bare(own) == word))
    }
}

/// Returns the consonants of a folded word, if it has enough of them to be told by.
fn consonants(word: &str) -> Option<String> {
    let consonants = word.replace(['a', 'e', 'i', 'o', 'u', 'y'], "");
    let is_plain = consonants.bytes().all(|letter| letter.is_ascii_lowercase());
    (is_plain && consonants.len() >= MIN_CONSONANTS).then_some(consonants)
}

/// Returns the number of letters that a phrase's bonus is paid for. It is capped, since a long
/// phrase's bonus could otherwise pay for inventing its last word.
pub(super) fn bonus_letters(spoken: &str) -> f32 {
    2.0 + spoken.chars().filter(|letter| letter.is_alphanumeric()).take(10).count() as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_sounds_like_a_phrase_that_has_all_its_many_consonants() {
        let form =
            |written: &str| Form { spoken: fold(written), written: written.into(), weight: 1.0 };
        let phrases = Phrases::new(vec![form("Tkinter"), form("Siri")], 1.0, 0);
        assert_eq!(phrases.sound_alike("takeenter,"), Some("Tkinter"));
        assert_eq!([phrases.sound_alike("sorry"), phrases.sound_alike("tinker")], [None; 2]);
    }
}
