//! The error that the readers of resource files share.

use std::fmt::Display;
use std::path::Path;

use crate::Error;

/// What is wrong in a user's file.
#[derive(Debug)]
pub(super) struct Flaw {
    line: Option<usize>,
    pub problem: String,
}

impl Flaw {
    pub fn at(line: usize, problem: impl Display) -> Self {
        Self { line: Some(line), problem: problem.to_string() }
    }

    pub fn whole(problem: impl Display) -> Self {
        Self { line: None, problem: problem.to_string() }
    }

    pub fn in_file(self, path: &Path) -> Error {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        Error::Config(format!("{}{line}: {}", path.display(), self.problem))
    }
}
