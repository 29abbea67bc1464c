//! Remembers that a caller's reader has failed.
//!
//! A demuxer takes that for damage, and ffmpeg for the end of its input. Either would give a part of the
//! recording as its whole.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

use crate::{Error, Result};

#[derive(Clone, Default)]
pub(super) struct SourceFailure(Arc<OnceLock<String>>);

struct WatchedSource<R>(R, SourceFailure);

impl SourceFailure {
    pub fn watch<R: Read + Send + 'static>(&self, source: R) -> Box<dyn Read + Send> {
        Box::new(WatchedSource(source, self.clone()))
    }

    pub fn check(&self, name: &str) -> Result<()> {
        self.0
            .get()
            .map_or(Ok(()), |why| Err(Error::input(name, format!("it cannot be read ({why})"))))
    }
}

impl<R: Read> Read for WatchedSource<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(out) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                other => return other.inspect_err(|error| _ = self.1.0.set(error.to_string())),
            }
        }
    }
}
