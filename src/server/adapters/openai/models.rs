//! `/v1/models`.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::errors::refuse;
use crate::server::Server;
use crate::server::models::ServedModel;
use crate::server::state::ServerState;

pub(in crate::server::adapters) async fn models(
    State(server): ServerState,
    headers: HeaderMap,
) -> Response {
    let list = || json!({"object": "list", "data": server.models.names().map(describe).collect::<Value>()});
    reply(&server, &headers, list)
}

/// Answers for any name, since an unknown one selects the default model.
pub(in crate::server::adapters) async fn model(
    State(server): ServerState,
    headers: HeaderMap,
    Path(name): Path<String>,
) -> Response {
    reply(&server, &headers, || describe((&name, server.models.named(&name))))
}

fn describe((name, model): (&str, &ServedModel)) -> Value {
    json!({
        "id": name, "object": "model", "created": 0, "owned_by": "sayso",
        "model": model.name, "languages": model.languages(),
    })
}

fn reply(server: &Server, headers: &HeaderMap, body: impl FnOnce() -> Value) -> Response {
    match server.admit("openai", headers) {
        Ok(_) => Json(body()).into_response(),
        Err(refusal) => refuse(server, &refusal),
    }
}
