//! The handlers of `/v1/realtime` and of its client secrets.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, Request, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::errors::refuse;
use super::realtime::RealtimeProtocol;
use super::session::RealtimeSettings;
use crate::server::adapters::common::QueryPairs;
use crate::server::refusal::Refusal;
use crate::server::request::RequestOptions;
use crate::server::state::ServerState;
use crate::server::streams::LiveStreams;
use crate::server::tokens::Grant;
use crate::server::upgrade::SocketUpgrade;
use crate::server::{Server, minting};

const PROTOCOL: &str = "openai_realtime";
/// A browser offers this beside its key.
const SUBPROTOCOL: &str = "realtime";
const SECRET_SECONDS: u32 = 600;

#[derive(Default, Deserialize)]
struct SecretRequest {
    expires_after: Option<SecretLifetime>,
    session: Option<Value>,
}

#[derive(Deserialize)]
struct SecretLifetime {
    seconds: Option<u32>,
}

pub(in crate::server::adapters) async fn realtime(
    State(server): ServerState,
    headers: HeaderMap,
    Query(pairs): QueryPairs,
    upgrade: SocketUpgrade,
) -> Response {
    let admitted = async {
        let caller = server.admit(PROTOCOL, &headers)?;
        let protocol =
            begin(&server, RequestOptions::from_pairs(&pairs)?, caller.session.as_ref()).await?;
        let streams = LiveStreams::admit(&server, &caller.account)?;
        Ok(upgrade.accept(&server.config, &server.streams, &[SUBPROTOCOL], |socket| {
            protocol.serve(socket, streams)
        }))
    };
    admitted.await.unwrap_or_else(|refusal| refuse(&server, &refusal))
}

pub(in crate::server::adapters) async fn client_secret(
    State(server): ServerState,
    request: Request,
) -> Response {
    let minted = async {
        let (caller, SecretRequest { expires_after, session }) =
            minting::read_request(&server, request).await?;
        let checked = begin(&server, RequestOptions::default(), session.as_ref()).await?;
        let seconds = expires_after.and_then(|lifetime| lifetime.seconds).unwrap_or(SECRET_SECONDS);
        let grant = Grant { session, ..Grant::lasting(seconds)? };
        let value = grant.sign(&caller.account.key)?;
        Ok(Json(
            json!({"value": value, "expires_at": grant.expires_at, "session": checked.session()}),
        ))
    };
    minted.await.map_or_else(|refusal| refuse(&server, &refusal), IntoResponse::into_response)
}

async fn begin(
    server: &Arc<Server>,
    request: RequestOptions,
    session: Option<&Value>,
) -> Result<RealtimeProtocol, Refusal> {
    let settings = RealtimeSettings::new(request).updated(session.unwrap_or(&json!({})))?;
    RealtimeProtocol::new(server, settings).await
}
