//! One connection of `/v1/stream`: finding its session, and what becomes of that afterwards.

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};
use tracing::{Instrument, debug};

use super::claims::{Registry, next_claim};
use super::query::StreamQuery;
use super::resume::{claim, hand_over, wait_for_client};
use super::session::{Session, Sessions};
use crate::hypothesis::delayed;
use crate::server::access::{Caller, Purpose};
use crate::server::connection::{self, Ending};
use crate::server::refusal::{Code, Refusal};
use crate::server::socket::Socket;
use crate::server::state::ServerState;
use crate::server::upgrade::SocketUpgrade;
use crate::server::{Server, access};

pub(in crate::server) fn router() -> Router<Arc<Server>> {
    Router::new().route("/v1/stream", get(connect).layer(Extension::<Sessions>(Registry::new())))
}

async fn connect(
    State(server): ServerState,
    Extension(sessions): Extension<Sessions>,
    headers: HeaderMap,
    query: Result<Query<StreamQuery>, QueryRejection>,
    upgrade: SocketUpgrade,
) -> Result<Response, Refusal> {
    server.pass_back_to_proxy(&headers)?;
    access::check_origin(&server.config, &headers)?;
    let admitted = server
        .access
        .check(&headers, Purpose::Transcribe)
        .and_then(|caller| Ok((caller, query?.0)));
    let has_heartbeats = admitted.as_ref().is_ok_and(|(_, query)| query.heartbeat);
    let shared = server.clone();
    Ok(upgrade.accept(&shared.config, &shared.streams, &[], async move |mut socket| match async {
        find_session(&server, &sessions, admitted?).await
    }
    .await
    {
        Ok((session, finals)) => {
            if has_heartbeats {
                socket.send_heartbeats();
            }
            let span = session.streams.span().clone();
            serve_session(&server, session, socket, finals).instrument(span).await;
        }
        Err(refusal) => server.refuse(socket, refusal).await,
    }))
}

/// Opens or resumes a session. Also returns how many of its finals the client has already.
async fn find_session(
    server: &Arc<Server>,
    sessions: &Sessions,
    (Caller { account, .. }, query): (Caller, StreamQuery),
) -> Result<(Session, u64), Refusal> {
    match &query.resume {
        Some(_) if server.is_stopping() && server.snapshots.is_some() => Err(Refusal::suspended()),
        _ if server.is_stopping() => Err(Refusal::shutting_down()),
        Some(token) => Ok((claim(server, sessions, &account, token).await?, query.finals)),
        None => Ok((Session::open(server, sessions, &account, query).await?, 0)),
    }
}

async fn serve_session(server: &Server, mut session: Session, mut socket: Socket, finals: u64) {
    let Session { streams, protocol, claims } = &mut session;
    if let Err(refusal) = protocol.send_ready(&socket, streams, finals) {
        tokio::join!(server.refuse(socket, refusal), wait_for_client(server, session));
        return;
    }
    let ending = tokio::select! {
        biased;
        claim = next_claim(claims) => {
            drop(socket);
            // Streams that a fault has ended cannot be resumed.
            if !session.streams.has_ended() || session.protocol.record().has_ended {
                hand_over(server, session, claim).await;
            }
            return;
        }
        ending = connection::run(server, protocol, &mut socket, streams) => ending,
    };
    match ending {
        Ending::Done => close_when_done(server, session, socket).await,
        Ending::Refused(refusal) if refusal.code == Code::SlowReader => {
            tokio::join!(server.refuse(socket, refusal), wait_for_client(server, session));
        }
        Ending::Refused(mut refusal) => {
            let offset = session.protocol.record().offset;
            refusal.transcribed_until = refusal.transcribed_until.map(|time| delayed(time, offset));
            drop(session);
            server.refuse(socket, refusal).await;
        }
        Ending::Lost => {
            debug!("the connection is lost");
            drop(socket);
            wait_for_client(server, session).await;
        }
        Ending::Suspended => {
            drop(session);
            server.refuse(socket, Refusal::suspended()).await;
        }
    }
}

/// A resumable session stays until it is certain that the client has its last finals.
async fn close_when_done(server: &Server, mut session: Session, socket: Socket) {
    if session.claims.is_none() {
        drop(session);
        socket.close(Ok(())).await;
        return;
    }
    tokio::select! {
        is_received = socket.close(Ok(())) => if !is_received {
            wait_for_client(server, session).await;
        },
        claim = next_claim(&mut session.claims) => hand_over(server, session, claim).await,
    }
}
