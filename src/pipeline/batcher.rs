//! Gathers the jobs that are ready into batches.
//!
//! There is no timer. A batch is on offer from its first window, and grows until the encoder takes
//! it, so an idle engine answers at once and a busy one gets full batches. Each model has a batch of
//! its own, and the oldest is offered first.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_channel::{Receiver, Sender, never, select_biased};
use rustc_hash::FxHashMap;

use super::Stages;
use super::backlog::Backlog;
use super::job::Job;
use crate::support::units::ChannelId;

/// Jobs for one pair of stages, with at most one for each channel.
pub(super) type JobBatch = (Arc<dyn Stages>, Vec<Job>);

struct Draft {
    stages: Arc<dyn Stages>,
    jobs: Vec<Job>,
    /// The index of each channel's job.
    indices: FxHashMap<ChannelId, usize>,
    frames: usize,
}

/// Runs until `jobs` closes. `batches` must have no capacity, so that a batch is finished only when
/// the encoder is ready for it.
pub(super) fn run(
    jobs: &Receiver<(Arc<dyn Stages>, Job)>,
    backlog: &Backlog,
    batches: &Sender<JobBatch>,
) {
    let (mut drafts, no_jobs) = (VecDeque::<Draft>::new(), never());
    loop {
        let received = if drafts.is_empty() {
            jobs.recv()
        } else {
            select_biased! {
                recv(if drafts.iter().any(Draft::is_full) { &no_jobs } else { jobs }) -> job => job,
                send(batches, drafts.pop_front().expect("there is a draft").finish()) -> sent => match sent {
                    Ok(()) => continue,
                    Err(_) => return,
                },
            }
        };
        // The queue closes only when every channel is gone, so nobody waits for the drafts.
        let Ok((stages, job)) = received else { return };
        backlog.leave();
        match drafts.iter_mut().find(|draft| Arc::ptr_eq(&draft.stages, &stages)) {
            Some(draft) => draft.add(job),
            None => drafts.push_back(Draft::new(stages, job)),
        }
    }
}

impl Draft {
    fn new(stages: Arc<dyn Stages>, first: Job) -> Self {
        let mut draft = Self { stages, jobs: Vec::new(), indices: FxHashMap::default(), frames: 0 };
        draft.add(first);
        draft
    }

    fn is_full(&self) -> bool {
        self.frames >= self.stages.batch_frames()
    }

    fn add(&mut self, job: Job) {
        self.frames += job.frames();
        let index = *self.indices.entry(job.link.id).or_insert(self.jobs.len());
        match self.jobs.get_mut(index) {
            Some(earlier) => earlier.append(job),
            None => self.jobs.push(job),
        }
    }

    fn finish(mut self) -> JobBatch {
        for job in self.jobs.iter_mut().filter(|job| job.link.is_abandoned.load(Relaxed)) {
            job.windows.clear();
            job.transfer = None;
        }
        // Lanes that search the same space go next to each other, so that they share launches.
        self.jobs.sort_by_key(|job| Arc::as_ptr(&job.link.space).addr());
        (self.stages, self.jobs)
    }
}
