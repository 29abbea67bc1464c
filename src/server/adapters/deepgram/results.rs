//! Transcripts in Deepgram's shapes.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::options::DeepgramOptions;
use crate::hypothesis::joined;
use crate::server::Server;
use crate::server::adapters::common::rounded;
use crate::support::digest;
use crate::{Segment, Transcript, Word};

/// The identity of a request, which its results repeat as metadata.
pub(super) struct RequestInfo {
    pub request_id: String,
    /// The hash of the audio's bytes so far.
    pub digest: Sha256,
    created: String,
    model: String,
}

impl RequestInfo {
    pub fn new(server: &Server) -> Self {
        Self {
            request_id: Uuid::new_v4().to_string(),
            digest: Sha256::new(),
            created: format!("{:.3}", jiff::Timestamp::now()),
            model: server.resources.model.clone(),
        }
    }

    /// Returns the short metadata that each live result carries.
    pub fn result_metadata(&self) -> Value {
        json!({"request_id": self.request_id, "model_uuid": self.model, "model_info": self.model_info()})
    }

    pub fn request_metadata(&self, duration: f64, channels: usize) -> Value {
        json!({
            "transaction_key": "deprecated", "request_id": self.request_id, "created": self.created,
            "sha256": digest::hex(&self.digest.clone().finalize()),
            "duration": duration, "channels": channels,
            "models": [self.model], "model_info": {&self.model: self.model_info()},
        })
    }

    fn model_info(&self) -> Value {
        json!({"name": self.model, "version": env!("CARGO_PKG_VERSION"), "arch": "sayso"})
    }
}

pub(super) fn of_file(
    options: &DeepgramOptions,
    info: &RequestInfo,
    channels: &[Transcript],
) -> Value {
    let channel =
        |channel: &Transcript| json!({"alternatives": alternatives(options, &channel.segments)});
    let mut results = json!({"channels": channels.iter().map(channel).collect::<Value>()});
    if options.utterances {
        let mut all: Vec<_> = (0..)
            .zip(channels)
            .flat_map(|(channel, whole)| whole.segments.iter().map(move |it| (channel, it)))
            .filter(|(_, segment)| !segment.no_match)
            .collect();
        all.sort_by(|a, b| a.1.start.total_cmp(&b.1.start));
        let utterance = |(channel, segment): (usize, &Segment)| {
            let mut utterance = alternative(options, segment.words.iter());
            utterance["id"] = Uuid::new_v4().to_string().into();
            utterance["channel"] = channel.into();
            utterance["start"] = segment.start.into();
            utterance["end"] = segment.end.into();
            utterance
        };
        results["utterances"] = all.into_iter().map(utterance).collect();
    }
    let metadata = info.request_metadata(channels[0].duration, channels.len());
    json!({"metadata": metadata, "results": results})
}

/// Returns the best text, and then the others. Each of those differs from the best in one segment,
/// and has no list of words.
pub(super) fn alternatives(options: &DeepgramOptions, segments: &[Segment]) -> Vec<Value> {
    let best = alternative(options, segments.iter().flat_map(|segment| &segment.words));
    let mut others = Vec::new();
    for (index, Segment { alternatives, .. }) in segments.iter().enumerate() {
        for other in alternatives.iter().skip(1) {
            others.push(((other.score - alternatives[0].score).min(0.0), index, &other.text));
        }
    }
    others.sort_by(|a, b| b.0.total_cmp(&a.0));
    others.truncate(options.request.alternatives.saturating_sub(1));
    let confidence = best["confidence"].as_f64().unwrap_or_default();
    let other = |(score, place, text): (f32, usize, &String)| {
        let texts = (0..).zip(segments).map(|(at, own)| if at == place { text } else { &own.text });
        let words = texts.flat_map(|text| text.split_whitespace());
        let confidence = rounded(confidence * f64::from(score.exp()));
        json!({"transcript": transcript(options, words), "confidence": confidence, "words": []})
    };
    [best].into_iter().chain(others.into_iter().map(other)).collect()
}

pub(super) fn alternative<'a>(
    options: &DeepgramOptions,
    words: impl Iterator<Item = &'a Word> + Clone,
) -> Value {
    let word = |Word { word, start, end, confidence, .. }: &Word| {
        let (bare, confidence) = (without_punctuation(word), rounded(*confidence));
        let mut shown = json!({"word": bare, "start": start, "end": end, "confidence": confidence});
        if options.punctuate {
            shown["punctuated_word"] = word[..].into();
        }
        shown
    };
    let confidence = words.clone().map(|word| word.confidence).sum::<f32>();
    json!({
        "transcript": transcript(options, words.clone().map(|word| &word.word[..])),
        "confidence": rounded(confidence / words.clone().count().max(1) as f32),
        "words": words.map(word).collect::<Value>(),
    })
}

fn transcript<'a>(
    options: &DeepgramOptions,
    words: impl Iterator<Item = &'a str> + Clone,
) -> String {
    if options.punctuate {
        joined(words)
    } else {
        words.map(without_punctuation).collect::<Vec<_>>().join(" ")
    }
}

/// Returns the word in lower case, without the punctuation around it. The symbols of `C++` and `5%`
/// stay.
fn without_punctuation(word: &str) -> String {
    let inner = word.trim_matches(|character| ".,;:!?¿¡\"“”„«»()…".contains(character));
    if inner.is_empty() { word.into() } else { inner.to_lowercase() }
}
