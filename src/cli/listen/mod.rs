//! `sayso listen`

mod files;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossbeam_channel::{Select, TryRecvError};
use tracing::{info, warn};

use super::interrupt::Interrupt;
use super::live::LivePrinter;
use super::options::require_text_or_json;
use super::{Status, print};
use crate::capture::microphone::{self, Heard, Input, Microphone};
use crate::config::Format;
use crate::engine::PacedStream;
use crate::hypothesis::LiveEvent;
use crate::units::{SAMPLE_RATE, duration_of, seconds};
use crate::{Config, Engine, Error, Mode, Result, output};
use files::Files;

const NAME: &str = "microphone";
/// How long the device has to give up its last samples.
const LAST_SAMPLES: Duration = Duration::from_millis(300);
/// No microphone that is on is silent to the bit for this long.
const SUSPECT_ZEROS: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// List the inputs, and stop
    #[arg(long, conflicts_with_all = ["input", "transcript", "record"])]
    list: bool,
    /// The input's id, or a part of its name [default: the system's]
    #[arg(long, value_name = "NAME")]
    input: Option<String>,
    /// Also write the finals to this new file: .jsonl, .srt, .vtt, .ctm, or else text
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
    /// Also write the audio to this new WAV file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

struct Listener {
    live: PacedStream,
    printer: LivePrinter,
    files: Files,
    /// Samples so far, with those that were lost.
    position: u64,
    /// Where the latest run of zeros began. `None` once that has been warned of.
    zeros_from: Option<u64>,
    outage: Option<(Instant, String)>,
}

pub(super) fn run(config: &Config, arguments: &Arguments) -> Result<Status> {
    if arguments.list {
        return list(config);
    }
    let input = Input::choose(arguments.input.as_deref())?;
    let files = Files::plan(arguments.transcript.as_deref(), arguments.record.as_deref())?;
    let engine = Engine::new(config)?;
    engine.warm_up()?;
    let mut interrupt = Interrupt::new(LAST_SAMPLES);
    interrupt.catch()?;
    let name = input.name.clone();
    let microphone = Microphone::start(input)?;
    let Some(first) = first_samples(&microphone, &name, &mut interrupt)? else {
        return Ok(Status::Success);
    };
    info!("listening to {name}; Ctrl-C stops");

    let mut listener = Listener {
        live: PacedStream::new(engine.named_stream(NAME, Mode::Live, SAMPLE_RATE)?),
        printer: LivePrinter::new(config.format, NAME, false),
        files: files.create()?,
        position: 0,
        zeros_from: Some(0),
        outage: None,
    };
    listener.take(first)?;
    listener.listen(&microphone, &mut interrupt)?;
    listener.finish()
}

fn list(config: &Config) -> Result<Status> {
    require_text_or_json(config, "listen --list")?;
    let inputs = microphone::list()?;
    let width = inputs.iter().map(|input| input.id.len()).max().unwrap_or(0);
    for input in &inputs {
        print(&match config.format {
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

/// `None` if Ctrl-C comes first.
fn first_samples(
    microphone: &Microphone,
    name: &str,
    interrupt: &mut Interrupt,
) -> Result<Option<Heard>> {
    while !interrupt.has_come() {
        match microphone.heard.try_recv() {
            Ok(Heard::Lost { reason, .. }) => {
                let reason = reason.trim_end_matches('.');
                let problem =
                    format!("it cannot be recorded from ({reason}); see `sayso listen --list`");
                return Err(Error::input(name, problem));
            }
            Ok(heard) => return Ok(Some(heard)),
            Err(TryRecvError::Disconnected) => break,
            Err(TryRecvError::Empty) => {
                let mut select = Select::new();
                select.recv(&microphone.heard);
                interrupt.wait(select);
            }
        }
    }
    Ok(None)
}

impl Listener {
    fn listen(&mut self, microphone: &Microphone, interrupt: &mut Interrupt) -> Result<()> {
        loop {
            self.show_events()?;
            if interrupt.has_come() {
                microphone.stop();
            }
            let mut select = Select::new();
            self.live.stream.watch(&mut select);
            if !self.live.wants_audio() {
                select.ready();
                continue;
            }
            match microphone.heard.try_recv() {
                Ok(heard) => self.take(heard)?,
                Err(TryRecvError::Empty) if !interrupt.is_overdue() => {
                    select.recv(&microphone.heard);
                    interrupt.wait(select);
                }
                Err(_) => return Ok(()),
            }
        }
    }

    fn take(&mut self, heard: Heard) -> Result<()> {
        match heard {
            Heard::Samples(samples) => {
                self.push(&samples)?;
                let peak = samples.iter().fold(0.0, |peak, sample| sample.abs().max(peak));
                self.check_zeros(peak)?;
                self.printer.line.level = Some(peak);
                self.printer.redraw()
            }
            Heard::Lost { since, reason } => {
                self.live.flush();
                self.printer.line.level = Some(0.0);
                self.printer.clear()?;
                warn!("audio is being lost, as {reason}");
                self.outage = Some((since, reason));
                Ok(())
            }
            Heard::Back(length) => self.end_outage(length),
        }
    }

    fn push(&mut self, samples: &[f32]) -> Result<()> {
        self.position += samples.len() as u64;
        self.files.record(samples);
        self.live.push(samples)
    }

    /// Zeros take the place of what was lost, so that later times are still those of the clock.
    fn end_outage(&mut self, length: Duration) -> Result<()> {
        let Some((_, reason)) = self.outage.take() else { return Ok(()) };
        self.settle()?;
        let (start, second) = (self.position, [0.0; SAMPLE_RATE as usize]);
        let end = start + (length.as_secs_f64() * f64::from(SAMPLE_RATE)) as u64;
        while self.position < end {
            self.push(&second[..second.len().min((end - self.position) as usize)])?;
        }
        self.live.catch_up_with_clock();
        self.zeros_from = self.zeros_from.map(|_| end);
        self.printer.clear()?;
        warn!("{:.2} s were lost from {:.2} s on", length.as_secs_f64(), seconds(start));
        self.show(&LiveEvent::Gap { start: seconds(start), end: seconds(end), reason })
    }

    fn check_zeros(&mut self, peak: f32) -> Result<()> {
        let from = self.zeros_from.map(|from| if peak > 0.0 { self.position } else { from });
        self.zeros_from = from.filter(|from| duration_of(self.position - from) < SUSPECT_ZEROS);
        if from != self.zeros_from {
            self.printer.clear()?;
            warn!(
                "the microphone gives only zeros; is it muted, or does sayso lack permission to use it?"
            );
        }
        Ok(())
    }

    fn show_events(&mut self) -> Result<()> {
        while let Some(event) = self.live.try_next()? {
            if let LiveEvent::Overload { delay, .. } = event {
                self.printer.clear()?;
                warn!("transcription is {delay:.1} s behind, and takes larger steps");
            }
            self.show(&event)?;
        }
        Ok(())
    }

    fn show(&mut self, event: &LiveEvent) -> Result<()> {
        self.files.write(event, seconds(self.position));
        self.printer.show(event)
    }

    /// Shows all that there is to show of the audio so far.
    fn settle(&mut self) -> Result<()> {
        loop {
            self.show_events()?;
            if self.live.is_settled() {
                return Ok(());
            }
            let mut select = Select::new();
            self.live.stream.watch(&mut select);
            select.ready();
        }
    }

    fn finish(mut self) -> Result<Status> {
        self.live.flush();
        self.settle()?;
        if let Some((since, _)) = self.outage {
            self.end_outage(since.elapsed())?;
        }
        self.printer.finish(seconds(self.position))?;
        Ok(self.files.finish(seconds(self.position)))
    }
}
