//! A limit on how many of something there may be at once.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::refusal::{Code, Refusal};

pub(super) type Slot = OwnedSemaphorePermit;

pub(super) struct Slots {
    pub most: usize,
    free: Arc<Semaphore>,
    code: Code,
    what: &'static str,
}

impl Slots {
    pub fn of_server(most: usize, what: &'static str) -> Self {
        Self { most, free: Arc::new(Semaphore::new(most)), code: Code::Overloaded, what }
    }

    pub fn of_key(most: Option<usize>, what: &'static str) -> Self {
        Self {
            code: Code::KeyLimit,
            ..Self::of_server(most.unwrap_or(Semaphore::MAX_PERMITS), what)
        }
    }

    pub fn take(&self) -> Result<Slot, Refusal> {
        let Self { most, free, code, what } = self;
        let holder = if *code == Code::KeyLimit { "this key" } else { "the server" };
        free.clone().try_acquire_owned().map_err(|_| {
            code.because(format_args!("{holder} has its {most} {what}; try again later"))
        })
    }

    pub fn taken(&self) -> usize {
        self.most - self.free.available_permits()
    }
}
