//! Shares spare time among the channels that wait for it.
//!
//! Each channel has a count of the frames that it has been given, and the job that leaves its count
//! lowest goes first. So short recordings come before long ones. Once a channel has had its head
//! start, its count is never behind that of the last job served. So long recordings take equal turns,
//! however long each has been running.

use std::collections::BTreeMap;

/// This is 30 s.
const HEAD_START_FRAMES: u64 = 375;

pub(super) struct FairQueue<T> {
    /// By their channels' counts after them, and then in the order of their arrival.
    jobs: BTreeMap<(u64, u64), T>,
    arrivals: u64,
    /// The highest count that has been served.
    served: u64,
}

impl<T> FairQueue<T> {
    pub fn new() -> Self {
        Self { jobs: BTreeMap::new(), arrivals: 0, served: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Takes a job of so many `frames` from a channel with this `count`, and returns its new count. That
    /// never falls, so a channel's jobs stay in order.
    pub fn push(&mut self, job: T, frames: usize, count: u64) -> u64 {
        let before = if count < HEAD_START_FRAMES { count } else { count.max(self.served) };
        self.arrivals += 1;
        self.jobs.insert((before + frames as u64, self.arrivals), job);
        before + frames as u64
    }

    /// Returns the job whose turn it is, if it is `wanted`.
    pub fn pop_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let first = self.jobs.first_entry().filter(|first| wanted(first.get()))?;
        self.served = self.served.max(first.key().0);
        Some(first.remove())
    }

    pub fn first(&self) -> Option<&T> {
        self.jobs.values().next()
    }

    /// Takes jobs out of turn, in their order.
    pub fn extract(&mut self, wanted: impl Fn(&T) -> bool) -> Vec<T> {
        self.jobs.extract_if(.., |_, job| wanted(job)).map(|entry| entry.1).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Serves so many `jobs` of channels that always have one waiting, and returns each one's frames.
    fn serve(
        queue: &mut FairQueue<usize>,
        channels: &mut [(usize, u64)],
        jobs: usize,
    ) -> [usize; 3] {
        let mut frames = [0; 3];
        for _ in 0..jobs {
            let index = queue.pop_if(|_| true).unwrap();
            let (size, count) = &mut channels[index];
            frames[index] += *size;
            *count = queue.push(index, *size, *count);
        }
        frames
    }

    #[test]
    fn a_newcomer_has_a_head_start_and_then_an_equal_share() {
        let (mut queue, mut channels) = (FairQueue::new(), [(400, 0), (40, 0), (25, 0)]);
        (0..2).for_each(|index| channels[index].1 = queue.push(index, channels[index].0, 0));
        let [long, short, _] = serve(&mut queue, &mut channels, 1100);
        assert!(long.abs_diff(short) <= 400, "{long} {short}");

        channels[2].1 = queue.push(2, 25, 0);
        assert_eq!(serve(&mut queue, &mut channels, 15), [0, 0, 375]);
        let shares = serve(&mut queue, &mut channels, 540);
        assert!(shares.iter().all(|share| share.abs_diff(8000) <= 400), "{shares:?}");
    }
}
