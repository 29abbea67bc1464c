//! What `/metrics` tells Prometheus.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::accounts::Account;
use super::admission::Admission;
use super::models::Models;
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

pub(super) fn render(
    metrics: &Metrics,
    admission: &Admission,
    models: &Models,
    accounts: &[Arc<Account>],
) -> String {
    let mut registry = Registry::with_prefix("sayso");
    for (name, help, value) in [
        (
            "streams",
            "Open streams, with those that wait for a client to resume",
            admission.streams.taken(),
        ),
        ("max_streams", "The most streams that are admitted", admission.streams.most),
        (
            "channels",
            "Streams whose state is on a device",
            models.engines().map(Engine::resident_streams).sum(),
        ),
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
    register_keys(&mut registry, accounts);

    let mut text = String::new();
    encode(&mut text, &registry).expect("writing to a string succeeds");
    text
}

fn register_keys(registry: &mut Registry, accounts: &[Arc<Account>]) {
    type ByKey<M> = Family<[(&'static str, String); 1], M>;
    let (streams, uploads) = (ByKey::<Gauge>::default(), ByKey::<Gauge>::default());
    let (requests, audio) =
        (ByKey::<Counter>::default(), ByKey::<Counter<f64, AtomicU64>>::default());
    for account in accounts {
        let Some(label) = account.name.clone().map(|name| [("key", name)]) else { continue };
        streams.get_or_create(&label).set(account.streams.taken() as i64);
        uploads.get_or_create(&label).set(account.uploads.taken() as i64);
        requests.get_or_create(&label).inc_by(account.requests.get());
        audio.get_or_create(&label).inc_by(account.audio_seconds.get());
    }
    registry.register("key_streams", "A named key's open streams", streams);
    registry.register("key_uploads", "A named key's uploads in progress", uploads);
    registry.register(
        "key_requests",
        "Requests that a named key or its tokens have let in",
        requests,
    );
    registry.register("key_audio_seconds", "Audio received with a named key", audio);
}
