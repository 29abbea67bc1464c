//! Whether there is room for one more stream, viewer or upload.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::accounts::Account;
use super::refusal::{Code, Refusal};
use super::slots::{Slot, Slots};
use crate::config::ServeConfig;

pub(super) struct Admission {
    most_delay: Duration,
    pub streams: Slots,
    pub viewers: Slots,
    pub uploads: Slots,
    overloaded_until: Mutex<Instant>,
    /// The oldest comes first.
    offers: Mutex<VecDeque<Weak<OfferedPermit>>>,
}

/// The right to one stream or upload, under the limits of both the server and a key.
pub(super) struct Permit {
    pub account: Arc<Account>,
    _slots: [Slot; 2],
}

/// The permit of a stream that has no client. It is taken away if another stream needs the room.
pub(super) struct OfferedPermit {
    permit: Mutex<Option<Permit>>,
    pub taken: CancellationToken,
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
            streams: Slots::of_server(most_streams, "streams"),
            viewers: Slots::of_server(config.max_viewers, "viewers"),
            uploads: Slots::of_server(config.max_uploads, "uploads"),
            overloaded_until: Mutex::new(Instant::now()),
            offers: Mutex::default(),
        }
    }

    /// Admits a new stream, unless the server is overloaded.
    pub fn new_stream(&self, account: &Arc<Account>) -> Result<Permit, Refusal> {
        if Instant::now() < *lock(&self.overloaded_until) {
            return Err(
                Code::Overloaded.because("the server is behind with its streams; try again later")
            );
        }
        self.resumed_stream(account)
    }

    pub fn resumed_stream(&self, account: &Arc<Account>) -> Result<Permit, Refusal> {
        let own = self.take(&account.streams, |other| Arc::ptr_eq(other, account))?;
        Ok(Permit { account: account.clone(), _slots: [own, self.take(&self.streams, |_| true)?] })
    }

    pub fn upload(&self, account: &Arc<Account>) -> Result<Permit, Refusal> {
        Ok(Permit {
            account: account.clone(),
            _slots: [account.uploads.take()?, self.uploads.take()?],
        })
    }

    pub fn offer(&self, permit: Permit) -> Arc<OfferedPermit> {
        let offer =
            OfferedPermit { permit: Mutex::new(Some(permit)), taken: CancellationToken::new() };
        let (offer, mut offers) = (Arc::new(offer), lock(&self.offers));
        offers.retain(|offer| offer.strong_count() > 0);
        offers.push_back(Arc::downgrade(&offer));
        offer
    }

    /// Records how late a step's result was. If it was very late, larger steps have not helped, so
    /// new streams are refused for a while.
    pub fn note_delay(&self, delay: Duration) {
        if delay > self.most_delay {
            // The stream's next step may take as long again to show whether it has caught up.
            let mut until = lock(&self.overloaded_until);
            *until = (Instant::now() + delay).max(*until);
        }
    }

    /// If none of the `slots` is free, it takes the oldest offer from an account that `holds_one`.
    fn take(
        &self,
        slots: &Slots,
        holds_one: impl Fn(&Arc<Account>) -> bool,
    ) -> Result<Slot, Refusal> {
        let offers = lock(&self.offers);
        let mut offers = offers.iter().filter_map(Weak::upgrade);
        loop {
            let slot = slots.take();
            let Some(offer) = slot.is_err().then(|| offers.next()).flatten() else { return slot };
            if lock(&offer.permit).take_if(|permit| holds_one(&permit.account)).is_some() {
                offer.taken.cancel();
            }
        }
    }
}

impl OfferedPermit {
    /// Returns the permit, unless it has been taken.
    pub fn withdraw(&self) -> Option<Permit> {
        lock(&self.permit).take()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no holder panics")
}
