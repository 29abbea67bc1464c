//! The state that all connections share.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tracing::debug;

use super::access::{self, Access, Caller, Purpose};
use super::accounts::Account;
use super::admission::Admission;
use super::metrics::Metrics;
use super::models::Models;
use super::refusal::Refusal;
use super::rooms::Rooms;
use super::snapshots::SnapshotDir;
use super::socket::Socket;
use super::tasks::TaskGroup;
use crate::config::ServeConfig;
use crate::{Config, Diarisation, Endpointing, Engine, LayoutOptions, Result, TextOptions};

/// How many snapshots, phrase lists and subtitles are made at once. A snapshot takes up to 80 MB.
const BLOCKING_TASKS: usize = 8;
const STREAM_FILE_PREFIX: &str = "sayso-stream-";

/// The extractor through which a request handler gets the server.
pub(super) type ServerState = State<Arc<Server>>;

pub(crate) struct Server {
    pub(super) config: ServeConfig,
    /// For streams that do not choose their own.
    pub(super) endpointing: Endpointing,
    pub(super) nbest: usize,
    pub(super) extra_partials: bool,
    /// A request starts from these.
    pub(super) text: TextOptions,
    pub(super) diarisation: Diarisation,
    pub(super) layout: LayoutOptions,
    pub(super) models: Models,
    pub(super) access: Access,
    pub(super) admission: Admission,
    pub(super) snapshots: Option<SnapshotDir>,
    pub(super) rooms: Arc<Rooms>,
    pub(super) metrics: Metrics,
    blocking: Semaphore,
    /// Viewers are stopped after streams, so that they get the last finals.
    pub(super) streams: TaskGroup,
    pub(super) viewers: TaskGroup,
    /// It is cancelled when a server that is stopping can wait for no more results.
    pub(super) out_of_time: CancellationToken,
}

impl Server {
    /// Loads every model, grammar and language model that the settings name.
    pub fn new(config: &Config) -> Result<Arc<Self>> {
        let serve = config.commands.serve.clone();
        let lifetime = Duration::from_millis(serve.resume_timeout_ms);
        let snapshots = serve
            .snapshot_dir
            .as_deref()
            .map(|dir| SnapshotDir::open(dir, STREAM_FILE_PREFIX, lifetime));
        let rooms = Arc::new(Rooms::new(&serve)?);
        let (snapshots, models) = (snapshots.transpose()?, Models::load(config)?);
        // The models share their devices' memory, so any mix of streams must fit.
        let room = models.engines().map(Engine::max_streams).min().unwrap_or(0);
        Ok(Arc::new(Self {
            endpointing: config.endpointing(),
            nbest: config.nbest,
            extra_partials: config.commands.extra_partials,
            text: config.text.clone(),
            diarisation: config.stream_diarisation(),
            layout: config.layout,
            admission: Admission::new(&serve, room),
            access: Access::new(&serve),
            out_of_time: CancellationToken::new(),
            rooms,
            metrics: Metrics::new(),
            blocking: Semaphore::new(BLOCKING_TASKS),
            streams: TaskGroup::default(),
            viewers: TaskGroup::default(),
            config: serve,
            models,
            snapshots,
        }))
    }

    pub fn describe(&self) -> String {
        format!(
            "up to {} streams on {}",
            self.admission.streams.most,
            self.models.default().engine.device()
        )
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.streams.stopping.is_cancelled()
    }

    /// Checks the origin and the key of a plain HTTP request.
    pub(super) fn authorise(
        &self,
        headers: &HeaderMap,
        purpose: Purpose,
    ) -> Result<Caller, Refusal> {
        access::check_origin(&self.config, headers)?;
        self.access.check(headers, purpose)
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

    pub(super) fn count_audio(&self, account: &Account, seconds: f64) {
        self.metrics.audio_seconds.inc_by(seconds);
        account.audio_seconds.inc_by(seconds);
    }

    /// Counts a refusal in the metrics. Only its code is logged, because its message may quote the
    /// client.
    pub(super) fn count(&self, refusal: &Refusal) {
        debug!("refused: {}", refusal.code.name());
        self.metrics.errors.get_or_create(&[("code", refusal.code.name())]).inc();
    }
}
