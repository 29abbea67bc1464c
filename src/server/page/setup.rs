//! What the speaker's page asks before and while it records: the server's offer, a room's state, which
//! phrases can be used, and a QR code.

use std::net::{IpAddr, SocketAddr};

use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request, State};
use axum::http::HeaderMap;
use axum::{Extension, Json};
use qrcode::QrCode;
use qrcode::render::svg;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::resources::Phrase;
use crate::server::access::Purpose;
use crate::server::adapters::QueryPairs;
use crate::server::refusal::{Code, Refusal};
use crate::server::request::RequestOptions;
use crate::server::state::ServerState;
use crate::server::{Server, body};

const MAX_PHRASES_BYTES: usize = 1 << 20;
const MAX_LINK_BYTES: usize = 4 << 10;

#[derive(Deserialize)]
pub(super) struct RoomQuery {
    room: String,
}

/// A missing key is no error here, since the page asks this before it can know that it needs one.
pub(super) async fn describe_server(
    State(server): ServerState,
    Extension(bound): Extension<SocketAddr>,
    headers: HeaderMap,
) -> Result<Json<Value>, Refusal> {
    match server.authorise(&headers, Purpose::Transcribe) {
        Err(refusal) if refusal.code == Code::Unauthorized => return Ok(Json(Value::Null)),
        admitted => admitted?,
    };
    let models = server.models.names().map(|(name, model)| {
        let has_speakers = model.engine.can_tell_speakers_apart();
        json!({"name": name, "languages": model.languages(), "has_speakers": has_speakers})
    });
    Ok(Json(json!({
        "models": Vec::from_iter(models),
        "speakers": server.diarisation.speakers,
        "max_upload_bytes": server.config.max_upload_bytes,
        "viewers_need_key": server.config.has_keys() && !server.config.public_rooms,
        "hosts": hosts_for_other_devices(bound),
    })))
}

/// Returns each `HOST:PORT` at which another device on the network can reach a server that is `bound` there.
fn hosts_for_other_devices(bound: SocketAddr) -> Vec<SocketAddr> {
    let mut addresses = vec![bound.ip()];
    if bound.ip().is_unspecified() {
        let interfaces = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
        let usable = interfaces.filter(|it| it.is_oper_up() && !it.is_link_local());
        addresses = usable.map(|it| it.ip()).filter(|ip| bound.is_ipv6() || ip.is_ipv4()).collect();
        addresses.sort_by_key(IpAddr::is_ipv6);
    }
    addresses.retain(|ip| !ip.is_loopback());
    addresses.into_iter().map(|ip| SocketAddr::new(ip, bound.port())).collect()
}

pub(super) async fn describe_room(
    State(server): ServerState,
    query: Result<Query<RoomQuery>, QueryRejection>,
    headers: HeaderMap,
) -> Result<Json<Value>, Refusal> {
    server.authorise(&headers, Purpose::Transcribe)?;
    Ok(Json(match server.rooms.enter(&query?.room) {
        Ok(room) => json!({"viewers": room.viewers(), "has_speaker": room.has_speaker()}),
        Err(refusal) => json!({"problem": refusal.message}),
    }))
}

/// A stream ends at a list that it cannot use. So the page sends only the lines that this has returned.
pub(super) async fn check_phrases(
    State(server): ServerState,
    Query(pairs): QueryPairs,
    request: Request,
) -> Result<Json<Value>, Refusal> {
    server.authorise(request.headers(), Purpose::Transcribe)?;
    let lines = body::read_json(&server, request, MAX_PHRASES_BYTES).await?;
    let choice = server.choose_model(&RequestOptions::from_pairs(&pairs)?.names).await?;
    let (mut phrases, mut warnings) = server.run_blocking(|| usable_lines(&server, lines)).await;
    match server.phrase_list(&choice.resources, &phrases).await {
        Ok(list) => warnings.extend_from_slice(list.warnings()),
        Err(refusal) => (phrases, warnings) = (Vec::new(), vec![refusal.message]),
    }
    Ok(Json(json!({"phrases": phrases, "warnings": warnings})))
}

/// Returns the `lines` that are valid and fit into one message, and a warning for the others.
fn usable_lines(server: &Server, lines: Vec<String>) -> (Vec<String>, Vec<String>) {
    let (mut usable, mut warnings) = (Vec::new(), Vec::new());
    let mut bytes = json!({"type": "configure", "phrases": []}).to_string().len();
    for (line, number) in lines.into_iter().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        if let Err(error) = Phrase::parse_all("", &[&line]) {
            let problem = Refusal::of(error, Code::BadRequest).message;
            warnings.push(format!("line {number} is left out: {problem}"));
            continue;
        }
        bytes += json!(line).to_string().len() + 1;
        if usable.len() == server.config.max_phrases || bytes > server.config.max_message_bytes {
            warnings.push(format!("the list is too long for this server, from line {number} on"));
            break;
        }
        usable.push(line);
    }
    (usable, warnings)
}

/// The link comes in the body, because it may hold a token, and proxies log addresses.
pub(super) async fn qr_code(
    State(server): ServerState,
    request: Request,
) -> Result<String, Refusal> {
    server.authorise(request.headers(), Purpose::Transcribe)?;
    let link: String = body::read_json(&server, request, MAX_LINK_BYTES).await?;
    let code = QrCode::new(link).map_err(|error| Code::BadRequest.because(error))?;
    Ok(code.render::<svg::Color>().build())
}
