//! One channel, as its owner sees it: samples in, events out.

use std::collections::VecDeque;
use std::fmt::{self, Debug};
use std::sync::Arc;

use crossbeam_channel::Select;

use super::channel::Channel;
use super::pipeline::Turn;
use super::second::SecondHearing;
use super::{Setup, Shared};
use crate::capture::{self, Capture, Recall, Window};
use crate::hypothesis::{Evidence, Step, Style, Writer};
use crate::language::{Language, Phrase, Phrases};
use crate::search::Outcome;
use crate::units::seconds;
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
    pub(super) engine: Arc<Shared>,
    pub(crate) language: Arc<Language>,
    pub(super) name: String,
    pub(super) mode: Mode,
    pub(super) capture: Capture,
    pub(super) channel: Channel,
    /// The windows that were sent and whose outcomes are not read yet. A transducer's keep their audio.
    in_flight: VecDeque<(Step, Option<Window>)>,
    pub(super) recall: Recall,
    second: Option<SecondHearing>,
    pub(super) writer: Writer,
    pub(crate) phrases: Option<Arc<Phrases>>,
    pub(crate) evidence: Option<Evidence>,
    closed: bool,
}

impl Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("mode", &self.mode)
            .field("duration", &self.duration())
            .finish_non_exhaustive()
    }
}

impl Stream {
    pub(super) fn new(engine: Arc<Shared>, setup: Setup, name: &str, capture: Capture) -> Self {
        let Setup { language, mode, nbest, times_partials, .. } = setup;
        let style = Style { nbest, times_partials, ..Style::new(&engine.config, mode) };
        let (space, left_frames) = (language.space.clone(), capture.window().left_frames);
        Self {
            channel: Channel::new(engine.least_busy(), space, left_frames, mode == Mode::Live),
            writer: Writer::new(name, language.clone(), style),
            phrases: language.phrases.clone(),
            engine,
            language,
            name: name.into(),
            mode,
            capture,
            in_flight: VecDeque::new(),
            evidence: None,
            recall: Recall::default(),
            second: None,
            closed: false,
        }
    }

    /// Takes mono samples from -1 to 1. It waits only if the engine is behind. Finals stay in
    /// memory until they are taken.
    ///
    /// # Errors
    /// [`Error::Input`] for samples that are NaN or beyond ±100,000; the packet is then left out,
    /// and the stream can go on. [`Error::Device`] if the engine has failed.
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
    /// ```
    /// # let config = sayso::Config::from_file("tests/fixtures/formats/ctc.yaml")?;
    /// # let mut stream = sayso::Engine::new(&config)?.stream(sayso::Mode::Live, 16_000)?;
    /// stream.set_phrases(&["Kubernetes", "O'Neill:2", "C++ = c plus plus"])?;
    /// stream.set_phrases(&[] as &[&str])?;
    /// # Ok::<(), sayso::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Input`] for more than 20,000 phrases, one of over 200 bytes, or a weight that is not
    /// from 0 to 10. [`Error::Config`] if the engine has a graph. The old phrases then stay.
    pub fn set_phrases(&mut self, phrases: &[impl AsRef<str>]) -> Result<()> {
        self.phrases =
            self.language.with_phrases(&self.name, Phrase::parse_all(&self.name, phrases)?)?;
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

    /// From here on, keeps what an alignment needs.
    pub(crate) fn gather_evidence(&mut self) {
        (self.evidence, self.channel.wants_shortlists) = (Some(Evidence::default()), true);
    }

    pub(crate) fn sample_rate(&self) -> u32 {
        self.capture.sample_rate()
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
        self.send(windows, &self.phrases.clone(), true, Turn::InLine)
    }

    /// Makes `select` ready when [`Self::try_next`] has something to do.
    pub(crate) fn watch<'a>(&'a self, select: &mut Select<'a>) {
        self.awaited_channel().watch(select);
    }

    fn send_windows(&mut self) -> Result<()> {
        while let Some(window) = self.capture.next_window() {
            while self.read_outcome(self.in_flight.len() >= MOST_IN_FLIGHT)? {}
            self.send(vec![window], &self.phrases.clone(), false, Turn::InLine)?;
        }
        Ok(())
    }

    pub(super) fn send(
        &mut self,
        windows: Vec<Window>,
        phrases: &Option<Arc<Phrases>>,
        closes: bool,
        turn: Turn,
    ) -> Result<()> {
        for window in &windows {
            let step = Step {
                span: window.span.clone(),
                is_last: window.is_last,
                phrases: phrases.clone(),
            };
            let is_kept =
                self.language.vocabulary.is_transducer() && window.signal.committed_frames > 0;
            self.in_flight.push_back((step, is_kept.then(|| window.clone())));
        }
        self.channel.send(windows, phrases.as_ref().map(|phrases| &phrases.trie), closes, turn)
    }

    /// Waits for all that is on its way from the actors.
    pub(super) fn settle(&mut self) -> Result<()> {
        while self.read_outcome(true)? {}
        Ok(())
    }

    fn next(&mut self, wait: bool) -> Result<Option<Event>> {
        loop {
            let event = self.writer.next_event();
            if event.is_some() || !self.read_outcome(wait)? {
                return Ok(event);
            }
        }
    }

    /// Gives the writer one outcome, and any second hearing that it calls for. Returns whether
    /// that is done.
    pub(super) fn read_outcome(&mut self, wait: bool) -> Result<bool> {
        if self.second.is_none() {
            let is_expected = !self.in_flight.is_empty() || self.channel.is_leaving();
            let Some(outcome) = self.channel.receive(wait && is_expected)? else {
                return Ok(false);
            };
            self.take(outcome)?;
        }
        let Some(mut second) = self.second.take() else { return Ok(true) };
        match second.channel.receive(wait)? {
            Some(outcome) => second.finish(self, outcome),
            None => self.second = Some(second),
        }
        Ok(self.second.is_none())
    }

    fn take(&mut self, outcome: Outcome) -> Result<()> {
        let (step, window) = self.in_flight.pop_front().expect("each outcome answers a window");
        if let Some((evidence, shortlists)) =
            self.evidence.as_mut().zip(outcome.shortlists.as_ref())
        {
            evidence.add(step.span.start, shortlists, self.language.vocabulary.blank);
        }
        let spoken_until = self.writer.take(&step, outcome);
        let most_frames = self.engine.positions.most_frames(self.capture.window().left_frames);
        if let Some(unheard) = window.and_then(|it| self.recall.add(it, spoken_until, most_frames))
        {
            self.second = Some(SecondHearing::start(self, unheard, &step)?);
        }
        Ok(())
    }

    /// The one whose reply comes next.
    pub(super) fn awaited_channel(&self) -> &Channel {
        self.second.as_ref().map_or(&self.channel, |second| &second.channel)
    }
}
