//! `sayso serve`: live streams over websockets, rooms that follow them, the caption page, and other
//! services' protocols.
//!
//! Each stream is one task, which does its own capture and writes its own hypotheses. No task holds
//! a thread while it waits for the engine or a client, so a slow one holds up only itself.

mod access;
mod adapters;
mod admission;
mod conversation;
mod http;
mod metrics;
mod page;
mod ports;
mod protocol;
mod resources;
mod resume;
mod rooms;
mod routes;
mod served;
mod session;
mod snapshots;
mod socket;

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{info, warn};

use crate::config::ServeConfig;
use crate::{Config, Engine, Error, Result};
use admission::Admission;
use metrics::Metrics;
pub(crate) use ports::Ports;
use resources::Resources;
use resume::Registry;
use rooms::Rooms;
use snapshots::SnapshotDir;

/// Snapshots, phrase lists and subtitles that are made at once. A snapshot takes up to 80 MB.
const BLOCKING_TASKS: usize = 8;

/// What all connections share.
pub(crate) struct Server {
    config: ServeConfig,
    endpoint: Duration,
    engine: Engine,
    /// For uploads, from the first on.
    background: OnceCell<Engine>,
    failure: Arc<OnceLock<Error>>,
    /// Cancelled once there is one, when no more results come.
    failed: CancellationToken,
    resources: Resources,
    admission: Admission,
    registry: Registry,
    snapshots: Option<SnapshotDir>,
    rooms: Rooms,
    metrics: Metrics,
    blocking: Semaphore,
    /// Viewers are stopped after streams, so that they get the last finals.
    streams: Group,
    viewers: Group,
}

/// Tasks that are stopped together.
#[derive(Clone, Default)]
struct Group {
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Server {
    /// Loads all that the configuration names.
    pub fn new(config: &Config) -> Result<Arc<Self>> {
        let serve = config.serve.clone();
        let lifetime = Duration::from_millis(serve.resume_timeout_ms);
        let snapshots = serve.snapshot_dir.as_deref().map(|dir| SnapshotDir::open(dir, lifetime));
        let (snapshots, engine) = (snapshots.transpose()?, Engine::new(config)?);
        let resources = Resources::load(config, &engine)?;
        engine.warm_up()?;
        Ok(Arc::new(Self {
            endpoint: Duration::from_millis(config.endpoint_ms.into()),
            admission: Admission::new(&serve, engine.most_streams()),
            background: OnceCell::new(),
            failure: Arc::default(),
            failed: CancellationToken::new(),
            registry: Registry::default(),
            rooms: Rooms::default(),
            metrics: Metrics::new(),
            blocking: Semaphore::new(BLOCKING_TASKS),
            streams: Group::default(),
            viewers: Group::default(),
            config: serve,
            engine,
            resources,
            snapshots,
        }))
    }

    pub fn describe(&self) -> String {
        format!("up to {} streams on {}", self.admission.streams.most, self.engine.device())
    }

    /// Serves until `stop` or a device's failure, and then lets the streams end.
    pub async fn run(self: Arc<Self>, ports: Ports, stop: impl Future<Output = ()>) -> Result<()> {
        let (http, router) = (Group::default(), routes::router(self.clone()));
        http.tasks.spawn(http::accept(
            ports.http,
            router,
            self.config.idle_timeout(),
            http.clone(),
        ));
        if let Some(listener) = ports.wyoming {
            tokio::spawn(adapters::wyoming::accept(self.clone(), listener));
        }
        self.watch(&self.engine);

        let sweeping = async { Some(self.snapshots.as_ref()?.keep_sweeping().await) };
        tokio::select! {
            () = stop => {}
            () = self.failed.cancelled() => {}
            Some(never) = sweeping => match never {},
        }
        if let Some(failure) = self.failure.get() {
            warn!("the server is no longer ready, as {failure}");
        }
        info!("stopping, with {} to end", self.describe_work());
        let timeout = Duration::from_millis(self.config.shutdown_timeout_ms);
        let stopped = tokio::time::timeout(timeout, async {
            self.streams.stop().await;
            self.viewers.stop().await;
            http.stop().await;
        });
        if stopped.await.is_err() {
            warn!("{} are cut off; raise serve.shutdown_timeout_ms", self.describe_work());
        }
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Makes the server stop if the engine fails.
    fn watch(&self, engine: &Engine) {
        let (engine, failure, failed) = (engine.clone(), self.failure.clone(), self.failed.clone());
        thread::spawn(move || {
            failure.set(engine.wait_for_failure()).ok();
            failed.cancel();
        });
    }

    fn describe_work(&self) -> String {
        let Admission { streams, uploads, .. } = &self.admission;
        format!("{} streams and {} uploads", streams.taken(), uploads.taken())
    }

    fn is_stopping(&self) -> bool {
        self.streams.stopping.is_cancelled()
    }

    /// Runs work that takes too long for an async task.
    async fn run_blocking<T>(&self, work: impl FnOnce() -> T) -> T {
        let _turn = self.blocking.acquire().await;
        tokio::task::block_in_place(work)
    }
}

impl Group {
    async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
