//! The routes that read, correct and delete a room's talk.

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::name::checked_name;
use super::talk::{self, RecordingId, Talk, TalkChange};
use super::viewer;
use crate::config::Format;
use crate::server::access::{self, Purpose};
use crate::server::refusal::{Code, Refusal};
use crate::server::state::ServerState;
use crate::server::{Server, body};
use crate::{Segment, Word, output};

const MAX_CORRECTION_BYTES: usize = 256 << 10;
const LONGEST_SPEAKER_NAME: usize = 64;

#[derive(Deserialize)]
struct TranscriptQuery {
    #[serde(default)]
    format: Format,
}

#[derive(Deserialize)]
struct CorrectionRequest {
    /// The secret that the speaker's streams were opened with.
    recording: String,
    #[serde(flatten)]
    correction: Correction,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "give `start` and `words`, or `speaker` and `name`")]
enum Correction {
    Words { start: f64, words: Vec<Word> },
    Name { speaker: String, name: String },
}

pub(in crate::server) fn router() -> Router<Arc<Server>> {
    Router::new()
        .route("/v1/rooms/{name}", get(viewer::connect))
        .route("/v1/rooms/{name}/transcript", get(transcript).delete(delete))
        .route("/v1/rooms/{name}/corrections", post(correct))
}

async fn transcript(
    State(server): ServerState,
    Path(name): Path<String>,
    query: Result<Query<TranscriptQuery>, QueryRejection>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, Refusal> {
    access::check_origin(&server.config, &headers)?;
    server.access.check_viewer(&headers, &name)?;
    let (format, name) = (query?.format, checked_name(&name)?);
    let room = server.rooms.enter(&name)?;
    let render = || {
        room.refresh();
        let texts = room.state.borrow().talk.texts();
        output::render(format, &name, &talk::transcript(&texts), &server.layout)
    };
    let kind = match format {
        Format::Json => "application/json",
        Format::Vtt => "text/vtt; charset=utf-8",
        _ => "text/plain; charset=utf-8",
    };
    let headers =
        [(CONTENT_TYPE, kind), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
    Ok((headers, server.run_blocking(render).await))
}

async fn delete(
    State(server): ServerState,
    Path(name): Path<String>,
    headers: HeaderMap,
) -> Result<StatusCode, Refusal> {
    server.authorise(&headers, Purpose::Operate)?;
    let room = server.rooms.enter(&name)?;
    server.run_blocking(|| room.delete_talk()).await.map(|()| StatusCode::NO_CONTENT)
}

async fn correct(
    State(server): ServerState,
    Path(name): Path<String>,
    request: Request,
) -> Result<Json<Value>, Refusal> {
    server.authorise(request.headers(), Purpose::Transcribe)?;
    let CorrectionRequest { recording, correction } =
        body::read_json(&server, request, MAX_CORRECTION_BYTES).await?;
    correction.validate()?;
    let (room, recording) = (server.rooms.enter(&name)?, RecordingId::of(&recording));
    let change = || room.change(&recording, |state| correction.change_to(&state.talk, &recording));
    Ok(Json(json!({"found": server.run_blocking(change).await.is_some()})))
}

impl Correction {
    fn validate(&self) -> Result<(), Refusal> {
        let is_name = |name: &String| {
            name.chars().count() <= LONGEST_SPEAKER_NAME && !name.contains(char::is_control)
        };
        match self {
            Self::Words { words, .. } => body::check_words(words),
            Self::Name { speaker, name } if is_name(speaker) && is_name(name) => Ok(()),
            Self::Name { .. } => Err(Code::BadRequest.because(format_args!(
                "a speaker's name is one line of up to {LONGEST_SPEAKER_NAME} characters"
            ))),
        }
    }

    /// Returns `None` if the `talk` does not hold what is to be corrected.
    fn change_to(self, talk: &Talk, recording: &RecordingId) -> Option<TalkChange> {
        match self {
            Self::Words { start, words } => {
                let (replaces, old) = talk.final_at(recording, start)?;
                Some(TalkChange::Correction { replaces, segment: with_words(old, words) })
            }
            Self::Name { speaker, name } => talk
                .has(recording)
                .then(|| TalkChange::SpeakerName { speaker, name: name.trim().into() }),
        }
    }
}

/// The segment keeps its times and its speaker, and its new `words` are held to those.
fn with_words(old: Segment, mut words: Vec<Word>) -> Segment {
    let mut time = old.start;
    for word in &mut words {
        word.start = word.start.min(old.end).max(time);
        word.end = word.end.min(old.end).max(word.start);
        (word.speaker, time) = (old.speaker.clone(), word.start);
    }
    Segment { text: Word::text_of(&words), words, alternatives: Vec::new(), no_match: false, ..old }
}
