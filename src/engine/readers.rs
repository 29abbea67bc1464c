//! Threads that feed many inputs to an engine at once, so that their windows share batches.
//!
//! ```text
//! inputs ─► readers ─► the engine
//!              └─► streams whose audio has ended ─► finishers
//! ```
//!
//! A reader waits while the engine's queue is full, so memory does not depend on the lengths of
//! recordings. It never waits for a result, because a GPU needs thousands of short clips under way.

use std::sync::{Mutex, OnceLock};
use std::thread;

use crossbeam_channel::bounded;

use crate::{Error, Result};

pub(crate) struct ReaderPool {
    readers: usize,
    finishers: usize,
    failure: OnceLock<Error>,
}

impl ReaderPool {
    /// How many ended streams may wait for a finisher. That is enough clips of a second each to keep a
    /// GPU's batches full.
    pub const MAX_WAITING: usize = 4096;

    pub fn new(readers: usize, finishers: usize) -> Self {
        Self { readers, finishers, failure: OnceLock::new() }
    }

    /// Calls `read` for each input, and `finish` for all that `read` hands on, in any order. The first
    /// error from `finish` ends the work.
    pub fn run<I, T: Send>(
        &self,
        inputs: impl Iterator<Item = I> + Send,
        read: impl Fn(I, &dyn Fn(T)) + Sync,
        finish: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        let inputs = Mutex::new(inputs);
        let next_input = || self.goes_on().then(|| inputs.lock().ok()?.next())?;
        let (read, finish) = (&read, &finish);
        thread::scope(|scope| {
            let (sender, ended) = bounded(Self::MAX_WAITING);
            for sender in std::iter::repeat_n(sender, self.readers) {
                // Sending fails only once the finishers have stopped, and then so does the loop.
                let hand_on = move |item| _ = sender.send(item);
                scope.spawn(move || {
                    std::iter::from_fn(next_input).for_each(|input| read(input, &hand_on))
                });
            }
            for ended in std::iter::repeat_n(ended, self.finishers) {
                scope.spawn(move || {
                    let finished =
                        ended.into_iter().take_while(|_| self.goes_on()).try_for_each(finish);
                    finished.or_else(|error| self.failure.set(error)).ok();
                });
            }
        });
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Whether the work is still wanted. A reader should ask now and then within a long input.
    pub fn goes_on(&self) -> bool {
        self.failure.get().is_none()
    }
}
