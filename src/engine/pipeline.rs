//! The threads of the actors, what they pass on, and how their failure reaches the streams.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded, unbounded};

use super::ticket::Ticket;
use super::transfer::Transfer;
use crate::batch::Lane;
use crate::units::ChannelId;
use crate::{Error, Result};

/// A lane on its way to a batch, with something for each of its windows.
pub(super) struct Job<T = Ticket> {
    pub lane: Lane,
    pub tags: Vec<T>,
    /// Lanes that search the same space have the same, and go next to each other in a batch.
    pub group: usize,
    pub transfer: Option<Transfer>,
    pub seat: Option<Seat>,
}

/// How a job enters the queue, which these two ways keep bounded.
#[derive(Clone, Copy)]
pub(super) enum Turn {
    /// Its sender waits for one of a few seats.
    InLine,
    /// Without waiting. A channel has only one such job under way, and one more to close it.
    AtOnce,
}

/// Given up when the job joins a batch.
pub(super) struct Seat(Receiver<()>);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.try_recv().ok();
    }
}

/// One device's actors. Each ends when its input closes, so dropping this stops them all in turn.
pub(super) struct Pipeline {
    /// It has no limit of its own: see [`Turn`].
    jobs: Sender<Job>,
    /// Holds something for each seat that is taken.
    seats: (Sender<()>, Receiver<()>),
    pub actors: Actors,
    pub device: String,
    /// The threads that it takes to decode files as fast as the device transcribes them.
    pub readers: usize,
    /// The live streams that it has memory for.
    pub most_streams: usize,
    /// Whether parking a channel frees anything.
    pub has_own_memory: bool,
    /// The channels that the encoder holds state for.
    pub resident_channels: Arc<AtomicUsize>,
    channels_opened: AtomicU64,
    turnaround_us: AtomicU64,
}

impl Pipeline {
    /// Also returns the queue for its first actor.
    pub fn new(device: String, seats: usize) -> (Self, Receiver<Job>) {
        let (jobs, queue) = unbounded();
        let pipeline = Self {
            jobs,
            seats: bounded(seats),
            actors: Actors::new(),
            device,
            readers: 1,
            most_streams: 1,
            has_own_memory: false,
            resident_channels: Arc::default(),
            channels_opened: AtomicU64::new(0),
            turnaround_us: AtomicU64::new(0),
        };
        (pipeline, queue)
    }

    pub fn new_channel(&self) -> ChannelId {
        ChannelId(self.channels_opened.fetch_add(1, Relaxed))
    }

    pub fn send(&self, mut job: Job, turn: Turn) -> Result<()> {
        // If the actors fail, their jobs are dropped, and so the seats come free.
        if matches!(turn, Turn::InLine) && self.seats.0.send(()).is_ok() {
            job.seat = Some(Seat(self.seats.1.clone()));
        }
        self.jobs.send(job).map_err(|_| self.actors.failure())
    }

    /// The open streams, counted by their references, less the engine's own.
    pub fn streams(self: &Arc<Self>) -> usize {
        Arc::strong_count(self) - 1
    }

    /// Takes the time that a live window was in flight.
    pub fn note_turnaround(&self, time: Duration) {
        self.turnaround_us.store(time.as_micros() as u64, Relaxed);
    }

    /// How long one step of each stream would take, if none shared a batch.
    pub fn time_for_all_streams(self: &Arc<Self>) -> Duration {
        Duration::from_micros(self.turnaround_us.load(Relaxed) * self.streams() as u64)
    }
}

pub(super) struct Actors {
    threads: Vec<JoinHandle<()>>,
    failure: Arc<OnceLock<Error>>,
    /// Closes when the last actor has ended, which an error or a panic in any of them leads to.
    pub stopped: Receiver<Infallible>,
}

impl Actors {
    fn new() -> Self {
        Self { threads: Vec::new(), failure: Arc::default(), stopped: crossbeam_channel::never() }
    }

    /// Actors are spawned from the first to the last. `work` borrows its queues, so that they stay
    /// open until its error is on record.
    pub fn spawn(
        &mut self,
        name: &'static str,
        mut work: impl FnMut() -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (running, stopped) = bounded(0);
        let failure = self.failure.clone();
        let thread = thread::Builder::new().name(format!("sayso-{name}")).spawn(move || {
            let _running = running;
            let crashed =
                |_| Err(Error::Device(format!("the {name} actor has crashed; please report this")));
            // Nothing that it has touched is used again.
            if let Err(error) = catch_unwind(AssertUnwindSafe(&mut work)).unwrap_or_else(crashed) {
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
        let unexplained = || Error::Device("the engine has stopped; please report this".into());
        self.failure.get().cloned().unwrap_or_else(unexplained)
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        self.jobs = bounded(0).0;
        for thread in self.actors.threads.drain(..) {
            thread.join().ok();
        }
    }
}
