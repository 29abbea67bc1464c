//! Whether there is room for one more stream or viewer.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tracing::warn;

use super::protocol::{Code, Refusal};
use crate::config::ServeConfig;

pub(super) type Slot = OwnedSemaphorePermit;

pub(super) struct Admission {
    pub most_streams: usize,
    most_viewers: usize,
    most_delay: Duration,
    streams: Arc<Semaphore>,
    viewers: Arc<Semaphore>,
    overloaded_until: Mutex<Instant>,
}

impl Admission {
    /// `room` is the number of streams that the devices have memory for.
    pub fn new(config: &ServeConfig, room: usize) -> Self {
        let most_streams = if config.max_streams == 0 { room } else { config.max_streams };
        if most_streams > room {
            warn!("serve.max_streams is {most_streams}, but memory is planned for {room}");
        }
        Self {
            most_streams,
            most_viewers: config.max_viewers,
            most_delay: Duration::from_millis(config.max_delay_ms),
            streams: Arc::new(Semaphore::new(most_streams)),
            viewers: Arc::new(Semaphore::new(config.max_viewers)),
            overloaded_until: Mutex::new(Instant::now()),
        }
    }

    pub fn new_stream(&self) -> Result<Slot, Refusal> {
        if Instant::now() < *self.overloaded_until.lock().expect("no holder panics") {
            return Err(
                Code::Overloaded.because("the server is behind with its streams; try again later")
            );
        }
        self.resumed_stream()
    }

    /// One that has begun is taken even under overload.
    pub fn resumed_stream(&self) -> Result<Slot, Refusal> {
        take(&self.streams, self.most_streams, "streams")
    }

    pub fn viewer(&self) -> Result<Slot, Refusal> {
        take(&self.viewers, self.most_viewers, "viewers")
    }

    /// Takes how late a step's result was. Larger steps have not helped if that is very late.
    pub fn note_delay(&self, delay: Duration) {
        if delay > self.most_delay {
            // The stream's next step may take as long again to show whether it has caught up.
            let mut until = self.overloaded_until.lock().expect("no holder panics");
            *until = (Instant::now() + delay).max(*until);
        }
    }

    pub fn streams(&self) -> usize {
        self.most_streams - self.streams.available_permits()
    }

    pub fn viewers(&self) -> usize {
        self.most_viewers - self.viewers.available_permits()
    }
}

fn take(slots: &Arc<Semaphore>, most: usize, what: &str) -> Result<Slot, Refusal> {
    slots.clone().try_acquire_owned().map_err(|_| {
        Code::Overloaded.because(format_args!("the server has its {most} {what}; try again later"))
    })
}
