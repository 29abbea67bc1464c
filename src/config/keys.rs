//! The top-level keys of a YAML file, and the part of the configuration that each belongs to.

use std::fmt;
use std::path::PathBuf;

use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::commands::IsNamed;
use super::job::{OneOrMany, OutputConfig, one_or_many};
use super::window::WindowKeys;
use super::{
    Channels, Config, Device, Format, Redaction, Replacements, SearchConfig, ServeConfig,
    TrackChoice, WindowConfig,
};

/// Declares a file's top-level keys, each with its type and its place in [`Config`].
///
/// Serde's `flatten` would make this list unnecessary, but it accepts unknown keys, and its errors
/// name neither the key nor the line.
macro_rules! keys {
    ($($(#[$attribute:meta])* $key:ident: $type:ty => $($place:ident).+,)*) => {
        #[derive(Deserialize)]
        #[serde(default, deny_unknown_fields, expecting = "settings as `key: value`")]
        struct Keys {
            $($(#[$attribute])* $key: $type,)*
            /// It has two places, since it is a file or a list.
            phrases: OneOrMany<String>,
            replace: ReplaceKey,
            #[serde(deserialize_with = "given")]
            model: Option<String>,
        }

        impl Default for Keys {
            fn default() -> Self {
                let defaults = Config::default();
                Self { $($key: defaults.$($place).+,)* phrases: OneOrMany::Many(Vec::new()), replace: ReplaceKey::default(), model: None }
            }
        }

        impl<'de> Deserialize<'de> for Config {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let (keys, mut config) = (Keys::deserialize(input)?, Self::default());
                $(config.$($place).+ = keys.$key;)*
                match keys.phrases {
                    OneOrMany::One(file) => config.phrases = Some(file.into()),
                    OneOrMany::Many(list) => config.inline_phrases = list,
                }
                (config.commands.replace_file, config.text.replace) = (keys.replace.file, keys.replace.pairs);
                config.commands.names_model = IsNamed(keys.model.is_some());
                config.model = keys.model.unwrap_or_default();
                config.choose_model(false);
                Ok(config)
            }
        }

        impl Config {
            /// Copies what a top-level `key` stands for from the configuration `from`.
            pub(super) fn copy_key(&mut self, key: &str, from: &Self) {
                match key {
                    $(stringify!($key) => self.$($place).+.clone_from(&from.$($place).+),)*
                    "phrases" => (self.phrases, self.inline_phrases) = (from.phrases.clone(), from.inline_phrases.clone()),
                    "replace" => self.text.replace.clone_from(&from.text.replace),
                    "model" => (self.model, self.commands.names_model) = (from.model.clone(), IsNamed(true)),
                    "normalize" => self.copy_key("normalise", from),
                    _ => unreachable!("{key} was accepted as a key"),
                }
            }
        }
    };
}

keys! {
    device: Device => device,
    devices: Vec<Device> => devices,
    threads: usize => threads,
    batch_frames: usize => batch_frames,
    fp8: bool => fp8,
    endpoint_ms: u32 => endpoint_ms,
    max_segment_ms: u32 => max_segment_ms,
    min_confidence: f32 => min_confidence,
    turns: bool => turns,
    turn_patience: f32 => turn_patience,
    #[serde(deserialize_with = "file_window")]
    file_window: WindowConfig => file_window,
    #[serde(deserialize_with = "live_window")]
    live_window: WindowConfig => live_window,
    language: Option<String> => language,
    lm: Option<PathBuf> => lm,
    grammar: Option<PathBuf> => grammar,
    graph: Option<PathBuf> => graph,
    words: Option<PathBuf> => words,
    nbest: usize => nbest,
    search: SearchConfig => search,
    speakers: bool => diarisation.speakers,
    num_speakers: Option<usize> => diarisation.num_speakers,
    min_speakers: Option<usize> => diarisation.min_speakers,
    max_speakers: Option<usize> => diarisation.max_speakers,
    main_speaker: bool => diarisation.main_speaker,
    voices: Option<PathBuf> => voices,
    voice_projection: Option<PathBuf> => voice_projection,
    readable: bool => text.readable,
    numerals: Option<bool> => text.numerals,
    no_fillers: Option<bool> => text.no_fillers,
    sentences: Option<bool> => text.sentences,
    paragraphs: Option<bool> => text.paragraphs,
    dictation: bool => text.dictation,
    #[serde(deserialize_with = "redactions")]
    redact: Vec<Redaction> => text.redact,
    line_length: usize => layout.line_length,
    lines: usize => layout.lines,
    min_cue_ms: u32 => layout.min_cue_ms,
    max_cue_ms: u32 => layout.max_cue_ms,
    reading_speed: f32 => layout.reading_speed,
    word_times: bool => layout.word_times,
    timestamps: bool => layout.timestamps,
    #[serde(alias = "normalize")]
    normalise: bool => commands.normalises,
    format: Format => commands.format,
    track: Option<TrackChoice> => commands.track,
    extra_partials: bool => commands.extra_partials,
    serve: ServeConfig => commands.serve,
    #[serde(deserialize_with = "one_or_many")]
    inputs: Vec<String> => commands.job.inputs,
    output: OutputConfig => commands.job.output,
    channels: Channels => commands.job.channels,
    allow_commands: bool => commands.job.allow_commands,
    min_fit: f32 => commands.job.min_fit,
}

fn given<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    String::deserialize(input).map(Some)
}

fn file_window<'de, D: Deserializer<'de>>(input: D) -> Result<WindowConfig, D::Error> {
    Ok(WindowKeys::deserialize(input)?.over(Config::default().file_window))
}

fn live_window<'de, D: Deserializer<'de>>(input: D) -> Result<WindowConfig, D::Error> {
    Ok(WindowKeys::deserialize(input)?.over(Config::default().live_window))
}

fn redactions<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Redaction>, D::Error> {
    Redaction::list(&one_or_many::<String, _>(input)?.join(",")).map_err(D::Error::custom)
}

/// The value of `replace` is a file, or the pairs themselves.
#[derive(Default)]
struct ReplaceKey {
    file: Option<PathBuf>,
    pairs: Replacements,
}

impl<'de> Deserialize<'de> for ReplaceKey {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for ReplaceKey {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a file, or pairs such as {post gress: Postgres}")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, file: &str) -> Result<Self, E> {
        Ok(Self { file: Some(file.into()), ..self })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut pairs = Vec::new();
        while let Some((heard, written)) = map.next_entry::<String, Option<String>>()? {
            pairs.push((heard, written.unwrap_or_default()));
        }
        Ok(Self { pairs: Replacements::new(pairs).map_err(A::Error::custom)?, ..self })
    }
}
