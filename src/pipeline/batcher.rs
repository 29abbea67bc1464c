//! Gathers the jobs that are ready into batches.
//!
//! There is no timer. A batch is on offer from its first window, and grows until the encoder takes
//! it, so an idle engine answers at once and a busy one gets full batches. Each model has a batch of
//! its own, and the oldest is offered first.
//!
//! Jobs that only use spare time wait in a [`FairQueue`] instead. They are chosen at the last moment,
//! and make a batch when there is no other. If there always is one, they join every second batch, or have
//! that to themselves if it is for another model.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crossbeam_channel::{Receiver, Sender, never, select_biased};
use rustc_hash::FxHashMap;

use super::Stages;
use super::backlog::Backlog;
use super::fair_queue::FairQueue;
use super::job::Job;
use crate::support::units::ChannelId;

/// Jobs for one pair of stages, with at most one for each channel.
pub(super) type JobBatch = (Arc<dyn Stages>, Vec<Job>);
pub(super) type StagedJob = (Arc<dyn Stages>, Job);

struct Batcher<'a> {
    backlog: &'a Backlog,
    drafts: VecDeque<Draft>,
    spare: FairQueue<StagedJob>,
    /// The most frames of spare jobs in a batch. One job may be longer.
    spare_frames: usize,
    /// Whether they had their turn in the last batch.
    has_served_spare: bool,
}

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
    jobs: &Receiver<StagedJob>,
    backlog: &Backlog,
    batches: &Sender<JobBatch>,
    spare_frames: usize,
) {
    let (drafts, spare, no_jobs) = (VecDeque::new(), FairQueue::new(), never());
    let mut batcher = Batcher { backlog, drafts, spare, spare_frames, has_served_spare: false };
    loop {
        let received = if batcher.drafts.is_empty() && batcher.spare.is_empty() {
            jobs.recv()
        } else {
            select_biased! {
                recv(if batcher.drafts.iter().any(Draft::is_full) { &no_jobs } else { jobs }) -> job => job,
                send(batches, batcher.next_batch()) -> sent => match sent {
                    Ok(()) => continue,
                    Err(_) => return,
                },
            }
        };
        // The queue closes only when every channel is gone, so nobody waits for the drafts.
        let Ok((stages, job)) = received else { return };
        batcher.add(stages, job);
    }
}

impl Batcher<'_> {
    fn add(&mut self, stages: Arc<dyn Stages>, job: Job) {
        if !job.is_spare {
            return self.add_to_draft(stages, job);
        }
        let (link, frames) = (job.link.clone(), job.frames());
        let count = self.spare.push((stages, job), frames, link.spare_frames.load(Relaxed));
        link.spare_frames.store(count, Relaxed);
    }

    fn add_to_draft(&mut self, stages: Arc<dyn Stages>, job: Job) {
        self.backlog.leave();
        let index = self.drafts.iter().position(|draft| Arc::ptr_eq(&draft.stages, &stages));
        let index = index.unwrap_or_else(|| {
            self.drafts.push_back(Draft::new(stages));
            self.drafts.len() - 1
        });
        self.drafts[index].add(job);
    }

    /// There must be a job.
    fn next_batch(&mut self) -> JobBatch {
        let takes_spare = self.drafts.is_empty() || !self.has_served_spare;
        let spare_stages = self.spare.first().filter(|_| takes_spare).map(|(stages, _)| stages);
        let is_next =
            |stages| self.drafts.front().is_some_and(|draft| Arc::ptr_eq(&draft.stages, stages));
        let mut draft = match spare_stages.filter(|stages| !is_next(stages)) {
            Some(stages) => Draft::new(stages.clone()),
            None => self.drafts.pop_front().expect("there is a job"),
        };
        let (most, mut frames) = (self.spare_frames.min(draft.stages.batch_frames()), 0);
        while takes_spare
            && let Some((_, job)) = self.spare.pop_if(|(stages, job)| {
                Arc::ptr_eq(stages, &draft.stages) && (frames == 0 || frames + job.frames() <= most)
            })
        {
            self.backlog.leave();
            frames += job.frames();
            draft.add(job);
        }
        self.has_served_spare = takes_spare;
        // A dropped channel is closed without waiting for its turn, and its other jobs are forgotten.
        let is_dropped = |job: &Job| job.closes && job.link.is_abandoned.load(Relaxed);
        for (stages, last) in self.spare.extract(|(_, job)| is_dropped(job)) {
            let earlier = self.spare.extract(|(_, job)| job.link.id == last.link.id);
            earlier.iter().for_each(|_| self.backlog.leave());
            self.add_to_draft(stages, last);
        }
        draft.finish()
    }
}

impl Draft {
    fn new(stages: Arc<dyn Stages>) -> Self {
        Self { stages, jobs: Vec::new(), indices: FxHashMap::default(), frames: 0 }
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
