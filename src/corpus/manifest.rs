//! Reads NeMo's manifests, which have a JSON object on each line.

use std::path::Path;

use serde::Deserialize;

use super::item::{Excerpt, Item, Origin};
use super::list_reader::{ListReader, for_each_line};
use super::source::AudioSource;
use crate::Result;

/// The keys that say what to transcribe. A line's other keys are copied to the results.
pub(crate) const MANIFEST_KEYS: [&str; 5] = ["text", "offset", "duration", "phrases", "rare_words"];

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Line {
    audio_filepath: String,
    text: Option<String>,
    /// With an offset, the item is the `duration` seconds from there.
    offset: Option<f64>,
    duration: Option<f64>,
    phrases: Option<Vec<String>>,
    rare_words: Option<Vec<String>>,
}

pub(super) fn read(reader: &ListReader, list: &Path) -> Result<Vec<Item>> {
    const EXPECTED: &str = r#"each line must be like {"audio_filepath": "a.wav", "text": "…"}"#;
    let mut items = Vec::new();
    for_each_line(&reader.folder.join(list), |json| {
        let line: Line = serde_json::from_str(json).map_err(|error| {
            format!("{}; {EXPECTED}", error.to_string().replace(" at line 1 ", " at "))
        })?;
        // NeMo writes 0 for a duration that it does not know.
        let duration = line.duration.filter(|&seconds| seconds != 0.0);
        let excerpt = |start| Excerpt::new(start, duration.map(|seconds| start + seconds));
        items.push(Item {
            source: AudioSource::File(reader.locate(list, &line.audio_filepath)),
            excerpt: line.offset.map(excerpt).transpose()?,
            text: line.text,
            phrases: line.phrases.unwrap_or_default(),
            rare_words: line.rare_words.unwrap_or_default(),
            origin: Origin::Manifest { line: json.into() },
        });
        Ok(())
    })?;
    Ok(items)
}
