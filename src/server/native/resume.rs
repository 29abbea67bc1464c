//! Sessions that outlive their connection.
//!
//! A session always belongs to one task. A connection that has its token claims it from that task,
//! whether or not the old connection is known to be lost, or else from the snapshot folder.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::claims::{Claim, next_claim};
use super::session::{Session, Sessions};
use crate::server::Server;
use crate::server::accounts::Account;
use crate::server::protocol::Protocol;
use crate::server::refusal::{Code, Refusal};

pub(super) async fn claim(
    server: &Arc<Server>,
    sessions: &Sessions,
    account: &Arc<Account>,
    token: &str,
) -> Result<Session, Refusal> {
    // A session that is being suspended drops the claim once its file is there.
    let session = match (sessions.claim(token).await, &server.snapshots) {
        (None, Some(snapshots)) => {
            // Only a token that has a file takes a place, which may be that of a waiting stream.
            let restore = |bytes: &[u8]| {
                let permit = server.admission.resumed_stream(account)?;
                Session::restore(server, sessions, token, bytes, permit)
            };
            server.run_blocking(|| snapshots.take(token, restore)).await?
        }
        (session, _) => session,
    };
    session.inspect(|_| _ = server.metrics.resumes.inc()).ok_or_else(|| {
        Code::CannotResume
            .because("the stream has ended or expired, or another replica still holds it")
    })
}

pub(super) async fn hand_over(server: &Server, session: Session, claim: Claim<Session>) {
    if let Err(session) = claim.send(session) {
        wait_for_client(server, session).await;
    }
}

/// Keeps a session that has no connection, for as long as its client may come back and no other
/// stream needs its place.
pub(super) async fn wait_for_client(server: &Server, mut session: Session) {
    session.protocol.speaker().inspect(|speaker| speaker.detach());
    if session.protocol.suspend(&mut session.streams).await {
        return;
    }
    let expiry = Instant::now() + Duration::from_millis(server.config.resume_timeout_ms);
    let mut offer = session.claims.is_some().then(|| session.streams.offer_permit()).flatten();
    while let Some(own) = offer.clone()
        && Instant::now() < expiry
        && session.publish_events().is_ok()
    {
        let wake_at = session.streams.park_deadline().map_or(expiry, |time| time.min(expiry));
        tokio::select! {
            claim = next_claim(&mut session.claims) => {
                if !session.streams.reclaim(&own) {
                    break;
                }
                let Err(unclaimed) = claim.send(session) else { return };
                session = unclaimed;
                offer = session.streams.offer_permit();
            }
            () = own.taken.cancelled() => break,
            () = server.streams.stopping.cancelled() => break,
            () = session.streams.progress() => {}
            () = sleep_until(wake_at) => {}
        }
    }
    session.claims = None;
    // The last words matter only to a room's viewers. A client that can continue its recording will send
    // them again, and then without a cut in the middle of a word.
    let may_continue = session.protocol.record().may_continue && !session.streams.has_ended();
    if session.protocol.speaker().is_some() && !may_continue && session.streams.end().is_ok() {
        while session.publish_events().is_ok() && !session.streams.is_settled() {
            session.streams.progress().await;
        }
    }
}
