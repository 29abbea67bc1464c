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

use std::sync::{Mutex, OnceLock};
use std::thread;

use futures_util::{StreamExt, TryStreamExt};
use pollster::block_on;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use crate::{Error, Result};

/// A stepped stream has only one window in a batch, so many must be driven at once. But each holds its
/// saved state on the device meanwhile.
const STEPPED_PER_READER: usize = 32;

pub(crate) struct ReaderPool {
    readers: usize,
    finishers: usize,
    stepped: Semaphore,
    failure: OnceLock<Error>,
    stop: CancellationToken,
}

impl ReaderPool {
    /// How many ended streams may be unfinished. That is enough clips of a second each to keep a GPU's
    /// batches full.
    pub const MAX_WAITING: usize = 4096;

    pub fn new(readers: usize, finishers: usize) -> Self {
        let stepped = Semaphore::new(STEPPED_PER_READER * readers);
        let (failure, stop) = (OnceLock::new(), CancellationToken::new());
        Self { readers, finishers: finishers.max(1), stepped, failure, stop }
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
        let readers = inputs.size_hint().1.map_or(self.readers, |count| count.min(self.readers));
        let inputs = Mutex::new(inputs);
        let next_input = || self.goes_on().then(|| inputs.lock().ok()?.next())?;
        let (read, finish) = (&read, &finish);
        thread::scope(|scope| {
            let (sender, ended) = async_channel::bounded(self.finishers);
            for sender in std::iter::repeat_n(sender, readers) {
                // Sending fails only once the finishers have stopped, and then so does the loop.
                let hand_on = move |item| _ = sender.send_blocking(item);
                scope.spawn(move || {
                    std::iter::from_fn(next_input).for_each(|input| read(input, &hand_on))
                });
            }
            for ended in std::iter::repeat_n(ended, self.finishers) {
                scope.spawn(move || {
                    let share = Self::MAX_WAITING.div_ceil(self.finishers);
                    let finishing = ended.map(Ok).try_for_each_concurrent(share, |it| finish(it));
                    if let Some(Err(error)) = block_on(self.stop.run_until_cancelled(finishing)) {
                        self.failure.get_or_init(|| error);
                        self.stop.cancel();
                    }
                });
            }
        });
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Whether the work is still wanted. A reader should ask now and then within a long input.
    pub fn goes_on(&self) -> bool {
        !self.stop.is_cancelled()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_ends_the_work_of_every_finisher() {
        let finish = async |input: usize| match input {
            99 => Err(Error::Cancelled),
            _ => std::future::pending().await,
        };
        let outcome = ReaderPool::new(2, 4).run(0..100, |input, hand_on| hand_on(input), finish);
        assert!(matches!(outcome, Err(Error::Cancelled)));
    }
}
