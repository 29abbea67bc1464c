//! Scoring transcripts against references.

mod report;
mod summary;
mod wer;

pub(crate) use summary::{Recognised, Summary};
pub(crate) use wer::Errors;
