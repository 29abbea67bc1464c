//! The top-level keys of a YAML file, and the part of the configuration that each belongs to.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

use super::job::{OneOrMany, OutputConfig, one_or_many};
use super::{
    Channels, Config, Device, Format, SearchConfig, ServeConfig, TrackChoice, WindowConfig,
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
        }

        impl Default for Keys {
            fn default() -> Self {
                let defaults = Config::default();
                Self { $($key: defaults.$($place).+,)* phrases: OneOrMany::Many(Vec::new()) }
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
                Ok(config)
            }
        }
    };
}

keys! {
    model: String => model,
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
    file_window: WindowConfig => file_window,
    live_window: WindowConfig => live_window,
    language: Option<String> => language,
    lm: Option<PathBuf> => lm,
    grammar: Option<PathBuf> => grammar,
    graph: Option<PathBuf> => graph,
    words: Option<PathBuf> => words,
    nbest: usize => nbest,
    search: SearchConfig => search,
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
