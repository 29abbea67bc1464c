//! Reads files that were joined with `cat` one at a time, and can give their first bytes back.

use std::io::{self, Cursor, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use memchr::memmem;

use super::signature::{FileKind, SIGNATURE_BYTES};

const BYTES_AT_ONCE: usize = 64 << 10;
/// A header is kept until it proves usable, unless it is longer than this.
const MAX_KEPT_BYTES: usize = 64 << 20;

/// It ends where the next file begins. Clones share the position, since a demuxer keeps its reader.
#[derive(Clone)]
pub(super) struct JoinedFiles(Arc<Mutex<JoinedState>>);

struct JoinedState {
    source: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    position: usize,
    /// The bytes of the buffer before this index belong to the present file.
    checked: usize,
    /// Whether the buffer still begins with the source's first byte.
    keeps_all: bool,
    /// The number of bytes that have been read of the present file.
    taken: u64,
    kind: FileKind,
}

impl JoinedFiles {
    pub fn new(source: Box<dyn Read + Send>) -> Self {
        let (buffer, kind) = (Vec::new(), FileKind::Unknown);
        let state = JoinedState {
            source,
            buffer,
            position: 0,
            checked: 0,
            keeps_all: true,
            taken: 0,
            kind,
        };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Returns the next `len` bytes without taking them, or fewer at the source's end.
    pub fn peek(&self, len: usize) -> io::Result<Vec<u8>> {
        let mut state = self.state();
        while state.buffer.len() - state.position < len && state.fill()? {}
        Ok(state.buffer[state.position..].iter().take(len).copied().collect())
    }

    /// Says that a file of this `kind` begins at the next byte.
    pub fn begin(&self, kind: FileKind) {
        let mut state = self.state();
        state.taken = 0;
        (state.kind, state.checked) = (kind, state.buffer.len().min(state.position + 1));
    }

    /// Skips what is left of the present file. Returns whether another follows.
    pub fn skip_to_next(&mut self) -> io::Result<bool> {
        if self.state().kind.magic_of_next().is_none() {
            return Ok(false);
        }
        io::copy(self, &mut io::sink())?;
        self.state().kind = FileKind::Unknown;
        Ok(!self.peek(1)?.is_empty())
    }

    /// Returns all the bytes that have been read, until [`Self::forget_head`] is called.
    pub fn head(&self) -> Vec<u8> {
        let state = self.state();
        if state.keeps_all { state.buffer.clone() } else { Vec::new() }
    }

    pub fn taken(&self) -> u64 {
        self.state().taken
    }

    pub fn forget_head(&self) {
        self.state().keeps_all = false;
    }

    /// Takes the whole source back, if its head is still there.
    pub fn take_rewound(&self) -> Option<Box<dyn Read + Send>> {
        let mut state = self.state();
        let source = std::mem::replace(&mut state.source, Box::new(io::empty()));
        (state.position, state.checked) = (0, 0);
        let whole = Cursor::new(std::mem::take(&mut state.buffer)).chain(source);
        state.keeps_all.then(|| Box::new(whole) as _)
    }

    fn state(&self) -> MutexGuard<'_, JoinedState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for JoinedFiles {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut state = self.state();
        while state.position == state.checked && !out.is_empty() {
            if state.check() {
                break;
            }
            if state.position == state.checked && !state.fill()? {
                state.checked = state.buffer.len();
                break;
            }
        }
        let len = (&state.buffer[state.position..state.checked]).read(out)?;
        state.position += len;
        state.taken += len as u64;
        Ok(len)
    }
}

impl JoinedState {
    /// Reads once from the source, so that a live pipe is not held up. Returns whether that gave anything.
    fn fill(&mut self) -> io::Result<bool> {
        self.keeps_all &= self.buffer.len() < MAX_KEPT_BYTES;
        if !self.keeps_all {
            self.buffer.drain(..self.position);
            (self.checked, self.position) = (self.checked - self.position, 0);
        }
        let mut bytes = [0; BYTES_AT_ONCE];
        let len = self.source.read(&mut bytes)?;
        self.buffer.extend_from_slice(&bytes[..len]);
        Ok(len > 0)
    }

    /// Checks the buffer up to where another file begins, or may. Returns whether one surely does.
    fn check(&mut self) -> bool {
        let Some(magic) = self.kind.magic_of_next() else {
            self.checked = self.buffer.len();
            return false;
        };
        let unchecked = &self.buffer[self.checked..];
        for at in memmem::find_iter(unchecked, magic) {
            let is_next = unchecked[at..].first_chunk::<SIGNATURE_BYTES>();
            let is_next = is_next.map(|head| self.kind.is_next(head));
            if is_next != Some(false) {
                self.checked += at;
                return is_next.is_some();
            }
        }
        let begun = (1..magic.len()).rfind(|&len| unchecked.ends_with(&magic[..len]));
        self.checked = self.buffer.len() - begun.unwrap_or(0);
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Trickle(Cursor<Vec<u8>>, usize);

    impl Read for Trickle {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            self.0.read(&mut out[..self.1])
        }
    }

    #[test]
    fn files_are_parted_at_their_headers_however_the_bytes_arrive() {
        let files = ["RIFF1234WAVE a RIFF that is only audio R", "RIFF5678WAVE and its end: RIFF"];
        for at_once in 1..40 {
            let source = Trickle(Cursor::new(files.concat().into()), at_once);
            let mut joined = JoinedFiles::new(Box::new(source));
            joined.forget_head();
            for (file, has_next) in files.into_iter().zip([true, false]) {
                joined.peek(SIGNATURE_BYTES).unwrap();
                joined.begin(FileKind::Wav);
                assert_eq!(io::read_to_string(&mut joined).unwrap(), file, "{at_once}");
                assert_eq!(joined.skip_to_next().unwrap(), has_next);
            }
        }
    }
}
