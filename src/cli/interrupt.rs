//! Handles Ctrl-C and SIGTERM for commands that have work to finish before they exit.

use std::ffi::c_int;
use std::time::{Duration, Instant};
use std::{io, thread};

use crossbeam_channel::{Receiver, Select, Sender, bounded};
use signal_hook::consts::SIGINT;
use signal_hook::low_level::emulate_default_handler;
use tokio::runtime::Builder;

use crate::{Error, Result};

/// Signals within this time of the first are ignored. `timeout` signals a command and then its
/// whole process group, and that must not count as a second Ctrl-C.
const DUPLICATE_SIGNAL_WINDOW: Duration = Duration::from_millis(500);

/// Tracks the first signal, after which an audio source has a grace period to deliver its last
/// samples.
pub(super) struct Interrupt {
    /// This is `None` once `catch` has moved it to the thread that waits for signals.
    sender: Option<Sender<c_int>>,
    signals: Receiver<c_int>,
    grace: Duration,
    /// The signal that was caught, and the end of its grace period.
    caught: Option<(c_int, Instant)>,
}

impl Interrupt {
    pub fn new(grace: Duration) -> Self {
        let (sender, signals) = bounded(1);
        Self { sender: Some(sender), signals, grace, caught: None }
    }

    /// Starts catching signals. From the first call on, only a second signal ends the process.
    pub fn catch(&mut self) -> Result<()> {
        let Some(sender) = self.sender.take() else { return Ok(()) };
        let watch = || {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let first = runtime.block_on(async { next() })?;
            let second = async move {
                sender.send(first.await).ok();
                // The runtime must run during this wait. Otherwise it would keep a duplicate, and
                // deliver it afterwards.
                tokio::time::sleep(DUPLICATE_SIGNAL_WINDOW).await;
                next().expect("they are caught already").await
            };
            let thread = thread::Builder::new().name("sayso-signals".into());
            thread.spawn(move || emulate_default_handler(runtime.block_on(second)))
        };
        watch()
            .map(drop)
            .map_err(|error| Error::Device(format!("Ctrl-C cannot be caught ({error})")))
    }

    pub fn is_caught(&mut self) -> bool {
        if let Ok(signal) = self.signals.try_recv() {
            self.caught = Some((signal, Instant::now() + self.grace));
        }
        self.caught.is_some()
    }

    pub fn is_grace_over(&mut self) -> bool {
        self.is_caught() && self.caught.is_some_and(|(_, deadline)| deadline <= Instant::now())
    }

    /// Blocks until `select` is ready, the signal arrives, or its grace period ends.
    pub fn wait<'a>(&'a self, mut select: Select<'a>) {
        select.recv(&self.signals);
        match self.caught {
            Some((_, deadline)) => _ = select.ready_deadline(deadline),
            None => _ = select.ready(),
        }
    }

    /// If a signal was caught, ends the process with it, so that a calling script stops too.
    pub fn reraise(mut self) {
        if self.is_caught()
            && let Some((signal, _)) = self.caught
        {
            emulate_default_handler(signal).ok();
        }
    }
}

/// Returns a future for the first signal that arrives after this call.
#[cfg(unix)]
pub(super) fn next() -> io::Result<impl Future<Output = c_int>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => signal_hook::consts::SIGTERM,
            _ = interrupt.recv() => SIGINT,
        }
    })
}

#[cfg(not(unix))]
pub(super) fn next() -> io::Result<impl Future<Output = c_int>> {
    Ok(async {
        tokio::signal::ctrl_c().await.ok();
        SIGINT
    })
}
