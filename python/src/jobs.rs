//! Many recordings at once, whose results come as they finish.
//!
//! ```text
//! Python ─► readers ─► the engine ─► a task for each recording ─► Python
//! ```
//!
//! A reader never waits for a result, because a GPU needs thousands of short clips under way.

use std::sync::LazyLock;
use std::thread;

use crossbeam_channel::{Receiver, Select, Sender, bounded, unbounded};
use pyo3::prelude::*;
use sayso::Cancellation;
use tokio::runtime::{Builder, Runtime};

use crate::audio::{Audio, Recording};
use crate::convert::Error;
use crate::engine::{Engine, Options};
use crate::process::{SIGNAL_INTERVAL, Threaded, enter};

/// With two readers, one slow input does not leave the engine idle.
const MIN_READERS: usize = 2;

static FINISHERS: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().build().expect("threads can be started"));

type Finished = (usize, PyResult<String>);

#[pyclass(frozen, module = "sayso._native")]
pub struct Jobs(Threaded<Queues>);

struct Queues {
    recordings: Sender<(usize, Recording)>,
    /// Python limits how many recordings are under way, and so how many results can be here.
    results: Receiver<Finished>,
    cancellation: Cancellation,
}

#[pymethods]
impl Jobs {
    #[new]
    fn new(engine: &Engine, mut options: Options, holds_copies: bool) -> PyResult<Self> {
        enter()?;
        let readers = engine.0.reader_threads().max(MIN_READERS);
        // Copies take memory, so each reader has only one waiting. A long queue keeps the readers busy
        // while Python makes objects of a whole batch's results.
        let (recordings, waiting) = if holds_copies { bounded(readers) } else { unbounded() };
        let (finished, results) = unbounded();
        let cancellation = options.stream.cancellation.insert(Cancellation::default()).clone();
        for _ in 0..readers {
            let (engine, options) = (engine.0.clone(), options.clone());
            let (waiting, finished) = (waiting.clone(), finished.clone());
            thread::Builder::new().spawn(move || read(&engine, &options, &waiting, &finished))?;
        }
        Ok(Self(Threaded::new(Queues { recordings, results, cancellation })))
    }

    /// Returns whether there was room for it. If not, it can be offered again.
    fn offer(&self, index: usize, audio: &mut Audio) -> PyResult<bool> {
        enter()?;
        let offered = self.0.recordings.try_send((index, audio.take()));
        Ok(offered.map_err(|refused| audio.put_back(refused.into_inner().1)).is_ok())
    }

    /// Waits for a short time at most, until there is a result, or room if it `wants_room`.
    fn wait(&self, py: Python, wants_room: bool) -> PyResult<()> {
        enter()?;
        py.detach(|| {
            let mut select = Select::new();
            select.recv(&self.0.results);
            wants_room.then(|| select.send(&self.0.recordings));
            select.ready_timeout(SIGNAL_INTERVAL).ok();
        });
        Ok(())
    }

    /// Returns the index of a recording that has finished, with its transcript or its exception.
    fn take(&self, py: Python) -> PyResult<Option<(usize, Py<PyAny>)>> {
        let (index, result) = match self.0.results.try_recv() {
            Err(error) if error.is_empty() => return Ok(None),
            other => {
                other.map_err(|_| Error::new_err("the threads that read audio have failed"))?
            }
        };
        Ok(Some(match result {
            Ok(json) => (index, json.into_pyobject(py)?.into_any().unbind()),
            Err(error) => (index, error.into_value(py).into_any()),
        }))
    }

    fn cancel(&self) {
        self.0.cancellation.cancel();
    }
}

fn read(
    engine: &sayso::Engine,
    options: &Options,
    waiting: &Receiver<(usize, Recording)>,
    finished: &Sender<Finished>,
) {
    let is_cancelled =
        || options.stream.cancellation.as_ref().is_some_and(Cancellation::is_cancelled);
    for (index, recording) in waiting.iter().take_while(|_| !is_cancelled()) {
        let (submitted, finished) = (options.submit(engine, recording), finished.clone());
        let result = async move { submitted?.finish().await };
        FINISHERS.spawn(async move { finished.send((index, result.await)).ok() });
    }
}
