//! The query of `/v1/stream`.

use serde::Deserialize;

use crate::capture::Encoding;
use crate::server::models::ResourceNames;
use crate::server::request::RequestOptions;
use crate::support::units::SAMPLE_RATE;
use crate::{Diarisation, TextOptions};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StreamQuery {
    #[serde(default = "default_rate")]
    pub sample_rate: u32,
    #[serde(default)]
    pub encoding: Encoding,
    #[serde(default)]
    model: String,
    language: Option<String>,
    nbest: Option<usize>,
    /// Without partials, a stream has the windows of a file.
    pub partials: Option<bool>,
    grammar: Option<String>,
    lm: Option<String>,
    endpoint_ms: Option<u32>,
    max_segment_ms: Option<u32>,
    min_confidence: Option<f32>,
    pub turns: Option<bool>,
    turn_patience: Option<f32>,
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
    /// A secret that all the streams of one recording share.
    pub recording: Option<String>,
    /// The time in that recording from which the client would send its audio.
    #[serde(default)]
    pub offset: f64,
    /// How many labels earlier streams of the recording have given to speakers.
    #[serde(default)]
    pub speaker_offset: u32,
    #[serde(default)]
    pub heartbeat: bool,
    #[serde(default)]
    pub resumable: bool,
    /// The token of a stream to resume. That stream keeps the options that it was opened with.
    pub resume: Option<String>,
    /// How many of its finals the client has.
    #[serde(default)]
    pub finals: u64,
}

impl StreamQuery {
    /// The server lists so many `alternatives` by default.
    pub fn request(&self, alternatives: usize) -> RequestOptions {
        let (grammar, lm, model) = (self.grammar.clone(), self.lm.clone(), self.model.clone());
        RequestOptions {
            names: ResourceNames {
                grammar,
                lm,
                model,
                languages: Vec::from_iter(self.language.clone()),
            },
            phrases: Vec::new(),
            alternatives: self.nbest.unwrap_or(alternatives),
            endpoint_ms: self.endpoint_ms,
            max_segment_ms: self.max_segment_ms,
            min_confidence: self.min_confidence,
            turn_patience: self.turn_patience,
            text: self.text(),
            speakers: self.speakers(),
        }
    }

    /// Returns the names and values of the text options that it has.
    fn text(&self) -> Vec<(&'static str, String)> {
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
    fn speakers(&self) -> Vec<(&'static str, String)> {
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
