//! The options that all commands share.

use std::path::{Path, PathBuf};

use super::speaker_options::SpeakerFlags;
use super::stdout::keep_running_on_broken_pipe;
use super::text_options::TextFlags;
use crate::capture::{Encoding, RawFormat, ReadOptions, is_named_like_audio};
use crate::config::{Format, OutputFormat, TrackChoice};
use crate::output::{LatticeArchive, WordTable};
use crate::resources::Resources;
use crate::{Config, Device, Error, Mode, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub(super) struct CommonOptions {
    /// A YAML file of settings, which these options override
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// parakeet-ctc, parakeet-tdt, a model on the Hugging Face hub, or a folder [default: parakeet-ctc]
    #[arg(long, global = true, value_name = "NAME|FOLDER")]
    model: Option<String>,
    /// Where to compute [default: auto]
    #[arg(long, global = true, value_name = "auto|cpu|cuda[:N]")]
    device: Option<Device>,
    /// Threads for the network on the CPU [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// How to print results. `transcribe` and `render` can write several, as in srt,json [default: text]
    #[arg(long, global = true, ignore_case = true, value_delimiter = ',')]
    format: Vec<Format>,
    /// The audio track, by its number from 1 or its language [default: the file's own default]
    #[arg(long, global = true, value_name = "N|CODE")]
    track: Option<TrackChoice>,
    /// The language that is spoken, such as de or uk. parakeet-tdt then keeps to its alphabet, and prefers it in short answers
    #[arg(long, global = true, value_name = "CODE", help_heading = "Recognition")]
    language: Option<String>,
    /// How many possible texts the search follows at once. More are slower and miss less. parakeet-tdt takes 1 to 16
    #[arg(long, global = true, value_name = "N", help_heading = "Recognition")]
    beam_size: Option<usize>,
    /// Words and phrases to listen for, one on each line, written as they should come out
    #[arg(long, global = true, value_name = "FILE", help_heading = "Your own words")]
    phrases: Option<PathBuf>,
    /// A language model, which says what words are likely: an ARPA file, or one from `sayso lm compile`
    #[arg(long, global = true, value_name = "FILE", help_heading = "Your own words")]
    lm: Option<PathBuf>,
    /// Hear only these sentences, given as a JSGF grammar or one on each line. It needs a CTC model, such as parakeet-ctc
    #[arg(long, global = true, value_name = "FILE", help_heading = "Your own words")]
    grammar: Option<PathBuf>,
    /// Search this decoding graph (a TLG in OpenFst's format). It needs a CTC model
    #[arg(long, global = true, value_name = "FILE", help_heading = "Your own words")]
    graph: Option<PathBuf>,
    /// The list of the graph's words [default: its own symbols, or words.txt beside it]
    #[arg(long, global = true, value_name = "FILE", help_heading = "Your own words")]
    words: Option<PathBuf>,
    /// List this many alternatives for each segment, in JSON
    #[arg(long, global = true, value_name = "N", help_heading = "Recognition")]
    nbest: Option<usize>,
    /// End a segment after a pause of this length [default: 500]
    #[arg(long, global = true, value_name = "MS", help_heading = "Recognition")]
    endpoint_ms: Option<u32>,
    /// Cut longer speech at the best sentence or clause boundary [default: 30000]
    #[arg(long, global = true, value_name = "MS", help_heading = "Recognition")]
    max_segment_ms: Option<u32>,
    /// Leave out segments whose confidence is lower, from 0 to 1 [default: 0]
    #[arg(long, global = true, value_name = "P", help_heading = "Recognition")]
    min_confidence: Option<f32>,
    /// Report when a speaker starts and has finished, as live events in JSON
    #[arg(long, global = true, help_heading = "Turns")]
    turns: bool,
    /// How long to wait in a pause for the speaker to go on, from 0 (eager) to 1 (patient) [default: 0.5]
    #[arg(long, global = true, value_name = "P", help_heading = "Turns")]
    turn_patience: Option<f32>,
    #[command(flatten)]
    text: TextFlags,
    #[command(flatten)]
    speakers: SpeakerFlags,
}

impl CommonOptions {
    /// Reads `--config` and a batch job's file, and applies these options on top of them.
    pub fn into_config(
        self,
        job: Option<&Path>,
        needs_ctc: bool,
        writes_rttm: bool,
    ) -> Result<Config> {
        let mut file = match (self.config.as_deref(), job) {
            (Some(shared), Some(job)) => Config::from_layers(shared, job)?,
            (Some(file), None) | (None, Some(file)) => Config::from_file(file)?,
            (None, None) => Config::default(),
        };
        if self.lm.is_some() || self.grammar.is_some() || self.graph.is_some() {
            (file.lm, file.grammar, file.graph, file.words) =
                (self.lm, self.grammar, self.graph, None);
        }
        file.search.max_active = self.beam_size.or(file.search.max_active);
        file.commands.format = self.format.first().copied().unwrap_or(file.commands.format);
        file.commands.asked_formats = self.format;
        file.commands.track = self.track.or(file.commands.track);
        if self.phrases.is_some() {
            file.inline_phrases.clear();
        }
        file.commands.names_model.0 |= self.model.is_some();
        self.text.apply(&mut file)?;
        // RTTM says nothing but who speaks.
        file.diarisation.speakers |= writes_rttm
            || file.commands.format == Format::Rttm
            || file.commands.asked_formats.contains(&Format::Rttm)
            || (job.is_some() && file.commands.job.output.formats.contains(&OutputFormat::Rttm));
        self.speakers.apply(&mut file);
        let mut config = Config {
            language: self.language.or(file.language),
            phrases: self.phrases.or(file.phrases),
            words: self.words.or(file.words),
            nbest: self.nbest.unwrap_or(file.nbest),
            endpoint_ms: self.endpoint_ms.unwrap_or(file.endpoint_ms),
            max_segment_ms: self.max_segment_ms.unwrap_or(file.max_segment_ms),
            min_confidence: self.min_confidence.unwrap_or(file.min_confidence),
            turns: self.turns || file.turns,
            turn_patience: self.turn_patience.unwrap_or(file.turn_patience),
            model: self.model.unwrap_or(file.model),
            devices: if self.device.is_some() { Vec::new() } else { file.devices },
            device: self.device.unwrap_or(file.device),
            threads: self.threads.unwrap_or(file.threads),
            ..file
        };
        config.choose_model(needs_ctc);
        config.validate()?;
        Ok(config)
    }
}

#[derive(clap::Args)]
pub(super) struct ModeOption {
    /// Use the short windows of live audio, which give results as they come
    #[arg(long)]
    stream: bool,
}

impl ModeOption {
    pub fn mode(&self) -> Mode {
        if self.stream { Mode::Live } else { Mode::File }
    }
}

#[derive(clap::Args)]
pub(super) struct RawOptions {
    /// The input is raw samples without a header, at this rate
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(4_000..=768_000))]
    sample_rate: Option<u32>,
    /// How raw samples are stored
    #[arg(long, requires = "sample_rate", default_value = "s16le", ignore_case = true)]
    encoding: Encoding,
    /// How many channels raw samples have
    #[arg(long, requires = "sample_rate", value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=64))]
    raw_channels: u16,
}

impl RawOptions {
    pub fn read_options(&self, config: &Config) -> ReadOptions {
        let (encoding, channels) = (self.encoding, self.raw_channels.into());
        let raw = self.sample_rate.map(|sample_rate| RawFormat { encoding, sample_rate, channels });
        ReadOptions { raw, ..ReadOptions::of(config) }
    }
}

#[derive(clap::Args)]
pub(super) struct LatticeOption {
    /// Write lattices to this Kaldi text archive, and their words to FILE.words.txt
    #[arg(long, value_name = "FILE")]
    lattices: Option<PathBuf>,
}

impl LatticeOption {
    pub fn is_given(&self) -> bool {
        self.lattices.is_some()
    }

    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        self.lattices.iter().try_for_each(|target| check_output_path(target, inputs))
    }

    pub fn config(&self, config: &Config) -> Result<Config> {
        config.with_lattices(self.is_given())
    }

    pub fn archive(&self, resources: &Resources) -> Result<Option<LatticeArchive>> {
        let Some(path) = &self.lattices else { return Ok(None) };
        keep_running_on_broken_pipe();
        LatticeArchive::create(path, WordTable::of(resources)).map(Some)
    }
}

/// Refuses an output path that is almost certainly a mistake, as in `--lattices *.wav`.
pub(super) fn check_output_path<'a>(
    target: &Path,
    inputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let is_input = |real| inputs.into_iter().any(|it| it.canonicalize().is_ok_and(|it| it == real));
    let problem = if target == Path::new("-") {
        "this output cannot go to standard output"
    } else if is_named_like_audio(target) {
        "it is named like audio, and is not written over"
    } else if target.canonicalize().is_ok_and(is_input) {
        "it is also an input, and is not written over"
    } else {
        return Ok(());
    };
    Err(Error::Config(format!("{}: {problem}; give another name", target.display())))
}

/// Refuses the formats that only a transcript has, for a command that prints a report.
pub(super) fn require_text_or_json(config: &Config, command: &str) -> Result<()> {
    match config.commands.format {
        Format::Text | Format::Json => Ok(()),
        _ => Err(Error::Config(format!("{command} prints a report; use --format text or json"))),
    }
}
