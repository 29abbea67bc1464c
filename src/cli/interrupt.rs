//! Ctrl-C and SIGTERM, for commands that have something to finish.

use std::ffi::c_int;
use std::time::{Duration, Instant};
use std::{io, thread};

use crossbeam_channel::{Receiver, Select, Sender, bounded};
use signal_hook::consts::SIGINT;
use signal_hook::low_level::emulate_default_handler;
use tokio::runtime::Builder;

use crate::{Error, Result};

/// `timeout` signals a command and then its whole group, and that is no second Ctrl-C.
const ECHO: Duration = Duration::from_millis(500);

/// The first signal, after which a source has some time to give up its last samples.
pub(super) struct Interrupt {
    /// Until the thread that waits for signals takes it.
    sender: Option<Sender<c_int>>,
    signals: Receiver<c_int>,
    grace: Duration,
    /// The signal, and the end of its grace.
    caught: Option<(c_int, Instant)>,
}

impl Interrupt {
    pub fn new(grace: Duration) -> Self {
        let (sender, signals) = bounded(1);
        Self { sender: Some(sender), signals, grace, caught: None }
    }

    /// From the first call on, only a second signal ends the process.
    pub fn catch(&mut self) -> Result<()> {
        let Some(sender) = self.sender.take() else { return Ok(()) };
        let watch = || {
            let runtime = Builder::new_current_thread().enable_io().build()?;
            let first = runtime.block_on(async { next() })?;
            thread::Builder::new().name("sayso-signals".into()).spawn(move || {
                sender.send(runtime.block_on(first)).ok();
                thread::sleep(ECHO);
                let second = async { next().expect("they are caught already").await };
                emulate_default_handler(runtime.block_on(second))
            })
        };
        watch()
            .map(drop)
            .map_err(|error| Error::Device(format!("Ctrl-C cannot be caught ({error})")))
    }

    pub fn has_come(&mut self) -> bool {
        if let Ok(signal) = self.signals.try_recv() {
            self.caught = Some((signal, Instant::now() + self.grace));
        }
        self.caught.is_some()
    }

    pub fn is_overdue(&mut self) -> bool {
        self.has_come() && self.caught.is_some_and(|(_, deadline)| deadline <= Instant::now())
    }

    /// Returns when `select` is ready, when the signal comes, and when its grace is over.
    pub fn wait<'a>(&'a self, mut select: Select<'a>) {
        select.recv(&self.signals);
        match self.caught {
            Some((_, deadline)) => _ = select.ready_deadline(deadline),
            None => _ = select.ready(),
        }
    }

    /// Ends the process by the signal if it has come, so that a script stops too.
    pub fn pass_on(mut self) {
        if self.has_come()
            && let Some((signal, _)) = self.caught
        {
            emulate_default_handler(signal).ok();
        }
    }
}

/// The first signal from this call on.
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
