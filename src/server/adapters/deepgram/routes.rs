//! The handlers of Deepgram's routes.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, Request, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use serde::Deserialize;
use serde_json::json;
use sha2::Digest;
use uuid::Uuid;

use super::flux::FluxProtocol;
use super::live::DeepgramProtocol;
use super::options::{DeepgramOptions, plan_of};
use super::results::{self, RequestInfo};
use crate::Mode;
use crate::server::adapters::common::QueryPairs;
use crate::server::refusal::{Code, Refusal};
use crate::server::state::ServerState;
use crate::server::streams::LiveStreams;
use crate::server::tokens::Grant;
use crate::server::upgrade::SocketUpgrade;
use crate::server::upload::Upload;
use crate::server::{Server, minting};

const PROTOCOL: &str = "deepgram";

const REQUEST_ID: &str = "dg-request-id";
const TOKEN_SECONDS: u32 = 30;

#[derive(Default, Deserialize)]
struct GrantRequest {
    ttl_seconds: Option<f64>,
}

pub(in crate::server::adapters) async fn live(
    State(server): ServerState,
    headers: HeaderMap,
    Query(pairs): QueryPairs,
    upgrade: SocketUpgrade,
) -> Response {
    let admitted = async {
        let account = server.admit(PROTOCOL, &headers)?.account;
        let (options, mut streams) =
            (DeepgramOptions::parse(&server, &pairs)?, LiveStreams::new(&server, &account, None));
        let protocol = DeepgramProtocol::new(&server, options, &mut streams).await?;
        let header = [(REQUEST_ID, protocol.request_id().to_owned())];
        let serve = |socket| protocol.serve(socket, streams);
        Ok((header, upgrade.accept(&server.config, &server.streams, &[], serve)).into_response())
    };
    admitted.await.unwrap_or_else(|refusal| refuse(&server, &refusal))
}

pub(in crate::server::adapters) async fn flux(
    State(server): ServerState,
    headers: HeaderMap,
    Query(pairs): QueryPairs,
    upgrade: SocketUpgrade,
) -> Response {
    let admitted = async {
        let account = server.admit("deepgram_flux", &headers)?.account;
        let (id, mut streams) =
            (Uuid::new_v4().to_string(), LiveStreams::new(&server, &account, None));
        let protocol = FluxProtocol::new(&server, &pairs, id.clone(), &mut streams).await?;
        let serve = |socket| protocol.serve(socket, streams);
        Ok(([(REQUEST_ID, id)], upgrade.accept(&server.config, &server.streams, &[], serve))
            .into_response())
    };
    admitted.await.unwrap_or_else(|refusal| refuse(&server, &refusal))
}

pub(in crate::server::adapters) async fn grant(
    State(server): ServerState,
    request: Request,
) -> Response {
    let minted = async {
        let (caller, GrantRequest { ttl_seconds }) =
            minting::read_request(&server, request).await?;
        let seconds = ttl_seconds.map_or(TOKEN_SECONDS, |seconds| seconds.ceil() as u32);
        let token = Grant::lasting(seconds)?.sign(&caller.account.key)?;
        Ok(Json(json!({"access_token": token, "expires_in": seconds})).into_response())
    };
    minted.await.unwrap_or_else(|refusal| refuse(&server, &refusal))
}

pub(in crate::server::adapters) async fn file(
    State(server): ServerState,
    Query(pairs): QueryPairs,
    request: Request,
) -> Response {
    answer(&server, &pairs, request).await.unwrap_or_else(|refusal| refuse(&server, &refusal))
}

async fn answer(
    server: &Arc<Server>,
    pairs: &[(String, String)],
    request: Request,
) -> Result<Response, Refusal> {
    let caller = server.admit(PROTOCOL, request.headers())?;
    let kind = request.headers().get(CONTENT_TYPE);
    if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
        return Err(Code::BadRequest.because("this server fetches no URL; send the file itself"));
    }
    let options = DeepgramOptions::parse(server, pairs)?;
    let (plan, raw) =
        (plan_of(server, &options.request, Mode::File).await?, options.raw_decoder()?);
    let mut info = RequestInfo::new(&plan.choice.model.name);
    let mut upload = Upload::begin(server, &caller.account, request.headers())?;
    let body = request.into_body().into_data_stream();
    upload.receive(body.inspect_ok(|part| info.digest.update(part))).await?;
    let channels = upload.transcribe(plan, raw, options.multichannel)?.transcripts().await?;
    Ok(server
        .run_blocking(|| Json(results::of_file(&options, &info, &channels)).into_response())
        .await)
}

fn refuse(server: &Server, refusal: &Refusal) -> Response {
    server.count(refusal);
    let (code, id) = (refusal.code.name().to_uppercase(), Uuid::new_v4().to_string());
    let body = json!({"err_code": code, "err_msg": refusal.message, "request_id": id});
    // Clients of the websocket see only the headers.
    let headers = [("dg-error", refusal.message.escape_default().to_string()), (REQUEST_ID, id)];
    (refusal.code.status(), headers, Json(body)).into_response()
}
