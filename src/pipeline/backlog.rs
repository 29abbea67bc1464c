//! Backpressure without blocking.
//!
//! Each job takes the next number as it is sent, like a customer at a counter. Its sender has room
//! for more once few enough jobs are left before that number. So senders go on in the order in which
//! they came, and one that stops waiting holds nothing that the others need. The queue has at most
//! `limit` jobs, and beyond those the last few of each sender that is waiting.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};

pub(super) struct Backlog {
    next_number: AtomicU64,
    /// The sender of a job with a lower number than this has room.
    room_below: AtomicU64,
    /// By the number of each sender's last job.
    waiting: Mutex<BTreeMap<u64, Waker>>,
}

impl Backlog {
    pub fn new(limit: usize) -> Self {
        Self { next_number: 0.into(), room_below: (limit as u64).into(), waiting: Mutex::default() }
    }

    /// Counts a job into the queue, and returns its number.
    pub fn enter(&self) -> u64 {
        self.next_number.fetch_add(1, Relaxed)
    }

    /// Counts a job out of the queue.
    pub fn leave(&self) {
        let number = self.room_below.fetch_add(1, Relaxed);
        let waker = self.lock().remove(&number);
        waker.into_iter().for_each(Waker::wake);
    }

    pub fn has_room(&self, number: u64) -> bool {
        number < self.room_below.load(Relaxed)
    }

    pub fn poll_room(&self, number: u64, context: &Context) -> Poll<()> {
        // Under the lock, `leave` has either raised the count already or will find the waker.
        let mut waiting = self.lock();
        if self.has_room(number) {
            return Poll::Ready(());
        }
        waiting.insert(number, context.waker().clone());
        Poll::Pending
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<u64, Waker>> {
        self.waiting.lock().expect("no holder panics")
    }
}
