//! A stream's output: taking the engine's outcomes, and giving events.

use std::task::{Context, Poll, ready};
use std::time::Instant;

use super::{InputState, SentWindow, StreamMachine, StreamProgress};
use crate::align::{self, Script, Spellings};
use crate::search::Outcome;
use crate::stream::pacer::Pacer;
use crate::stream::tail::TailEncoding;
use crate::support::units::seconds;
use crate::{Alignment, Error, Event, Result};

impl StreamMachine {
    /// Moves the work on, and returns the next event if one is ready.
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        loop {
            let event = self
                .pacer
                .as_mut()
                .and_then(Pacer::take_overload)
                .or_else(|| self.writer.next_event());
            if event.is_some() || !(self.advance()? || self.has_event()) {
                return Ok(event);
            }
        }
    }

    /// Is ready with `None` when no more events can come without more input.
    pub fn poll_event(&mut self, context: &mut Context) -> Poll<Result<Option<Event>>> {
        loop {
            let event = self.next_event()?;
            if event.is_some() || self.is_settled() {
                return Poll::Ready(Ok(event));
            }
            ready!(self.poll_progress(context));
        }
    }

    /// Is ready when [`Self::next_event`] has something to do, which may be to fail.
    pub fn poll_progress(&mut self, context: &mut Context) -> Poll<()> {
        if self.has_event() { Poll::Ready(()) } else { self.poll_reply(context) }
    }

    /// Whether the engine has answered all the audio that can be answered yet.
    pub fn is_settled(&self) -> bool {
        self.waiting.is_empty() && self.in_flight.is_empty() && self.tail.is_none()
    }

    pub fn align(&self, text: &str) -> Result<Alignment> {
        let Some(evidence) = &self.evidence else {
            return Err(Error::Config("the stream cannot align; open it with `alignable`".into()));
        };
        let spellings = Spellings::new(&self.resources.vocabulary);
        let script = Script::new(text, &spellings);
        align::check_length(&script).map_err(|problem| Error::input("the text", problem))?;
        Ok(align::align(&script, evidence, &spellings, self.duration()))
    }

    /// Moves the work on until the `condition` holds. Events stay in the writer meanwhile.
    pub fn poll_until(
        &mut self,
        context: &mut Context,
        condition: fn(&Self) -> bool,
    ) -> Poll<Result<()>> {
        while !condition(self) {
            if !self.advance()? && !condition(self) {
                ready!(self.poll_reply(context));
            }
        }
        Poll::Ready(self.check_cancellation())
    }

    fn has_event(&self) -> bool {
        self.writer.has_event() || self.pacer.as_ref().is_some_and(Pacer::has_overload)
    }

    /// Writes one result if it has come, and then sends what can be sent. Returns whether one had.
    pub(super) fn advance(&mut self) -> Result<bool> {
        self.check_cancellation()?;
        let has_result = match &mut self.tail {
            Some(tail) => {
                let is_done = tail.finish(&mut self.writer)?;
                if is_done {
                    (self.tail, self.progress.is_at_endpoint) = (None, true);
                }
                is_done
            }
            None => self.channel.receive()?.map(|(outcome, at)| self.write(outcome, at)).is_some(),
        };
        self.write_gaps();
        self.send_windows();
        if self.input == InputState::Ended && self.is_settled() {
            self.input = InputState::Written;
            self.writer.finish();
        }
        Ok(has_result)
    }

    /// Gives the writer the outcome of the oldest window in flight.
    fn write(&mut self, outcome: Outcome, ready_at: Instant) {
        let SentWindow { step, audio, due, sent } =
            self.in_flight.pop_front().expect("each outcome answers a window");
        if self.pacer.is_some() {
            // These count up to when the outcome was ready, so a late reader is not taken for a
            // slow engine.
            self.channel.pipeline().note_turnaround(ready_at - sent);
            self.delay = Some(ready_at - due);
        }
        if let Some((evidence, shortlists)) =
            self.evidence.as_mut().zip(outcome.shortlists.as_ref())
        {
            evidence.add(step.span.start, shortlists, self.resources.vocabulary.blank);
        }
        let (spoken_until, max_frames) = (self.writer.take(&step, outcome), self.max_frames());
        let tail = audio.and_then(|audio| self.tail_buffer.add(audio, spoken_until, max_frames));
        self.tail = tail.map(|tail| TailEncoding::start(&self.channel, tail, &step));
        let is_at_endpoint = step.is_last && self.tail.is_none();
        self.progress = StreamProgress { heard: seconds(step.span.end), is_at_endpoint };
    }

    pub(super) fn write_gaps(&mut self) {
        let sent = self.in_flight.front().map(|sent| sent.step.span.start);
        let unanswered = sent.or(self.waiting.front().map(|waiting| waiting.window.span.start));
        let is_next = |gap: &mut (u64, Event)| {
            self.tail.is_none() && unanswered.is_none_or(|start| start >= gap.0)
        };
        while let Some((_, gap)) = self.gaps.pop_front_if(is_next) {
            self.writer.push(gap);
        }
    }

    fn poll_reply(&mut self, context: &mut Context) -> Poll<()> {
        let reply = match &self.tail {
            Some(tail) => tail.poll_reply(context),
            None => self.channel.poll_reply(context),
        };
        if reply.is_ready() { reply } else { self.poll_cancellation(context) }
    }

    pub(super) fn poll_cancellation(&mut self, context: &mut Context) -> Poll<()> {
        match &mut self.cancellation {
            Some((switch, _)) if switch.is_cancelled() => Poll::Ready(()),
            Some((_, cancelled)) => cancelled.as_mut().poll(context),
            None => Poll::Pending,
        }
    }

    pub(super) fn check_cancellation(&self) -> Result<()> {
        let is_cancelled =
            self.cancellation.as_ref().is_some_and(|(switch, _)| switch.is_cancelled());
        if is_cancelled { Err(Error::Cancelled) } else { Ok(()) }
    }
}
