//! A file that is opened on the page. The reply is a line of JSON for each event, so that it shows progress.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, Multipart, Query, Request, State};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use futures_util::stream;
use serde_json::json;
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Utf8Bytes;

use crate::server::Server;
use crate::server::adapters::QueryPairs;
use crate::server::messages::Notice;
use crate::server::refusal::{Code, Refusal, json};
use crate::server::request::RequestOptions;
use crate::server::rooms::{RecordingId, Speaker};
use crate::server::socket::HEARTBEAT_INTERVAL;
use crate::server::state::ServerState;
use crate::server::upload::{FORM_BYTES, Upload, UploadEvent, UploadResults};
use crate::{Event, Mode};

struct FileReply {
    server: Arc<Server>,
    results: UploadResults,
    speaker: Option<Speaker>,
}

/// The query has a stream's options, and the form has the phrases and then the file.
pub(super) async fn transcribe(
    State(server): ServerState,
    Query(pairs): QueryPairs,
    request: Request,
) -> Result<impl IntoResponse, Refusal> {
    let reply = begin(&server, &pairs, request).await.inspect_err(|it| server.count(it))?;
    let lines = stream::unfold(Some(reply), async |reply| {
        let mut reply = reply?;
        let (line, is_last) = reply.next_line().await;
        Some((Ok::<_, Infallible>(format!("{line}\n")), (!is_last).then_some(reply)))
    });
    let headers = [(CONTENT_TYPE, "application/x-ndjson"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, Body::from_stream(lines)))
}

/// Says whether a file would be taken. A browser hides a refusal that comes while it is still sending.
pub(super) async fn check(
    State(server): ServerState,
    Query(pairs): QueryPairs,
    headers: HeaderMap,
) -> Result<(), Refusal> {
    admit(&server, &pairs, &headers).map(drop).inspect_err(|refusal| server.count(refusal))
}

fn admit(
    server: &Arc<Server>,
    pairs: &[(String, String)],
    headers: &HeaderMap,
) -> Result<(Upload, Option<Speaker>), Refusal> {
    let caller = server.admit("page", headers)?;
    let given = |name: &str| pairs.iter().find(|pair| pair.0 == name).map(|pair| &pair.1[..]);
    let recording = given("recording").map_or_else(RecordingId::random, RecordingId::of);
    let room = given("room").map(|name| server.rooms.enter(name)).transpose()?;
    let speaker = room.map(|room| Speaker::new(room, recording));
    speaker.iter().try_for_each(Speaker::check_room)?;
    Ok((Upload::begin(server, &caller.account, headers)?, speaker))
}

async fn begin(
    server: &Arc<Server>,
    pairs: &[(String, String)],
    request: Request,
) -> Result<FileReply, Refusal> {
    let (mut upload, speaker) = admit(server, pairs, request.headers())?;
    let mut options = RequestOptions::from_pairs(pairs)?;
    let mut form = upload.wait_for(Multipart::from_request(request, &())).await?;
    let missing = || Code::BadRequest.because("the form must have the phrases, and then the file");
    let (mut field, mut phrases) =
        (upload.wait_for(form.next_field()).await?.ok_or_else(missing)?, Vec::new());
    while let Some(part) = upload.next_bytes(field.chunk()).await? {
        phrases.extend(part);
        if phrases.len() as u64 > FORM_BYTES {
            return Err(Code::TooLarge.because("the phrases are over 1 MiB; send fewer"));
        }
    }
    drop(field);
    options.phrases = String::from_utf8_lossy(&phrases).lines().map(String::from).collect();
    let file = upload.wait_for(form.next_field()).await?.ok_or_else(missing)?;
    upload.receive(file).await?;

    let plan = options.validate_from(server, Mode::File, server.diarisation).await?;
    speaker.iter().try_for_each(Speaker::attach)?;
    let results = upload.with_progress().transcribe(plan, None, false)?;
    Ok(FileReply { server: server.clone(), results, speaker })
}

impl FileReply {
    /// Also returns whether it is the last.
    async fn next_line(&mut self) -> (Utf8Bytes, bool) {
        let line = match timeout(HEARTBEAT_INTERVAL, self.results.next()).await {
            Err(_) => json(&Notice::Heartbeat),
            Ok(Ok(UploadEvent::Measured { duration, warnings })) => {
                json(&json!({"type": "measured", "duration": duration, "warnings": warnings}))
            }
            Ok(Ok(UploadEvent::Progress { heard })) => {
                json(&json!({"type": "progress", "heard": heard}))
            }
            Ok(Ok(UploadEvent::Final { segment, .. })) => {
                let numbered = self.speaker.as_ref().and_then(|it| it.publish_final(&segment));
                numbered.unwrap_or_else(|| json(&Event::Final(*segment)))
            }
            Ok(Ok(UploadEvent::Done { .. })) => return (json(&Notice::Done), true),
            Ok(Err(refusal)) => {
                self.server.count(&refusal);
                return (json(&refusal), true);
            }
        };
        (line, false)
    }
}
