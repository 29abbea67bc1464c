//! Settings, their defaults and their limits.

mod file;
mod job;
mod serve;

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Result};
pub(crate) use job::{Channels, OutputConfig, OutputFormat};
pub(crate) use serve::{ApiKey, ServeConfig};

/// In one list.
pub(crate) const MOST_PHRASES: usize = 20_000;

/// Everything that can be set, with the same names as in a YAML file.
///
/// Start from [`Config::default`] or [`Config::from_file`], and change the fields that you need.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// `parakeet-ctc`, `parakeet-tdt`, a name on the Hugging Face hub, or a folder with a checkpoint
    /// or a converted model.
    pub model: String,
    /// Where to compute.
    pub device: Device,
    /// Several devices in place of `device`. Each new stream goes to the one that has the fewest.
    pub devices: Vec<Device>,
    /// Threads for the network on the CPU. 0 takes every core.
    pub threads: usize,
    /// A batch is full once it has this many frames. More is faster up to a point, and takes more memory.
    /// 0 chooses for the device.
    pub batch_frames: usize,
    /// Whether a GPU that has FP8 uses it for the largest products. Without it, the network is
    /// slower and closer to the original.
    pub fp8: bool,
    /// The silence after speech that ends a segment. Less gives finals sooner, and cuts more
    /// sentences in two.
    pub endpoint_ms: u32,
    /// The window of [`Mode::File`].
    pub file_window: WindowConfig,
    /// The window of [`Mode::Live`].
    pub live_window: WindowConfig,
    /// A code such as `de`, to keep a transducer in that language's script. CTC has only `en`.
    pub language: Option<String>,
    /// A file of words and phrases to listen for, which come out as they are written there.
    pub phrases: Option<PathBuf>,
    /// A word n-gram model, as ARPA or compiled. Only one of this, `grammar` and `graph` is allowed.
    pub lm: Option<PathBuf>,
    /// All that may be said, as JSGF or as a sentence on each line.
    pub grammar: Option<PathBuf>,
    /// An OpenFst decoding graph with its own CTC topology.
    pub graph: Option<PathBuf>,
    /// The graph's words, if they are neither in it nor in `words.txt` beside it.
    pub words: Option<PathBuf>,
    /// How many alternatives each segment lists, its own text among them.
    pub nbest: usize,
    /// How wide the search is, and how it weighs what it knows.
    pub search: SearchConfig,
    /// How the command line prints results.
    pub(crate) format: Format,
    /// Whether live sources get a partial between steps while the device has time to spare.
    pub(crate) extra_partials: bool,
    pub(crate) serve: ServeConfig,
    #[serde(deserialize_with = "job::one_or_many")]
    pub(crate) inputs: Vec<String>,
    pub(crate) output: OutputConfig,
    pub(crate) channels: Channels,
    /// Whether a `wav.scp` may run commands.
    pub(crate) allow_commands: bool,
    /// A reference that fits its audio less well is suspect.
    pub(crate) min_fit: f32,
    #[serde(skip)]
    pub(crate) keeps_lattices: bool,
}

/// How much the encoder sees in one step, in frames of 80 ms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
    /// A live step commits only once this many frames are due, and otherwise just gives a partial.
    /// `None` takes 1, but 25 in a transducer's live window, since it loses speech with fewer.
    #[serde(default)]
    pub commit_frames: Option<usize>,
}

/// The limits and weights of the search, in nats. A wider limit is slower, and less likely to miss
/// the best path. `None` takes a limit that suits what is searched.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SearchConfig {
    /// Tokens that cost this much more than the best are dropped.
    pub beam: Option<f32>,
    /// The most tokens that a channel keeps from one frame to the next.
    pub max_active: Option<usize>,
    /// Paths that cost this much more than the best are left out of the lattice, and so out of
    /// confidences and alternatives. 0 keeps only the best.
    pub lattice_beam: Option<f32>,
    /// The most labels of a frame that the search considers.
    pub shortlist: Option<usize>,
    /// Labels that cost this much more than the frame's best are not considered.
    pub label_beam: Option<f32>,
    /// The bonus for each letter of a phrase, counting at most ten, plus two. More finds phrases that
    /// are said less clearly, and more that were not said.
    pub phrase_bonus: f32,
    /// How much the language model counts against the sound.
    pub lm_weight: f32,
    /// The bonus for each word under a language model, which would otherwise favour fewer words.
    pub word_bonus: f32,
    /// The cost of a word that the language model lacks. More keeps closer to its vocabulary.
    pub unknown_word_cost: f32,
    /// The cost of each letter of such a word.
    pub unknown_letter_cost: f32,
    /// How much a graph's weights count against the sound: 1 over Kaldi's acoustic scale.
    pub graph_weight: f32,
    /// Whether speech outside a grammar is no match, rather than the nearest sentence.
    pub reject: bool,
    /// How much worse than the best labels a grammar's sentence may fit, with half a nat more for
    /// each of its letters. More rejects less.
    pub rejection_cost: f32,
    /// Above 0, a transducer draws each label at random. More is more random.
    pub temperature: f32,
    /// It draws from this many of the likeliest labels, up to 64.
    pub top_k: usize,
    /// Of those, from the fewest that hold this share of their probability.
    pub top_p: f32,
    /// The same seed gives the same draws.
    pub seed: u64,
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
            devices: Vec::new(),
            threads: 0,
            batch_frames: 0,
            fp8: true,
            endpoint_ms: 500,
            file_window: WindowConfig {
                left_frames: 125,
                chunk_frames: 375,
                right_frames: 25,
                commit_frames: None,
            },
            live_window: WindowConfig {
                left_frames: 125,
                chunk_frames: 7,
                right_frames: 25,
                commit_frames: None,
            },
            language: None,
            phrases: None,
            lm: None,
            grammar: None,
            graph: None,
            words: None,
            nbest: 0,
            keeps_lattices: false,
            search: SearchConfig::default(),
            format: Default::default(),
            extra_partials: true,
            serve: ServeConfig::default(),
            inputs: Vec::new(),
            output: OutputConfig::default(),
            channels: Channels::default(),
            allow_commands: false,
            min_fit: 0.6,
        }
    }
}

impl Default for SearchConfig {
    fn default() -> Self {
        Self {
            beam: None,
            max_active: None,
            lattice_beam: None,
            shortlist: None,
            label_beam: None,
            phrase_bonus: 1.0,
            lm_weight: 0.15,
            word_bonus: 0.8,
            unknown_word_cost: 3.0,
            unknown_letter_cost: 0.1,
            graph_weight: 0.25,
            reject: true,
            rejection_cost: 5.0,
            temperature: 0.0,
            top_k: 64,
            top_p: 1.0,
            seed: 0,
        }
    }
}

impl Config {
    pub(crate) fn all_devices(&self) -> &[Device] {
        if self.devices.is_empty() { std::slice::from_ref(&self.device) } else { &self.devices }
    }

    /// Without a language model, grammar or graph.
    pub(crate) fn with_open_vocabulary(&self) -> Self {
        Self { lm: None, grammar: None, graph: None, words: None, ..self.clone() }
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
        self.file_window.validate("file_window")?;
        self.live_window.validate("live_window")?;
        within("nbest", self.nbest, 0..=100)?;
        if [&self.lm, &self.grammar, &self.graph].into_iter().flatten().count() > 1 {
            return Err(Error::Config("lm, grammar and graph exclude each other; give one".into()));
        }
        if self.words.is_some() && self.graph.is_none() {
            return Err(Error::Config(
                "words is for a graph; to listen for words, give phrases".into(),
            ));
        }
        within("min_fit", self.min_fit, 0.0..=1.0)?;
        self.channels.validate()?;
        self.serve.validate()?;
        self.search.validate()
    }
}

impl SearchConfig {
    fn validate(&self) -> Result<()> {
        for (key, count, range) in [
            ("max_active", self.max_active, 1..=50_000),
            ("shortlist", self.shortlist, 1..=2048),
            ("top_k", Some(self.top_k), 1..=64),
        ] {
            count.map_or(Ok(()), |count| within(format_args!("search.{key}"), count, range))?;
        }
        for (key, nats, range) in [
            ("beam", self.beam, 0.1..=1000.0),
            ("lattice_beam", self.lattice_beam, 0.0..=1000.0),
            ("label_beam", self.label_beam, 0.1..=1000.0),
            ("phrase_bonus", Some(self.phrase_bonus), 0.0..=10.0),
            ("lm_weight", Some(self.lm_weight), 0.0..=10.0),
            ("word_bonus", Some(self.word_bonus), -100.0..=100.0),
            ("unknown_word_cost", Some(self.unknown_word_cost), 0.0..=1000.0),
            ("unknown_letter_cost", Some(self.unknown_letter_cost), 0.0..=100.0),
            ("graph_weight", Some(self.graph_weight), 0.0..=100.0),
            ("temperature", Some(self.temperature), 0.0..=100.0),
            ("top_p", Some(self.top_p), 0.01..=1.0),
            ("rejection_cost", Some(self.rejection_cost), 0.0..=1000.0),
        ] {
            nats.map_or(Ok(()), |nats| within(format_args!("search.{key}"), nats, range))?;
        }
        Ok(())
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
    pub(crate) fn validate(&self, name: &str) -> Result<()> {
        within(format_args!("{name}.left_frames"), self.left_frames, 1..=500)?;
        within(format_args!("{name}.chunk_frames"), self.chunk_frames, 1..=750)?;
        within(format_args!("{name}.commit_frames"), self.commit_frames.unwrap_or(1), 1..=250)?;
        within(format_args!("{name}.right_frames"), self.right_frames, 1..=250)
    }

    /// The most frames that one step encodes.
    pub(crate) fn frames(&self) -> usize {
        self.chunk_frames + self.right_frames + self.commit_frames.map_or(0, |least| least - 1)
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
