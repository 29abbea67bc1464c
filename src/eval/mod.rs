//! Scoring transcripts against references.

mod normaliser;
mod report;
mod speakers;
mod summary;
mod wer;

pub(crate) use speakers::SpeakerTurn;
pub(crate) use summary::{Recognised, Summary};
pub(crate) use wer::Errors;
