//! All the settings of a YAML file, and which part of sayso each key belongs to.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer};

use super::job::{OutputConfig, one_or_many};
use super::{Channels, Config, Device, Format, JobConfig, SearchConfig, ServeConfig, WindowConfig};
use crate::Result;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Settings {
    pub engine: Config,
    pub serve: ServeConfig,
    pub job: JobConfig,
    /// How the command line prints results.
    pub format: Format,
    /// Whether live sources get a partial between steps while the device has time to spare.
    pub extra_partials: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            engine: Config::default(),
            serve: ServeConfig::default(),
            job: JobConfig::default(),
            format: Format::default(),
            extra_partials: true,
        }
    }
}

impl Settings {
    pub fn validate(&self) -> Result<()> {
        self.engine.validate()?;
        self.job.validate()?;
        self.serve.validate()
    }
}

/// Declares a file's top-level keys, each with its type and its place in [`Settings`].
///
/// Serde's `flatten` would do without this list, but it accepts unknown keys, and its errors name
/// neither the key nor the line.
macro_rules! keys {
    ($($(#[$attribute:meta])* $key:ident: $type:ty => $($place:ident).+,)*) => {
        #[derive(Deserialize)]
        #[serde(default, deny_unknown_fields, expecting = "settings as `key: value`")]
        struct Keys {
            $($(#[$attribute])* $key: $type,)*
        }

        impl Default for Keys {
            fn default() -> Self {
                let defaults = Settings::default();
                Self { $($key: defaults.$($place).+,)* }
            }
        }

        impl<'de> Deserialize<'de> for Settings {
            fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
                let (keys, mut settings) = (Keys::deserialize(input)?, Self::default());
                $(settings.$($place).+ = keys.$key;)*
                Ok(settings)
            }
        }
    };
}

keys! {
    model: String => engine.model,
    device: Device => engine.device,
    devices: Vec<Device> => engine.devices,
    threads: usize => engine.threads,
    batch_frames: usize => engine.batch_frames,
    fp8: bool => engine.fp8,
    endpoint_ms: u32 => engine.endpoint_ms,
    file_window: WindowConfig => engine.file_window,
    live_window: WindowConfig => engine.live_window,
    language: Option<String> => engine.language,
    phrases: Option<PathBuf> => engine.phrases,
    lm: Option<PathBuf> => engine.lm,
    grammar: Option<PathBuf> => engine.grammar,
    graph: Option<PathBuf> => engine.graph,
    words: Option<PathBuf> => engine.words,
    nbest: usize => engine.nbest,
    search: SearchConfig => engine.search,
    format: Format => format,
    extra_partials: bool => extra_partials,
    serve: ServeConfig => serve,
    #[serde(deserialize_with = "one_or_many")]
    inputs: Vec<String> => job.inputs,
    output: OutputConfig => job.output,
    channels: Channels => job.channels,
    allow_commands: bool => job.allow_commands,
    min_fit: f32 => job.min_fit,
}

/// The keys of the server and of batch jobs are accepted, so that one file can serve every use.
impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Settings::deserialize(input).map(|settings| settings.engine)
    }
}
