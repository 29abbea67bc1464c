//! Gathers the windows that are ready into batches.
//!
//! There is no timer. A batch is on offer from its first window, and grows until the scorer takes
//! it, so an idle engine answers at once and a busy one gets full batches.

use std::collections::HashMap;

use crossbeam_channel::{Receiver, Sender, select_biased};

use super::pipeline::Job;
use super::transfer::Transfer;
use crate::batch::Batch;
use crate::units::ChannelId;

pub(super) struct Work<T> {
    pub batch: Batch,
    /// For each window of the batch.
    pub tags: Vec<T>,
    pub transfers: Vec<Transfer>,
}

struct Draft<T> {
    jobs: Vec<Job<T>>,
    places: HashMap<ChannelId, usize>,
    transfers: Vec<Transfer>,
    frames: usize,
}

/// `batches` must have no capacity. A batch is full once it has `full_frames`.
pub(super) fn run<T>(jobs: &Receiver<Job<T>>, batches: &Sender<Work<T>>, full_frames: usize) {
    let (mut draft, no_jobs) = (Draft::new(), crossbeam_channel::never());
    loop {
        let job = if draft.jobs.is_empty() {
            jobs.recv()
        } else {
            select_biased! {
                recv(if draft.frames < full_frames { jobs } else { &no_jobs }) -> job => job,
                send(batches, std::mem::replace(&mut draft, Draft::new()).finish()) -> sent => match sent {
                    Ok(()) => continue,
                    Err(_) => return,
                },
            }
        };
        // The queue closes only when every stream is gone, so nobody waits for the draft.
        let Ok(job) = job else { return };
        draft.add(job);
    }
}

impl<T> Draft<T> {
    fn new() -> Self {
        Self { jobs: Vec::new(), places: HashMap::new(), transfers: Vec::new(), frames: 0 }
    }

    fn add(&mut self, mut job: Job<T>) {
        job.seat = None;
        self.transfers.extend(job.transfer.take());
        self.frames += job.lane.windows.iter().map(|window| window.signal.frames()).sum::<usize>();
        let place = *self.places.entry(job.lane.channel).or_insert(self.jobs.len());
        match self.jobs.get_mut(place) {
            Some(earlier) => {
                earlier.lane.windows.extend(job.lane.windows);
                earlier.lane.closes = job.lane.closes;
                earlier.tags.extend(job.tags);
            }
            None => self.jobs.push(job),
        }
    }

    fn finish(mut self) -> Work<T> {
        self.jobs.sort_by_key(|job| job.group);
        let (lanes, tags): (_, Vec<_>) =
            self.jobs.into_iter().map(|job| (job.lane, job.tags)).unzip();
        let tags = tags.into_iter().flatten().collect();
        Work { batch: Batch { lanes }, tags, transfers: self.transfers }
    }
}
