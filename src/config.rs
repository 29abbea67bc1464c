//! Settings, their defaults and their limits.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Deserializer};

use crate::{Error, Result, text_file};

/// Everything that can be set, with the same names as in a YAML file.
///
/// Start from [`Config::default`] or [`Config::from_file`], and change the fields that you need.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// A name on the Hugging Face hub, or a folder with a checkpoint or a converted model.
    pub model: String,
    /// Where to compute.
    pub device: Device,
    /// Threads for the network on the CPU. 0 takes every core.
    pub threads: usize,
    /// The most frames that one step encodes. More is faster up to a point, and takes more memory.
    /// 0 chooses for the device.
    pub batch_frames: usize,
    /// The silence after speech that ends a segment. Less gives finals sooner, and cuts more
    /// sentences in two.
    pub endpoint_ms: u32,
    /// The window of [`Mode::File`].
    pub file_window: WindowConfig,
    /// The window of [`Mode::Live`].
    pub live_window: WindowConfig,
    /// How wide the search is.
    pub search: SearchConfig,
    /// How the command line prints results.
    pub(crate) format: Format,
}

/// How much the encoder sees in one step, in frames of 80 ms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WindowConfig {
    /// Saved frames that attention looks back on. More takes more memory for each channel.
    pub left_frames: usize,
    /// Frames that each step commits. Fewer give partials more often, at more work.
    pub chunk_frames: usize,
    /// Provisional frames after the chunk, which the next step encodes again. Below 19, words
    /// begin to come out doubled.
    pub right_frames: usize,
}

/// The limits of the search. Wider is slower, and less likely to miss the best path.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SearchConfig {
    /// Tokens that cost this many nats more than the best are dropped.
    pub beam: f32,
    /// The most tokens that a channel keeps from one frame to the next.
    pub max_active: usize,
    /// Paths that cost this many nats more than the best are left out of the lattice.
    pub lattice_beam: f32,
    /// The most labels of a frame that the search considers.
    pub shortlist: usize,
    /// Labels that cost this many nats more than the frame's best are not considered.
    pub label_beam: f32,
}

/// How a stream trades latency for work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Long windows and no partials: the least work.
    File,
    /// Short windows, with a partial after each.
    Live,
}

/// How the command line prints a transcript.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
    Srt,
    Vtt,
    Ctm,
}

/// Where the features, the network and the search are computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first GPU if it is usable, otherwise the CPU.
    Auto,
    /// The CPU.
    Cpu,
    /// The NVIDIA GPU with this number.
    Cuda(usize),
}

impl Default for Config {
    fn default() -> Self {
        Self {
            model: "nvidia/parakeet-ctc-0.6b".into(),
            device: Device::Auto,
            threads: 0,
            batch_frames: 0,
            endpoint_ms: 500,
            file_window: WindowConfig { left_frames: 125, chunk_frames: 375, right_frames: 25 },
            live_window: WindowConfig { left_frames: 125, chunk_frames: 7, right_frames: 25 },
            search: SearchConfig::default(),
            format: Default::default(),
        }
    }
}

impl Default for SearchConfig {
    fn default() -> Self {
        Self { beam: 12.0, max_active: 64, lattice_beam: 8.0, shortlist: 16, label_beam: 12.0 }
    }
}

impl Config {
    /// Reads a YAML file. A `model` that names a folder beside the file means that folder.
    ///
    /// # Errors
    /// [`Error::Config`] for an unreadable file, an unknown key, or a value out of range.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let in_file =
            |problem: &dyn Display| Error::Config(format!("{}: {problem}", path.display()));
        let text = text_file::read(path).map_err(|error| in_file(&error))?;
        let parsed: Option<Self> = serde_yaml::from_str(&text).map_err(|error| in_file(&error))?;
        let mut config = parsed.unwrap_or_default();
        config.validate().map_err(|error| in_file(&error))?;

        let beside = path.with_file_name("").join(&config.model);
        if beside.is_dir() {
            config.model = beside.to_string_lossy().into_owned();
        }
        Ok(config)
    }

    pub(crate) fn window(&self, mode: Mode) -> WindowConfig {
        match mode {
            Mode::File => self.file_window,
            Mode::Live => self.live_window,
        }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.model.is_empty() {
            return Err(Error::Config("model is empty; give a hub name or a folder".into()));
        }
        within("threads", self.threads, 0..=1024)?;
        within("batch_frames", self.batch_frames, 0..=65_536)?;
        within("endpoint_ms", self.endpoint_ms, 100..=10_000)?;
        for (name, window) in [("file_window", self.file_window), ("live_window", self.live_window)]
        {
            within(format_args!("{name}.left_frames"), window.left_frames, 1..=500)?;
            within(format_args!("{name}.chunk_frames"), window.chunk_frames, 1..=750)?;
            within(format_args!("{name}.right_frames"), window.right_frames, 1..=250)?;
        }
        within("search.beam", self.search.beam, 0.1..=1000.0)?;
        within("search.max_active", self.search.max_active, 1..=50_000)?;
        within("search.lattice_beam", self.search.lattice_beam, 0.0..=1000.0)?;
        within("search.label_beam", self.search.label_beam, 0.1..=1000.0)?;
        within("search.shortlist", self.search.shortlist, 1..=256)
    }
}

fn within<T: PartialOrd + Display>(
    key: impl Display,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let (low, high) = range.into_inner();
    Err(Error::Config(format!("{key} is {value}, but must be from {low} to {high}")))
}

impl WindowConfig {
    /// The most frames that one step encodes.
    pub(crate) fn frames(&self) -> usize {
        self.chunk_frames + self.right_frames
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => match other.strip_prefix("cuda:").map(str::parse) {
                Some(Ok(ordinal)) => Ok(Self::Cuda(ordinal)),
                _ => Err(Error::Config(format!(
                    "unknown device `{text}`, expected auto, cpu, cuda or cuda:N"
                ))),
            },
        }
    }
}

impl Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

impl<'de> Deserialize<'de> for Device {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let unknown =
            |_| serde::de::Error::unknown_variant(&text, &["text", "json", "srt", "vtt", "ctm"]);
        clap::ValueEnum::from_str(&text, true).map_err(unknown)
    }
}
