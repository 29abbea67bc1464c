//! The folder for converted models and compiled kernels, and whole-or-nothing writes.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

pub(crate) fn folder() -> PathBuf {
    env::var_os("SAYSO_CACHE_DIR")
        .map(PathBuf::from)
        .unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(env::temp_dir).join("sayso"))
}

pub(crate) fn hex(digest: &[u8]) -> String {
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A file name for whatever `identity` describes.
pub(crate) fn key(identity: &str) -> String {
    hex(&Sha256::digest(identity)[..12])
}

/// A file beside `target`, which takes its name at [`finish`] and is otherwise removed. Readers,
/// and other processes that write the same file, never see half of it.
pub(crate) fn begin(target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // Opened like any file, so that the umask decides who can read it.
    tempfile::Builder::new().suffix(".partial").make_in(folder, |path| fs::File::create_new(path))
}

pub(crate) fn finish(file: NamedTempFile, target: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}
