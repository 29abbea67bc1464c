//! Threads that feed many inputs to an engine at once, so that their windows share batches.
//!
//! ```text
//! inputs ─► readers ─► the engine
//!              └─► streams whose audio has ended ─► finishers
//! ```
//!
//! A reader waits while the engine's queue is full, so memory does not depend on the lengths of
//! recordings. It never waits for a result, because a GPU needs thousands of short clips under way.
//! For the same reason each finisher waits for many streams at once: any of them may need a second
//! pass, which is another whole trip through the engine.

use std::future::ready;
use std::sync::{Mutex, OnceLock};
use std::thread;

use futures_util::{StreamExt, TryStreamExt};
use pollster::block_on;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{Error, Result};

/// A stepped stream has only one window in a batch, so many must be driven at once. But each holds its
/// saved state on the device meanwhile.
const STEPPED_PER_READER: usize = 32;

pub(crate) struct ReaderPool {
    readers: usize,
    finishers: usize,
    stepped: Semaphore,
    failure: OnceLock<Error>,
}

impl ReaderPool {
    /// How many ended streams may be unfinished. That is enough clips of a second each to keep a GPU's
    /// batches full.
    pub const MAX_WAITING: usize = 4096;

    pub fn new(readers: usize, finishers: usize) -> Self {
        let stepped = Semaphore::new(STEPPED_PER_READER * readers);
        Self { readers, finishers, stepped, failure: OnceLock::new() }
    }

    /// A finisher must hold this while it drives a stream. It waits only if the stream `is_stepped`,
    /// which means that each of its windows waits for the outcome of the one before.
    pub async fn admit(&self, is_stepped: bool) -> Option<SemaphorePermit<'_>> {
        if is_stepped { self.stepped.acquire().await.ok() } else { None }
    }

    /// Calls `read` for each input, and `finish` for all that `read` hands on, in any order. The first
    /// error from `finish` ends the work.
    pub fn run<I, T: Send>(
        &self,
        inputs: impl Iterator<Item = I> + Send,
        read: impl Fn(I, &dyn Fn(T)) + Sync,
        finish: impl AsyncFn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        let inputs = Mutex::new(inputs);
        let next_input = || self.goes_on().then(|| inputs.lock().ok()?.next())?;
        let (read, finish) = (&read, &finish);
        thread::scope(|scope| {
            let (sender, ended) = async_channel::bounded(self.finishers);
            for sender in std::iter::repeat_n(sender, self.readers) {
                // Sending fails only once the finishers have stopped, and then so does the loop.
                let hand_on = move |item| _ = sender.send_blocking(item);
                scope.spawn(move || {
                    std::iter::from_fn(next_input).for_each(|input| read(input, &hand_on))
                });
            }
            for ended in std::iter::repeat_n(ended, self.finishers) {
                scope.spawn(move || {
                    let wanted = ended.take_while(|_| ready(self.goes_on())).map(Ok);
                    let share = Self::MAX_WAITING.div_ceil(self.finishers);
                    let finished = block_on(wanted.try_for_each_concurrent(share, |it| finish(it)));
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
