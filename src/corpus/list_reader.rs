//! What the readers of manifests and of Kaldi's data folders share.

use std::path::{Path, PathBuf};

use crate::support::paths::{normalise, with_home};
use crate::support::text_file;
use crate::{Error, Result};

/// Reads lists of recordings whose paths are relative to `folder`.
pub(crate) struct ListReader<'a> {
    pub folder: &'a Path,
    pub allows_commands: bool,
}

impl ListReader<'_> {
    /// Resolves a path that is written in a list. It is normally relative to the list. If no such
    /// file exists, other readings are tried, because Kaldi's and NeMo's recipes write paths
    /// relative to where they run, and Windows writes backslashes.
    pub(super) fn locate(&self, list: &Path, written: &str) -> PathBuf {
        let beside =
            |path: &str| normalise(&list.with_file_name("").join(with_home(path.as_ref())));
        let slashed = written.replace('\\', "/");
        let mut candidates =
            vec![beside(written), beside(&slashed), normalise(Path::new(&slashed))];
        candidates.dedup();
        let is_unambiguous = candidates.len() == 1;
        let found =
            candidates.iter().position(|path| is_unambiguous || self.folder.join(path).exists());
        candidates.swap_remove(found.unwrap_or(0))
    }
}

/// Calls `parse` for each line of a list that is not empty.
pub(super) fn for_each_line(
    path: &Path,
    parse: impl FnMut(&str) -> Result<(), String>,
) -> Result<()> {
    let text = text_file::read_list(path).map_err(|error| Error::input(path.display(), error))?;
    for_each_line_of(path, &text, parse)
}

/// The same for a `text` that has been read already.
pub(super) fn for_each_line_of(
    path: &Path,
    text: &str,
    mut parse: impl FnMut(&str) -> Result<(), String>,
) -> Result<()> {
    for (line, number) in text_file::lines(text).map(str::trim).zip(1..) {
        if !line.is_empty() {
            let place = |problem| Error::input(format!("{}:{number}", path.display()), problem);
            parse(line).map_err(place)?;
        }
    }
    Ok(())
}
