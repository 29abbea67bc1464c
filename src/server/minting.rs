//! `POST /v1/tokens`, and what the other services' routes for tokens share with it.

use axum::Json;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::access::{Caller, Purpose};
use super::refusal::{Code, Refusal};
use super::state::ServerState;
use super::tokens::Grant;
use super::{Server, access, rooms};

const DEFAULT_SECONDS: u32 = 60;
const MAX_BODY_BYTES: usize = 64 << 10;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct TokenRequest {
    ttl_seconds: Option<u32>,
    watch: Option<String>,
}

pub(super) async fn mint(
    State(server): ServerState,
    request: Request,
) -> Result<Json<Value>, Refusal> {
    let minted = async {
        let (caller, TokenRequest { ttl_seconds, watch }) = read_request(&server, request).await?;
        let watch = watch.as_deref().map(rooms::checked_name).transpose()?;
        let grant = Grant { watch, ..Grant::lasting(ttl_seconds.unwrap_or(DEFAULT_SECONDS))? };
        Ok(Json(json!({"token": grant.sign(&caller.account.key)?, "expires_at": grant.expires_at})))
    };
    minted.await.inspect_err(|refusal| server.count(refusal))
}

/// Admits a request for a token, and reads its JSON. It may have none.
pub(super) async fn read_request<T: DeserializeOwned + Default>(
    server: &Server,
    request: Request,
) -> Result<(Caller, T), Refusal> {
    access::check_origin(&server.config, request.headers())?;
    let caller = server.access.check(request.headers(), Purpose::Operate)?;
    let body = timeout(server.config.idle_timeout(), to_bytes(request.into_body(), MAX_BODY_BYTES));
    let body = body.await.map_err(|_| Refusal::idle(&server.config, "send the request again"))?;
    let body = body.map_err(|_| Code::TooLarge.because("the request is broken or over 64 KiB"))?;
    if body.trim_ascii().is_empty() {
        return Ok((caller, T::default()));
    }
    Ok((caller, serde_json::from_slice(&body).map_err(|error| Code::BadRequest.because(error))?))
}
