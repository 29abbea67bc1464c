//! `sayso transcribe`

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use crossbeam_channel::{TryRecvError, bounded};
use pollster::block_on;
use tracing::warn;

use super::interrupt::Interrupt;
use super::live::LivePrinter;
use super::options::{LatticeOption, ModeOption};
use super::status::Status;
use super::stdout::print;
use super::watcher::StreamWatcher;
use crate::capture::AudioFile;
use crate::config::Format;
use crate::{Config, Engine, Error, Event, Mode, Result, Segment, StreamOptions, output};

const QUEUED_PACKETS: usize = 64;
/// Ctrl-C also reaches the program that feeds the pipe, which gets this long to close it.
const INTERRUPT_GRACE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct TranscribeArguments {
    /// WAV, FLAC, MP3, Ogg, Opus, WebM, M4A or AIFF files, or - for standard input
    #[arg(required = true)]
    audio: Vec<PathBuf>,
    #[command(flatten)]
    mode: ModeOption,
    #[command(flatten)]
    lattices: LatticeOption,
}

pub(super) fn run(
    config: &Config,
    TranscribeArguments { audio, mode, lattices }: &TranscribeArguments,
) -> Result<Status> {
    let (format, is_several) = (config.commands.format, audio.len() > 1);
    if is_several && matches!(format, Format::Srt | Format::Vtt) {
        return Err(Error::Config("subtitles are for one recording; give one at a time".into()));
    }
    if audio.iter().filter(|path| *path == Path::new("-")).count() > 1 {
        return Err(Error::Config("standard input can be read only once; give - once".into()));
    }
    // The file is checked first, so that no model is downloaded for a mistyped name.
    if let [path] = &audio[..]
        && path != Path::new("-")
        && !path.exists()
    {
        AudioFile::open(path)?;
    }

    lattices.check(audio)?;
    if format == Format::Ctm || lattices.is_given() {
        warn_of_shared_id(audio);
    }

    let engine = Engine::new(&lattices.config(config))?;
    let (mut status, mut archive) = (Status::Success, lattices.archive(engine.resources())?);
    let mut write_lattices = |name: &str, segments: &[Segment]| {
        archive
            .as_mut()
            .map_or(Ok(()), |archive| archive.add(&output::recording_id(name), segments, true))
    };
    let mut interrupt = Interrupt::new(INTERRUPT_GRACE);
    if mode.mode() == Mode::Live {
        for (path, name) in audio.iter().map(|path| (path, path.to_string_lossy())) {
            let printer = LivePrinter::new(format, &name, is_several);
            let write_lattices = |segment| write_lattices(&name, &[segment]);
            match stream(&engine, path, &mut interrupt, printer, write_lattices) {
                Err(error @ Error::Input { .. }) => status.fail(&error),
                other => other?,
            }
            if interrupt.is_caught() {
                break;
            }
        }
    } else {
        let options = StreamOptions::new(Mode::File);
        let submit = |path: &PathBuf| engine.submit(AudioFile::from_argument(path)?, &options);
        engine.transcribe_each(audio, submit, |path, result| {
            let (Ok(transcript), name) =
                (result.map_err(|error| status.fail(&error)), path.to_string_lossy())
            else {
                return Ok(());
            };
            let label = if is_several && format == Format::Text {
                format!("{name}: ")
            } else {
                String::new()
            };
            print(&(label + &output::render(format, &name, &transcript)))?;
            write_lattices(&name, &transcript.segments)
        })?;
    }
    archive.map(output::LatticeArchive::finish).transpose()?;
    interrupt.reraise();
    Ok(status)
}

fn warn_of_shared_id(audio: &[PathBuf]) {
    let mut seen = HashSet::new();
    let mut ids = audio.iter().map(|path| output::recording_id(&path.to_string_lossy()));
    if let Some(id) = ids.find(|id| !seen.insert(id.clone())) {
        warn!("several inputs have the id {id}; `sayso batch` gives each its own file");
    }
}

/// Transcribes one input with live windows, and prints its events as they come. The file is read on
/// another thread, so that results do not wait for a slow pipe.
fn stream(
    engine: &Engine,
    path: &Path,
    interrupt: &mut Interrupt,
    mut printer: LivePrinter,
    mut write_lattices: impl FnMut(Segment) -> Result<()>,
) -> Result<()> {
    let mut file = AudioFile::from_argument(path)?;
    let options =
        StreamOptions { name: Some(file.name().into()), ..StreamOptions::new(Mode::Live) };
    let (mut stream, watcher) =
        (engine.stream_with(&options, file.sample_rate())?.into_async(), StreamWatcher::new());
    // Signals are caught only from here on, because the wait for a header cannot be interrupted.
    interrupt.catch()?;
    let (sender, packets) = bounded(QUEUED_PACKETS);
    thread::spawn(move || {
        while let Some(packet) = file.read().transpose() {
            if sender.send(packet.map(<[f32]>::to_vec)).is_err() {
                return;
            }
        }
    });

    let mut show = |event: Event| {
        printer.show(&event)?;
        if let Event::Final(segment) = event { write_lattices(segment) } else { Ok(()) }
    };
    let read = loop {
        while let Some(event) = stream.try_next()? {
            show(event)?;
        }
        if interrupt.is_grace_over() {
            break Ok(());
        }
        match packets.try_recv().map(|packet| block_on(stream.push(&packet?))) {
            Ok(Ok(())) => {}
            Ok(failed) => break failed,
            Err(TryRecvError::Disconnected) => break Ok(()),
            Err(TryRecvError::Empty) => {
                let mut select = watcher.watch(&mut stream);
                select.recv(&packets);
                interrupt.wait(select);
            }
        }
    };
    // If reading failed, the results for the audio before the damage are still printed.
    stream.end()?;
    while let Some(event) = block_on(stream.next_event())? {
        show(event)?;
    }
    printer.finish(stream.duration())?;
    read
}
