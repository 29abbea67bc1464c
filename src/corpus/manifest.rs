//! Reads NeMo's manifests, which have a JSON object on each line, and arrays of such objects.

use std::path::Path;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::item::{Excerpt, Item, Origin};
use super::list_reader::{ListReader, for_each_line_of};
use super::source::AudioSource;
use crate::support::text_file;
use crate::{Error, Result};

/// The keys that say what to transcribe. A line's other keys are copied to the results.
pub(crate) const MANIFEST_KEYS: [&str; 5] = ["text", "offset", "duration", "phrases", "rare_words"];

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Line {
    audio_filepath: String,
    text: Option<String>,
    /// With an offset, the item is the `duration` seconds from there.
    #[serde(default, deserialize_with = "seconds")]
    offset: Option<f64>,
    #[serde(default, deserialize_with = "seconds")]
    duration: Option<f64>,
    phrases: Option<Vec<String>>,
    rare_words: Option<Vec<String>>,
}

pub(super) fn read(reader: &ListReader, list: &Path) -> Result<Vec<Item>> {
    const EXPECTED: &str = r#"each line must be like {"audio_filepath": "a.wav", "text": "…"}"#;
    let mut items = Vec::new();
    let mut add = |json: &str| -> Result<(), String> {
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
    };
    let path = reader.folder.join(list);
    let text = text_file::read_list(&path).map_err(|error| Error::input(path.display(), error))?;
    if !text.trim_start().starts_with('[') {
        return for_each_line_of(&path, &text, add).map(|()| items);
    }
    let array: Vec<Value> =
        serde_json::from_str(&text).map_err(|error| Error::input(path.display(), error))?;
    for (object, number) in array.iter().zip(1..) {
        let place = |problem| Error::input(format!("{}, item {number}", path.display()), problem);
        add(&object.to_string()).map_err(place)?;
    }
    Ok(items)
}

/// Reads a number that may be in quotes, as a spreadsheet's export has it.
fn seconds<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    let value = Value::deserialize(input)?;
    match value.as_str().map(str::trim) {
        Some("") => Ok(None),
        Some(text) if let Ok(seconds) = text.parse() => Ok(Some(seconds)),
        _ => Option::deserialize(value).map_err(D::Error::custom),
    }
}
