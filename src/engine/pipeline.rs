//! The threads of the actors, what they pass on, and how their failure reaches the streams.

use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};

use crossbeam_channel::{Receiver, Sender, bounded};

use super::ticket::Ticket;
use crate::batch::Lane;
use crate::{Error, Result};

/// A lane on its way to a batch, with something for each of its windows.
pub(super) struct Job<T = Ticket> {
    pub lane: Lane,
    pub tags: Vec<T>,
}

/// Running actors. Each ends when its input closes, so dropping this stops them all in turn.
pub(super) struct Pipeline {
    pub jobs: Sender<Job>,
    pub actors: Actors,
    pub device: String,
    /// The threads that it takes to decode files as fast as the device transcribes them.
    pub readers: usize,
}

pub(super) struct Actors {
    threads: Vec<JoinHandle<()>>,
    failure: Arc<OnceLock<Error>>,
    /// Closes when the last actor has ended, which an error or a panic in any of them leads to.
    pub stopped: Receiver<Infallible>,
}

impl Actors {
    pub fn new() -> Self {
        Self { threads: Vec::new(), failure: Arc::default(), stopped: crossbeam_channel::never() }
    }

    /// Actors are spawned from the first to the last. `work` borrows its queues, so that they stay
    /// open until its error is on record.
    pub fn spawn(
        &mut self,
        name: &str,
        mut work: impl FnMut() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (running, stopped) = bounded(0);
        let failure = self.failure.clone();
        let thread = thread::Builder::new().name(format!("sayso-{name}")).spawn(move || {
            let _running = running;
            if let Err(error) = work() {
                failure.set(error).ok();
            }
        });
        self.threads.push(
            thread.map_err(|error| Error::Device(format!("a thread cannot start ({error})")))?,
        );
        self.stopped = stopped;
        Ok(())
    }

    /// Why a queue to or from the actors has closed.
    pub fn failure(&self) -> Error {
        let panicked = || Error::Device("the engine has crashed; please report this".into());
        self.failure.get().cloned().unwrap_or_else(panicked)
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.jobs = bounded(0).0;
        for thread in self.actors.threads.drain(..) {
            // A panic has been printed, and reported to the streams.
            thread.join().ok();
        }
    }
}
