//! Refusals in OpenAI's shape.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::server::Server;
use crate::server::refusal::Refusal;

pub(super) fn refuse(server: &Server, refusal: &Refusal) -> Response {
    (refusal.code.status(), Json(error(server, refusal))).into_response()
}

pub(super) fn error(server: &Server, refusal: &Refusal) -> Value {
    server.count(refusal);
    let is_ours = refusal.code.status().is_server_error();
    let kind = if is_ours { "server_error" } else { "invalid_request_error" };
    json!({"error": {"message": refusal.explanation(), "type": kind, "param": null, "code": refusal.code}})
}
