//! The HTTP routes, and those that report on the server itself.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::get;

use super::refusal::Refusal;
use super::state::ServerState;
use super::{Server, access, adapters, metrics, native, page, viewer};

pub(super) fn router(server: Arc<Server>) -> Router {
    page::router()
        .merge(native::router())
        .merge(adapters::router())
        .route("/v1/rooms/{name}", get(viewer::connect))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(report))
        .with_state(server)
}

async fn readiness(State(server): ServerState) -> (StatusCode, &'static str) {
    match server.is_stopping() {
        true => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        false => (StatusCode::OK, "ready\n"),
    }
}

async fn report(
    State(server): ServerState,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    access::check_key(&server.config, &headers)?;
    let text = metrics::render(&server.metrics, &server.admission, &server.engine);
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text))
}
