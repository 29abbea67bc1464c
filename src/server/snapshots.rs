//! The folder of suspended streams and rooms' talks, which replicas may share.

use std::convert::Infallible;
use std::fs::{self, DirEntry};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;
use tracing::warn;

use super::refusal::{Code, Refusal};
use crate::support::{digest, whole_file};
use crate::{Error, Result};

const LONGEST_BETWEEN_SWEEPS: Duration = Duration::from_secs(30);

/// The files of one kind in that folder.
pub(super) struct SnapshotDir {
    folder: PathBuf,
    /// They all have this prefix, including those being written or read. Files without it are never removed.
    prefix: &'static str,
    lifetime: Duration,
}

impl SnapshotDir {
    pub fn open(folder: &Path, prefix: &'static str, lifetime: Duration) -> Result<Self> {
        let dir = Self { folder: folder.into(), prefix, lifetime };
        fs::create_dir_all(folder)
            .and_then(|()| dir.begin())
            .map_err(|error| dir.unwritable(error))?;
        Ok(dir)
    }

    pub fn put(&self, token: &str, bytes: &[u8]) -> Result<()> {
        let write = |mut file: NamedTempFile| {
            file.write_all(bytes)?;
            whole_file::finish(file, &self.path(token))
        };
        self.begin().and_then(write).map_err(|error| self.unwritable(error))
    }

    /// Restores a stream and removes its file. If several replicas try at once, only one gets the
    /// stream. The file stays if `restore` fails.
    pub fn take<T>(
        &self,
        token: &str,
        restore: impl FnOnce(&[u8]) -> Result<T, Refusal>,
    ) -> Result<Option<T>, Refusal> {
        let (path, taken) = (self.path(token), self.path(token).with_extension("taken"));
        let unreadable = |error| {
            Code::Internal.because(format_args!("the saved stream cannot be read: {error}"))
        };
        match fs::rename(&path, &taken) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            renamed => renamed.map_err(unreadable)?,
        }
        let restored = (!self.has_expired(&taken))
            .then(|| restore(&fs::read(&taken).map_err(unreadable)?))
            .transpose();
        // If either fails, a sweep removes the file.
        if restored.is_ok() { fs::remove_file(&taken) } else { fs::rename(&taken, &path) }.ok();
        restored
    }

    pub async fn keep_sweeping(&self) -> Infallible {
        loop {
            if let Err(error) = tokio::task::block_in_place(|| self.sweep()) {
                warn!("{}: {error}", self.folder.display());
            }
            tokio::time::sleep(self.lifetime.min(LONGEST_BETWEEN_SWEEPS)).await;
        }
    }

    fn sweep(&self) -> io::Result<()> {
        let is_ours =
            |entry: &DirEntry| entry.file_name().to_string_lossy().starts_with(self.prefix);
        for entry in fs::read_dir(&self.folder)?.flatten().filter(is_ours) {
            if self.has_expired(&entry.path()) {
                // Another replica may have removed it already.
                fs::remove_file(entry.path()).ok();
            }
        }
        Ok(())
    }

    pub fn has_expired(&self, path: &Path) -> bool {
        let written = fs::metadata(path).and_then(|metadata| metadata.modified());
        written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > self.lifetime))
    }

    /// A file is named by the hash of its token or room, so that listing the folder does not reveal tokens.
    pub fn path(&self, key: &str) -> PathBuf {
        self.folder.join(self.prefix.to_owned() + &digest::hex(&Sha256::digest(key)))
    }

    /// Creates a temporary file in the folder, which only its owner can read.
    pub fn begin(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::with_prefix_in(self.prefix, &self.folder)
    }

    fn unwritable(&self, error: io::Error) -> Error {
        Error::Config(format!(
            "{} cannot be written ({error}); check serve.snapshot_dir",
            self.folder.display()
        ))
    }
}
