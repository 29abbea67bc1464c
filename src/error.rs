//! The crate's errors, sorted by what the caller can do about them.

use std::fmt::Display;
use std::path::Path;

/// What went wrong. Each error prints as one line that names its subject and the remedy.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is wrong. Nothing works until it is corrected.
    #[error("{0}")]
    #[non_exhaustive]
    Config(String),

    /// One input cannot be used. The engine and the other inputs are unaffected.
    #[error("{name}: {problem}")]
    #[non_exhaustive]
    Input {
        /// The input's path or description.
        name: String,
        /// What is wrong with it, and the remedy.
        problem: String,
    },

    /// The model cannot be fetched, converted or opened.
    #[error("model {name}: {problem}")]
    #[non_exhaustive]
    Model {
        /// The model's name or path.
        name: String,
        /// What is wrong with it, and the remedy.
        problem: String,
    },

    /// The compute device is missing or has failed. The engine is of no further use.
    #[error("{0}")]
    #[non_exhaustive]
    Device(String),

    /// The work was stopped through a [`Cancellation`](crate::Cancellation).
    #[error("the work was cancelled")]
    Cancelled,
}

/// The result of any fallible call into this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn input(name: impl Display, problem: impl Display) -> Self {
        Self::Input { name: name.to_string(), problem: problem.to_string() }
    }

    pub(crate) fn unwritable(path: &Path, cause: impl Display) -> Self {
        let problem =
            format!("it cannot be written ({cause}); free space, or choose another place");
        Self::input(path.display(), problem)
    }

    /// For a message that names the input by itself.
    pub(crate) fn problem(&self) -> String {
        if let Self::Input { problem, .. } = self { problem.clone() } else { self.to_string() }
    }

    pub(crate) fn model(name: impl Display, problem: impl Display) -> Self {
        Self::Model { name: name.to_string(), problem: problem.to_string() }
    }
}
