//! Transcripts in Deepgram's shapes.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::options::DeepgramOptions;
use crate::hypothesis::joined;
use crate::server::adapters::common::rounded;
use crate::speakers::number_of;
use crate::support::digest;
use crate::text::ends_sentence;
use crate::{Segment, TextBreak, Transcript, Word};

/// The identity of a request, which its results repeat as metadata.
pub(super) struct RequestInfo {
    pub request_id: String,
    /// The hash of the audio's bytes so far.
    pub digest: Sha256,
    created: String,
    model: String,
}

impl RequestInfo {
    pub fn new(model: &str) -> Self {
        Self {
            request_id: Uuid::new_v4().to_string(),
            digest: Sha256::new(),
            created: format!("{:.3}", jiff::Timestamp::now()),
            model: model.into(),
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
    let channel = |transcript: &Transcript| {
        let mut channel = channel(options, &transcript.segments);
        if options.paragraphs {
            channel["alternatives"][0]["paragraphs"] = paragraphs(transcript);
        }
        channel
    };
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
            with_speaker(utterance, &segment.speaker)
        };
        results["utterances"] = all.into_iter().map(utterance).collect();
    }
    let metadata = info.request_metadata(channels[0].duration, channels.len());
    json!({"metadata": metadata, "results": results})
}

/// Returns what a result has for one audio channel.
pub(super) fn channel(options: &DeepgramOptions, segments: &[Segment]) -> Value {
    let mut channel = json!({"alternatives": alternatives(options, segments)});
    if options.detects_language {
        let mut words = BTreeMap::<_, usize>::new();
        for segment in segments {
            // Only a model that has nothing but English leaves the language out.
            *words.entry(segment.language.as_deref().unwrap_or("en")).or_default() +=
                segment.words.len();
        }
        let (language, count) = words.iter().max_by_key(|entry| entry.1).unwrap_or((&"en", &0));
        channel["detected_language"] = (*language).into();
        channel["language_confidence"] =
            rounded(*count as f64 / words.values().sum::<usize>().max(1) as f64).into();
    }
    channel
}

fn paragraphs(transcript: &Transcript) -> Value {
    let words = Vec::from_iter(transcript.words());
    let sentence = |words: &[&Word]| json!({"text": Word::text_of(words.iter().copied()), "start": words[0].start, "end": words[words.len() - 1].end});
    let paragraph = |words: &[&Word]| {
        let sentences = words.chunk_by(|word, next| !ends_sentence(&word.word, &next.word));
        let paragraph = json!({
            "sentences": sentences.map(sentence).collect::<Value>(), "num_words": words.len(),
            "start": words[0].start, "end": words[words.len() - 1].end,
        });
        with_speaker(paragraph, &words[0].speaker)
    };
    let text = |words: &[&Word]| {
        let speaker = index_of(&words[0].speaker).map(|index| format!("Speaker {index}: "));
        speaker.unwrap_or_default() + &Word::text_of(words.iter().copied())
    };
    let paragraphs = words.chunk_by(|word, next| {
        next.begins != Some(TextBreak::Paragraph) && next.speaker == word.speaker
    });
    let whole = format!("\n{}", Vec::from_iter(paragraphs.clone().map(text)).join("\n\n"));
    json!({"transcript": whole, "paragraphs": paragraphs.map(paragraph).collect::<Value>()})
}

/// Deepgram counts speakers from 0.
fn index_of(speaker: &Option<String>) -> Option<usize> {
    Some(number_of(speaker.as_ref()?)? - 1)
}

pub(super) fn with_speaker(mut object: Value, speaker: &Option<String>) -> Value {
    if let Some(index) = index_of(speaker) {
        object["speaker"] = index.into();
    }
    object
}

/// Returns the best text, and then the others. Each of those differs from the best in one segment,
/// and has no list of words.
fn alternatives(options: &DeepgramOptions, segments: &[Segment]) -> Vec<Value> {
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
    let word = |Word { word, start, end, confidence, speaker, .. }: &Word| {
        let (bare, confidence) = (without_punctuation(word), rounded(*confidence));
        let mut shown = json!({"word": bare, "start": start, "end": end, "confidence": confidence});
        if options.punctuate {
            shown["punctuated_word"] = word[..].into();
        }
        with_speaker(shown, speaker)
    };
    let confidence = words.clone().map(|word| word.confidence).sum::<f32>();
    let text = match words.clone().next().filter(|_| options.dictation) {
        Some(first) => {
            first.separator().trim_matches(' ').to_owned() + &Word::text_of(words.clone())
        }
        None => transcript(options, words.clone().map(|word| &word.word[..])),
    };
    json!({
        "transcript": text,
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
