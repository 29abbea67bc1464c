//! A stream's input: taking audio, and sending its windows to the engine.

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::{InputState, SentWindow, StreamMachine};
use crate::capture;
use crate::features::Window;
use crate::hypothesis::Step;
use crate::stream::pacer::WaitingWindow;
use crate::support::units::{SAMPLE_RATE, seconds};
use crate::{Error, Event, PhraseList, Result};

/// Enough short utterances for one long file to keep a GPU's batches full.
const MAX_IN_FLIGHT: usize = 1024;
/// The windows that a real-time stream holds before it has no room: 9 s at the default chunk.
const MAX_WAITING: usize = 16;

impl StreamMachine {
    /// Fails for samples that [`Self::push`] must not be given.
    pub fn check(&self, samples: &[f32]) -> Result<()> {
        self.require_open()?;
        capture::check(samples).map_err(|problem| Error::input(&self.name, problem))
    }

    /// Takes samples whether or not there is room. Waiting for room first is what bounds memory.
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        self.check_cancellation()?;
        self.front_end.push(samples);
        self.queue_windows(Duration::from_secs(samples.len() as u64) / self.sample_rate())
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.input != InputState::Open {
            return Ok(());
        }
        self.front_end.flush();
        self.queue_windows(Duration::ZERO)
    }

    /// Ends the speech in progress, and lets silence stand in for audio that was lost.
    pub fn skip(&mut self, length: Duration, reason: String) -> Result<()> {
        self.require_open()?;
        self.flush()?;
        let (start, rate) = (self.front_end.position(), self.sample_rate());
        let (samples, zeros) = ((length.as_secs_f64() * f64::from(rate)) as u64, [0.0; 4096]);
        for first in (0..samples).step_by(zeros.len()) {
            self.front_end.push(&zeros[..zeros.len().min((samples - first) as usize)]);
        }
        let end = start + samples * u64::from(SAMPLE_RATE) / u64::from(rate);
        self.gaps
            .push_back((start, Event::Gap { start: seconds(start), end: seconds(end), reason }));
        // The lost time has passed already, so it does not put the source ahead of the clock.
        self.queue_windows(Duration::ZERO)
    }

    pub fn end(&mut self) -> Result<()> {
        if self.input != InputState::Open {
            return Ok(());
        }
        self.front_end.flush();
        self.input = InputState::Ended;
        self.queue_windows(Duration::ZERO)
    }

    pub fn use_phrases(&mut self, list: &PhraseList) -> Result<()> {
        self.phrases = list.for_resources(&self.resources)?;
        Ok(())
    }

    /// Whether more audio can be taken without the stream's backlog growing past its limit.
    pub fn has_room(&self) -> bool {
        self.has_own_room() && (self.pacer.is_some() || self.channel.has_room())
    }

    pub fn poll_room(&mut self, context: &mut Context) -> Poll<Result<()>> {
        ready!(self.poll_until(context, Self::has_own_room))?;
        if self.has_room() || self.channel.poll_room(context).is_ready() {
            return Poll::Ready(Ok(()));
        }
        self.poll_cancellation(context).map(|()| Err(Error::Cancelled))
    }

    fn has_own_room(&self) -> bool {
        self.waiting.len() < MAX_WAITING && self.in_flight.len() < MAX_IN_FLIGHT
    }

    fn require_open(&self) -> Result<()> {
        if self.input == InputState::Open {
            return Ok(());
        }
        Err(Error::input(&self.name, "audio came after its end; open another stream"))
    }

    /// Takes the windows that the front end has cut, after so much more audio has arrived.
    fn queue_windows(&mut self, length: Duration) -> Result<()> {
        self.pacer.iter_mut().for_each(|pacer| pacer.hear(length));
        let waiting_before = self.waiting.len();
        while let Some(window) = self.front_end.next_window() {
            self.waiting.push_back(self.waiting_window(window));
        }
        // An outcome is larger than its text, so one that nobody waits for is written now.
        if self.pacer.is_none() && self.waiting.len() > waiting_before {
            while self.advance()? {}
        }
        self.write_gaps();
        self.send_windows();
        Ok(())
    }

    fn waiting_window(&self, window: Window) -> WaitingWindow {
        let later_samples = self.front_end.position().saturating_sub(window.span.end);
        let due =
            self.pacer.as_ref().map_or_else(Instant::now, |pacer| pacer.due_before(later_samples));
        WaitingWindow { window, phrases: self.phrases.clone(), due }
    }

    pub(super) fn send_windows(&mut self) {
        if self.channel.is_leaving() || self.channel.is_closed() {
            return;
        }
        while let Some(WaitingWindow { window, phrases, due }) = self.next_to_send() {
            let keeps_audio = self.resources.profile.remedies.reencodes_tail
                && window.signal.committed_frames > 0;
            let audio = keeps_audio.then(|| window.clone());
            let step = Step { span: window.span.clone(), is_last: window.is_last, phrases };
            let closes = self.input != InputState::Open && self.waiting.is_empty();
            self.channel.send(vec![window], step.phrases.as_ref().map(|list| &list.trie), closes);
            self.in_flight.push_back(SentWindow { step, audio, due, sent: Instant::now() });
        }
        if self.input != InputState::Open && self.waiting.is_empty() && !self.channel.is_closed() {
            self.channel.send(Vec::new(), None, true);
        }
    }

    fn next_to_send(&mut self) -> Option<WaitingWindow> {
        let max_frames = self.max_frames();
        let Some(pacer) = &mut self.pacer else { return self.waiting.pop_front() };
        if !self.in_flight.is_empty() || self.tail.is_some() {
            return None;
        }
        if let Some(waiting) = pacer.next_window(&mut self.waiting, max_frames) {
            return Some(waiting);
        }
        // A snapshot may be waiting for the parked state, so an extra partial must not take it back.
        if self.channel.parked_state().is_some() {
            return None;
        }
        let round = self.channel.pipeline().time_for_all_channels();
        pacer.partial_only_window(&self.front_end, round).map(|window| self.waiting_window(window))
    }

    /// The longest window that the encoder can take from this stream.
    pub(super) fn max_frames(&self) -> usize {
        self.model.spec.positions.max_frames(self.front_end.window().left_frames)
    }
}
