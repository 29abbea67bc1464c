//! The state that all connections share.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use tokio::sync::Semaphore;
use tracing::debug;

use super::admission::Admission;
use super::metrics::Metrics;
use super::refusal::Refusal;
use super::resources::NamedResources;
use super::rooms::Rooms;
use super::snapshots::SnapshotDir;
use super::socket::Socket;
use super::tasks::TaskGroup;
use crate::config::ServeConfig;
use crate::{Config, Diarisation, Engine, LayoutOptions, Result, TextOptions};

/// How many snapshots, phrase lists and subtitles are made at once. A snapshot takes up to 80 MB.
const BLOCKING_TASKS: usize = 8;

/// The extractor through which a request handler gets the server.
pub(super) type ServerState = State<Arc<Server>>;

pub(crate) struct Server {
    pub(super) config: ServeConfig,
    /// The default endpoint silence, for streams that do not choose their own.
    pub(super) endpoint_ms: u32,
    pub(super) extra_partials: bool,
    /// A request starts from these.
    pub(super) text: TextOptions,
    pub(super) diarisation: Diarisation,
    pub(super) layout: LayoutOptions,
    pub(super) engine: Engine,
    pub(super) resources: NamedResources,
    pub(super) admission: Admission,
    pub(super) snapshots: Option<SnapshotDir>,
    pub(super) rooms: Rooms,
    pub(super) metrics: Metrics,
    blocking: Semaphore,
    /// Viewers are stopped after streams, so that they get the last finals.
    pub(super) streams: TaskGroup,
    pub(super) viewers: TaskGroup,
}

impl Server {
    /// Loads the model, and every grammar and language model that the settings name.
    pub fn new(config: &Config) -> Result<Arc<Self>> {
        let serve = config.commands.serve.clone();
        let lifetime = Duration::from_millis(serve.resume_timeout_ms);
        let snapshots = serve.snapshot_dir.as_deref().map(|dir| SnapshotDir::open(dir, lifetime));
        let (snapshots, engine) = (snapshots.transpose()?, Engine::new(config)?);
        let resources = NamedResources::load(config, &engine)?;
        engine.warm_up()?;
        Ok(Arc::new(Self {
            endpoint_ms: config.endpoint_ms,
            extra_partials: config.commands.extra_partials,
            text: config.text.clone(),
            diarisation: config.stream_diarisation(),
            layout: config.layout,
            admission: Admission::new(&serve, engine.max_streams()),
            rooms: Rooms::default(),
            metrics: Metrics::new(),
            blocking: Semaphore::new(BLOCKING_TASKS),
            streams: TaskGroup::default(),
            viewers: TaskGroup::default(),
            config: serve,
            engine,
            resources,
            snapshots,
        }))
    }

    pub fn describe(&self) -> String {
        format!("up to {} streams on {}", self.admission.streams.most, self.engine.device())
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.streams.stopping.is_cancelled()
    }

    /// Runs work that takes too long for an async task.
    pub(super) async fn run_blocking<T>(&self, work: impl FnOnce() -> T) -> T {
        let _permit = self.blocking.acquire().await;
        tokio::task::block_in_place(work)
    }

    /// Refuses a proxied request during shutdown, before its upgrade to a websocket. A proxy can
    /// retry on another replica, but only if it sees an HTTP error status.
    pub(super) fn pass_back_to_proxy(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        if self.is_stopping() && headers.contains_key("x-forwarded-for") {
            return Err(Refusal::shutting_down());
        }
        Ok(())
    }

    /// Sends a refusal as an event on the websocket and closes it, because browsers hide the
    /// response to a failed upgrade.
    pub(super) async fn refuse(&self, socket: Socket, refusal: Refusal) {
        self.count(&refusal);
        socket.close(Err(refusal)).await;
    }

    /// Counts a refusal in the metrics. Only its code is logged, because its message may quote the
    /// client.
    pub(super) fn count(&self, refusal: &Refusal) {
        debug!("refused: {}", refusal.code.name());
        self.metrics.errors.get_or_create(&[("code", refusal.code.name())]).inc();
    }
}
