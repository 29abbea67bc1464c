//! Printing to standard output, whose reader may close it early.

use std::fmt::Display;
use std::io::{self, Write};
use std::process;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Serialize;

use crate::config::Format;
use crate::{Config, Error, Result, output};

static KEEPS_RUNNING_ON_BROKEN_PIPE: AtomicBool = AtomicBool::new(false);

/// Keeps the process running if standard output is closed. A command that also writes files calls
/// this, so that it finishes them whether or not its output is read.
pub(super) fn keep_running_on_broken_pipe() {
    KEEPS_RUNNING_ON_BROKEN_PIPE.store(true, Relaxed);
}

/// Prints a result that is not a transcript, and so has only a text form and a JSON form.
pub(super) fn print_report(config: &Config, report: &(impl Display + Serialize)) -> Result<()> {
    print(&match config.commands.format {
        Format::Json => output::json_line(report),
        _ => report.to_string(),
    })
}

/// Writes to standard output and flushes it. If the reader has closed the pipe, as `head` does, the
/// process exits with success, unless [`keep_running_on_broken_pipe`] was called.
pub(super) fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            if KEEPS_RUNNING_ON_BROKEN_PIPE.load(Relaxed) { Ok(()) } else { process::exit(0) }
        }
        written => written.map_err(|error| Error::input("standard output", error)),
    }
}
