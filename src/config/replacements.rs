//! The user's own substitutions.

use std::path::Path;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::support::{marks, text_file};
use crate::{Error, Result};

const MAX_RULES: usize = 20_000;
const MAX_RULE_BYTES: usize = 400;
/// The first of these that a line has parts what is heard from what is written.
const SEPARATORS: [&str; 4] = ["=>", "->", "→", "\t"];

/// Words to write in place of others. Clones share the list.
///
/// Whole words match, in any letter case and whatever punctuation is around them. The longest match wins.
///
/// ```
/// let mut options = sayso::TextOptions::default();
/// options.replace = sayso::Replacements::new([("post gress", "Postgres")])?;
/// assert_eq!(options.rewrite_text("We use post gress."), "We use Postgres.");
/// # Ok::<(), sayso::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<(String, String)>", into = "Vec<(String, String)>")]
pub struct Replacements(Option<Arc<RuleTable>>);

#[derive(Debug, Default, PartialEq)]
struct RuleTable {
    pairs: Vec<(String, String)>,
    /// By the first word that is heard, with the longest rules first.
    rules: FxHashMap<String, Vec<ReplacementRule>>,
    words: FxHashSet<String>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct ReplacementRule {
    /// These are in lower case, without punctuation.
    pub heard: Vec<String>,
    pub written: String,
}

impl Replacements {
    /// Takes pairs of what is heard and what to write. Nothing to write deletes the words.
    ///
    /// # Errors
    /// [`Error::Config`] for a pair without words to match or of over 400 bytes, or for over 20,000.
    pub fn new(
        pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Self> {
        let mut table = RuleTable::default();
        for (heard, written) in pairs {
            table
                .add(heard.into(), written.into())
                .map_err(|why| Error::Config(format!("replace: {why}")))?;
        }
        Ok(table.finish())
    }

    /// Reads a file that has `heard => written` on each line.
    ///
    /// # Errors
    /// [`Error::Config`] if it cannot be read, or for a line that cannot be used.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let text = text_file::read(path).map_err(|error| format!("{error}; check `replace`"));
        text.and_then(|text| Self::parse(&text))
            .map_err(|why| Error::Config(format!("{}: {why}", path.display())))
    }

    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let mut table = RuleTable::default();
        for (line, number) in text_file::lines(text).zip(1..) {
            // A spreadsheet puts quotes around a cell that has a comma.
            let line = line
                .strip_prefix('"')
                .and_then(|it| it.strip_suffix('"'))
                .filter(|it| !it.contains('"'))
                .unwrap_or(line);
            if line.trim().is_empty() || line.trim_start().starts_with('#') {
                continue;
            }
            let pair = SEPARATORS.iter().find_map(|separator| line.split_once(separator));
            pair.ok_or_else(|| "write it as `heard => written`".into())
                .and_then(|(heard, written)| table.add(heard.into(), written.into()))
                .map_err(|why| format!("line {number}: {why}"))?;
        }
        Ok(table.finish())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn pairs(&self) -> &[(String, String)] {
        self.0.as_ref().map_or(&[], |table| &table.pairs)
    }

    /// Returns the rules that begin with this key of a word, with the longest first.
    pub(crate) fn beginning_with(&self, key: &str) -> &[ReplacementRule] {
        self.0.as_ref().and_then(|table| table.rules.get(key)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn mentions(&self, key: &str) -> bool {
        self.0.as_ref().is_some_and(|table| table.words.contains(key))
    }
}

impl RuleTable {
    fn add(&mut self, heard: String, written: String) -> Result<(), String> {
        if self.pairs.len() == MAX_RULES {
            return Err(format!("there are more than {MAX_RULES} replacements"));
        }
        if heard.len() + written.len() > MAX_RULE_BYTES {
            return Err(format!("a replacement has more than {MAX_RULE_BYTES} bytes"));
        }
        if keys(&heard).is_empty() {
            return Err("a replacement has no words to look for".into());
        }
        let tidy = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
        self.pairs.push((tidy(&heard), tidy(&written)));
        Ok(())
    }

    fn finish(mut self) -> Replacements {
        // Of two rules for the same words the later counts, as it does in a file of settings.
        let own = self.pairs.iter().rev().map(|(heard, written)| (keys(heard), written));
        // A result that holds its own trigger, as "New York" holds "york", must not grow again.
        let results = own.clone().map(|(heard, written)| (heard, keys(written), written));
        let results =
            results.filter(|(heard, result, _)| result.windows(heard.len()).any(|it| it == heard));
        for (heard, written) in own.chain(results.map(|(_, result, written)| (result, written))) {
            self.words.extend(heard.iter().cloned());
            let rules = self.rules.entry(heard[0].clone()).or_default();
            rules.push(ReplacementRule { heard, written: written.clone() });
        }
        for rules in self.rules.values_mut() {
            rules.sort_by_key(|rule| std::cmp::Reverse(rule.heard.len()));
        }
        Replacements((!self.pairs.is_empty()).then(|| self.into()))
    }
}

fn keys(text: &str) -> Vec<String> {
    let keys = text.split_whitespace().map(|word| marks::key(word).into_owned());
    keys.filter(|key| !key.is_empty()).collect()
}

#[doc(hidden)]
impl TryFrom<Vec<(String, String)>> for Replacements {
    type Error = Error;

    fn try_from(pairs: Vec<(String, String)>) -> Result<Self> {
        Self::new(pairs)
    }
}

#[doc(hidden)]
impl From<Replacements> for Vec<(String, String)> {
    fn from(replacements: Replacements) -> Self {
        replacements.pairs().to_vec()
    }
}
