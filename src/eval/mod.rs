//! Scoring transcripts against references.

pub(crate) mod manifest;
mod summary;
mod wer;

pub(crate) use summary::Summary;
pub(crate) use wer::Errors;
