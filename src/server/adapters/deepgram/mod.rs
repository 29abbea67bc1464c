//! Deepgram's `/v1/listen`: a file by POST, and live audio over a websocket.

mod live;
mod options;
mod results;
mod turns;

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, Request, State, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use serde_json::json;
use sha2::Digest;

use super::upload::Upload;
use crate::Mode;
use crate::server::Server;
use crate::server::protocol::{Code, Refusal};
use crate::server::routes::{Shared, limited};
use crate::server::socket::Socket;
use live::Listener;
use options::Options;
use results::Receipt;

const PROTOCOL: &str = "deepgram";

type Pairs = Query<Vec<(String, String)>>;

pub(super) async fn live(
    State(server): Shared,
    headers: HeaderMap,
    Query(pairs): Pairs,
    upgrade: WebSocketUpgrade,
) -> Response {
    let listener = async {
        server.admit(PROTOCOL, &headers)?;
        Listener::new(&server, Options::parse(&server, &pairs)?).await
    };
    let (listener, task) = match listener.await {
        Ok(listener) => (listener, server.streams.tasks.token()),
        Err(refusal) => return refuse(&server, &refusal),
    };
    let id = [("dg-request-id", listener.receipt.request_id.clone())];
    let upgraded = limited(&server, upgrade).on_upgrade(async move |socket| {
        listener.serve(Socket::new(socket)).await;
        drop(task);
    });
    (id, upgraded).into_response()
}

pub(super) async fn file(State(server): Shared, Query(pairs): Pairs, request: Request) -> Response {
    answer(&server, &pairs, request).await.unwrap_or_else(|refusal| refuse(&server, &refusal))
}

async fn answer(
    server: &Arc<Server>,
    pairs: &[(String, String)],
    request: Request,
) -> Result<Response, Refusal> {
    server.admit(PROTOCOL, request.headers())?;
    let kind = request.headers().get(CONTENT_TYPE);
    if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
        return Err(Code::BadRequest.because("this server fetches no URL; send the file itself"));
    }
    let (options, mut receipt) = (Options::parse(server, pairs)?, Receipt::new(server));
    let (terms, raw) = (options.wishes.grant(server, Mode::File).await?, options.raw_decoder()?);
    let mut upload = Upload::begin(server, request.headers())?;
    let body = request.into_body().into_data_stream();
    upload.receive(body.inspect_ok(|part| receipt.digest.update(part))).await?;
    let sides = upload.transcribe(terms, raw, options.multichannel).await?.transcripts().await?;
    Ok(server
        .run_blocking(|| Json(results::of_file(&options, &receipt, &sides)).into_response())
        .await)
}

fn refuse(server: &Server, refusal: &Refusal) -> Response {
    server.count(refusal);
    let (code, id) = (refusal.code.name().to_uppercase(), Receipt::new(server).request_id);
    let body = json!({"err_code": code, "err_msg": refusal.message, "request_id": id});
    // Clients of the websocket see only the headers.
    let headers =
        [("dg-error", refusal.message.escape_default().to_string()), ("dg-request-id", id)];
    (refusal.code.status(), headers, Json(body)).into_response()
}
