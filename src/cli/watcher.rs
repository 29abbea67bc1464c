//! Lets a command that has no async runtime wait for a stream and for other sources at once.

use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use crossbeam_channel::{Receiver, Select, Sender, bounded};

use crate::AsyncStream;

/// Turns a stream's progress into a message that a [`Select`] can wait for.
pub(super) struct StreamWatcher {
    waker: Waker,
    wakes: Receiver<()>,
}

struct WakeSender(Sender<()>);

impl Wake for WakeSender {
    fn wake(self: Arc<Self>) {
        // One pending message is enough to wake the waiter, so a full channel is not an error.
        self.0.try_send(()).ok();
    }
}

impl StreamWatcher {
    pub fn new() -> Self {
        let (sender, wakes) = bounded(1);
        Self { waker: Arc::new(WakeSender(sender)).into(), wakes }
    }

    /// Returns a `Select` that is ready when the stream's `try_next` has something to do.
    pub fn watch(&self, stream: &mut AsyncStream) -> Select<'_> {
        self.wakes.try_recv().ok();
        if stream.poll_progress(&mut Context::from_waker(&self.waker)).is_ready() {
            self.waker.wake_by_ref();
        }
        let mut select = Select::new();
        select.recv(&self.wakes);
        select
    }
}
