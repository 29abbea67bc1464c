//! The messages of sayso's own websockets, other than the engine's events.

use serde::{Deserialize, Serialize};

use crate::capture::Encoding;
use crate::support::units::SAMPLE_RATE;
use crate::{Diarisation, Event, TextOptions};

/// The query of `/v1/stream`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StreamQuery {
    #[serde(default = "default_rate")]
    pub sample_rate: u32,
    #[serde(default)]
    pub encoding: Encoding,
    pub grammar: Option<String>,
    pub lm: Option<String>,
    pub endpoint_ms: Option<u32>,
    pub max_segment_ms: Option<u32>,
    pub min_confidence: Option<f32>,
    pub turns: Option<bool>,
    pub turn_patience: Option<f32>,
    readable: Option<String>,
    numerals: Option<String>,
    no_fillers: Option<String>,
    sentences: Option<String>,
    paragraphs: Option<String>,
    dictation: Option<String>,
    redact: Option<String>,
    replace: Option<String>,
    speakers: Option<String>,
    num_speakers: Option<String>,
    min_speakers: Option<String>,
    max_speakers: Option<String>,
    main_speaker: Option<String>,
    pub room: Option<String>,
    #[serde(default)]
    pub resumable: bool,
    /// The token of a stream to resume. That stream keeps the options that it was opened with.
    pub resume: Option<String>,
    /// How many of its finals the client has.
    #[serde(default)]
    pub finals: u64,
}

impl StreamQuery {
    /// Returns the names and values of the text options that it has.
    pub fn text(&self) -> Vec<(&'static str, String)> {
        let Self {
            readable,
            numerals,
            no_fillers,
            sentences,
            paragraphs,
            dictation,
            redact,
            replace,
            ..
        } = self;
        let values =
            [readable, numerals, no_fillers, sentences, paragraphs, dictation, redact, replace];
        given(TextOptions::NAMES, values)
    }

    /// The same for the options for speakers.
    pub fn speakers(&self) -> Vec<(&'static str, String)> {
        let Self { speakers, num_speakers, min_speakers, max_speakers, main_speaker, .. } = self;
        given(
            Diarisation::NAMES,
            [speakers, num_speakers, min_speakers, max_speakers, main_speaker],
        )
    }
}

fn given<const N: usize>(
    names: [&'static str; N],
    values: [&Option<String>; N],
) -> Vec<(&'static str, String)> {
    names.into_iter().zip(values).filter_map(|(name, value)| Some((name, value.clone()?))).collect()
}

fn default_rate() -> u32 {
    SAMPLE_RATE
}

/// A client's text message.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum StreamCommand {
    /// Whatever it leaves out stays as it is.
    Configure {
        phrases: Option<Vec<String>>,
        endpoint_ms: Option<u32>,
        max_segment_ms: Option<u32>,
        turn_patience: Option<f32>,
    },
    Flush,
    End,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Notice<'a> {
    Ready {
        sample_rate: u32,
        encoding: Encoding,
        received_bytes: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        token: Option<&'a str>,
    },
    #[serde(rename = "ready")]
    ReadyToView,
    /// Whether a room has a speaker.
    Speaker {
        present: bool,
    },
    Warning {
        message: &'a str,
    },
    Done,
}

/// A partial, with the seconds of audio that it takes into account.
#[derive(Serialize)]
pub(super) struct TimedPartial<'a> {
    #[serde(flatten)]
    pub event: &'a Event,
    pub heard: f64,
}
