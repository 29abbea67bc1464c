//! Living in a Python process: the interpreter's lock, Ctrl-C, and forks.

use std::ops::Deref;
use std::panic::resume_unwind;
use std::sync::OnceLock;
use std::time::Duration;
use std::{mem, process, thread};

use crossbeam_channel::{RecvTimeoutError, bounded};
use pyo3::prelude::*;
use sayso::Cancellation;

use crate::convert::ForkError;
use crate::{exit, logging};

/// Python runs its signal handlers only when it is asked to, and only on its main thread.
pub const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// The process in which threads were first started. A fork copies none of them.
static FIRST_PROCESS: OnceLock<u32> = OnceLock::new();

/// Every call that needs sayso's threads begins with this.
pub fn enter() -> PyResult<()> {
    FIRST_PROCESS.get_or_init(|| {
        logging::start();
        process::id()
    });
    if is_forked() {
        return Err(ForkError::new_err(
            "this process was forked from one that had used sayso, whose threads a fork does not copy; \
             start it with multiprocessing.get_context(\"spawn\"), or use threads",
        ));
    }
    Ok(())
}

#[pyfunction]
pub fn before_exit(py: Python) {
    if !is_forked() {
        exit::end_calls(py);
    }
}

fn is_forked() -> bool {
    FIRST_PROCESS.get().is_some_and(|first| *first != process::id())
}

/// Does long `work` on a thread of its own, so that this one can raise `KeyboardInterrupt` at any time. The work is
/// then cancelled, and ends by itself.
pub fn interruptibly<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(Cancellation) -> PyResult<T> + Send + 'static,
) -> PyResult<T> {
    enter()?;
    let (cancellation, (sender, result)) = (Cancellation::default(), bounded(1));
    let shared = cancellation.clone();
    let worker = thread::Builder::new().spawn(move || _ = sender.send(work(shared)))?;
    loop {
        match py.detach(|| result.recv_timeout(SIGNAL_INTERVAL)) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => {
                py.check_signals().inspect_err(|_| cancellation.cancel())?;
            }
            Err(RecvTimeoutError::Disconnected) => {
                resume_unwind(py.detach(|| worker.join()).expect_err("it has sent nothing"))
            }
        }
    }
}

/// A value that has threads, which dropping it may wait for. They may need the interpreter's lock in order to log,
/// so it is dropped without that. After a fork they are gone, and it is leaked.
pub struct Threaded<T: Send>(Option<T>);

impl<T: Send> Threaded<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }
}

impl<T: Send> Deref for Threaded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only dropping takes it")
    }
}

impl<T: Send> Drop for Threaded<T> {
    fn drop(&mut self) {
        let value = self.0.take();
        if is_forked() {
            return mem::forget(value);
        }
        Python::try_attach(|py| py.detach(|| drop(value)));
    }
}
