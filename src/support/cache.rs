//! The folder for converted models and compiled kernels.

use std::env;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use tracing::info;

pub(crate) fn folder() -> PathBuf {
    env::var_os("SAYSO_CACHE_DIR")
        .map(PathBuf::from)
        .unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(env::temp_dir).join("sayso"))
}

/// Waits until no other process holds the lock at `path`, and holds it while the returned file is open.
/// Where there are no locks, two processes only repeat each other's work.
pub(crate) fn lock(path: &Path) -> Option<File> {
    let file = fs::create_dir_all(path.parent()?).and_then(|()| File::create(path)).ok()?;
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        info!("waiting for another process that is preparing the model");
        file.lock().ok()?;
    }
    Some(file)
}
