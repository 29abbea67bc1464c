//! Whether a command succeeded, which decides the exit code.

use tracing::error;

use crate::Error;

/// How a command ended that ran to its end.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Success,
    /// Something failed, and has been reported.
    Failure,
}

impl Status {
    /// Reports an input that failed.
    pub fn fail(&mut self, error: &Error) {
        error!("{error}");
        *self = Self::Failure;
    }
}
