//! Keeps sayso's threads out of an interpreter that is exiting.
//!
//! Python ends a thread that it finds running its code then, and to unwind Rust's frames so would abort the process.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use pyo3::prelude::*;

/// A call may be blocked for good, as in a read from a socket.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

struct Calls {
    running: usize,
    is_exiting: bool,
}

static CALLS: Mutex<Calls> = Mutex::new(Calls { running: 0, is_exiting: false });
static CALL_ENDED: Condvar = Condvar::new();

/// Runs Python's code from any thread, unless the interpreter is exiting.
pub fn call_python<T>(call: impl FnOnce(Python) -> T) -> Option<T> {
    match &mut *calls() {
        Calls { is_exiting: true, .. } => return None,
        Calls { running, .. } => *running += 1,
    }
    let result = Python::try_attach(call);
    calls().running -= 1;
    CALL_ENDED.notify_all();
    result
}

/// Lets no more calls begin, and waits for those that are running.
pub fn end_calls(py: Python) {
    py.detach(|| {
        let mut calls = calls();
        calls.is_exiting = true;
        drop(CALL_ENDED.wait_timeout_while(calls, LONGEST_WAIT, |calls| calls.running > 0));
    });
}

fn calls() -> MutexGuard<'static, Calls> {
    CALLS.lock().expect("no holder panics")
}
