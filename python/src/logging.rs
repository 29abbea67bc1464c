//! Passes sayso's messages to Python's logger `sayso`.

use pyo3::prelude::*;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use crate::exit::call_python;

struct PythonLogger;

pub fn start() {
    let filter = Targets::new().with_target("sayso", Level::INFO);
    tracing_subscriber::registry().with(PythonLogger.with_filter(filter)).try_init().ok();
}

impl<S: Subscriber> Layer<S> for PythonLogger {
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut message = String::new();
        event.record(&mut |_: &Field, text: &dyn std::fmt::Debug| message += &format!("{text:?}"));
        let method = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            _ => "info",
        };
        call_python(|py| {
            let logger = py.import("logging")?.call_method1("getLogger", ("sayso",))?;
            logger.call_method1(method, (message,)).map(drop)
        });
    }
}
