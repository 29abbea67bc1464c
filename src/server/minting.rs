//! `POST /v1/tokens`, and what the other services' routes for tokens share with it.

use axum::Json;
use axum::extract::{Request, State};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::access::{Caller, Purpose};
use super::refusal::{Code, Refusal};
use super::state::ServerState;
use super::tokens::Grant;
use super::{Server, body, rooms};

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
    let caller = server.authorise(request.headers(), Purpose::Operate)?;
    let body = body::read(server, request, MAX_BODY_BYTES).await?;
    if body.trim_ascii().is_empty() {
        return Ok((caller, T::default()));
    }
    Ok((caller, serde_json::from_slice(&body).map_err(|error| Code::BadRequest.because(error))?))
}
