//! Small helpers for the paths of recordings and lists.

use std::path::{Component, Path, PathBuf};

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)))
}

/// Returns the path without `.` components and doubled slashes.
pub(super) fn normalise(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}
