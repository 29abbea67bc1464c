//! Messages that have been read before the engine has room for them.
//!
//! A client's pings come behind its audio. So they can only be answered in time if that audio is read,
//! however far ahead it is. The first messages wait in memory, and the others in a temporary file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use axum::body::Bytes;
use tracing::warn;

const BYTES_IN_MEMORY: usize = 256 << 10;
/// This is over five hours in packets of 20 ms.
const MAX_MESSAGES: usize = 1 << 20;

/// Each message has a `Kind`, which stays in memory.
pub(super) struct Spool<Kind> {
    messages: VecDeque<(Kind, SpooledBytes)>,
    bytes_in_memory: usize,
    file: Option<File>,
    /// The file's unread part ends here.
    file_end: u64,
    /// It takes no more once the file is this long, until all of that has been read.
    max_file_bytes: u64,
}

enum SpooledBytes {
    InMemory(Bytes),
    InFile { offset: u64, length: usize },
}

impl<Kind> Spool<Kind> {
    pub fn new(max_file_bytes: u64) -> Self {
        Self {
            messages: VecDeque::new(),
            bytes_in_memory: 0,
            file: None,
            file_end: 0,
            max_file_bytes,
        }
    }

    pub fn is_full(&self) -> bool {
        let is_file_full = self.file_end >= self.max_file_bytes;
        (is_file_full && self.bytes_in_memory >= BYTES_IN_MEMORY)
            || self.messages.len() >= MAX_MESSAGES
    }

    pub fn push(&mut self, kind: Kind, bytes: Bytes) {
        if self.bytes_in_memory >= BYTES_IN_MEMORY && self.file_end < self.max_file_bytes {
            match self.write(&bytes) {
                Ok(place) => return self.messages.push_back((kind, place)),
                Err(error) => {
                    warn!(
                        "a client's audio cannot wait in TMPDIR ({error}), so its pings may be late"
                    );
                    self.max_file_bytes = 0;
                }
            }
        }
        self.bytes_in_memory += bytes.len();
        self.messages.push_back((kind, SpooledBytes::InMemory(bytes)));
    }

    pub fn pop(&mut self) -> io::Result<Option<(Kind, Bytes)>> {
        let Some((kind, place)) = self.messages.pop_front() else { return Ok(None) };
        let bytes = match place {
            SpooledBytes::InMemory(bytes) => {
                self.bytes_in_memory -= bytes.len();
                bytes
            }
            SpooledBytes::InFile { offset, length } => self.read(offset, length)?,
        };
        Ok(Some((kind, bytes)))
    }

    /// This and `read` only copy to and from the system's cache, so they do not hold up a task for long.
    fn write(&mut self, bytes: &[u8]) -> io::Result<SpooledBytes> {
        let (offset, length) = (self.file_end, bytes.len());
        if length == 0 {
            return Ok(SpooledBytes::InMemory(Bytes::new()));
        }
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes))?;
        self.file_end += length as u64;
        Ok(SpooledBytes::InFile { offset, length })
    }

    fn read(&mut self, offset: u64, length: usize) -> io::Result<Bytes> {
        let (file, mut bytes) = (self.file.as_mut().expect("it was written"), vec![0; length]);
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes))?;
        if offset + length as u64 == self.file_end {
            (self.file, self.file_end) = (None, 0);
        }
        Ok(bytes.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_come_back_in_order_and_memory_and_the_file_stay_within_their_limits() {
        const LONGEST: usize = 100_000;
        let (mut random, mut expected) = (fastrand::Rng::with_seed(1), VecDeque::new());
        let (mut spool, mut was_full) = (Spool::new(1 << 20), false);
        for index in 0..3000 {
            was_full |= spool.is_full();
            if !spool.is_full() && random.usize(..100) < [70, 30][index / 100 % 2] {
                let bytes =
                    Bytes::from(vec![index as u8; random.usize(..LONGEST) * random.usize(..2)]);
                expected.push_back((index, bytes.clone()));
                spool.push(index, bytes);
            } else {
                assert!(spool.pop().unwrap() == expected.pop_front(), "{index}");
            }
            assert!(spool.bytes_in_memory < BYTES_IN_MEMORY + LONGEST);
            assert!(spool.file_end < (1 << 20) + LONGEST as u64);
        }
        assert!(was_full);
    }
}
