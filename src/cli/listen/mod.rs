//! `sayso listen`

mod files;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossbeam_channel::{Select, TryRecvError};
use tracing::{info, warn};

use super::interrupt::Interrupt;
use super::live::LivePrinter;
use super::options::require_text_or_json;
use super::status::Status;
use super::stdout::print;
use super::text_options::mention_readable;
use super::watcher::StreamWatcher;
use crate::capture::microphone::{self, InputDevice, Microphone, MicrophoneEvent};
use crate::config::Format;
use crate::support::units::{SAMPLE_RATE, duration_of, seconds};
use crate::{AsyncStream, Config, Engine, Error, Event, Mode, Result, StreamOptions, output};
use files::{AUDIO_NAME, OutputFiles};

/// How long the device has to deliver its last samples after Ctrl-C.
const INTERRUPT_GRACE: Duration = Duration::from_millis(300);
/// A working microphone never gives exact zeros for this long, so a longer run gets a warning.
const MUTE_WARNING_AFTER: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(super) struct ListenArguments {
    /// List the inputs, and stop
    #[arg(long, conflicts_with_all = ["input", "transcript", "record"])]
    list: bool,
    /// The input's id, or a part of its name [default: the system's]
    #[arg(long, value_name = "NAME")]
    input: Option<String>,
    /// Listen to what the computer is playing, such as a call or a video
    #[arg(long, conflicts_with_all = ["input", "list"])]
    system: bool,
    /// Also write the finals to this new file: .jsonl, .srt, .vtt, .ctm, or else text
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
    /// Also write the audio to this new WAV file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

struct Listening {
    stream: AsyncStream,
    watcher: StreamWatcher,
    printer: LivePrinter,
    files: OutputFiles,
    /// The number of samples so far, including those that were lost.
    position: u64,
    /// The sample at which the latest run of zeros began. It is `None` once the warning has been
    /// given, and for an output, which has zeros whenever nothing plays.
    zeros_from: Option<u64>,
    /// While the microphone is losing audio, this holds when that began and why.
    outage: Option<(Instant, String)>,
}

pub(super) fn run(config: &Config, arguments: &ListenArguments) -> Result<Status> {
    if arguments.list {
        return list(config);
    }
    let input = match arguments.system {
        true => InputDevice::playback()?,
        false => InputDevice::choose(arguments.input.as_deref())?,
    };
    let files =
        OutputFiles::check_paths(arguments.transcript.as_deref(), arguments.record.as_deref())?;
    let engine = Engine::new(config)?;
    engine.warm_up()?;
    let mut interrupt = Interrupt::new(INTERRUPT_GRACE);
    interrupt.catch()?;
    let name = input.name.clone();
    let microphone = Microphone::start(input)?;
    let Some(first) = first_samples(&microphone, &name, &mut interrupt)? else {
        return Ok(Status::Success);
    };
    mention_readable(config);
    info!("listening to {name}; Ctrl-C stops");

    let options = StreamOptions {
        name: Some(AUDIO_NAME.into()),
        real_time: true,
        extra_partials: config.commands.extra_partials,
        ..StreamOptions::new(Mode::Live)
    };
    let mut listening = Listening {
        stream: engine.stream_with(&options, SAMPLE_RATE)?.into_async(),
        watcher: StreamWatcher::new(),
        printer: LivePrinter::new(config.commands.format, config.layout, AUDIO_NAME, false),
        files: files.create(config.layout)?,
        position: 0,
        zeros_from: (!arguments.system).then_some(0),
        outage: None,
    };
    listening.handle(first)?;
    listening.listen(&microphone, &mut interrupt)?;
    listening.finish()
}

fn list(config: &Config) -> Result<Status> {
    require_text_or_json(config, "listen --list")?;
    let inputs = microphone::list()?;
    let width = inputs.iter().map(|input| input.id.len()).max().unwrap_or(0);
    for input in &inputs {
        print(&match config.commands.format {
            Format::Json => output::json_line(input),
            _ => format!(
                "{} {:width$}  {}\n",
                if input.is_default { '*' } else { ' ' },
                input.id,
                input.name
            ),
        })?;
    }
    Ok(Status::Success)
}

/// Waits for the microphone's first event. Returns `None` if Ctrl-C comes first.
fn first_samples(
    microphone: &Microphone,
    name: &str,
    interrupt: &mut Interrupt,
) -> Result<Option<MicrophoneEvent>> {
    while !interrupt.is_caught() {
        match microphone.events.try_recv() {
            Ok(MicrophoneEvent::Lost { reason, .. }) => {
                let reason = reason.trim_end_matches('.');
                let problem =
                    format!("it cannot be recorded from ({reason}); see `sayso listen --list`");
                return Err(Error::input(name, problem));
            }
            Ok(event) => return Ok(Some(event)),
            Err(TryRecvError::Disconnected) => break,
            Err(TryRecvError::Empty) => {
                let mut select = Select::new();
                select.recv(&microphone.events);
                interrupt.wait(select);
            }
        }
    }
    Ok(None)
}

impl Listening {
    fn listen(&mut self, microphone: &Microphone, interrupt: &mut Interrupt) -> Result<()> {
        loop {
            self.show_events()?;
            if interrupt.is_caught() {
                microphone.stop();
            }
            if !self.stream.has_room() {
                self.watcher.watch(&mut self.stream).ready();
                continue;
            }
            match microphone.events.try_recv() {
                Ok(event) => self.handle(event)?,
                Err(TryRecvError::Empty) if !interrupt.is_grace_over() => {
                    let mut select = self.watcher.watch(&mut self.stream);
                    select.recv(&microphone.events);
                    interrupt.wait(select);
                }
                Err(_) => return Ok(()),
            }
        }
    }

    fn handle(&mut self, event: MicrophoneEvent) -> Result<()> {
        match event {
            MicrophoneEvent::Samples(samples) => {
                self.push(&samples)?;
                let peak = samples.iter().fold(0.0, |peak, sample| sample.abs().max(peak));
                self.check_zeros(peak)?;
                self.printer.line.level = Some(peak);
                self.printer.redraw()
            }
            MicrophoneEvent::Lost { since, reason } => {
                self.stream.flush()?;
                self.printer.line.level = Some(0.0);
                self.printer.clear()?;
                warn!("audio is being lost, as {reason}");
                self.outage = Some((since, reason));
                Ok(())
            }
            MicrophoneEvent::Back(length) => self.end_outage(length),
        }
    }

    fn push(&mut self, samples: &[f32]) -> Result<()> {
        self.position += samples.len() as u64;
        self.files.record(samples);
        pollster::block_on(self.stream.push(samples))
    }

    /// Fills the lost audio with zeros, so that later timestamps still match the clock.
    fn end_outage(&mut self, length: Duration) -> Result<()> {
        let Some((_, reason)) = self.outage.take() else { return Ok(()) };
        let samples = (length.as_secs_f64() * f64::from(SAMPLE_RATE)) as u64;
        let second = [0.0; SAMPLE_RATE as usize];
        for first in (0..samples).step_by(second.len()) {
            self.files.record(&second[..second.len().min((samples - first) as usize)]);
        }
        self.position += samples;
        self.zeros_from = self.zeros_from.map(|_| self.position);
        self.stream.skip(length, reason)
    }

    fn check_zeros(&mut self, peak: f32) -> Result<()> {
        let from = self.zeros_from.map(|from| if peak > 0.0 { self.position } else { from });
        self.zeros_from =
            from.filter(|from| duration_of(self.position - from) < MUTE_WARNING_AFTER);
        if from != self.zeros_from {
            self.printer.clear()?;
            warn!(
                "the microphone gives only zeros; is it muted, or does sayso lack permission to use it?"
            );
        }
        Ok(())
    }

    fn show_events(&mut self) -> Result<()> {
        while let Some(event) = self.stream.try_next()? {
            match event {
                Event::Overload { delay, .. } => {
                    self.printer.clear()?;
                    warn!("transcription is {delay:.1} s behind, and takes larger steps");
                }
                Event::Gap { start, end, .. } => {
                    self.printer.clear()?;
                    warn!("{:.2} s were lost from {start:.2} s on", end - start);
                }
                _ => {}
            }
            self.show(&event)?;
        }
        Ok(())
    }

    fn show(&mut self, event: &Event) -> Result<()> {
        self.files.write(event, seconds(self.position));
        self.printer.show(event)
    }

    fn finish(mut self) -> Result<Status> {
        if let Some((since, _)) = self.outage {
            self.end_outage(since.elapsed())?;
        }
        self.stream.end()?;
        self.show_events()?;
        while !self.stream.is_settled() {
            self.watcher.watch(&mut self.stream).ready();
            self.show_events()?;
        }
        self.printer.finish(seconds(self.position))?;
        Ok(self.files.finish(seconds(self.position)))
    }
}
