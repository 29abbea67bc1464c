//! The HTTP side: routes, and the upgrade to a websocket.

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State, WebSocketUpgrade};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tracing::debug;

use super::access::{self, KEY_PROTOCOL};
use super::protocol::{Code, Refusal, StreamQuery};
use super::socket::Socket;
use super::{Server, adapters, conversation, metrics, page, rooms};

/// The default of 128 KB is cleared for every read, and kept for every connection.
const READ_BUFFER_BYTES: usize = 8 << 10;

pub(super) type Shared = State<Arc<Server>>;

pub(super) fn router(server: Arc<Server>) -> Router {
    page::router()
        .merge(adapters::router())
        .route("/v1/stream", get(stream))
        .route("/v1/rooms/{name}", get(room))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(report))
        .with_state(server)
}

async fn stream(
    State(server): Shared,
    headers: HeaderMap,
    query: Result<Query<StreamQuery>, QueryRejection>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    server.pass_back_to_proxy(&headers)?;
    access::check_origin(&server.config, &headers)?;
    let query = access::check_key(&server.config, &headers)
        .and_then(|()| query.map_err(|rejection| Code::BadRequest.because(rejection.body_text())));
    let task = server.streams.tasks.token();
    Ok(limited(&server, upgrade).on_upgrade(async move |socket| {
        match query {
            Ok(Query(query)) => conversation::serve(server, Socket::new(socket), query).await,
            Err(refusal) => server.refuse(Socket::new(socket), refusal).await,
        }
        drop(task);
    }))
}

async fn room(
    State(server): Shared,
    headers: HeaderMap,
    Path(name): Path<String>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    server.pass_back_to_proxy(&headers)?;
    access::check_origin(&server.config, &headers)?;
    let (key, task) = (access::check_key(&server.config, &headers), server.viewers.tasks.token());
    Ok(limited(&server, upgrade).on_upgrade(async move |socket| {
        match key {
            Err(refusal) if !server.config.public_rooms => {
                server.refuse(Socket::new(socket), refusal).await
            }
            _ => rooms::serve(server, Socket::new(socket), name).await,
        }
        drop(task);
    }))
}

pub(super) fn limited(server: &Server, upgrade: WebSocketUpgrade) -> WebSocketUpgrade {
    let most = server.config.max_message_bytes;
    let upgrade = upgrade.protocols([KEY_PROTOCOL]).read_buffer_size(READ_BUFFER_BYTES);
    upgrade.max_message_size(most).max_frame_size(most)
}

async fn readiness(State(server): Shared) -> (StatusCode, &'static str) {
    match server.is_stopping() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        false => (StatusCode::OK, "ready\n"),
    }
}

async fn report(State(server): Shared, headers: HeaderMap) -> Result<impl IntoResponse, Refusal> {
    access::check_key(&server.config, &headers)?;
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render(&server)))
}

impl Server {
    /// A proxy can take a request to another replica, but only if it sees a status.
    fn pass_back_to_proxy(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        if self.is_stopping() && headers.contains_key("x-forwarded-for") {
            return Err(Refusal::shutting_down());
        }
        Ok(())
    }

    /// Browsers hide the response to a failed upgrade, so a refusal is an event on the websocket.
    pub(super) async fn refuse(&self, socket: Socket, refusal: Refusal) {
        self.count(&refusal);
        socket.close(Err(refusal)).await;
    }

    /// Its message may quote the client, and is not logged.
    pub(super) fn count(&self, refusal: &Refusal) {
        debug!("refused: {}", refusal.code.name());
        self.metrics.errors.get_or_create(&[("code", refusal.code.name())]).inc();
    }
}
