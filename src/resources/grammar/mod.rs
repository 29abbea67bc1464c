//! Compiles a grammar. Its rules become an automaton over letters, and that becomes a deterministic
//! graph over pieces, which holds every way to cut the sentences into pieces.

mod deterministic;
mod expand;
mod jsgf;
mod rules;

use std::path::Path;

use super::spelling::{Alphabet, is_punctuation};
use super::{ResourceError, Respellings};
use crate::Result;
use crate::model::Vocabulary;
use crate::search::Graph;
use crate::support::text_file;
use rules::{Expansion, Rule};

/// Reads JSGF, or a sentence on each line.
pub(super) fn read(
    path: &Path,
    vocabulary: &Vocabulary,
    alphabet: &Alphabet,
) -> Result<(Graph, Respellings)> {
    let compile = || {
        let text = text_file::read(path).map_err(ResourceError::new)?;
        let rules =
            if jsgf::is_jsgf(&text) { jsgf::parse(&text)? } else { vec![sentence_list(&text)] };
        let (letters, respellings) = expand::expand(&rules, alphabet)?;
        Ok((deterministic::graph_of(&letters, vocabulary)?, respellings))
    };
    compile().map_err(|error: ResourceError| error.in_file(path))
}

fn sentence_list(text: &str) -> Rule {
    let lines = text_file::lines(text)
        .map(str::trim)
        .zip(1..)
        .filter(|(text, _)| !text.is_empty() && !text.starts_with('#'));
    let sentence = |(text, line): (&str, usize)| {
        (
            0,
            Expansion::Sequence(
                text.split_whitespace()
                    .filter(|word| !is_punctuation(word))
                    .map(|word| Expansion::Words { text: word.into(), line })
                    .collect(),
            ),
        )
    };
    Rule {
        name: String::new(),
        is_public: true,
        body: Expansion::Choice(lines.map(sentence).collect()),
    }
}
