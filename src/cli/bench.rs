//! `sayso bench`: from samples in memory to text, once the engine is warm.

use std::io::Cursor;
use std::path::PathBuf;
use std::time::Instant;

use serde::Serialize;

use super::options::{ModeOption, require_text_or_json};
use super::{Status, print};
use crate::capture::{AudioFile, read_samples};
use crate::config::Format;
use crate::eval::manifest;
use crate::units::SAMPLE_RATE;
use crate::{Config, Engine, Error, Mode, Result, output};

const SAMPLE: &[u8] = include_bytes!("../../samples/harbour.flac");
/// The audio is repeated until a run lasts this long, so that filling the pipeline is a small part.
const SHORTEST_RUN_SECONDS: f64 = 2.0;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// Audio files, or manifests that end in .jsonl [default: a built-in clip]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    mode: ModeOption,
    /// Timed runs, of which the median is reported
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
}

/// Speeds are seconds of audio a second.
#[derive(Serialize)]
struct Report<'a> {
    device: &'a str,
    speed: f64,
    slowest: f64,
    fastest: f64,
    audio_seconds: f64,
    load_seconds: f64,
}

pub(super) fn run(config: &Config, arguments: &Arguments) -> Result<Status> {
    require_text_or_json(config, "bench")?;
    let clips = read_clips(&arguments.inputs)?;
    let start = Instant::now();
    let engine = Engine::new(config)?;
    let load_seconds = start.elapsed().as_secs_f64();

    let mut clips: Vec<&[f32]> = clips.iter().map(Vec::as_slice).collect();
    while time(&engine, &clips, arguments.mode.mode())? < SHORTEST_RUN_SECONDS {
        clips.extend_from_within(..);
    }
    let audio_seconds =
        clips.iter().map(|clip| clip.len() as f64).sum::<f64>() / f64::from(SAMPLE_RATE);
    let speed = |_| Ok(audio_seconds / time(&engine, &clips, arguments.mode.mode())?);
    let mut speeds: Vec<f64> = (0..arguments.runs).map(speed).collect::<Result<_>>()?;
    speeds.sort_by(f64::total_cmp);

    let (slowest, speed, fastest) = (speeds[0], speeds[speeds.len() / 2], speeds[speeds.len() - 1]);
    let device = engine.device();
    print(&match config.format {
        Format::Json => output::json_line(&Report {
            device,
            speed,
            slowest,
            fastest,
            audio_seconds,
            load_seconds,
        }),
        _ => format!(
            "sayso on {device}: {speed:.1} times real time ({slowest:.1} to {fastest:.1}), \
             {audio_seconds:.0} s of audio a run, loaded in {load_seconds:.2} s\n"
        ),
    })?;
    Ok(Status::Success)
}

fn read_clips(inputs: &[PathBuf]) -> Result<Vec<Vec<f32>>> {
    let mut clips = Vec::new();
    for path in inputs {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")) {
            for item in manifest::read(path)? {
                clips.push(read_samples(item.open()?)?);
            }
        } else {
            clips.push(read_samples(AudioFile::open(path)?)?);
        }
    }
    match inputs.first() {
        None => Ok(vec![read_samples(AudioFile::new(
            "the sample".into(),
            Box::new(Cursor::new(SAMPLE)),
        )?)?]),
        Some(path) if clips.iter().all(Vec::is_empty) => {
            Err(Error::input(path.display(), "it holds no samples to time"))
        }
        Some(_) => Ok(clips),
    }
}

/// In seconds.
fn time(engine: &Engine, clips: &[&[f32]], mode: Mode) -> Result<f64> {
    let feed = |clip: &&[f32]| {
        let mut stream = engine.stream(mode, SAMPLE_RATE)?;
        stream.push(clip)?;
        stream.close().map(|()| stream)
    };
    let start = Instant::now();
    engine.transcribe_each(clips, feed, |_, result| result.map(drop))?;
    Ok(start.elapsed().as_secs_f64())
}
