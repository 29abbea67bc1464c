//! Hashes and stamps that identify content.

use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::UNIX_EPOCH;

use sha2::{Digest, Sha256};

pub(crate) fn hex(digest: &[u8]) -> String {
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Returns a file name for whatever `identity` describes. Batch jobs store these, so the hash must
/// not change.
pub(crate) fn key(identity: &str) -> String {
    hex(&Sha256::digest(identity)[..12])
}

/// A file's length and time of change, which stand for content that would take too long to read.
pub(crate) type FileStamp = (u64, Option<(u64, u32)>);

pub(crate) fn stamp(file: &Metadata) -> FileStamp {
    let changed = file.modified().ok().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
    (file.len(), changed.map(|time| (time.as_secs(), time.subsec_nanos())))
}

/// Gives all of a file to a hash's `update`.
pub(crate) fn feed(path: &Path, mut update: impl FnMut(&[u8])) -> io::Result<()> {
    let mut file = BufReader::with_capacity(1 << 20, File::open(path)?);
    while let bytes @ [_, ..] = file.fill_buf()? {
        let len = bytes.len();
        update(bytes);
        file.consume(len);
    }
    Ok(())
}
