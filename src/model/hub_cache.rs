//! The Hugging Face cache, which Python's libraries share. A file is stored under its hash in `blobs`, and
//! linked to under its name in `snapshots`.

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::download::HubFile;
use crate::support::{cache, digest, whole_file};

/// One repository's part of it, at one revision.
pub(super) struct HubCache<'a> {
    folder: PathBuf,
    locks: PathBuf,
    revision: &'a str,
}

pub(super) fn is_offline() -> bool {
    let value = env::var("HF_HUB_OFFLINE").unwrap_or_default();
    ["1", "on", "yes", "true"].iter().any(|yes| value.eq_ignore_ascii_case(yes))
}

/// Returns the token of `HF_TOKEN`, or else the one that `hf auth login` has stored.
pub(super) fn token() -> Option<String> {
    let path = variable("HF_TOKEN_PATH").unwrap_or_else(|| home().join("token"));
    let token = env::var("HF_TOKEN").ok().or_else(|| fs::read_to_string(path).ok())?;
    Some(token.trim().to_string()).filter(|token| !token.is_empty())
}

pub(super) fn sha256(path: &Path) -> io::Result<String> {
    let mut hash = Sha256::new();
    digest::feed(path, |bytes| hash.update(bytes))?;
    Ok(digest::hex(&hash.finalize()))
}

impl<'a> HubCache<'a> {
    pub fn new(repository: &str, revision: &'a str) -> Self {
        let root = variable("HF_HUB_CACHE").or_else(|| variable("HUGGINGFACE_HUB_CACHE"));
        let root = root.unwrap_or_else(|| home().join("hub"));
        let name = format!("models--{}", repository.replace('/', "--"));
        Self { folder: root.join(&name), locks: root.join(".locks").join(name), revision }
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.reference()).unwrap_or(self.revision.into());
        Some(self.snapshot(commit.trim(), name)).filter(|path| path.exists())
    }

    /// Waits until no other process is downloading the file.
    pub fn lock(&self, file: &HubFile) -> Option<File> {
        cache::lock(&self.locks.join(format!("{}.lock", file.etag)))
    }

    pub fn blob(&self, file: &HubFile) -> io::Result<PathBuf> {
        let blobs = self.folder.join("blobs");
        fs::create_dir_all(&blobs).map(|()| blobs.join(&file.etag))
    }

    /// Gives the file's blob its `name`, and returns that path.
    pub fn link(&self, file: &HubFile, name: &str) -> io::Result<PathBuf> {
        let path = self.snapshot(&file.commit, name);
        fs::create_dir_all(path.with_file_name(""))?;
        if path.canonicalize().ok() != self.blob(file)?.canonicalize().ok() {
            fs::remove_file(&path).ok();
            #[cfg(unix)]
            std::os::unix::fs::symlink(Path::new("../../blobs").join(&file.etag), &path)
                .or_else(|_| fs::copy(self.blob(file)?, &path).map(drop))?;
            #[cfg(not(unix))]
            fs::hard_link(self.blob(file)?, &path)?;
        }
        if file.commit != self.revision {
            whole_file::write(&self.reference(), |out| out.write_all(file.commit.as_bytes()))?;
        }
        Ok(path)
    }

    fn reference(&self) -> PathBuf {
        self.folder.join("refs").join(self.revision)
    }

    fn snapshot(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(name)
    }
}

fn home() -> PathBuf {
    let cache = || {
        variable("XDG_CACHE_HOME")
            .unwrap_or_else(|| dirs::home_dir().unwrap_or_else(env::temp_dir).join(".cache"))
    };
    variable("HF_HOME").unwrap_or_else(|| cache().join("huggingface"))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
