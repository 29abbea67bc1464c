//! A stream's input: taking audio and changes of settings, and saying when there is room for more.

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::{InputState, StreamMachine};
use crate::capture::{CheckedSamples, LONG_BLOCK_SAMPLES, LONG_RECORDING_SECONDS};
use crate::stream::settings::StreamSettings;
use crate::support::units::{SAMPLE_RATE, samples_in_frames, seconds};
use crate::{Endpointing, Error, Event, PhraseList, Priority, Result};

/// Enough short utterances for one long file to keep a GPU's batches full.
const MAX_IN_FLIGHT: usize = 1024;
/// The samples that a stream holds beyond its next window before it has no room, which are 9 s.
const MAX_BACKLOG: u64 = 9 * SAMPLE_RATE as u64;
const SAMPLES_AT_ONCE: usize = 1 << 16;

impl StreamMachine {
    /// Fails if the audio has ended, or if a sample is unusable.
    pub fn check<'a>(&self, samples: &'a [f32]) -> Result<CheckedSamples<'a>> {
        self.require_open()?;
        CheckedSamples::new(samples).map_err(|problem| Error::input(&self.name, problem))
    }

    /// A long packet should be pushed in parts of this length, so that its windows are never all in memory
    /// at once. A long file's parts are longer, since threads share the work on each.
    pub fn samples_at_once(&self) -> usize {
        let is_long = self.front_end.position() > LONG_RECORDING_SECONDS * u64::from(SAMPLE_RATE);
        if is_long && self.sends_at_once() { LONG_BLOCK_SAMPLES } else { SAMPLES_AT_ONCE }
    }

    /// Takes samples whether or not there is room. Waiting for room first is what bounds memory.
    pub fn push(&mut self, samples: CheckedSamples) -> Result<()> {
        self.check_cancellation()?;
        self.front_end.push(samples);
        self.take_audio(Duration::from_secs(samples.as_slice().len() as u64) / self.sample_rate())
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.input != InputState::Open {
            return Ok(());
        }
        self.front_end.flush();
        self.flushes.pop_back_if(|last| last.1.is_none() && last.0 == self.front_end.position());
        self.flushes.push_back((self.front_end.position(), None));
        self.take_audio(Duration::ZERO)
    }

    /// Ends the speech in progress, and lets silence stand in for audio that was lost.
    pub fn skip(&mut self, length: Duration, reason: String) -> Result<()> {
        self.require_open()?;
        self.flush()?;
        let (start, rate) = (self.front_end.position(), self.sample_rate());
        let samples = (length.as_secs_f64() * f64::from(rate)) as u64;
        for first in (0..samples).step_by(CheckedSamples::MOST_ZEROS) {
            self.front_end.push(CheckedSamples::zeros((samples - first) as usize));
        }
        let end = start + samples * u64::from(SAMPLE_RATE) / u64::from(rate);
        let gap = Event::Gap { start: seconds(start), end: seconds(end), reason };
        self.flushes.push_back((start, Some(gap)));
        // The lost time has passed already, so it does not put the source ahead of the clock.
        self.take_audio(Duration::ZERO)
    }

    pub fn end(&mut self) -> Result<()> {
        if self.input != InputState::Open {
            return Ok(());
        }
        self.front_end.flush();
        self.flushes.push_back((self.front_end.position(), None));
        self.input = InputState::Ended;
        self.take_audio(Duration::ZERO)
    }

    pub fn use_phrases(&mut self, list: &PhraseList) -> Result<()> {
        let phrases = list.for_resources(&self.resources)?;
        self.change_settings(|settings| settings.phrases = phrases);
        Ok(())
    }

    pub fn set_endpointing(&mut self, endpointing: Endpointing) -> Result<()> {
        endpointing.validate()?;
        self.front_end.set_endpoint(endpointing.endpoint_ms);
        self.change_settings(|settings| settings.endpointing = endpointing);
        Ok(())
    }

    /// Whether more audio can be taken without the stream's backlog growing past its limit.
    pub fn has_room(&self) -> bool {
        self.has_own_room()
            && (self.pacer.is_some() || self.uses_fair_queue() || self.channel.has_room())
    }

    pub fn poll_room(&mut self, context: &mut Context) -> Poll<Result<()>> {
        ready!(self.poll_until(context, Self::has_own_room))?;
        if self.has_room() || self.channel.poll_room(context).is_ready() {
            return Poll::Ready(Ok(()));
        }
        self.poll_cancellation(context).map(|()| Err(Error::Cancelled))
    }

    fn has_own_room(&self) -> bool {
        let has_filled_fair_queue = self.uses_fair_queue() && {
            let queued =
                self.in_flight.iter().map(|sent| sent.step.span.end - sent.step.span.start);
            queued.sum::<u64>() >= samples_in_frames(2 * self.channel.stages().batch_frames())
        };
        self.front_end.windower.backlog() < MAX_BACKLOG
            && self.in_flight.len() < MAX_IN_FLIGHT
            && !has_filled_fair_queue
    }

    /// Whether its jobs go to the fair queue. Such a stream does not wait for room in the backlog, but keeps
    /// at most two batches' worth of windows queued. A real-time stream has only one window anyway.
    fn uses_fair_queue(&self) -> bool {
        self.channel.priority() != Priority::Normal
            && self.pacer.is_none()
            && self.input == InputState::Open
    }

    fn require_open(&self) -> Result<()> {
        if self.input == InputState::Open {
            return Ok(());
        }
        Err(Error::input(&self.name, "audio came after its end; open another stream"))
    }

    /// Moves the work on, after so much more audio has arrived.
    fn take_audio(&mut self, length: Duration) -> Result<()> {
        self.pacer.iter_mut().for_each(|pacer| pacer.hear(length));
        self.lead.iter_mut().for_each(|lead| lead.hear(length, Instant::now()));
        let in_flight = self.in_flight.len();
        self.send_windows();
        // An outcome is larger than its text, so one that nobody waits for is written now.
        if self.pacer.is_none() && (self.in_flight.len() > in_flight || self.endpointer.is_some()) {
            while self.advance()? {}
        }
        Ok(())
    }

    fn change_settings(&mut self, change: impl FnOnce(&mut StreamSettings)) {
        // A change just after a flush must not apply to the speech that the flush has ended.
        let position = self.front_end.position() + u64::from(!self.front_end.has_sound());
        self.settings.change(position, change);
        self.send_windows();
    }
}
