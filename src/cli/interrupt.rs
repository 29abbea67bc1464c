//! Ctrl-C and SIGTERM, for commands that have something to finish.

use std::convert::Infallible;
use std::time::{Duration, Instant};
use std::{io, process, thread};

use crossbeam_channel::{Receiver, Select, bounded, never};
use tokio::runtime::Builder;

use crate::{Error, Result};

/// `timeout` signals a command and then its whole group, and that is no second Ctrl-C.
const ECHO: Duration = Duration::from_millis(500);
/// As shells report a program that Ctrl-C has ended.
const EXIT_CODE: i32 = 130;

/// The first signal, after which a source has some time to give up its last samples.
pub(super) struct Interrupt {
    /// Closes at the signal.
    caught: Receiver<Infallible>,
    grace: Duration,
    deadline: Option<Instant>,
}

impl Interrupt {
    /// A second signal ends the process.
    pub fn catch(grace: Duration) -> Result<Self> {
        let (undisturbed, caught) = bounded(0);
        let watch = || {
            let runtime = Builder::new_current_thread().enable_io().build()?;
            let first = runtime.block_on(async { next() })?;
            thread::Builder::new().name("sayso-signals".into()).spawn(move || {
                runtime.block_on(first);
                drop(undisturbed);
                thread::sleep(ECHO);
                runtime.block_on(async { next().expect("they are caught already").await });
                process::exit(EXIT_CODE)
            })
        };
        watch().map_err(|error| Error::Device(format!("Ctrl-C cannot be caught ({error})")))?;
        Ok(Self { caught, grace, deadline: None })
    }

    /// One that never comes, as a signal ends the process.
    pub fn uncaught() -> Self {
        Self { caught: never(), grace: Duration::ZERO, deadline: None }
    }

    pub fn has_come(&mut self) -> bool {
        if self.caught.try_recv().is_err_and(|error| error.is_disconnected()) {
            self.deadline.get_or_insert(Instant::now() + self.grace);
        }
        self.deadline.is_some()
    }

    pub fn is_overdue(&mut self) -> bool {
        self.has_come() && self.deadline <= Some(Instant::now())
    }

    /// Returns when `select` is ready, when the signal comes, and when its grace is over.
    pub fn wait<'a>(&'a self, mut select: Select<'a>) {
        match self.deadline {
            Some(deadline) => _ = select.ready_deadline(deadline),
            None => {
                select.recv(&self.caught);
                select.ready();
            }
        }
    }
}

/// The first signal from this call on.
#[cfg(unix)]
pub(super) fn next() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(super) fn next() -> io::Result<impl Future<Output = ()>> {
    Ok(async { _ = tokio::signal::ctrl_c().await })
}
