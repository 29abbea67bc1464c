//! One channel, as its owner sees it: samples in, events out.

use std::collections::VecDeque;
use std::sync::Arc;

use crossbeam_channel::{Receiver, Select, Sender, select_biased, unbounded};

use super::Shared;
use super::pipeline::Job;
use super::ticket::Ticket;
use crate::batch::Lane;
use crate::capture::{self, Capture, Window};
use crate::hypothesis::{Step, Style, Writer};
use crate::language::{Phrase, Phrases};
use crate::search::Outcome;
use crate::units::{ChannelId, seconds};
use crate::{Error, Event, Mode, Result, Transcript};

/// Enough short utterances for one long file to keep a GPU's batches full.
const MOST_IN_FLIGHT: usize = 1024;
/// A long packet is captured in parts, so that its windows are never all in memory at once.
const SAMPLES_AT_ONCE: usize = 1 << 16;

/// One speaker's audio on its way through an [`Engine`](crate::Engine).
///
/// Results depend on the samples alone, not on how they are cut into packets or when they come.
/// Dropping a stream frees its state in the engine.
pub struct Stream {
    engine: Arc<Shared>,
    channel: ChannelId,
    name: String,
    mode: Mode,
    capture: Capture,
    /// The windows that were sent and whose outcomes are not read yet.
    in_flight: VecDeque<Step>,
    /// Never longer than `in_flight`, so a stream that is not read cannot hold the engine up.
    outcomes: (Sender<Outcome>, Receiver<Outcome>),
    writer: Writer,
    phrases: Option<Arc<Phrases>>,
    closed: bool,
}

impl Stream {
    pub(super) fn new(
        engine: Arc<Shared>,
        channel: ChannelId,
        name: &str,
        mode: Mode,
        sample_rate: u32,
    ) -> Result<Self> {
        let config = &engine.config;
        let capture =
            Capture::new(sample_rate, config.endpoint_ms, config.window(mode), mode == Mode::Live);
        Ok(Self {
            capture: capture.map_err(|problem| Error::input(name, problem))?,
            writer: Writer::new(name, engine.language.clone(), Style::new(config, mode)),
            phrases: engine.language.phrases.clone(),
            engine,
            channel,
            name: name.into(),
            mode,
            in_flight: VecDeque::new(),
            outcomes: unbounded(),
            closed: false,
        })
    }

    /// Takes mono samples from -1 to 1. It waits only if the engine is behind.
    ///
    /// # Errors
    /// [`Error::Input`] for NaN or infinite samples; the packet is then left out, and the stream
    /// can go on. [`Error::Device`] if the engine has failed.
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        capture::check(samples).map_err(|problem| Error::input(&self.name, problem))?;
        for part in samples.chunks(SAMPLES_AT_ONCE) {
            self.capture.push(part);
            self.send_windows()?;
        }
        Ok(())
    }

    /// Replaces this stream's own phrases, which it listens for beside those of the configuration.
    /// Each is like a line of a phrases file. They apply to all speech that has not settled yet.
    /// One that the model cannot spell is left out with a warning.
    ///
    /// # Errors
    /// [`Error::Input`] for more than 20,000 phrases, one of over 200 bytes, or a weight that is not
    /// from 0 to 10. [`Error::Config`] if the engine has a graph. The old phrases then stay.
    pub fn set_phrases(&mut self, phrases: &[impl AsRef<str>]) -> Result<()> {
        self.phrases = self
            .engine
            .language
            .with_phrases(&self.name, Phrase::parse_all(&self.name, phrases)?)?;
        Ok(())
    }

    /// Ends the segment in progress, as a pause would, so that its final follows at once.
    ///
    /// # Errors
    /// [`Error::Device`] if the engine has failed.
    pub fn flush(&mut self) -> Result<()> {
        self.capture.flush();
        self.send_windows()
    }

    /// The next event, if one is ready.
    ///
    /// # Errors
    /// [`Error::Device`] if the engine has failed.
    pub fn try_next(&mut self) -> Result<Option<Event>> {
        self.next(false)
    }

    /// Waits for the next event. `None` means that no more can come without more audio.
    ///
    /// # Errors
    /// [`Error::Device`] if the engine has failed.
    pub fn wait_next(&mut self) -> Result<Option<Event>> {
        self.next(true)
    }

    /// Ends the audio, and waits for the finals that have not been taken as events.
    ///
    /// # Errors
    /// [`Error::Device`] if the engine has failed.
    pub fn finish(mut self) -> Result<Transcript> {
        self.close()?;
        let mut segments = Vec::new();
        while let Some(event) = self.wait_next()? {
            if let Event::Final(segment) = event {
                segments.push(segment);
            }
        }
        Ok(Transcript { duration: self.duration(), segments })
    }

    /// Of the audio so far, in seconds.
    pub(crate) fn duration(&self) -> f64 {
        seconds(self.capture.position())
    }

    /// Ends the audio without waiting. Nothing may be pushed afterwards.
    pub(crate) fn close(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.closed, true) {
            return Ok(());
        }
        self.capture.flush();
        let windows = std::iter::from_fn(|| self.capture.next_window()).collect();
        self.send(windows)
    }

    /// Makes `select` ready when [`Self::try_next`] has something to do.
    pub(crate) fn watch<'a>(&'a self, select: &mut Select<'a>) {
        select.recv(&self.outcomes.1);
        select.recv(&self.engine.pipeline.actors.stopped);
    }

    fn send_windows(&mut self) -> Result<()> {
        while let Some(window) = self.capture.next_window() {
            while self.read_outcome(self.in_flight.len() >= MOST_IN_FLIGHT)? {}
            self.send(vec![window])?;
        }
        Ok(())
    }

    fn send(&mut self, windows: Vec<Window>) -> Result<()> {
        let step = |window: &Window| Step {
            span: window.span.clone(),
            is_last: window.is_last,
            phrases: self.phrases.clone(),
        };
        self.in_flight.extend(windows.iter().map(step));
        let ticket = |_| Ticket {
            space: self.engine.language.space.clone(),
            phrases: self.phrases.as_ref().map(|phrases| phrases.trie.clone()),
            wants_partial: self.mode == Mode::Live,
            reply: self.outcomes.0.clone(),
        };
        let job = Job {
            tags: windows.iter().map(ticket).collect(),
            lane: Lane {
                channel: self.channel,
                left_frames: self.engine.config.window(self.mode).left_frames,
                windows,
                closes: self.closed,
            },
        };
        let pipeline = &self.engine.pipeline;
        pipeline.jobs.send(job).map_err(|_| pipeline.actors.failure())
    }

    fn next(&mut self, wait: bool) -> Result<Option<Event>> {
        loop {
            let event = self.writer.next_event();
            if event.is_some() || !self.read_outcome(wait)? {
                return Ok(event);
            }
        }
    }

    /// Gives the writer one outcome. Returns whether there was one.
    fn read_outcome(&mut self, wait: bool) -> Result<bool> {
        let (outcomes, actors) = (&self.outcomes.1, &self.engine.pipeline.actors);
        let outcome = if wait && !self.in_flight.is_empty() {
            select_biased! {
                recv(outcomes) -> outcome => outcome.ok(),
                recv(actors.stopped) -> _ => None,
            }
        } else {
            select_biased! {
                recv(outcomes) -> outcome => outcome.ok(),
                recv(actors.stopped) -> _ => None,
                default => return Ok(false),
            }
        };
        let outcome = outcome.ok_or_else(|| actors.failure())?;
        let step = self.in_flight.pop_front().expect("each outcome answers a window");
        self.writer.take(&step, outcome);
        Ok(true)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !std::mem::replace(&mut self.closed, true) {
            // An engine that has failed holds no state to free.
            self.send(Vec::new()).ok();
        }
    }
}
