//! The error that the readers of resource files share.

use std::fmt::Display;
use std::path::Path;

use crate::Error;

/// A problem in a user's file, with its line if it has one. [`Self::in_file`] adds the path.
#[derive(Debug)]
pub(super) struct ResourceError {
    line: Option<usize>,
    pub problem: String,
}

impl ResourceError {
    pub fn at_line(line: usize, problem: impl Display) -> Self {
        Self { line: Some(line), problem: problem.to_string() }
    }

    pub fn new(problem: impl Display) -> Self {
        Self { line: None, problem: problem.to_string() }
    }

    pub fn in_file(self, path: &Path) -> Error {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        Error::Config(format!("{}{line}: {}", path.display(), self.problem))
    }
}
