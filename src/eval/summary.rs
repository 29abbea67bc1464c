//! The totals over a set of recordings.

use std::fmt::{self, Display};

use serde::Serialize;

use super::normaliser::standard_words;
use super::report::HtmlReport;
use super::speakers::{SpeakerErrors, SpeakerTurn};
use super::wer::{Errors, misses, normalised_words};
use crate::corpus::Item;
use crate::hypothesis::joined;
use crate::support::edits;
use crate::{Config, Segment};

/// The recognised text of one item.
#[derive(Default)]
pub(crate) struct Recognised {
    pub text: String,
    /// Whether a grammar rejected any of its speech.
    pub has_no_match: bool,
}

#[derive(Default, Serialize)]
pub(crate) struct Summary {
    wer: f64,
    #[serde(flatten)]
    errors: Errors,
    files: usize,
    /// The number of files without an error.
    exact: usize,
    /// The number of files in which a grammar matched none of the speech.
    rejected: usize,
    /// The number of files that could not be transcribed. Their words count as deleted.
    pub failed: usize,
    rare_words: usize,
    missed_rare_words: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    speakers: Option<SpeakerErrors>,
    /// The number of files that have only turns to compare with.
    #[serde(skip)]
    without_text: usize,
    #[serde(skip)]
    report: HtmlReport,
    #[serde(skip)]
    normalises: bool,
}

impl Recognised {
    pub fn of(segments: &[Segment]) -> Self {
        let words = segments.iter().flat_map(|segment| &segment.words);
        Self {
            text: joined(words.map(|word| &word.word[..])),
            has_no_match: segments.iter().any(|segment| segment.no_match),
        }
    }
}

impl Summary {
    pub fn new(config: &Config) -> Self {
        Self { normalises: config.commands.normalises, ..Self::default() }
    }

    /// Scores one item. `index` is its position in the set, and `hypothesis` is `None` if it
    /// failed.
    pub fn add(&mut self, index: usize, item: &Item, hypothesis: Option<Recognised>) {
        self.files += 1;
        self.failed += usize::from(hypothesis.is_none());
        if item.text.is_none() {
            self.without_text += 1;
            return;
        }
        let Recognised { text, has_no_match } = hypothesis.unwrap_or_default();
        self.rejected += usize::from(has_no_match && text.is_empty());

        let words = if self.normalises { standard_words } else { normalised_words };
        let [expected, found] = [item.text.as_deref().unwrap_or_default(), &text].map(words);
        let edits = edits::between(&expected, &found);
        let errors = Errors::of(&edits);
        self.errors += errors;
        self.wer = self.errors.rate();
        self.exact += usize::from(errors.total() == 0);
        self.report.add(index, &item.title(), errors, &edits);

        let (rare, missed) = misses(words(&item.rare_words.join(" ")), &expected, &found);
        self.rare_words += rare;
        self.missed_rare_words += missed;
    }

    pub fn add_speakers(&mut self, turns: &[SpeakerTurn], segments: &[Segment]) {
        *self.speakers.get_or_insert_default() += SpeakerErrors::of(turns, segments);
    }

    pub fn html(&self) -> String {
        self.report.html(&self.to_string())
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.speakers.iter().try_for_each(|errors| write!(f, "{errors}"))?;
        let files = self.files - self.without_text;
        if files == 0 && self.without_text > 0 {
            return Ok(());
        }
        write!(f, "{}\n{} of {files} files are right", self.errors, self.exact)?;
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
