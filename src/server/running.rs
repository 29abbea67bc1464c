//! A server's life, from accepting connections to stopping.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tracing::{info, warn};

use super::admission::Admission;
use super::tasks::TaskGroup;
use super::{Ports, Server, adapters, http, routes};
use crate::Result;

impl Server {
    /// Serves until `stop` or a device's failure, and then lets the streams end.
    pub async fn run(self: Arc<Self>, ports: Ports, stop: impl Future<Output = ()>) -> Result<()> {
        let (requests, router) = (TaskGroup::default(), routes::router(self.clone()));
        requests.tasks.spawn(http::accept(
            ports.http,
            router,
            self.config.idle_timeout(),
            requests.clone(),
        ));
        if let Some(listener) = ports.wyoming {
            tokio::spawn(adapters::accept_wyoming(self.clone(), listener));
        }

        let sweeping = async { Some(self.snapshots.as_ref()?.keep_sweeping().await) };
        tokio::select! {
            () = stop => {}
            failure = self.engine.failure() => warn!("the server is no longer ready, as {failure}"),
            Some(never) = sweeping => match never {},
        }
        info!("stopping, with {} to end", self.describe_work());
        let timeout = Duration::from_millis(self.config.shutdown_timeout_ms);
        let stopped = tokio::time::timeout(timeout, async {
            self.streams.stop().await;
            self.viewers.stop().await;
            requests.stop().await;
        });
        if stopped.await.is_err() {
            warn!("{} are cut off; raise serve.shutdown_timeout_ms", self.describe_work());
        }
        self.engine.failure().now_or_never().map_or(Ok(()), Err)
    }

    fn describe_work(&self) -> String {
        let Admission { streams, uploads, .. } = &self.admission;
        format!("{} streams and {} uploads", streams.taken(), uploads.taken())
    }
}
