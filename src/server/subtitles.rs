//! `POST /v1/subtitles`. The page has its cues divided here, so that they are those of the command line.

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use serde::Deserialize;
use tokio::time::timeout;

use super::access::Purpose;
use super::body;
use super::refusal::{Code, Refusal};
use super::state::ServerState;
use crate::config::Format;
use crate::{Segment, Transcript, output};

/// This is enough for about 24 hours of finals.
pub(super) const LARGEST_TRANSCRIPT_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Subtitles {
    format: Format,
    duration: f64,
    segments: Vec<Segment>,
}

pub(super) async fn render(
    State(server): ServerState,
    request: Request,
) -> Result<String, Refusal> {
    server.authorise(request.headers(), Purpose::Transcribe)?;
    let refuse = |rejection: JsonRejection| match rejection.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            Code::TooLarge.because("the transcript is over 16 MiB; send a part")
        }
        _ => Code::BadRequest.because(rejection.body_text()),
    };
    let body = timeout(server.config.idle_timeout(), Json::from_request(request, &())).await;
    let body = body.map_err(|_| Refusal::idle(&server.config, "send the request again"))?;
    let Json(Subtitles { format, duration, segments }) = body.map_err(refuse)?;
    let transcript = Transcript { duration, segments };
    if !matches!(format, Format::Srt | Format::Vtt | Format::Text) {
        return Err(Code::BadRequest.because("format must be srt, vtt or text"));
    }
    body::check_words(transcript.words())?;
    Ok(server.run_blocking(|| output::render(format, "", &transcript, &server.layout)).await)
}
