//! Whether there is room for one more stream, viewer or upload.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tracing::warn;

use super::refusal::{Code, Refusal};
use crate::config::ServeConfig;

pub(super) type Slot = OwnedSemaphorePermit;

pub(super) struct Admission {
    most_delay: Duration,
    pub streams: Slots,
    pub viewers: Slots,
    pub uploads: Slots,
    overloaded_until: Mutex<Instant>,
}

pub(super) struct Slots {
    pub most: usize,
    free: Arc<Semaphore>,
    what: &'static str,
}

impl Admission {
    /// `room` is the number of streams that the devices have memory for.
    pub fn new(config: &ServeConfig, room: usize) -> Self {
        let most_streams = if config.max_streams == 0 { room } else { config.max_streams };
        if most_streams > room {
            warn!("serve.max_streams is {most_streams}, but memory is planned for {room}");
        }
        Self {
            most_delay: Duration::from_millis(config.max_delay_ms),
            streams: Slots::new(most_streams, "streams"),
            viewers: Slots::new(config.max_viewers, "viewers"),
            uploads: Slots::new(config.max_uploads, "uploads"),
            overloaded_until: Mutex::new(Instant::now()),
        }
    }

    /// Takes a slot for a new stream, unless the server is overloaded. A resumed stream skips this
    /// check, and takes its slot directly.
    pub fn new_stream(&self) -> Result<Slot, Refusal> {
        if Instant::now() < *self.overloaded_until.lock().expect("no holder panics") {
            return Err(
                Code::Overloaded.because("the server is behind with its streams; try again later")
            );
        }
        self.streams.take()
    }

    /// Records how late a step's result was. If it was very late, larger steps have not helped, so
    /// new streams are refused for a while.
    pub fn note_delay(&self, delay: Duration) {
        if delay > self.most_delay {
            // The stream's next step may take as long again to show whether it has caught up.
            let mut until = self.overloaded_until.lock().expect("no holder panics");
            *until = (Instant::now() + delay).max(*until);
        }
    }
}

impl Slots {
    fn new(most: usize, what: &'static str) -> Self {
        Self { most, free: Arc::new(Semaphore::new(most)), what }
    }

    pub fn take(&self) -> Result<Slot, Refusal> {
        let Self { most, free, what } = self;
        free.clone().try_acquire_owned().map_err(|_| {
            Code::Overloaded
                .because(format_args!("the server has its {most} {what}; try again later"))
        })
    }

    pub fn taken(&self) -> usize {
        self.most - self.free.available_permits()
    }
}
