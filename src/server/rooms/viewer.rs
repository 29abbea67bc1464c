//! One connection of `/v1/rooms/NAME`.

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use serde::Deserialize;
use tokio::time::{Instant, interval_at};

use super::subscription::Subscription;
use super::talk::TalkPosition;
use crate::server::messages::Notice;
use crate::server::refusal::{Code, Refusal, json};
use crate::server::socket::Socket;
use crate::server::state::ServerState;
use crate::server::transport::{Incoming, PING_INTERVAL, Transport};
use crate::server::upgrade::SocketUpgrade;
use crate::server::{Server, access};

#[derive(Deserialize)]
pub(super) struct ViewerQuery {
    /// The `talk` and the `number` of the last message that the viewer has.
    talk: Option<String>,
    #[serde(default)]
    after: u64,
    history: Option<bool>,
    #[serde(default)]
    heartbeat: bool,
}

pub(super) async fn connect(
    State(server): ServerState,
    headers: HeaderMap,
    Path(name): Path<String>,
    query: Result<Query<ViewerQuery>, QueryRejection>,
    upgrade: SocketUpgrade,
) -> Result<Response, Refusal> {
    server.pass_back_to_proxy(&headers)?;
    access::check_origin(&server.config, &headers)?;
    let admitted = server.access.check_viewer(&headers, &name).and_then(|()| Ok(query?.0));
    let shared = server.clone();
    Ok(upgrade.accept(&shared.config, &shared.viewers, &[], async move |mut socket| {
        if let Err(refusal) = async { view(&server, &mut socket, &name, admitted?).await }.await {
            server.refuse(socket, refusal).await;
        }
    }))
}

async fn view(
    server: &Server,
    socket: &mut Socket,
    name: &str,
    ViewerQuery { talk, after, history, heartbeat }: ViewerQuery,
) -> Result<(), Refusal> {
    let (_slot, room) = (server.admission.viewers.take()?, server.rooms.enter(name)?);
    if server.snapshots.is_some() {
        server.run_blocking(|| room.refresh()).await;
    }
    let position = history.unwrap_or(true).then_some(TalkPosition { talk, number: after });
    let mut room = Subscription::new(room, position);
    socket.send(json(&Notice::ReadyToView))?;
    socket.send(room.presence())?;
    if heartbeat {
        socket.send_heartbeats();
    }
    let (idle, mut answered_at) = (server.config.idle_timeout(), Instant::now());
    let interval = PING_INTERVAL.min(idle);
    let mut pings = interval_at(Instant::now() + interval, interval);
    loop {
        let mut is_behind = socket.is_behind();
        while !is_behind && let Some(text) = room.next() {
            socket.send(text)?;
            is_behind = socket.is_behind();
        }
        tokio::select! {
            biased;
            () = socket.drained(), if is_behind => answered_at = Instant::now(),
            () = room.changed(), if !is_behind => {}
            () = server.viewers.stopping.cancelled() => {
                std::iter::from_fn(|| room.next()).try_for_each(|text| socket.send(text)).ok();
                return Err(Refusal::shutting_down());
            }
            incoming = socket.receive() => match incoming {
                Ok(Incoming::Gone) => return Ok(()),
                Ok(Incoming::Pong(_)) => answered_at = Instant::now(),
                _ => return Err(Code::BadMessage.because("a viewer sends nothing; speak at /v1/stream")),
            },
            _ = pings.tick() => match answered_at.elapsed() > interval + idle {
                true => return Err(Refusal::idle(&server.config, "answer pings to stay")),
                false => socket.ping(Default::default())?,
            },
        }
    }
}
