//! OpenAI's `/v1/audio/transcriptions`.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::extract::multipart::Field;
use axum::extract::{FromRequest, Multipart, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::errors::{error, refuse};
use super::speakers::{KnownSpeakers, MAX_REFERENCE_BYTES, diarised_segment};
use crate::config::Format;
use crate::server::Server;
use crate::server::adapters::common::{MODEL_HEADER, phrases, rounded};
use crate::server::models::ModelChoice;
use crate::server::refusal::{Code, Refusal};
use crate::server::request::RequestOptions;
use crate::server::state::ServerState;
use crate::server::upload::{FORM_BYTES, Upload, UploadEvent, UploadResults};
use crate::{LayoutOptions, Mode, Segment, Transcript, Word, output};

const PROTOCOL: &str = "openai";

/// The fields of a transcription request, other than its file.
#[derive(Default)]
struct OpenAiForm {
    request: RequestOptions,
    response_format: ResponseFormat,
    times_words: bool,
    streams: bool,
    layout: LayoutOptions,
    known_speakers: KnownSpeakers,
}

#[derive(Default, Clone, Copy)]
enum ResponseFormat {
    #[default]
    Json,
    Verbose,
    Diarised,
    Plain(Format),
}

pub(in crate::server::adapters) async fn transcribe(
    State(server): ServerState,
    request: Request,
) -> Response {
    answer(&server, request).await.unwrap_or_else(|refusal| refuse(&server, &refusal))
}

async fn answer(server: &Arc<Server>, request: Request) -> Result<Response, Refusal> {
    let caller = server.admit(PROTOCOL, request.headers())?;
    let mut upload = Upload::begin(server, &caller.account, request.headers())?;
    let parts = Multipart::from_request(request, &()).await.map_err(|_| {
        Code::BadRequest.because("the request is no form; send it as multipart/form-data")
    })?;
    let form = OpenAiForm::read(server, parts, &mut upload).await?;
    let mut plan = form.request.validate(server, Mode::File).await?;
    plan.options.voices = form.known_speakers.learn(server, &plan.choice.model.engine).await?;
    let choice = plan.choice.clone();
    let header = [(MODEL_HEADER, choice.model.name.escape_default().to_string())];
    let mut results = upload.transcribe(plan, None, false)?;
    if form.streams {
        // Bad audio should be a status, so the first result comes before the headers.
        let first = results.next().await?;
        let is_diarised = matches!(form.response_format, ResponseFormat::Diarised);
        return Ok((header, events(server.clone(), first, results, is_diarised)).into_response());
    }
    let transcript = results.transcripts().await?.swap_remove(0);
    Ok((header, server.run_blocking(|| form.render(&choice, &transcript)).await).into_response())
}

impl OpenAiForm {
    async fn read(
        server: &Server,
        mut parts: Multipart,
        upload: &mut Upload,
    ) -> Result<Self, Refusal> {
        let (mut form, mut files, mut bytes) =
            (Self { layout: server.layout, ..Self::default() }, 0, 0);
        while let Some(field) = upload.wait_for(parts.next_field()).await? {
            let name = field.name().unwrap_or_default().trim_end_matches("[]").to_ascii_lowercase();
            if name == "file" {
                files += 1;
                if files > 1 {
                    break;
                }
                upload.receive(field).await?;
                continue;
            }
            if name == "known_speaker_references" {
                let address = read_up_to(upload, field, MAX_REFERENCE_BYTES).await?;
                form.known_speakers.add_reference(&address)?;
                continue;
            }
            let value = read_up_to(upload, field, FORM_BYTES as usize - bytes).await?;
            bytes += name.len() + 1 + value.len();
            if bytes as u64 > FORM_BYTES {
                return Err(Code::TooLarge.because("the form is over 1 MiB, without its `file`"));
            }
            form.set(&name, String::from_utf8_lossy(&value).trim())?;
            if name.starts_with("language") {
                // This is checked again with the whole form, but may spare the client sending its file.
                server.choose_model(&form.request.names).await?;
            }
        }
        if files != 1 {
            return Err(Code::BadRequest.because("the form must have one `file`"));
        }
        if form.streams
            && !matches!(
                form.response_format,
                ResponseFormat::Json
                    | ResponseFormat::Diarised
                    | ResponseFormat::Plain(Format::Text)
            )
        {
            return Err(Code::BadRequest
                .because("stream needs the response_format json, diarized_json or text"));
        }
        if matches!(form.response_format, ResponseFormat::Diarised)
            || !form.known_speakers.is_empty()
        {
            form.request.add_option("speakers", "true");
        }
        Ok(form)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), Refusal> {
        match (name, &value.to_ascii_lowercase()[..]) {
            (_, "") => {}
            ("keywords", _) => self.request.phrases.extend(phrases([value])),
            ("languages", _) => self.request.set("language", value)?,
            ("timestamp_granularities", "word") => self.times_words = true,
            ("stream", value) => self.streams = matches!(value, "true" | "1"),
            ("response_format", "json") => self.response_format = ResponseFormat::Json,
            ("response_format", "verbose_json") => self.response_format = ResponseFormat::Verbose,
            ("response_format", "diarized_json") => self.response_format = ResponseFormat::Diarised,
            ("response_format", "text") => {
                self.response_format = ResponseFormat::Plain(Format::Text)
            }
            ("response_format", "srt") => self.response_format = ResponseFormat::Plain(Format::Srt),
            ("response_format", "vtt") => self.response_format = ResponseFormat::Plain(Format::Vtt),
            ("response_format", _) => {
                return Err(Code::BadRequest.because(format_args!(
                    "response_format is {value}, but must be json, verbose_json, diarized_json, text, srt or vtt"
                )));
            }
            ("known_speaker_names", _) => self.known_speakers.names.push(value.into()),
            _ => {
                self.layout
                    .set(name, value)
                    .map_err(|error| Refusal::of(error, Code::BadRequest))?;
                self.request.set(name, value)?;
            }
        }
        Ok(())
    }

    fn render(&self, choice: &ModelChoice, transcript: &Transcript) -> Response {
        let usage = json!({"type": "duration", "seconds": transcript.duration.ceil() as u64});
        let mut body =
            json!({"text": transcript.text(), "usage": usage, "model": choice.model.name});
        match self.response_format {
            ResponseFormat::Json => {}
            ResponseFormat::Diarised => {
                let segments = transcript.segments.iter().filter(|it| !it.no_match).enumerate();
                body["task"] = "transcribe".into();
                body["duration"] = transcript.duration.into();
                body["segments"] = segments.map(diarised_segment).collect();
            }
            ResponseFormat::Verbose => {
                let segments = transcript.segments.iter().filter(|it| !it.no_match).enumerate();
                let longest = transcript.segments.iter().max_by_key(|segment| segment.words.len());
                let found = longest.and_then(|segment| segment.language.as_deref());
                body["task"] = "transcribe".into();
                body["language"] = choice.language.or(found).unwrap_or("").into();
                body["duration"] = transcript.duration.into();
                body["segments"] = segments.map(segment).collect();
                if self.times_words {
                    let word =
                        |it: &Word| json!({"word": it.word, "start": it.start, "end": it.end});
                    body["words"] = transcript.words().map(word).collect();
                }
            }
            ResponseFormat::Plain(format) => {
                let kind = match format {
                    Format::Vtt => "text/vtt; charset=utf-8",
                    _ => "text/plain; charset=utf-8",
                };
                let text = output::render(format, "", transcript, &self.layout);
                return ([(CONTENT_TYPE, kind)], text).into_response();
            }
        }
        Json(body).into_response()
    }
}

/// Stops reading as soon as the field has more than so many bytes.
async fn read_up_to(
    upload: &mut Upload,
    mut field: Field<'_>,
    most: usize,
) -> Result<Vec<u8>, Refusal> {
    let mut value = Vec::new();
    while value.len() <= most
        && let Some(part) = upload.next_bytes(field.chunk()).await?
    {
        value.extend(part);
    }
    Ok(value)
}

/// Fields that only Whisper has are given values that its clients accept as good speech.
fn segment((id, segment): (usize, &Segment)) -> Value {
    json!({
        "id": id, "start": segment.start, "end": segment.end, "text": segment.text,
        "avg_logprob": rounded(segment.confidence.max(1e-4).ln()),
        "seek": 0, "tokens": [], "temperature": 0.0, "compression_ratio": 1.0, "no_speech_prob": 0.0,
    })
}

/// Returns server-sent events: a delta for each final, with its segment if it `is_diarised`, and then the
/// whole text.
fn events(
    server: Arc<Server>,
    first: UploadEvent,
    results: UploadResults,
    is_diarised: bool,
) -> impl IntoResponse {
    let start = Some((server, Some(first), results, String::new(), 0));
    let groups = stream::unfold(start, move |state| async move {
        let (server, mut first, mut results, mut text, index) = state?;
        let (events, goes_on) = loop {
            match if let Some(first) = first.take() { Ok(first) } else { results.next().await } {
                Ok(UploadEvent::Measured { .. } | UploadEvent::Progress { .. }) => {}
                Ok(UploadEvent::Final { segment, .. }) if segment.no_match => {}
                Ok(UploadEvent::Final { segment, .. }) => {
                    let separator =
                        segment.words.first().filter(|_| !text.is_empty()).map(Word::separator);
                    let delta = format!("{}{}", separator.unwrap_or_default(), segment.text);
                    text += &delta;
                    let mut events = vec![json!({"type": "transcript.text.delta", "delta": delta})];
                    if is_diarised {
                        events.push(diarised_segment((index, &segment)));
                        events[0]["segment_id"] = events[1]["id"].clone();
                    }
                    break (events, true);
                }
                Ok(UploadEvent::Done { .. }) => {
                    break (vec![json!({"type": "transcript.text.done", "text": text})], false);
                }
                Err(refusal) => break (vec![error(&server, &refusal)], false),
            }
        };
        Some((stream::iter(events), goes_on.then_some((server, first, results, text, index + 1))))
    });
    let event = |data: Value| Ok::<_, Infallible>(sse::Event::default().data(data.to_string()));
    Sse::new(groups.flatten().map(event)).keep_alive(KeepAlive::default())
}
