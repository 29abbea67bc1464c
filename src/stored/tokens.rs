//! Reads the vocabulary of the model that produced the scores.

use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Debug};
use std::path::Path;

use serde::Deserialize;

use crate::model::Vocabulary;
use crate::support::text_file;
use crate::{Error, Result};

const MAX_LABELS: usize = 65_000;
const BLANK_NAMES: [&str; 5] = ["<blk>", "<blank>", "<b>", "<pad>", "[pad]"];

#[derive(Deserialize)]
#[serde(untagged)]
enum Json {
    /// The layout of `tokenizer.json`.
    Tokenizer { model: TokenizerVocabulary },
    /// The layout of `vocab.json`.
    Numbers(HashMap<String, usize>),
}

#[derive(Deserialize)]
struct TokenizerVocabulary {
    vocab: HashMap<String, usize>,
}

/// What each column of a CTC model's scores spells, for a [`CtcDecoder`](crate::CtcDecoder).
///
/// A word begins at a label that starts with `▁`, or after `|` or a space. Labels such as `<unk>` spell nothing.
/// Unless a `blank` is given, it is the label with a name such as `<blank>` or `<pad>`, or else a list's empty one,
/// or else a further column after the last label.
#[derive(Clone)]
pub struct Labels(pub(crate) Vocabulary);

impl Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Labels").field("columns", &self.columns()).finish_non_exhaustive()
    }
}

impl Labels {
    /// Takes the `names` in the order of their columns.
    ///
    /// # Errors
    /// [`Error::Config`] unless there are 1 to 65,000, with the blank among or right after them.
    pub fn new(names: &[impl AsRef<str>], blank: Option<u32>) -> Result<Self> {
        let empty = names.iter().position(|name| name.as_ref().is_empty());
        Self::with_fallback(names, blank, empty.unwrap_or(names.len()))
    }

    /// The blank is the `fallback` column, unless it is given or has one of its usual names.
    fn with_fallback(
        names: &[impl AsRef<str>],
        blank: Option<u32>,
        fallback: usize,
    ) -> Result<Self> {
        let column =
            |blank: &&str| names.iter().position(|it| it.as_ref().eq_ignore_ascii_case(blank));
        let named = BLANK_NAMES.iter().find_map(column);
        let blank = blank.map(|blank| blank as usize).or(named).unwrap_or(fallback);
        let count = names.len();
        if !(1..=MAX_LABELS).contains(&count) {
            return Err(Error::Config(format!(
                "it has {count} tokens, but needs 1 to {MAX_LABELS}"
            )));
        }
        if blank > count {
            return Err(Error::Config(format!(
                "the blank is at {blank}, but must be among or after its {count} tokens, from 0 to {count}"
            )));
        }
        Ok(Self(Vocabulary::new(names, blank as u32)))
    }

    /// Reads a `tokenizer.json`, a `vocab.json`, or text with a label on each line and perhaps its number.
    ///
    /// # Errors
    /// The same, and for a file that cannot be read.
    pub fn from_file(path: impl AsRef<Path>, blank: Option<u32>) -> Result<Self> {
        let path = path.as_ref();
        let labels =
            read_names(path).and_then(|names| Self::with_fallback(&names, blank, names.len()));
        labels.map_err(|error| Error::Config(format!("{}: {error}", path.display())))
    }

    /// The number of scores in a frame, including the blank's.
    pub fn columns(&self) -> usize {
        self.0.pieces.len()
    }
}

fn read_names(path: &Path) -> Result<Vec<String>> {
    let wrong = |problem: &dyn fmt::Display| Error::Config(problem.to_string());
    let text = text_file::read(path).map_err(|error| wrong(&error))?;
    let numbered: BTreeMap<usize, String> = if text.trim_start().starts_with('{') {
        let json = serde_json::from_str(&text)
            .map_err(|_| wrong(&"expected a tokenizer.json or a vocab.json"))?;
        let (Json::Tokenizer { model: TokenizerVocabulary { vocab } } | Json::Numbers(vocab)) =
            json;
        vocab.into_iter().map(|(name, number)| (number, name)).collect()
    } else {
        text_file::lines(&text)
            .filter(|line| !line.is_empty())
            .enumerate()
            .map(parse_line)
            .collect()
    };
    if let Some((number, _)) = numbered.keys().enumerate().find(|(index, number)| index != *number)
    {
        return Err(wrong(&format!(
            "no token has the number {number}; they must count the columns from 0"
        )));
    }
    Ok(numbered.into_values().collect())
}

/// Returns a token's number and name. SentencePiece writes a score after each token in place of a
/// number, and that score is never above 0.
fn parse_line((index, line): (usize, &str)) -> (usize, String) {
    match line.trim_end().rsplit_once([' ', '\t']) {
        Some((name, number))
            if line.contains('\t') && (number == "0" || number.starts_with('-')) =>
        {
            (index, name.into())
        }
        Some((name, number)) => {
            number.parse().map_or((index, line.into()), |number| (number, name.into()))
        }
        None => (index, if line.trim().is_empty() { " " } else { line.trim() }.into()),
    }
}
