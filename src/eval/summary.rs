//! The totals over a set of recordings.

use std::fmt::{self, Display};

use serde::Serialize;

use super::manifest::Item;
use super::wer::{Errors, misses};
use crate::Transcript;

#[derive(Default, Serialize)]
pub(crate) struct Summary {
    wer: f64,
    #[serde(flatten)]
    errors: Errors,
    files: usize,
    /// Those without an error.
    exact: usize,
    /// Those in which a grammar matched none of the speech.
    rejected: usize,
    /// Their words count as deleted.
    failed: usize,
    rare_words: usize,
    missed_rare_words: usize,
}

impl Summary {
    /// `None` for an item that failed.
    pub fn add(&mut self, item: &Item, transcript: Option<&Transcript>) {
        let (reference, text) = (
            item.text.as_deref().unwrap_or_default(),
            transcript.map(Transcript::text).unwrap_or_default(),
        );
        let (errors, (rare, missed)) =
            (Errors::between(reference, &text), misses(&item.rare_words, reference, &text));
        let has_no_match = transcript
            .is_some_and(|transcript| transcript.segments.iter().any(|segment| segment.no_match));
        self.errors += errors;
        self.wer = self.errors.rate();
        self.files += 1;
        self.exact += usize::from(errors.total() == 0);
        self.rejected += usize::from(has_no_match && text.is_empty());
        self.failed += usize::from(transcript.is_none());
        self.rare_words += rare;
        self.missed_rare_words += missed;
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{} of {} files are right", self.errors, self.exact, self.files)?;
        for (count, what) in [(self.rejected, "rejected"), (self.failed, "failed")] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        if self.rare_words > 0 {
            write!(f, "\n{} of {} rare words are missed", self.missed_rare_words, self.rare_words)?;
        }
        writeln!(f)
    }
}
