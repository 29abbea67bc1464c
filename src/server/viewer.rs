//! One connection of `/v1/rooms/NAME`.

use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::Response;
use tokio::sync::broadcast::error::RecvError;
use tokio::time::{Instant, interval_at};

use super::refusal::{Code, Refusal};
use super::socket::Socket;
use super::state::ServerState;
use super::transport::{Incoming, PING_INTERVAL, Transport};
use super::upgrade::SocketUpgrade;
use super::{Server, access};

pub(super) async fn connect(
    State(server): ServerState,
    headers: HeaderMap,
    Path(name): Path<String>,
    upgrade: SocketUpgrade,
) -> Result<Response, Refusal> {
    server.pass_back_to_proxy(&headers)?;
    access::check_origin(&server.config, &headers)?;
    let (key, shared) =
        (server.access.check(&headers, access::Purpose::Watch(&name)), server.clone());
    Ok(upgrade.accept(&shared.config, &shared.viewers, &[], async move |mut socket| {
        let viewed = match key {
            Err(refusal) if !server.config.public_rooms => Err(refusal),
            _ => view(&server, &mut socket, &name).await,
        };
        if let Err(refusal) = viewed {
            server.refuse(socket, refusal).await;
        }
    }))
}

async fn view(server: &Server, socket: &mut Socket, name: &str) -> Result<(), Refusal> {
    let (_slot, mut room) = (server.admission.viewers.take()?, server.rooms.subscribe(name)?);
    room.greeting.drain(..).try_for_each(|text| socket.send(text))?;
    let (idle, mut answered_at) = (server.config.idle_timeout(), Instant::now());
    let interval = PING_INTERVAL.min(idle);
    let mut pings = interval_at(Instant::now() + interval, interval);
    loop {
        tokio::select! {
            biased;
            event = room.events.recv() => match event {
                Ok((text, true)) => socket.offer(text),
                Ok((text, false)) => socket.send(text)?,
                Err(RecvError::Lagged(_) | RecvError::Closed) => {
                    return Err(Code::Overloaded.because("captions were missed; connect again"));
                }
            },
            () = server.viewers.stopping.cancelled() => return Err(Refusal::shutting_down()),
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
