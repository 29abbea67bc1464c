//! A fingerprint is a short digest of all that an item's result depends on.
//!
//! Stored records are compared with it, so the same job must give the same text in every release.
//! That is why only the settings that differ from their defaults count. The device does not count,
//! so that a job can move between machines.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde_json::{Value, json};

use crate::capture::voice_clips;
use crate::config::Channels;
use crate::corpus::Item;
use crate::model::Source;
use crate::support::digest;
use crate::{Config, Error, LayoutOptions, Result, TextOptions};

/// The part of the fingerprint that all items of a job share.
pub(super) struct SettingsDigest(String);

impl SettingsDigest {
    pub fn new(config: &Config, channels: &Channels) -> Result<Self> {
        let (mut settings, defaults) =
            (values(config, channels), values(&Config::default(), &Channels::default()));
        settings.retain(|key, value| defaults.get(key) != Some(value));
        settings.insert("model".into(), Source::find(&config.model)?.identity()?.into());

        let words_beside = config.graph.as_ref().map(|graph| graph.with_file_name("words.txt"));
        for (key, path) in [
            ("phrases", &config.phrases),
            ("lm", &config.lm),
            ("grammar", &config.grammar),
            ("graph", &config.graph),
            ("voice_projection", &config.voice_projection),
            ("words", &config.words.clone().or(words_beside.filter(|path| path.exists()))),
        ] {
            let Some(path) = path else { continue };
            let unreadable =
                |why| Error::Config(format!("{}: {why}; check `{key}`", path.display()));
            settings.insert(key.into(), json!(checksum(path).map_err(unreadable)?));
        }
        for (_, path) in config.voices.as_deref().map(voice_clips).transpose()?.unwrap_or_default()
        {
            let unreadable =
                |why| Error::Config(format!("{}: {why}; check `voices`", path.display()));
            settings.insert(
                format!("voices.{}", path.file_name().unwrap_or_default().display()),
                json!(checksum(&path).map_err(unreadable)?),
            );
        }
        Ok(Self(json!(settings).to_string()))
    }

    /// Returns the item's fingerprint. A recording is identified by its path, size and modification
    /// time, because reading a whole archive takes hours.
    pub fn fingerprint(&self, item: &Item, folder: &Path) -> String {
        let file = item.source.metadata(folder).map(|metadata| digest::stamp(&metadata));
        let excerpt = item.excerpt.map(|excerpt| (excerpt.start, excerpt.end));
        let names = item.utterance().map(|it| (&it.id, &it.recording, &it.channel));
        let own = json!([item.source.to_string(), file, excerpt, names, item.phrases, item.text]);
        digest::key(&format!("{} {own}", self.0))
    }
}

/// Returns the digest of the options that need no audio. It is empty for the defaults.
pub(super) fn style_digest(Config { text, layout, .. }: &Config) -> String {
    let (mut own, defaults) =
        (json!([text, layout]), json!([TextOptions::default(), LayoutOptions::default()]));
    let mut changed = BTreeMap::new();
    for group in 0..2 {
        let fields = own[group].as_object_mut().map(std::mem::take).into_iter().flatten();
        changed.extend(fields.filter(|(key, value)| defaults[group][key] != *value));
    }
    if changed.is_empty() { String::new() } else { digest::key(&json!(changed).to_string()) }
}

fn values(config: &Config, channels: &Channels) -> BTreeMap<String, Value> {
    let channels = match channels {
        Channels::Mix => json!("mix"),
        Channels::Split => json!("split"),
        Channels::Labelled(labels) => json!(labels),
    };
    let mut values = BTreeMap::from([
        ("channels".into(), channels),
        ("endpoint_ms".into(), json!(config.endpoint_ms)),
        ("max_segment_ms".into(), json!(config.max_segment_ms)),
        ("min_confidence".into(), json!(config.min_confidence)),
        ("language".into(), json!(config.language)),
        ("inline_phrases".into(), json!(config.inline_phrases)),
        ("track".into(), json!(config.commands.track.as_ref().map(ToString::to_string))),
        ("nbest".into(), json!(config.nbest)),
    ]);
    for (name, group) in [
        ("file_window", json!(config.file_window)),
        ("search", json!(config.search)),
        ("diarisation", json!(config.diarisation)),
    ] {
        let fields = group.as_object().into_iter().flatten();
        values.extend(fields.map(|(key, value)| (format!("{name}.{key}"), value.clone())));
    }
    values
}

/// Returns the file's length and its CRC-32.
fn checksum(path: &Path) -> io::Result<(u64, u32)> {
    // This is checked before reading, because a pipe's content would be gone before the engine
    // reads it.
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let mut hasher = crc32fast::Hasher::new();
    digest::feed(path, |bytes| hasher.update(bytes))?;
    Ok((metadata.len(), hasher.finalize()))
}
