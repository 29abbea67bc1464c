//! A server's life, from accepting connections to stopping.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, SelectAll, select_all};
use tracing::{info, warn};

use super::admission::Admission;
use super::tasks::TaskGroup;
use super::{Ports, Server, adapters, http, routes};
use crate::{Error, Result};

/// This much of the time for stopping is kept for telling clients how far their audio has been transcribed.
const TIME_TO_SAY_SO: Duration = Duration::from_secs(2);
const MEMORY_CHECKS: Duration = Duration::from_secs(2);

impl Server {
    /// Serves until `stop` or a device's failure, and then lets the streams end.
    pub async fn run(self: Arc<Self>, ports: Ports, stop: impl Future<Output = ()>) -> Result<()> {
        let (requests, router) =
            (TaskGroup::default(), routes::router(self.clone(), ports.address));
        requests.tasks.spawn(http::accept(
            ports.http,
            ports.tls,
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
            (failure, ..) = self.failure() => warn!("the server is no longer ready, as {failure}"),
            Some(never) = sweeping => match never {},
            never = self.rooms.keep_maintaining() => match never {},
            never = self.keep_returning_memory() => match never {},
        }
        // Whoever reads this line must find the server no longer ready.
        let work = self.describe_work();
        self.streams.stopping.cancel();
        info!("stopping, with {work} to end");
        let timeout = Duration::from_millis(self.config.shutdown_timeout_ms);
        let stopped = tokio::time::timeout(timeout, async {
            let mut streams = pin!(self.streams.stop());
            if tokio::time::timeout(timeout - TIME_TO_SAY_SO.min(timeout / 4), &mut streams)
                .await
                .is_err()
            {
                warn!(
                    "{} are left unfinished; raise serve.shutdown_timeout_ms",
                    self.describe_work()
                );
                self.out_of_time.cancel();
                streams.await;
            }
            self.viewers.stop().await;
            requests.stop().await;
        });
        if stopped.await.is_err() {
            warn!("{} are cut off; raise serve.shutdown_timeout_ms", self.describe_work());
        }
        self.failure().now_or_never().map_or(Ok(()), |(failure, ..)| Err(failure))
    }

    /// Is ready when any engine has failed.
    fn failure(&self) -> SelectAll<BoxFuture<'_, Error>> {
        select_all(self.models.engines().map(|engine| engine.failure().boxed()))
    }

    /// The allocator gives memory back to the system only while it is busy. So it is told to, whenever
    /// the last upload or the last stream has gone.
    async fn keep_returning_memory(&self) -> Infallible {
        let Admission { streams, uploads, .. } = &self.admission;
        let mut last = (0.0, false);
        loop {
            tokio::time::sleep(MEMORY_CHECKS).await;
            let (audio, has_uploads) = (self.metrics.audio_seconds.get(), uploads.taken() > 0);
            if (last.1 && !has_uploads) || (audio != last.0 && streams.taken() == 0) {
                tokio::task::block_in_place(|| mimalloc::collect(true));
            }
            last = (audio, has_uploads);
        }
    }

    fn describe_work(&self) -> String {
        let Admission { streams, uploads, .. } = &self.admission;
        format!("{} streams and {} uploads", streams.taken(), uploads.taken())
    }
}
