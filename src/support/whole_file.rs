//! Writing a file so that readers, and other processes that write it too, never see half of it.

use std::path::Path;
use std::{fs, io};

use tempfile::NamedTempFile;

/// Writes `target` atomically, following a symbolic link. A device or a pipe is refused, since a
/// plain file would take its place.
pub(crate) fn write(
    target: &Path,
    fill: impl FnOnce(&mut NamedTempFile) -> io::Result<()>,
) -> io::Result<()> {
    if target.exists() && !target.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let target = &target.canonicalize().unwrap_or(target.into());
    let mut file = begin(target)?;
    fill(&mut file)?;
    finish(file, target)
}

/// Creates a temporary file beside `target`. It is renamed by [`finish`], and otherwise removed.
pub(crate) fn begin(target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // It is opened like any other file, so that the umask decides who can read it.
    tempfile::Builder::new().suffix(".partial").make_in(folder, |path| fs::File::create_new(path))
}

pub(crate) fn finish(file: NamedTempFile, target: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}

/// Whether `path` stands for something that this process has open, and so cannot be replaced or
/// handed to another process. Not everything below `/dev` does: `/dev/shm` holds plain files.
pub(crate) fn names_open_descriptor(path: &Path) -> bool {
    ["/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/fd"]
        .iter()
        .any(|name| path.starts_with(name))
}
