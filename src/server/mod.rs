//! `sayso serve`: live streams over websockets, rooms that follow them, and the caption page.
//!
//! Each stream is one task, which does its own capture and writes its own hypotheses. No task ever
//! waits for the engine or for a client, so a slow one holds up only itself.

mod access;
mod admission;
mod conversation;
mod metrics;
mod page;
mod protocol;
mod resources;
mod resume;
mod rooms;
mod routes;
mod session;
mod snapshots;
mod socket;

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{Semaphore, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing::{debug, info, warn};

use crate::config::ServeConfig;
use crate::{Config, Engine, Error, Result};
use admission::Admission;
use metrics::Metrics;
use resources::Resources;
use resume::Registry;
use rooms::Rooms;
use snapshots::SnapshotDir;

/// Room for all the clients of a replica that has stopped to arrive at once.
const BACKLOG: u32 = 4096;
/// Snapshots, phrase lists and subtitles that are made at once. A snapshot takes up to 80 MB.
const BLOCKING_TASKS: usize = 8;

/// What all connections share.
pub(crate) struct Server {
    config: ServeConfig,
    endpoint: Duration,
    engine: Engine,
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
#[derive(Default)]
struct Group {
    tasks: TaskTracker,
    stopping: CancellationToken,
}

/// Comes before the model is loaded, so that a wrong address fails at once.
pub(crate) fn listen(config: &ServeConfig) -> Result<TcpListener> {
    let unusable = |problem: &dyn std::fmt::Display| {
        Error::Config(format!("cannot listen on {}: {problem}", config.bind))
    };
    let mut addresses = config.bind.to_socket_addrs().into_iter().flatten();
    let address = addresses.next().ok_or_else(|| unusable(&"give --bind as HOST:PORT"))?;
    if !address.ip().is_loopback() && config.api_keys.is_empty() && !config.allow_unauthenticated {
        return Err(unusable(
            &"other machines could connect; set SAYSO_API_KEY, or give --allow-unauthenticated",
        ));
    }
    // Each stream is a file, and the usual limit is 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        warn!("the limit on open files cannot be raised ({error})");
    }
    bind(address).map_err(|error| unusable(&format_args!("{error}; give another with --bind")))
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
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
        format!("up to {} streams on {}", self.admission.most_streams, self.engine.device())
    }

    /// Serves until `stop` or a device's failure, and then lets the streams end.
    pub async fn run(
        self: Arc<Self>,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let listener = listener.tap_io(|connection| {
            // A partial is a small packet, which must not wait for the next.
            connection.set_nodelay(true).inspect_err(|error| debug!("{error}")).ok();
        });
        let http = tokio::spawn(axum::serve(listener, routes::router(self.clone())).into_future());
        let (engine, (report, failure)) = (self.engine.clone(), oneshot::channel());
        thread::spawn(move || report.send(engine.wait_for_failure()));

        let result = tokio::select! {
            () = stop => Ok(()),
            Ok(error) = failure => Err(error),
            Some(never) = async { Some(self.snapshots.as_ref()?.keep_sweeping().await) } => match never {},
        };
        info!("stopping, with {} streams to end", self.admission.streams());
        let timeout = Duration::from_millis(self.config.shutdown_timeout_ms);
        let stopped = tokio::time::timeout(timeout, async {
            self.streams.stop().await;
            self.viewers.stop().await;
        });
        if stopped.await.is_err() {
            let left = self.admission.streams();
            warn!("{left} streams are cut off; raise serve.shutdown_timeout_ms");
        }
        http.abort();
        result
    }

    fn is_stopping(&self) -> bool {
        self.streams.stopping.is_cancelled()
    }

    /// Runs work that takes too long for an async task.
    async fn block_on<T>(&self, work: impl FnOnce() -> T) -> T {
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
