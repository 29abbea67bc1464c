//! `sayso bench step` times the steps of one live stream on an idle engine.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::clips;
use super::percentiles::Percentiles;
use crate::cli::status::Status;
use crate::cli::stdout::print;
use crate::config::Format;
use crate::support::units::{SAMPLE_RATE, SAMPLES_PER_HOP};
use crate::{Config, Engine, Error, Event, Mode, Result, output};

const RUN_LENGTH: Duration = Duration::from_secs(4);

pub(super) fn run(config: &Config, inputs: &[PathBuf]) -> Result<Status> {
    let (clips, engine) = (clips::read(inputs, config)?, Engine::new(config)?);
    engine.warm_up()?;
    let (start, mut steps) = (Instant::now(), Vec::new());
    for clip in clips.iter().cycle().take_while(|_| start.elapsed() < RUN_LENGTH) {
        let mut stream = engine.stream(Mode::Live, SAMPLE_RATE)?;
        stream.set_phrases(&clip.phrases)?;
        for hop in clip.samples.chunks(SAMPLES_PER_HOP) {
            let pushed = Instant::now();
            stream.push(hop)?;
            while let Some(event) = stream.wait_next()? {
                steps.extend(
                    matches!(event, Event::Partial(_)).then(|| pushed.elapsed().as_secs_f64()),
                );
            }
        }
    }
    let steps = Percentiles::of(steps).ok_or(Error::input(
        "the audio",
        "no words were recognised in it, so no step can be timed; give a recording of speech",
    ))?;
    print(&match config.commands.format {
        Format::Json => output::json_line(&steps),
        _ => format!("one step on {}: {steps}\n", engine.device()),
    })?;
    Ok(Status::Success)
}
