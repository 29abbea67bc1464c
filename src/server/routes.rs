//! The HTTP routes, and those that report on the server itself.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};

use super::access::Purpose;
use super::refusal::Refusal;
use super::state::ServerState;
use super::{Server, adapters, metrics, minting, native, page, rooms, subtitles};

pub(super) fn router(server: Arc<Server>, address: SocketAddr) -> Router {
    let transcript_limit = DefaultBodyLimit::max(subtitles::LARGEST_TRANSCRIPT_BYTES);
    page::router(address)
        .merge(native::router())
        .merge(adapters::router())
        .merge(rooms::router())
        .route("/v1/subtitles", post(subtitles::render).layer(transcript_limit))
        .route("/v1/tokens", post(minting::mint))
        .route("/openapi.json", get(Json(description())))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(report))
        .with_state(server)
}

fn description() -> serde_json::Value {
    let mut document: serde_json::Value = serde_yaml::from_str(include_str!("openapi.yaml"))
        .expect("the built-in description is valid");
    document["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    document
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
    let own = [server.access.check(&headers, Purpose::Operate)?.account];
    // A named key may be a customer's, who has no business with the others.
    let accounts = if own[0].name.is_some() { &own[..] } else { &server.access.accounts };
    let text = metrics::render(&server.metrics, &server.admission, &server.models, accounts);
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text))
}
