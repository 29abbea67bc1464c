//! The settings of a Realtime session.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::capture::{Encoding, RawFormat};
use crate::server::adapters::common::{ENDPOINTS_MS, phrases};
use crate::server::audio::check_rate;
use crate::server::refusal::{Code, Refusal};
use crate::server::request::RequestOptions;

const PCM_RATE: u32 = 24_000;
const TELEPHONE_RATE: u32 = 8000;

#[derive(Clone)]
pub(super) struct RealtimeSettings {
    pub request: RequestOptions,
    pub format: RawFormat,
    /// Without it, only the client's commits end items.
    pub detects_turns: bool,
    /// The session's `audio.input` as the client has set it, with any fields that are ignored.
    input: Value,
}

#[derive(Deserialize)]
#[serde(tag = "type")]
enum RealtimeFormat {
    #[serde(rename = "audio/pcm")]
    Pcm { rate: Option<u32> },
    #[serde(rename = "audio/pcmu")]
    Mulaw,
    #[serde(rename = "audio/pcma")]
    Alaw,
}

#[derive(Deserialize)]
struct TranscriptionSettings {
    model: Option<String>,
    language: Option<String>,
    languages: Option<Vec<String>>,
    keywords: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum TurnDetection {
    ServerVad { silence_duration_ms: Option<u32> },
    SemanticVad { eagerness: Option<Eagerness> },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Eagerness {
    Low,
    Medium,
    High,
    Auto,
}

impl RealtimeSettings {
    /// The `request` is that of the query.
    pub fn new(request: RequestOptions) -> Self {
        let input = json!({
            "format": {"type": "audio/pcm", "rate": PCM_RATE}, "transcription": {},
            "turn_detection": {"type": "server_vad"}, "noise_reduction": null,
        });
        let format = RawFormat { encoding: Encoding::S16le, sample_rate: PCM_RATE, channels: 1 };
        let request =
            RequestOptions { turn_patience: request.turn_patience.or(Some(0.0)), ..request };
        Self { request, format, detects_turns: true, input }
    }

    /// Whatever the `session` leaves out stays as it is.
    pub fn updated(&self, session: &Value) -> Result<Self, Refusal> {
        let is_own = |kind: &Value| kind == "transcription" || kind == "realtime";
        if !session.is_object() || !session.get("type").is_none_or(is_own) {
            return Err(
                Code::BadMessage.because("session must be an object of the type transcription")
            );
        }
        let (mut own, changes) = (self.clone(), &session["audio"]["input"]);
        if let Some(format) = changes.get("format").filter(|format| !format.is_null()) {
            own.set_format(parse("format", format)?)?;
            own.input["format"] = format.clone();
        }
        if let Some(transcription) = changes.get("transcription").filter(|it| it.is_object()) {
            own.set_transcription(parse("transcription", transcription)?);
            for name in ["language", "languages", "keywords", "prompt"] {
                if let Some(value) = transcription.get(name) {
                    own.input["transcription"][name] = value.clone();
                }
            }
        }
        if let Some(detection) = changes.get("turn_detection") {
            own.set_turn_detection(parse("turn_detection", detection)?);
            own.input["turn_detection"] = detection.clone();
        }
        Ok(own)
    }

    /// Returns the session object, with the `model` that is really used.
    pub fn describe(&self, id: &str, model: &str) -> Value {
        let mut input = self.input.clone();
        input["transcription"]["model"] = model.into();
        json!({
            "type": "transcription", "object": "realtime.transcription_session", "id": id,
            "audio": {"input": input},
        })
    }

    fn set_format(&mut self, format: RealtimeFormat) -> Result<(), Refusal> {
        (self.format.encoding, self.format.sample_rate) = match format {
            RealtimeFormat::Pcm { rate } => (Encoding::S16le, rate.unwrap_or(PCM_RATE)),
            RealtimeFormat::Mulaw => (Encoding::Mulaw, TELEPHONE_RATE),
            RealtimeFormat::Alaw => (Encoding::Alaw, TELEPHONE_RATE),
        };
        check_rate(self.format.sample_rate)
    }

    fn set_transcription(&mut self, changes: TranscriptionSettings) {
        let TranscriptionSettings { model, language, languages, keywords } = changes;
        let RequestOptions { names, phrases: own, .. } = &mut self.request;
        model.into_iter().for_each(|model| names.model = model);
        if language.is_some() || languages.is_some() {
            names.languages = language.into_iter().chain(languages.into_iter().flatten()).collect();
        }
        keywords.into_iter().for_each(|terms| *own = phrases(terms).collect());
    }

    fn set_turn_detection(&mut self, detection: Option<TurnDetection>) {
        self.detects_turns = detection.is_some();
        (self.request.endpoint_ms, self.request.turn_patience) = match detection {
            Some(TurnDetection::ServerVad { silence_duration_ms: ms }) => {
                (ms.map(|ms| ms.clamp(*ENDPOINTS_MS.start(), *ENDPOINTS_MS.end())), Some(0.0))
            }
            Some(TurnDetection::SemanticVad { eagerness }) => match eagerness {
                Some(Eagerness::Low) => (None, Some(0.9)),
                Some(Eagerness::Medium) => (None, Some(0.5)),
                Some(Eagerness::High) => (None, Some(0.25)),
                Some(Eagerness::Auto) | None => (None, None),
            },
            None => (None, None),
        };
    }
}

fn parse<T: DeserializeOwned>(name: &str, value: &Value) -> Result<T, Refusal> {
    T::deserialize(value).map_err(|error| Code::BadMessage.because(format_args!("{name}: {error}")))
}
