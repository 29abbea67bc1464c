//! A live stream whose calls never wait. Python does the waiting, with threads or with asyncio.
//!
//! A call that cannot be done yet returns `None`, and the stream's callback says when to try again.

use std::pin::pin;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Sender, unbounded};
use pyo3::prelude::*;
use sayso::AsyncStream;

use crate::convert::{InputError, OrRaise, floats, to_json};
use crate::engine::{Engine, Options};
use crate::exit::call_python;
use crate::process::{Threaded, enter};

/// The engine's threads must not wait for the interpreter's lock, so this one calls Python for them. A stream
/// wakes it once for each call that could not be done.
static CALLBACKS: LazyLock<Sender<Arc<Callback>>> = LazyLock::new(|| {
    let (sender, callbacks) = unbounded::<Arc<Callback>>();
    thread::spawn(move || {
        for first in &callbacks {
            call_python(|py| {
                for callback in [first].into_iter().chain(callbacks.try_iter()) {
                    callback.0.call0(py).map_err(|error| error.write_unraisable(py, None)).ok();
                }
            });
        }
    });
    sender
});

struct Callback(Py<PyAny>);

impl Wake for Callback {
    fn wake(self: Arc<Self>) {
        CALLBACKS.send(self).ok();
    }
}

#[pyclass(frozen, module = "sayso._native")]
pub struct Stream {
    /// This is `None` once it has been closed.
    stream: Threaded<Mutex<Option<AsyncStream>>>,
    waker: Waker,
}

#[derive(FromPyObject)]
enum Beginning {
    SampleRate(u32),
    Snapshot(pyo3::pybacked::PyBackedBytes),
}

#[pymethods]
impl Stream {
    #[new]
    fn new(
        py: Python,
        engine: &Engine,
        options: Options,
        beginning: Beginning,
        callback: Py<PyAny>,
    ) -> PyResult<Self> {
        enter()?;
        let stream = py.detach(|| match beginning {
            Beginning::SampleRate(rate) => engine.0.stream_with(&options.stream, rate),
            Beginning::Snapshot(bytes) => engine.0.restore_with(&options.stream, &bytes),
        });
        let stream = Threaded::new(Mutex::new(Some(stream.or_raise()?.into_async())));
        Ok(Self { stream, waker: Arc::new(Callback(callback)).into() })
    }

    /// Takes up to 65,536 samples as f32le, whole or not at all.
    fn push(&self, py: Python, samples: &[u8]) -> PyResult<Option<bool>> {
        self.with(py, |stream| self.poll(stream.push(&floats(samples))))
            .map(|done| done.map(|()| true))
    }

    /// After the last event of a stream that has ended, it returns JSON's null.
    fn next_event(&self, py: Python) -> PyResult<Option<String>> {
        self.with(py, |stream| Ok(self.poll(stream.next_event())?.map(|event| to_json(&event))))
    }

    fn snapshot(&self, py: Python) -> PyResult<Option<Vec<u8>>> {
        self.with(py, |stream| self.poll(stream.snapshot()))
    }

    fn set_phrases(&self, py: Python, phrases: Vec<String>) -> PyResult<()> {
        self.with(py, |stream| stream.set_phrases(&phrases))
    }

    fn set_endpointing(
        &self,
        py: Python,
        endpoint_ms: Option<u32>,
        max_segment_ms: Option<u32>,
        turn_patience: Option<f32>,
    ) -> PyResult<()> {
        self.with(py, |stream| {
            let mut new = stream.endpointing();
            new.endpoint_ms = endpoint_ms.unwrap_or(new.endpoint_ms);
            new.max_segment_ms = max_segment_ms.unwrap_or(new.max_segment_ms);
            new.turn_patience = turn_patience.unwrap_or(new.turn_patience);
            stream.set_endpointing(new)
        })
    }

    fn flush(&self, py: Python) -> PyResult<()> {
        self.with(py, AsyncStream::flush)
    }

    fn skip(&self, py: Python, seconds: f64, reason: String) -> PyResult<()> {
        let length = Duration::try_from_secs_f64(seconds)
            .map_err(|_| InputError::new_err("the seconds to skip must be a number from 0 on"))?;
        self.with(py, |stream| stream.skip(length, reason))
    }

    fn end(&self, py: Python) -> PyResult<()> {
        self.with(py, AsyncStream::end)
    }

    fn duration(&self, py: Python) -> PyResult<f64> {
        self.with(py, |stream| Ok(stream.duration()))
    }

    fn close(&self, py: Python) -> PyResult<()> {
        enter()?;
        py.detach(|| *self.stream.lock().unwrap_or_else(PoisonError::into_inner) = None);
        Ok(())
    }
}

impl Stream {
    fn with<T: Send>(
        &self,
        py: Python,
        call: impl FnOnce(&mut AsyncStream) -> sayso::Result<T> + Send,
    ) -> PyResult<T> {
        enter()?;
        py.detach(|| {
            let mut stream = self.stream.lock().unwrap_or_else(PoisonError::into_inner);
            let closed = || InputError::new_err("the stream is closed; open another");
            call(stream.as_mut().ok_or_else(closed)?).or_raise()
        })
    }

    /// The futures that it is given lose nothing when they are dropped.
    fn poll<T>(&self, future: impl Future<Output = sayso::Result<T>>) -> sayso::Result<Option<T>> {
        match pin!(future).poll(&mut Context::from_waker(&self.waker)) {
            Poll::Ready(result) => result.map(Some),
            Poll::Pending => Ok(None),
        }
    }
}
