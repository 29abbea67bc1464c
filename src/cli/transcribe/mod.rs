//! `sayso transcribe`

mod live;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tracing::warn;

use super::interrupt::Interrupt;
use super::options::{LatticeOption, ModeOption, RawOptions};
use super::outputs::{OutputOptions, Outputs};
use super::progress::ProgressMeter;
use super::status::Status;
use super::text_options::mention_readable;
use crate::config::{Channels, Format};
use crate::corpus::{self, AudioSource, Item, Transcriber};
use crate::{Config, Engine, Error, Mode, Result, output};
use live::LiveInput;

/// Ctrl-C also reaches the program that feeds the pipe, which gets this long to close it.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct TranscribeArguments {
    /// Audio or video files, folders, globs, addresses (HTTP, HLS, RTSP, RTMP), or - for standard input
    #[arg(required = true)]
    audio: Vec<PathBuf>,
    #[command(flatten)]
    mode: ModeOption,
    #[command(flatten)]
    pub outputs: OutputOptions,
    /// Transcribe each audio channel by itself, with its number or with these labels [default: mix]
    #[arg(long, value_name = "mix|split|LABEL,LABEL")]
    channels: Option<Channels>,
    /// How long to wait for a live address that has ended or failed
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    reconnect: u32,
    #[command(flatten)]
    raw: RawOptions,
    #[command(flatten)]
    pub lattices: LatticeOption,
}

pub(super) fn run(config: &Config, arguments: &TranscribeArguments) -> Result<Status> {
    let TranscribeArguments { audio, mode, lattices, .. } = arguments;
    if audio.iter().filter(|path| *path == Path::new("-")).count() > 1 {
        return Err(Error::Config("standard input can be read only once; give - once".into()));
    }
    let (items, options) = (corpus::of_arguments(audio)?, arguments.raw.read_options(config));
    let channels = arguments.channels.as_ref().unwrap_or(&Channels::Mix);
    let mut outputs = Outputs::new(config, &arguments.outputs, audio, &items, channels)?;
    lattices.check(audio)?;
    if outputs.has(Format::Ctm) || lattices.is_given() {
        warn_of_shared_id(&items);
    }
    // A lone input is tried first, so that no model is downloaded for a mistyped name. An address also
    // tells whether it is live.
    let mut opened = match &items[..] {
        [Item { source, .. }]
            if !source.is_there() || matches!(source, AudioSource::Address(_)) =>
        {
            Some(source.open(Path::new(""), &options)?.0)
        }
        _ => None,
    };
    opened.take_if(|file| mode.mode() == Mode::File && file.endless_process().is_none());
    let is_live = mode.mode() == Mode::Live || opened.is_some();
    if is_live && *channels != Channels::Mix {
        return Err(Error::Config(
            "--channels is for whole recordings, and not for live ones".into(),
        ));
    }

    let engine = Engine::new(&lattices.config(config)?)?;
    if outputs.prints() {
        mention_readable(config);
    }
    outputs.lattices = lattices.archive(engine.resources())?;
    let (pending, mut interrupt) = (outputs.pending(), Interrupt::new(INTERRUPT_GRACE));
    if is_live {
        let patience = Duration::from_secs(arguments.reconnect.into());
        for index in pending {
            let input =
                LiveInput { engine: &engine, item: &items[index], options: &options, patience };
            match input.transcribe(opened.take(), index, &mut outputs, &mut interrupt) {
                Err(error @ Error::Input { .. }) => outputs.status.fail(&error),
                other => other?,
            }
            if interrupt.is_caught() {
                break;
            }
        }
    } else {
        let transcriber =
            Transcriber { channels, options, ..Transcriber::new(&engine, Mode::File) };
        transcribe_files(&transcriber, &items, &pending, &mut outputs)?;
    }
    let status = outputs.finish()?;
    interrupt.reraise();
    Ok(status)
}

/// Transcribes the `pending` items at once, and writes them in their order.
fn transcribe_files(
    transcriber: &Transcriber,
    items: &[Item],
    pending: &[usize],
    outputs: &mut Outputs,
) -> Result<()> {
    let meter = (!outputs.prints()).then(ProgressMeter::default);
    let shared = Mutex::new((outputs, BTreeMap::new(), 0));
    let wanted = Vec::from_iter(pending.iter().map(|&index| &items[index]));
    let outcome = transcriber.run(&wanted, &meter, |place, result| {
        let (outputs, waiting, next) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
        waiting.insert(place, result);
        while let Some(result) = waiting.remove(next) {
            match result {
                Ok(result) => outputs.write(pending[*next], result)?,
                Err(error) => outputs.status.fail(&error),
            }
            *next += 1;
        }
        Ok(())
    });
    meter.inspect(|meter| _ = meter.finish());
    outcome
}

fn warn_of_shared_id(items: &[Item]) {
    let mut seen = HashSet::new();
    let mut ids = items.iter().map(|item| output::recording_id(&item.title()));
    if let Some(id) = ids.find(|id| !seen.insert(id.clone())) {
        warn!("several inputs have the id {id}; `sayso batch` gives each its own file");
    }
}
