//! Scoring transcripts against references.

mod normaliser;
mod report;
mod summary;
mod wer;

pub(crate) use summary::{Recognised, Summary};
pub(crate) use wer::Errors;
