//! Printing to standard output, whose reader may close it early.

use std::fmt::Display;
use std::io::{self, Write};
use std::process;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde::Serialize;

use crate::config::Format;
use crate::{Config, Error, Result, output};

static OUTLIVES_READER: AtomicBool = AtomicBool::new(false);

/// For a command that also writes files, and must finish them whether or not its output is read.
pub(super) fn outlive_reader() {
    OUTLIVES_READER.store(true, Relaxed);
}

/// Prints what is no transcript, and so has only its text and its JSON.
pub(super) fn print_report(config: &Config, report: &(impl Display + Serialize)) -> Result<()> {
    print(&match config.commands.format {
        Format::Json => output::json_line(report),
        _ => report.to_string(),
    })
}

/// Writes to standard output at once. A reader that has gone, as `head` does, wanted no more.
pub(super) fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            if OUTLIVES_READER.load(Relaxed) { Ok(()) } else { process::exit(0) }
        }
        written => written.map_err(|error| Error::input("standard output", error)),
    }
}
