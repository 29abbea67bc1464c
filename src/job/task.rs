//! One item of a job, and what a run has to do for it.

use serde::Serialize;

use crate::corpus::Item;

pub(crate) struct BatchTask<'a> {
    pub item: &'a Item,
    pub name: &'a str,
    pub action: Action,
    /// The item's index in the whole job.
    pub(super) index: usize,
    /// It is computed before the audio is read, so that the next run notices a change during this
    /// one.
    pub(super) fingerprint: String,
    /// The digest of the job's text and layout options.
    pub(super) style: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Transcribe,
    /// Outputs are missing or have another style, and can be written from the record.
    Write,
    Skip,
}
