//! Word error rate.

use std::fmt::{self, Display};
use std::ops::AddAssign;

use serde::Serialize;

/// The least edits that turn references into hypotheses.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub(crate) struct Errors {
    /// In the references.
    pub words: usize,
    pub substitutions: usize,
    pub deletions: usize,
    pub insertions: usize,
}

/// In lower case, without punctuation but for apostrophes. Dashes and slashes part words.
fn normalised_words(text: &str) -> Vec<String> {
    let word = |word: &str| {
        word.replace('’', "'").replace(|c: char| !c.is_alphanumeric() && c != '\'', "")
    };
    let text = text.to_lowercase();
    let words = text.split(|c: char| c.is_whitespace() || "-‐–—/".contains(c)).map(word);
    words.filter(|word| !word.is_empty()).collect()
}

/// How often `words` occur in `reference`, and how many of those `hypothesis` lacks.
pub(crate) fn misses(words: &[String], reference: &str, hypothesis: &str) -> (usize, usize) {
    let (mut wanted, mut found) = (normalised_words(reference), normalised_words(hypothesis));
    let words = normalised_words(&words.join(" "));
    wanted.retain(|word| words.contains(word));
    let is_missed = |word: &&String| {
        found.iter().position(|other| other == *word).map(|at| found.swap_remove(at)).is_none()
    };
    (wanted.len(), wanted.iter().filter(is_missed).count())
}

impl Errors {
    pub fn between(reference: &str, hypothesis: &str) -> Self {
        let (reference, hypothesis) = (normalised_words(reference), normalised_words(hypothesis));
        // The errors between the reference so far and each prefix of the hypothesis.
        let mut row: Vec<Self> = (0..=hypothesis.len())
            .map(|insertions| Self { insertions, ..Self::default() })
            .collect();
        for expected in &reference {
            let mut diagonal = row[0];
            row[0].deletions += 1;
            for (index, found) in hypothesis.iter().enumerate() {
                let (left, above) = (row[index], row[index + 1]);
                let options = [
                    Self {
                        substitutions: diagonal.substitutions + usize::from(expected != found),
                        ..diagonal
                    },
                    Self { deletions: above.deletions + 1, ..above },
                    Self { insertions: left.insertions + 1, ..left },
                ];
                row[index + 1] =
                    options.into_iter().min_by_key(Self::total).expect("there are three");
                diagonal = above;
            }
        }
        Self { words: reference.len(), ..row[hypothesis.len()] }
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
    fn ignores_case_and_punctuation_but_not_apostrophes() {
        assert_eq!(Errors::between("It’s well-known, Émile!", "it's well known émile").total(), 0);
        assert_eq!(Errors::between("it's", "its").total(), 1);
    }
}
