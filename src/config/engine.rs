//! The settings of an engine.

use std::path::PathBuf;

use super::commands::CommandConfig;
use super::job::OutputFormat;
use super::limits::{check_min_confidence, check_nbest, within};
use super::{
    Device, Diarisation, Endpointing, LayoutOptions, Mode, SearchConfig, TextOptions, WindowConfig,
};
use crate::{Error, Result};

const DEFAULT_MODEL: &str = "nvidia/parakeet-ctc-0.6b";
const READABLE_MODEL: &str = "nvidia/parakeet-tdt-0.6b-v3";

/// The settings of an [`Engine`](crate::Engine), with the same names as in a YAML file.
///
/// Start from [`Config::default`] or [`Config::from_file`], and change the fields that you need.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Config {
    /// `parakeet-ctc`, `parakeet-tdt`, a name on the Hugging Face hub, or a folder with a checkpoint
    /// or a converted model.
    pub model: String,
    /// Where to compute.
    pub device: Device,
    /// Several devices in place of `device`. Each new stream goes to the one that has the fewest.
    pub devices: Vec<Device>,
    /// The number of threads for the network on the CPU. 0 uses every core.
    pub threads: usize,
    /// A batch is full once it has this many frames. A larger value is faster up to a point, and
    /// takes more memory. 0 chooses a value that suits the device.
    pub batch_frames: usize,
    /// Whether a GPU that has FP8 takes the largest products in 8 bits. Without it, the network is
    /// slower and closer to the original.
    pub fp8: bool,
    /// The time without words that ends a segment. A smaller value gives finals sooner, and cuts more
    /// sentences in two.
    pub endpoint_ms: u32,
    /// Speech that goes on for longer than this is cut, at the best boundary of a sentence or a
    /// clause. A smaller value gives a fluent speaker's finals sooner.
    pub max_segment_ms: u32,
    /// Segments with a lower confidence are left out.
    pub min_confidence: f32,
    /// Whether live streams report [when a turn starts](crate::Event::TurnStart) and
    /// [ends](crate::Event::TurnEnd).
    pub turns: bool,
    /// How long a turn stays open in a pause, from 0 to 1. At 0 every endpoint ends it. A larger value
    /// interrupts fewer speakers who have not finished, and answers later.
    pub turn_patience: f32,
    /// The window of [`Mode::File`].
    pub file_window: WindowConfig,
    /// The window of [`Mode::Live`].
    pub live_window: WindowConfig,
    /// A language code such as `de`, which holds a transducer's script and short answers to that
    /// language. CTC has only `en`.
    pub language: Option<String>,
    /// A file of words and phrases to listen for, which come out as they are written there.
    pub phrases: Option<PathBuf>,
    /// A word n-gram model, as ARPA or compiled. Only one of this, `grammar` and `graph` is allowed.
    pub lm: Option<PathBuf>,
    /// A grammar of all that may be said, as JSGF or as a sentence on each line.
    pub grammar: Option<PathBuf>,
    /// An OpenFst decoding graph with its own CTC topology.
    pub graph: Option<PathBuf>,
    /// The graph's words, if they are neither in it nor in `words.txt` beside it.
    pub words: Option<PathBuf>,
    /// How many alternatives each segment lists, its own text among them.
    pub nbest: usize,
    /// The search's beams, and the weights of its phrases, language model and graph.
    pub search: SearchConfig,
    /// Whether speakers are told apart. In a YAML file, its fields are keys of their own. That works best
    /// with the model `parakeet-tdt`, which a YAML file then chooses unless it names one.
    pub diarisation: Diarisation,
    /// A folder with a recording of each known speaker, which is named for them. It turns labels on.
    pub voices: Option<PathBuf>,
    /// For a model that is not in the catalogue, the table that `scripts/fit_voices.py` has fitted.
    pub voice_projection: Option<PathBuf>,
    /// How the words are rewritten. In a YAML file, its fields are keys of their own.
    pub text: TextOptions,
    /// How the commands lay out subtitles and paragraphs. Its fields are keys of their own too.
    pub layout: LayoutOptions,
    /// Whether each segment keeps its lattice of words, for the commands that write lattices.
    pub(crate) keeps_lattices: bool,
    /// The phrases that a YAML file lists itself.
    pub(crate) inline_phrases: Vec<String>,
    /// The settings of the server, of batch jobs and of printing, so that one file serves every use.
    pub(crate) commands: CommandConfig,
}

impl Default for Config {
    fn default() -> Self {
        let window = |chunk_frames| WindowConfig {
            left_frames: 125,
            chunk_frames,
            right_frames: 25,
            commit_frames: None,
        };
        let Endpointing { endpoint_ms, max_segment_ms, turn_patience } = Endpointing::default();
        Self {
            model: DEFAULT_MODEL.into(),
            device: Device::Auto,
            devices: Vec::new(),
            threads: 0,
            batch_frames: 0,
            fp8: true,
            endpoint_ms,
            max_segment_ms,
            min_confidence: 0.0,
            turns: false,
            turn_patience,
            file_window: window(375),
            live_window: window(7),
            language: None,
            phrases: None,
            lm: None,
            grammar: None,
            graph: None,
            words: None,
            nbest: 0,
            search: SearchConfig::default(),
            diarisation: Diarisation::default(),
            voices: None,
            voice_projection: None,
            text: TextOptions::default(),
            layout: LayoutOptions::default(),
            keeps_lattices: false,
            inline_phrases: Vec::new(),
            commands: CommandConfig::default(),
        }
    }
}

impl Config {
    /// The settings for text that people will read: [`TextOptions::readable`], and the model that punctuates.
    pub fn readable() -> Self {
        let text = TextOptions { readable: true, ..TextOptions::default() };
        Self { model: READABLE_MODEL.into(), text, ..Self::default() }
    }

    /// Chooses the model, unless the user has named one.
    pub(crate) fn choose_model(&mut self, work_needs_ctc: bool) {
        let CommandConfig { serve, job, names_model, .. } = &self.commands;
        let needs_ctc = work_needs_ctc
            || self.grammar.is_some()
            || self.graph.is_some()
            || !serve.grammars.is_empty()
            || job.output.formats.contains(&OutputFormat::Lattice);
        let suits_people = self.text.readable || self.stream_diarisation().needs_voices();
        if !names_model.0 {
            self.model =
                if suits_people && !needs_ctc { READABLE_MODEL } else { DEFAULT_MODEL }.into();
        }
    }

    /// Returns what a stream has unless it has settings of its own.
    pub(crate) fn stream_diarisation(&self) -> Diarisation {
        Diarisation {
            speakers: self.diarisation.speakers || self.voices.is_some(),
            ..self.diarisation
        }
    }

    pub(crate) fn with_lattices(&self, keeps_lattices: bool) -> Result<Self> {
        if keeps_lattices && !self.text.redact.is_empty() {
            return Err(Error::Config(
                "lattices would contain the words that are redacted; leave out either lattices or redact".into(),
            ));
        }
        if keeps_lattices && self.stream_diarisation().needs_voices() {
            return Err(Error::Config(
                "lattices cannot be divided among speakers; leave out either lattices, or speakers, voices and main_speaker".into(),
            ));
        }
        Ok(Self { keeps_lattices, ..self.clone() })
    }

    pub(crate) fn all_devices(&self) -> &[Device] {
        if self.devices.is_empty() { std::slice::from_ref(&self.device) } else { &self.devices }
    }

    /// Returns a copy without a language model, grammar or graph.
    pub(crate) fn with_open_vocabulary(&self) -> Self {
        Self { lm: None, grammar: None, graph: None, words: None, ..self.clone() }
    }

    pub(crate) fn for_alignment(&self) -> Self {
        Self {
            phrases: None,
            inline_phrases: Vec::new(),
            nbest: 0,
            diarisation: Diarisation::default(),
            voices: None,
            ..self.with_open_vocabulary()
        }
    }

    pub(crate) fn endpointing(&self) -> Endpointing {
        let Self { endpoint_ms, max_segment_ms, turn_patience, .. } = *self;
        Endpointing { endpoint_ms, max_segment_ms, turn_patience }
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
        self.endpointing().validate()?;
        check_min_confidence(self.min_confidence)?;
        self.file_window.validate("file_window")?;
        self.live_window.validate("live_window")?;
        check_nbest(self.nbest)?;
        if [&self.lm, &self.grammar, &self.graph].into_iter().flatten().count() > 1 {
            return Err(Error::Config("lm, grammar and graph exclude each other; give one".into()));
        }
        if self.words.is_some() && self.graph.is_none() {
            return Err(Error::Config(
                "`words` names the word list of a graph; to favour your own words, give them as phrases".into(),
            ));
        }
        self.search.validate()?;
        self.diarisation.validate()?;
        self.layout.validate()?;
        self.commands.validate()
    }
}
