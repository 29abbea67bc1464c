//! Scoring transcripts against references.

pub(crate) mod manifest;
mod wer;

pub(crate) use wer::Errors;
