//! The folder for converted models and compiled kernels.

use std::env;
use std::path::PathBuf;

pub(crate) fn folder() -> PathBuf {
    env::var_os("SAYSO_CACHE_DIR")
        .map(PathBuf::from)
        .unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(env::temp_dir).join("sayso"))
}
