//! Whether a command succeeded, which decides the exit code.

use tracing::error;

use crate::Error;

/// The outcome of a command that was not stopped by an error.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Success,
    /// Something failed, and has been reported.
    Failure,
}

impl Status {
    /// Logs the error of one input, and marks the command as failed.
    pub fn fail(&mut self, error: &Error) {
        error!("{error}");
        *self = Self::Failure;
    }
}
