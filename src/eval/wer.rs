//! Word error rate.

use std::fmt::{self, Display};
use std::ops::AddAssign;

use serde::Serialize;

use crate::support::edits::{self, Edit};

/// The counts of the fewest edits that turn references into hypotheses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Errors {
    /// The number of words in the references.
    pub words: usize,
    pub substitutions: usize,
    pub deletions: usize,
    pub insertions: usize,
}

/// Splits a text into words in lower case, with no punctuation except apostrophes. Dashes and
/// slashes separate words.
pub(super) fn normalised_words(text: &str) -> Vec<String> {
    let word = |word: &str| {
        word.replace('’', "'").replace(|c: char| !c.is_alphanumeric() && c != '\'', "")
    };
    let text = text.to_lowercase();
    let words = text.split(|c: char| c.is_whitespace() || "-‐–—/".contains(c)).map(word);
    words.filter(|word| !word.is_empty()).collect()
}

/// Returns how often `words` occur in `reference`, and how many of those `hypothesis` lacks.
pub(super) fn misses(
    mut words: Vec<String>,
    reference: &[String],
    hypothesis: &[String],
) -> (usize, usize) {
    words.sort_unstable();
    words.dedup();
    words.iter().fold((0, 0), |(all, missed), word| {
        let [wanted, found] =
            [reference, hypothesis].map(|text| text.iter().filter(|other| *other == word).count());
        (all + wanted, missed + wanted.saturating_sub(found))
    })
}

impl Errors {
    pub fn between(reference: &str, hypothesis: &str) -> Self {
        Self::of(&edits::between(&normalised_words(reference), &normalised_words(hypothesis)))
    }

    pub(super) fn of(edits: &[Edit<&String>]) -> Self {
        let mut errors = Self::default();
        for edit in edits {
            match edit {
                Edit::Same(_) => {}
                Edit::Substituted(..) => errors.substitutions += 1,
                Edit::Deleted(_) => errors.deletions += 1,
                Edit::Inserted(_) => errors.insertions += 1,
            }
        }
        Self { words: edits.len() - errors.insertions, ..errors }
    }

    pub fn total(&self) -> usize {
        self.substitutions + self.deletions + self.insertions
    }

    pub fn rate(&self) -> f64 {
        self.total() as f64 / self.words.max(1) as f64
    }
}

impl AddAssign for Errors {
    fn add_assign(&mut self, other: Self) {
        self.words += other.words;
        self.substitutions += other.substitutions;
        self.deletions += other.deletions;
        self.insertions += other.insertions;
    }
}

impl Display for Errors {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { words, substitutions, deletions, insertions } = self;
        write!(f, "WER {:.2}% ({} errors in {words} words: ", 100.0 * self.rate(), self.total())?;
        write!(f, "{substitutions} substituted, {deletions} deleted, {insertions} inserted)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_each_kind_of_error() {
        let errors = Errors::between("the cat sat on a mat", "oh the hat sat on mat");
        assert_eq!(errors, Errors { words: 6, substitutions: 1, deletions: 1, insertions: 1 });
        assert_eq!(Errors::between("", "one two").insertions, 2);
        assert_eq!(Errors::between("one two", "").deletions, 2);
    }

    #[test]
    fn each_count_is_that_of_jiwer() {
        for line in include_str!("../../tests/fixtures/jiwer_counts.jsonl").lines() {
            let (reference, hypothesis, counts): (&str, &str, [usize; 3]) =
                serde_json::from_str(line).unwrap();
            let Errors { substitutions, deletions, insertions, .. } =
                Errors::between(reference, hypothesis);
            assert_eq!([substitutions, deletions, insertions], counts, "{line}");
        }
    }

    #[test]
    fn ignores_case_and_punctuation_but_not_apostrophes() {
        assert_eq!(Errors::between("It’s well-known, Émile!", "it's well known émile").total(), 0);
        assert_eq!(Errors::between("it's", "its").total(), 1);
    }
}
