//! Scoring transcripts against references.

mod report;
mod summary;
mod wer;

pub(crate) use summary::{Hypothesis, Summary};
pub(crate) use wer::Errors;
