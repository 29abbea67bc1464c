//! `sayso bench` measures the speed from samples in memory, or from scores on the device, to text.

mod clips;
mod ops;
mod percentiles;
mod player;
mod step;
mod streams;

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use super::labels::{LabelOptions, read_all};
use super::options::{ModeOption, require_text_or_json};
use super::status::Status;
use super::stdout::print;
use crate::config::Format;
use crate::stored::StoredUtterance;
use crate::support::units::SAMPLE_RATE;
use crate::{Config, Engine, Error, Mode, Result, output};
use clips::Clip;

/// A run lasts at least this long, so that filling the pipeline is a small part of it.
const SHORTEST_RUN_SECONDS: f64 = 3.0;
/// When only the search is timed, each lane decodes this many utterances in turn.
const UTTERANCES_PER_LANE: usize = 4;

#[derive(clap::Args)]
pub(super) struct BenchArguments {
    #[command(subcommand)]
    command: Option<BenchCommand>,
    /// Audio files, manifests or wav.scp files [default: a built-in clip]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    mode: ModeOption,
    /// Timed runs, of which the median is reported
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Time the search alone, on these stored scores
    #[arg(long, value_name = "FILE", conflicts_with = "inputs")]
    pub scores: Option<PathBuf>,
    /// Utterances in each step of the search alone [default: 64 for each multiprocessor of a GPU, 32 on the CPU]
    #[arg(long, requires = "scores", value_parser = clap::value_parser!(u16).range(1..))]
    lanes: Option<u16>,
    #[command(flatten)]
    labels: LabelOptions,
}

#[derive(clap::Subcommand)]
enum BenchCommand {
    /// Play speech to a server at its own pace, and measure delays and word errors
    Streams(streams::StreamsArguments),
    /// Time the steps of one live stream, from its samples to its partial
    Step {
        /// Audio files, manifests or wav.scp files [default: a built-in clip]
        inputs: Vec<PathBuf>,
    },
    /// Time the library's CTC loss, top-k and packing
    Ops,
}

/// The result of a benchmark. Speeds are in seconds of audio for each second of wall time.
#[derive(Serialize)]
struct SpeedReport {
    device: String,
    speed: f64,
    slowest: f64,
    fastest: f64,
    load_seconds: f64,
}

pub(super) fn run(config: &Config, arguments: &BenchArguments) -> Result<Status> {
    require_text_or_json(config, "bench")?;
    match &arguments.command {
        Some(BenchCommand::Streams(arguments)) => return streams::run(config, arguments),
        Some(BenchCommand::Step { inputs }) => return step::run(config, inputs),
        Some(BenchCommand::Ops) => return ops::run(config),
        None => {}
    }
    let report = match &arguments.scores {
        Some(path) => search_alone(config, arguments, path)?,
        None => whole_engine(config, arguments)?,
    };
    let SpeedReport { device, speed, slowest, fastest, load_seconds } = &report;
    print(&match config.commands.format {
        Format::Json => output::json_line(&report),
        _ => format!(
            "sayso on {device}: {speed:.1} times real time ({slowest:.1} to {fastest:.1}), \
             loaded in {load_seconds:.2} s\n"
        ),
    })?;
    Ok(Status::Success)
}

fn whole_engine(config: &Config, arguments: &BenchArguments) -> Result<SpeedReport> {
    let (clips, mode) = (clips::read(&arguments.inputs, config)?, arguments.mode.mode());
    let start = Instant::now();
    let engine = Engine::new(config)?;
    let load_seconds = start.elapsed().as_secs_f64();

    let mut clips = Vec::from_iter(&clips);
    let mut taken = time(&engine, &clips, mode)?;
    while taken < SHORTEST_RUN_SECONDS {
        clips = clips.repeat(((1.2 * SHORTEST_RUN_SECONDS / taken) as usize + 1).min(16));
        taken = time(&engine, &clips, mode)?;
    }
    let seconds =
        clips.iter().map(|clip| clip.samples.len() as f64).sum::<f64>() / f64::from(SAMPLE_RATE);
    let speed = |_| Ok(seconds / time(&engine, &clips, mode)?);
    Ok(SpeedReport::new(
        engine.device().into(),
        load_seconds,
        (0..arguments.runs).map(speed).collect::<Result<_>>()?,
    ))
}

fn search_alone(config: &Config, arguments: &BenchArguments, path: &Path) -> Result<SpeedReport> {
    let start = Instant::now();
    let decoder = arguments.labels.decoder(config, arguments.mode.mode())?;
    let resources = decoder.resources();
    let load_seconds = start.elapsed().as_secs_f64();
    let (stored, lanes) =
        (read_all(path, resources)?, arguments.lanes.map_or(decoder.lanes(), usize::from));
    if stored.iter().all(|scores| scores.frames() == 0) {
        return Err(Error::input(path.display(), "it holds no frames to time"));
    }
    let utterance = |scores| StoredUtterance { scores, phrases: resources.phrases.clone() };
    let count = (UTTERANCES_PER_LANE * lanes).next_multiple_of(stored.len());
    let utterances: Vec<_> = stored.iter().map(utterance).cycle().take(count).collect();
    let seconds: f64 = utterances.iter().map(|utterance| decoder.seconds(utterance.scores)).sum();

    let plan = decoder.plan(&utterances, lanes)?;
    decoder.run(&plan)?;
    let speed = |_| {
        let (start, mut passes) = (Instant::now(), 0.0);
        while start.elapsed().as_secs_f64() < SHORTEST_RUN_SECONDS {
            decoder.run(&plan)?;
            passes += 1.0;
        }
        Ok(passes * seconds / start.elapsed().as_secs_f64())
    };
    let speeds = (0..arguments.runs).map(speed).collect::<Result<_>>()?;
    Ok(SpeedReport::new(decoder.device(), load_seconds, speeds))
}

impl SpeedReport {
    fn new(device: String, load_seconds: f64, mut speeds: Vec<f64>) -> Self {
        speeds.sort_by(f64::total_cmp);
        Self {
            device,
            speed: speeds[speeds.len() / 2],
            slowest: speeds[0],
            fastest: speeds[speeds.len() - 1],
            load_seconds,
        }
    }
}

/// Transcribes all the clips, and returns the time that took in seconds.
fn time(engine: &Engine, clips: &[&Clip], mode: Mode) -> Result<f64> {
    let feed = |clip: &&Clip| {
        let mut stream = engine.stream(mode, SAMPLE_RATE)?;
        stream.set_phrases(&clip.phrases)?;
        stream.push(&clip.samples)?;
        Ok(stream)
    };
    let start = Instant::now();
    engine.transcribe_each(clips, feed, |_, result| result.map(drop))?;
    Ok(start.elapsed().as_secs_f64())
}
