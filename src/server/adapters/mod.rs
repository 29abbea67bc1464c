//! Other services' protocols, over the server's own streams.
//!
//! Each adapter only translates. A live one is a [`Protocol`](super::protocol::Protocol), which the
//! connection loop runs, and a file goes to an [`Upload`](super::upload::Upload).

mod common;
mod deepgram;
mod openai;
mod turn;
mod vosk;
mod wyoming;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};

use super::Server;
pub(super) use common::QueryPairs;
pub(super) use wyoming::accept as accept_wyoming;

pub(super) fn router() -> Router<Arc<Server>> {
    Router::new()
        .route("/v1/audio/transcriptions", post(openai::transcribe))
        .route("/v1/models", get(openai::models))
        .route("/v1/models/{*name}", get(openai::model))
        .route("/v1/listen", get(deepgram::live).post(deepgram::file))
        .route("/v2/listen", get(deepgram::flux))
        .route("/v1/auth/grant", post(deepgram::grant))
        .route("/v1/realtime", get(openai::realtime))
        .route("/v1/realtime/client_secrets", post(openai::client_secret))
        .route("/vosk", get(vosk::connect))
        // Uploads have a limit of their own.
        .layer(DefaultBodyLimit::disable())
}
