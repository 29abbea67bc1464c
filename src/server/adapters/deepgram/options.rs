//! The query of `/v1/listen`, most of which `/v2/listen` shares.

use crate::capture::{Encoding, RawFormat};
use crate::server::Server;
use crate::server::adapters::common::{ENDPOINTS_MS, phrase, phrases};
use crate::server::audio::RawDecoder;
use crate::server::refusal::{Code, Refusal};
use crate::server::request::{RequestOptions, StreamPlan, number};
use crate::{Mode, Redaction, TextOptions};

/// If these were ignored, a client would trust a result that is not what it asked for.
pub(super) const UNSUPPORTED: [&str; 9] = [
    "callback",
    "custom_intent",
    "custom_topic",
    "detect_entities",
    "intents",
    "search",
    "sentiment",
    "summarize",
    "topics",
];

/// The same holds for these if they are asked for in mid-stream.
pub(super) const ONLY_AT_START: [&str; 5] =
    ["diarize", "diarize_model", "profanity_filter", "redact", "replace"];

#[derive(Default)]
pub(super) struct DeepgramOptions {
    pub request: RequestOptions,
    /// The phrases from the `keywords` option, which `Configure` does not replace.
    pub keywords: Vec<String>,
    encoding: Option<Encoding>,
    sample_rate: Option<u32>,
    channels: Option<usize>,
    pub multichannel: bool,
    pub punctuate: bool,
    pub paragraphs: bool,
    pub dictation: bool,
    pub detects_language: bool,
    pub utterances: bool,
    pub interim_results: bool,
    pub vad_events: bool,
    /// Whether a pause ends a segment, but no turn.
    pub no_endpointing: bool,
    pub utterance_end_ms: Option<u32>,
}

impl DeepgramOptions {
    pub fn parse(server: &Server, pairs: &[(String, String)]) -> Result<Self, Refusal> {
        let mut options = Self::default();
        for (name, value) in pairs {
            options.set(&name.to_ascii_lowercase(), value.trim())?;
        }
        // An `UtteranceEnd` must follow the final, so the endpoint is shortened to match it. The
        // turn is then ended by the `UtteranceEnd`, and not by that endpoint.
        let endpoint_ms = options.request.endpoint_ms.unwrap_or(server.endpointing.endpoint_ms);
        if let Some(ms) = options.utterance_end_ms.filter(|&ms| ms < endpoint_ms) {
            options.request.endpoint_ms = Some(ms.max(*ENDPOINTS_MS.start()));
            options.no_endpointing = true;
        }
        options.request.phrases.extend(options.keywords.clone());
        Ok(options)
    }

    /// Returns `None` if the audio comes in a container.
    pub fn raw_decoder(&self) -> Result<Option<RawDecoder>, Refusal> {
        let Some(encoding) = self.encoding else { return Ok(None) };
        let sample_rate =
            self.sample_rate.ok_or(Code::BadRequest.because("raw audio needs a sample_rate"))?;
        let format = RawFormat { encoding, sample_rate, channels: self.channels.unwrap_or(1) };
        RawDecoder::new(format, self.multichannel).map(Some)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), Refusal> {
        let lower = value.to_ascii_lowercase();
        let is_on = !matches!(&lower[..], "" | "false" | "0");
        match name {
            "model" | "language" | "turn_patience" | "max_segment_ms" | "min_confidence" => {
                self.request.set(name, value)?
            }
            "language_hint" => self.request.set("language", value)?,
            "keyterm" => self.request.phrases.extend(phrases([value])),
            "keywords" => self.keywords.extend(keyword_phrase(value)),
            "alternatives" => self.request.alternatives = number(name, value)?,
            "encoding" => self.encoding = encoding(&lower)?,
            "sample_rate" => self.sample_rate = Some(number(name, value)?),
            "channels" => self.channels = Some(number(name, value)?),
            "multichannel" => self.multichannel = is_on,
            "punctuate" => self.punctuate |= is_on,
            "smart_format" | "paragraphs" | "readable" if is_on => {
                (self.punctuate, self.paragraphs) = (true, true);
                let all = if name == "smart_format" { "numerals" } else { name };
                // These come first, so that an option of its own can turn one off.
                let implied = TextOptions::NAMES
                    .into_iter()
                    .filter(|own| [all, "sentences", "paragraphs"].contains(own));
                self.request.text.splice(..0, implied.map(|own| (own, "true".into())));
            }
            "dictation" if is_on => {
                (self.punctuate, self.dictation) = (true, true);
                self.request.add_option(name, "true");
            }
            "filler_words" => self.request.add_option("no_fillers", &(!is_on).to_string()),
            "profanity_filter" if is_on => self.request.add_option("redact", "profanity"),
            "redact" if is_on => {
                lower.split(',').try_for_each(|kind| {
                    redaction(kind).map(|own| self.request.add_option(name, own))
                })?;
            }
            "replace" if is_on => {
                let (heard, written) = value.split_once(':').unwrap_or((value, ""));
                self.request
                    .add_option(name, &format!("{heard} => {written}").replace(['\n', '\r'], " "));
            }
            "redact" | "replace" => {}
            "diarize" | "diarize_model" if is_on => self.request.add_option("speakers", "true"),
            "num_speakers" | "min_speakers" | "max_speakers" => {
                self.request.add_option(name, value)
            }
            "detect_language" => self.detects_language = is_on,
            "utterances" => self.utterances = is_on,
            "interim_results" => self.interim_results = is_on,
            "vad_events" => self.vad_events = is_on,
            "utterance_end_ms" => self.utterance_end_ms = Some(number(name, value)?),
            "endpointing" if lower == "false" || lower == "true" => self.no_endpointing = !is_on,
            "endpointing" => {
                let ms = number::<u32>(name, value)?;
                self.request.endpoint_ms =
                    Some(ms.clamp(*ENDPOINTS_MS.start(), *ENDPOINTS_MS.end()));
            }
            _ if is_on && UNSUPPORTED.contains(&name) => return Err(unsupported(name)),
            _ => self.request.add_option(name, &is_on.to_string()),
        }
        Ok(())
    }
}

/// Deepgram's speakers are numbers, so the server's known voices play no part. Live, both protocols report turns.
pub(super) async fn plan_of(
    server: &Server,
    request: &RequestOptions,
    mode: Mode,
) -> Result<StreamPlan, Refusal> {
    let mut plan = match mode {
        Mode::Live => request.for_turns(server).await?,
        Mode::File => request.validate(server, mode).await?,
    };
    plan.options.voices = Some(Vec::new());
    Ok(plan)
}

pub(super) fn unsupported(name: &str) -> Refusal {
    Code::BadRequest.because(format_args!("{name} is not supported by this server; leave it out"))
}

/// Returns sayso's kinds for one of Deepgram's. Those that cover names or addresses are refused.
fn redaction(kind: &str) -> Result<&str, Refusal> {
    Ok(match kind.trim() {
        "pci" | "credit_card" | "credit_card_expiration" | "cvv" => "card",
        "true" | "1" | "ssn" | "account_number" | "numerical_pii" => "number",
        "phone_number" => "phone",
        "email_address" => "email",
        own if Redaction::list(own).is_ok() => own,
        _ => {
            return Err(Code::BadRequest.because(format_args!(
                "redact={kind} is not supported, as this server finds no names or places; \
                 use pci, numbers, ssn, phone_number or email_address"
            )));
        }
    })
}

/// Returns `None` for the encodings that come in a container.
fn encoding(name: &str) -> Result<Option<Encoding>, Refusal> {
    Ok(match name {
        "linear16" => Some(Encoding::S16le),
        "linear32" => Some(Encoding::F32le),
        "mulaw" => Some(Encoding::Mulaw),
        "alaw" => Some(Encoding::Alaw),
        "flac" | "opus" | "ogg-opus" => None,
        _ => {
            return Err(Code::BadRequest.because(format_args!(
                "encoding is {name}, but must be linear16, linear32, mulaw or alaw; \
                 leave it out for a container"
            )));
        }
    })
}

/// Turns a keyword of the form `word:weight` into a line of a phrase list.
fn keyword_phrase(keyword: &str) -> Option<String> {
    let parts = keyword.rsplit_once(':').and_then(|(word, it)| Some((word, it.parse().ok()?)));
    let (word, weight): (_, f32) = parts.unwrap_or((keyword, 1.0));
    phrase(word, weight)
}
