//! Small helpers for the paths that users write.

use std::path::{Component, Path, PathBuf};

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)))
}

/// Returns the path without `.` components and doubled slashes.
pub(crate) fn normalise(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

/// Replaces a leading `~` with the user's home folder, as a shell would.
pub(crate) fn with_home(path: &Path) -> PathBuf {
    let below = path.strip_prefix("~").ok().zip(dirs::home_dir());
    below.map_or(path.into(), |(below, home)| home.join(below))
}
