//! The caption page, and the subtitles that it offers.

use std::sync::Arc;

use axum::extract::rejection::JsonRejection;
use axum::extract::{DefaultBodyLimit, FromRequest, Request, State};
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use tokio::time::timeout;

use super::refusal::{Code, Refusal};
use super::{Server, access};
use crate::config::Format;
use crate::{Segment, Transcript, output};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 13] = [
    ("/", "text/html; charset=utf-8", include_str!("index.html")),
    ("/page/style.css", "text/css; charset=utf-8", include_str!("style.css")),
    ("/page/icon.svg", "image/svg+xml", include_str!("icon.svg")),
    ("/page/audio.js", SCRIPT, include_str!("audio.js")),
    ("/page/captions.js", SCRIPT, include_str!("captions.js")),
    ("/page/connection.js", SCRIPT, include_str!("connection.js")),
    ("/page/main.js", SCRIPT, include_str!("main.js")),
    ("/page/speaker.js", SCRIPT, include_str!("speaker.js")),
    ("/page/stream.js", SCRIPT, include_str!("stream.js")),
    ("/page/takes.js", SCRIPT, include_str!("takes.js")),
    ("/page/ui.js", SCRIPT, include_str!("ui.js")),
    ("/page/viewer.js", SCRIPT, include_str!("viewer.js")),
    ("/page/worklet.js", SCRIPT, include_str!("worklet.js")),
];
const POLICY: &str = "default-src 'self'; base-uri 'none'; frame-ancestors 'none'";
/// This is enough for about 24 hours of finals.
const LARGEST_TRANSCRIPT_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Subtitles {
    format: Format,
    duration: f64,
    segments: Vec<Segment>,
}

pub(super) fn router() -> Router<Arc<Server>> {
    let subtitles = post(subtitles).layer(DefaultBodyLimit::max(LARGEST_TRANSCRIPT_BYTES));
    FILES.into_iter().fold(
        Router::new().route("/v1/subtitles", subtitles),
        |router, (path, kind, content)| {
            let headers = [
                (CONTENT_TYPE, kind),
                (CONTENT_SECURITY_POLICY, POLICY),
                (X_CONTENT_TYPE_OPTIONS, "nosniff"),
                (REFERRER_POLICY, "same-origin"),
                (CACHE_CONTROL, "no-cache"),
            ];
            router.route(path, get((headers, content)))
        },
    )
}

/// The page has its cues divided here, so that they are the same as those of the command line.
async fn subtitles(State(server): State<Arc<Server>>, request: Request) -> Result<String, Refusal> {
    access::check_origin(&server.config, request.headers())?;
    server.access.check(request.headers(), access::Purpose::Transcribe)?;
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
    if !matches!(format, Format::Srt | Format::Vtt) {
        return Err(Code::BadRequest.because("format must be srt or vtt"));
    }
    if transcript
        .words()
        .any(|word| word.word.is_empty() || word.word.contains(char::is_whitespace))
    {
        return Err(
            Code::BadRequest.because("a word is empty or has a space; send finals as they came")
        );
    }
    Ok(server.run_blocking(|| output::render(format, "", &transcript, &server.layout)).await)
}
