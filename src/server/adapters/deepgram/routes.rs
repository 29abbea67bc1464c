//! The two handlers of `/v1/listen`.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Query, Request, State, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use serde_json::json;
use sha2::Digest;

use super::live::DeepgramSession;
use super::options::DeepgramOptions;
use super::results::{self, RequestInfo};
use crate::Mode;
use crate::server::Server;
use crate::server::adapters::upload::Upload;
use crate::server::refusal::{Code, Refusal};
use crate::server::socket::{Socket, with_limits};
use crate::server::state::ServerState;

const PROTOCOL: &str = "deepgram";

type Pairs = Query<Vec<(String, String)>>;

pub(in crate::server::adapters) async fn live(
    State(server): ServerState,
    headers: HeaderMap,
    Query(pairs): Pairs,
    upgrade: WebSocketUpgrade,
) -> Response {
    let session = async {
        server.admit(PROTOCOL, &headers)?;
        DeepgramSession::new(&server, DeepgramOptions::parse(&server, &pairs)?).await
    };
    let (session, task) = match session.await {
        Ok(session) => (session, server.streams.tasks.token()),
        Err(refusal) => return refuse(&server, &refusal),
    };
    let id = [("dg-request-id", session.request_id().to_owned())];
    let upgraded = with_limits(&server.config, upgrade).on_upgrade(async move |socket| {
        session.serve(Socket::new(socket, &server.config)).await;
        drop(task);
    });
    (id, upgraded).into_response()
}

pub(in crate::server::adapters) async fn file(
    State(server): ServerState,
    Query(pairs): Pairs,
    request: Request,
) -> Response {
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
    let (options, mut info) = (DeepgramOptions::parse(server, pairs)?, RequestInfo::new(server));
    let (stream_options, raw) =
        (options.stream_options(server, Mode::File).await?, options.raw_decoder()?);
    let mut upload = Upload::begin(server, request.headers())?;
    let body = request.into_body().into_data_stream();
    upload.receive(body.inspect_ok(|part| info.digest.update(part))).await?;
    let channels =
        upload.transcribe(stream_options, raw, options.multichannel)?.transcripts().await?;
    Ok(server
        .run_blocking(|| Json(results::of_file(&options, &info, &channels)).into_response())
        .await)
}

fn refuse(server: &Server, refusal: &Refusal) -> Response {
    server.count(refusal);
    let (code, id) = (refusal.code.name().to_uppercase(), RequestInfo::new(server).request_id);
    let body = json!({"err_code": code, "err_msg": refusal.message, "request_id": id});
    // Clients of the websocket see only the headers.
    let headers =
        [("dg-error", refusal.message.escape_default().to_string()), ("dg-request-id", id)];
    (refusal.code.status(), headers, Json(body)).into_response()
}
