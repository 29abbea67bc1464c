//! Streams that outlive their connection.
//!
//! A session always belongs to one task. A connection that has its token claims it from that task,
//! whether or not the old connection is known to be lost, or else from the snapshot folder.

use std::collections::HashMap;
use std::future::pending;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tracing::{debug, error};

use super::Server;
use super::protocol::{Code, Refusal};
use super::session::Session;
use crate::digest;

/// Where to send the session.
pub(super) type Claim = oneshot::Sender<Session>;

/// The resumable sessions of this process, by their tokens.
#[derive(Default)]
pub(super) struct Registry(Mutex<HashMap<String, mpsc::Sender<Claim>>>);

/// A session's entry in the registry.
pub(super) struct Claims {
    pub token: String,
    queue: mpsc::Receiver<Claim>,
    server: Arc<Server>,
}

impl Registry {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<Claim>>> {
        self.0.lock().expect("no holder panics")
    }
}

impl Claims {
    pub fn with_new_token(server: &Arc<Server>) -> Result<Self, Refusal> {
        let mut secret = [0; 16];
        getrandom::fill(&mut secret).map_err(|error| Code::Internal.because(error))?;
        Ok(Self::new(server, digest::hex(&secret)))
    }

    pub fn new(server: &Arc<Server>, token: String) -> Self {
        let (sender, queue) = mpsc::channel(1);
        server.registry.lock().insert(token.clone(), sender);
        Self { token, queue, server: server.clone() }
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        // A suspended session may have been restored under the same token already.
        self.queue.close();
        let mut registry = self.server.registry.lock();
        if registry.get(&self.token).is_some_and(mpsc::Sender::is_closed) {
            registry.remove(&self.token);
        }
    }
}

/// Never returns for a session that is not resumable.
pub(super) async fn next_claim(claims: &mut Option<Claims>) -> Claim {
    if let Some(claims) = claims
        && let Some(claim) = claims.queue.recv().await
    {
        return claim;
    }
    pending().await
}

pub(super) async fn claim(server: &Arc<Server>, token: &str) -> Result<Session, Refusal> {
    let (holder, (claim, answer)) =
        (server.registry.lock().get(token).cloned(), oneshot::channel());
    // A session that is being suspended drops the claim once its file is there.
    let session = if let Some(holder) = holder
        && holder.send(claim).await.is_ok()
        && let Ok(session) = answer.await
    {
        Some(session)
    } else if let Some(snapshots) = &server.snapshots {
        let slot = server.admission.streams.take()?;
        let restore = |bytes: &[u8]| Session::restore(server, token, bytes, slot);
        server.run_blocking(|| snapshots.take(token, restore)).await?
    } else {
        None
    };
    session.inspect(|_| _ = server.metrics.resumes.inc()).ok_or_else(|| {
        Code::CannotResume
            .because("the stream has ended or expired, or another replica still holds it")
    })
}

pub(super) async fn hand_over(session: Session, claim: Claim) {
    if let Err(session) = claim.send(session) {
        wait_for_client(session).await;
    }
}

/// Saves the session for any replica to take up, if it can be. Returns whether it was.
pub(super) async fn suspend(session: &mut Session) -> bool {
    let server = session.served.server.clone();
    let (Some(snapshots), Some(Claims { token, .. })) = (&server.snapshots, &session.claims) else {
        return false;
    };
    let token = token.clone();
    match server.run_blocking(|| snapshots.put(&token, &session.save()?)).await {
        Ok(()) => {
            debug!("suspended");
            server.metrics.suspensions.inc();
            true
        }
        Err(error) => {
            error!("the stream cannot be saved: {error}");
            false
        }
    }
}

/// Keeps a session that has no connection, for as long as its client may come back.
pub(super) async fn wait_for_client(mut session: Session) {
    let server = session.served.server.clone();
    session.speaker.iter().for_each(|speaker| speaker.detach());
    if suspend(&mut session).await {
        return;
    }
    let expiry = Instant::now() + Duration::from_millis(server.config.resume_timeout_ms);
    while session.claims.is_some() && Instant::now() < expiry && session.deliver(None).is_ok() {
        tokio::select! {
            claim = next_claim(&mut session.claims) => match claim.send(session) {
                Ok(()) => return,
                Err(unclaimed) => session = unclaimed,
            },
            () = server.streams.stopping.cancelled() => break,
            () = session.served.live.progress() => {}
            () = sleep_until(session.served.park_at.map_or(expiry, |time| time.min(expiry))) => {}
        }
    }
    // Only a room is left to want the last words.
    if session.speaker.is_some() {
        session.finish(None).await.ok();
    }
}
