//! Reads the vocabulary of the model that produced the scores.

use std::collections::{BTreeMap, HashMap};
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

/// Reads JSON, or text with a token on each line and perhaps its number. Unless `blank` says
/// otherwise, the blank is the token with one of its usual names, or else follows the last.
pub(crate) fn read_vocabulary(path: &Path, blank: Option<u32>) -> Result<Vocabulary> {
    let wrong =
        |problem: &dyn std::fmt::Display| Error::Config(format!("{}: {problem}", path.display()));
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
    let names: Vec<String> = numbered.into_values().collect();
    let named = BLANK_NAMES
        .iter()
        .find_map(|blank| names.iter().position(|name| name.eq_ignore_ascii_case(blank)));
    let blank = blank.map(|blank| blank as usize).or(named).unwrap_or(names.len());
    if !(1..=MAX_LABELS).contains(&names.len()) || blank > names.len() {
        return Err(wrong(&format!(
            "it has {} tokens, but needs 1 to {MAX_LABELS}, with the blank among or after them",
            names.len()
        )));
    }
    Ok(Vocabulary::new(&names, blank as u32))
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
