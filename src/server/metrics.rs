//! What `/metrics` tells Prometheus.

use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::admission::Admission;
use crate::Engine;

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const DELAY_BUCKETS: [f64; 12] =
    [0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0];

pub(super) struct Metrics {
    pub streams_opened: Counter,
    pub audio_seconds: Counter<f64, AtomicU64>,
    pub finals: Counter,
    pub overloads: Counter,
    pub resumes: Counter,
    pub suspensions: Counter,
    pub errors: Family<[(&'static str, String); 1], Counter>,
    pub requests: Family<[(&'static str, &'static str); 1], Counter>,
    pub step_delay: Histogram,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            streams_opened: Counter::default(),
            audio_seconds: Counter::default(),
            finals: Counter::default(),
            overloads: Counter::default(),
            resumes: Counter::default(),
            suspensions: Counter::default(),
            errors: Family::default(),
            requests: Family::default(),
            step_delay: Histogram::new(DELAY_BUCKETS),
        }
    }
}

pub(super) fn render(metrics: &Metrics, admission: &Admission, engine: &Engine) -> String {
    let mut registry = Registry::with_prefix("sayso");
    for (name, help, value) in [
        (
            "streams",
            "Open streams, with those that wait for a client to resume",
            admission.streams.taken(),
        ),
        ("max_streams", "The most streams that are admitted", admission.streams.most),
        ("channels", "Streams whose state is on a device", engine.resident_streams()),
        ("uploads", "Files that are being received or transcribed", admission.uploads.taken()),
        ("viewers", "Viewers of rooms", admission.viewers.taken()),
    ] {
        registry.register(name, help, ConstGauge::new(value as i64));
    }
    for (name, help, counter) in [
        (
            "streams_opened",
            "Streams opened, or taken from the snapshot folder",
            &metrics.streams_opened,
        ),
        ("finals", "Finals made", &metrics.finals),
        ("overloads", "Times that a stream began to take larger steps", &metrics.overloads),
        ("resumes", "Streams resumed", &metrics.resumes),
        ("suspensions", "Streams saved to the snapshot folder", &metrics.suspensions),
    ] {
        registry.register(name, help, counter.clone());
    }
    registry.register("audio_seconds", "Audio received", metrics.audio_seconds.clone());
    registry.register("errors", "Refusals", metrics.errors.clone());
    registry.register(
        "requests",
        "Requests in other services' protocols",
        metrics.requests.clone(),
    );
    let help = "From a step's last sample to its result";
    registry.register("step_delay_seconds", help, metrics.step_delay.clone());

    let mut text = String::new();
    encode(&mut text, &registry).expect("writing to a string succeeds");
    text
}
