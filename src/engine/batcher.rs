//! Gathers the windows that are ready into batches.
//!
//! There is no timer. A batch is on offer from its first window, and grows until the scorer takes
//! it, so an idle engine answers at once and a busy one gets full batches.

use std::collections::HashMap;

use crossbeam_channel::{Receiver, Sender, select_biased};

use super::pipeline::Job;
use crate::batch::Batch;
use crate::units::ChannelId;

/// A batch, with the tags of its windows in their order.
pub(super) type Tagged<T> = (Batch, Vec<T>);

struct Draft<T> {
    jobs: Vec<Job<T>>,
    places: HashMap<ChannelId, usize>,
    frames: usize,
}

/// `batches` must have no capacity. A batch is full once it has `full_frames`.
pub(super) fn run<T>(jobs: &Receiver<Job<T>>, batches: &Sender<Tagged<T>>, full_frames: usize) {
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
        Self { jobs: Vec::new(), places: HashMap::new(), frames: 0 }
    }

    fn add(&mut self, job: Job<T>) {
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

    fn finish(self) -> Tagged<T> {
        let (lanes, tags): (_, Vec<_>) =
            self.jobs.into_iter().map(|job| (job.lane, job.tags)).unzip();
        (Batch { lanes }, tags.into_iter().flatten().collect())
    }
}
