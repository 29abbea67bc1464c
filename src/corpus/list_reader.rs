//! What the readers of manifests and of Kaldi's data folders share.

use std::path::{Path, PathBuf};

use super::paths::tidy;
use crate::support::text_file;
use crate::{Error, Result};

/// Where lists are read.
pub(crate) struct Lister<'a> {
    pub folder: &'a Path,
    pub allows_commands: bool,
}

impl Lister<'_> {
    /// A path in a list is relative to the list. Kaldi's and NeMo's recipes write theirs relative to
    /// where they run, and Windows writes backslashes.
    pub(super) fn locate(&self, list: &Path, written: &str) -> PathBuf {
        let beside = |path: &str| tidy(&list.with_file_name("").join(path));
        let slashed = written.replace('\\', "/");
        let mut places = vec![beside(written), beside(&slashed), tidy(Path::new(&slashed))];
        places.dedup();
        let is_sure = places.len() == 1;
        let found = places.iter().position(|path| is_sure || self.folder.join(path).exists());
        places.swap_remove(found.unwrap_or(0))
    }
}

/// Calls `parse` for each line of a list that is not empty.
pub(super) fn for_each_line(
    path: &Path,
    mut parse: impl FnMut(&str) -> Result<(), String>,
) -> Result<()> {
    let text = text_file::read_list(path).map_err(|error| Error::input(path.display(), error))?;
    for (line, number) in text_file::lines(&text).map(str::trim).zip(1..) {
        if !line.is_empty() {
            let place = |problem| Error::input(format!("{}:{number}", path.display()), problem);
            parse(line).map_err(place)?;
        }
    }
    Ok(())
}
