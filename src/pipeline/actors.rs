//! The three threads of a pipeline, and the queues between them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::{Sender, bounded, unbounded};

use super::Stages;
use super::backlog::Backlog;
use super::batcher::{self, JobBatch, StagedJob};
use super::job::Job;
use super::stages::DecodeTask;
use crate::support::threads::lower_priority;
use crate::{Error, Priority, Result};

/// Each actor ends when its queue closes, so dropping this stops them all in turn.
pub(crate) struct Pipeline {
    /// The [`Backlog`] bounds it.
    jobs: Sender<StagedJob>,
    decode_tasks: Sender<DecodeTask>,
    pub(super) backlog: Arc<Backlog>,
    pub(super) open_channels: AtomicUsize,
    /// How long the latest real-time window was in flight.
    turnaround_us: AtomicU64,
    /// It comes last, so that the queues close before the threads are joined.
    _threads: ActorThreads,
}

struct ActorThreads(Vec<JoinHandle<()>>);

impl Pipeline {
    /// Senders wait once `queued_jobs` are waiting for a batch. Jobs that use spare time add up to
    /// `spare_frames` to a batch.
    pub fn start(priority: Priority, queued_jobs: usize, spare_frames: usize) -> Result<Self> {
        // This comes before the queues, so that it is dropped after them if a thread cannot start.
        let mut threads = ActorThreads(Vec::new());
        let backlog = Arc::new(Backlog::new(queued_jobs));
        let (jobs, for_batcher) = unbounded();
        let (batches, for_encoder) = bounded::<JobBatch>(0);
        let (decode_tasks, for_decoder) = bounded::<DecodeTask>(0);

        let queue = backlog.clone();
        threads.spawn("batcher", priority, move || {
            batcher::run(&for_batcher, &queue, &batches, spare_frames)
        })?;
        let to_decoder = decode_tasks.clone();
        threads.spawn("encoder", priority, move || {
            let mut encoded = for_encoder.iter().filter_map(|(stages, jobs)| stages.encode(jobs));
            encoded.try_for_each(|task| to_decoder.send(task)).ok();
        })?;
        threads
            .spawn("decoder", priority, move || for_decoder.iter().for_each(|decode| decode()))?;
        Ok(Self {
            jobs,
            decode_tasks,
            backlog,
            open_channels: AtomicUsize::new(0),
            turnaround_us: AtomicU64::new(0),
            _threads: threads,
        })
    }

    /// Returns the job's number in the backlog.
    pub(super) fn send(&self, stages: &Arc<dyn Stages>, job: Job) -> u64 {
        let number = self.backlog.enter();
        self.jobs.send((stages.clone(), job)).expect("the batcher outlives its queue");
        number
    }

    /// Gives work straight to the decoder actor, and waits until the actor has taken it.
    pub(super) fn decode(&self, task: DecodeTask) {
        self.decode_tasks.send(task).expect("the decoder outlives its queue");
    }

    pub fn open_channels(&self) -> usize {
        self.open_channels.load(Relaxed)
    }

    pub fn note_turnaround(&self, time: Duration) {
        self.turnaround_us.store(time.as_micros() as u64, Relaxed);
    }

    /// How long one step of every open channel would take, if so many shared each batch.
    pub fn time_for_all_channels(&self, windows_per_step: usize) -> Duration {
        let steps = self.open_channels().div_ceil(windows_per_step);
        Duration::from_micros(self.turnaround_us.load(Relaxed) * steps as u64)
    }
}

impl ActorThreads {
    fn spawn(
        &mut self,
        name: &str,
        priority: Priority,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        let thread = thread::Builder::new().name(format!("sayso-{name}")).spawn(move || {
            if priority == Priority::Background {
                lower_priority();
            }
            work();
        });
        let cannot_start = |error| Error::Device(format!("a thread cannot start ({error})"));
        self.0.push(thread.map_err(cannot_start)?);
        Ok(())
    }
}

impl Drop for ActorThreads {
    fn drop(&mut self) {
        // Under some executors, waking a task can drop it, and the pipeline with it, on an actor.
        if self.0.iter().all(|actor| actor.thread().id() != thread::current().id()) {
            self.0.drain(..).for_each(|actor| _ = actor.join());
        }
    }
}
