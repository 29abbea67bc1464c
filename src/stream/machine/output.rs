//! A stream's output: taking the engine's outcomes, and giving events.

use std::task::{Context, Poll, ready};
use std::time::Instant;

use super::{InputState, SentWindow, StreamMachine};
use crate::align::{self, Script, Spellings};
use crate::hypothesis::HypothesisWriter;
use crate::search::Outcome;
use crate::stream::pacer::Pacer;
use crate::stream::second_pass::SecondPass;
use crate::stream::spans::SpanSender;
use crate::support::units::{samples_in_frames, seconds};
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
        self.in_flight.is_empty() && self.second_pass.is_empty() && !self.has_window_due()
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
        let (second_pass, writer, sender) = self.second_pass();
        let has_result = second_pass.advance(writer, &sender)?
            || (!self.second_pass.is_full()
                && self.channel.receive()?.map(|(outcome, at)| self.write(outcome, at)).is_some());
        self.send_windows();
        if self.input == InputState::Ended && self.is_settled() {
            self.input = InputState::Written;
            self.writer.finish();
        }
        Ok(has_result)
    }

    /// Gives the writer the outcome of the oldest window in flight.
    fn write(&mut self, outcome: Outcome, ready_at: Instant) {
        let SentWindow { mut step, cut, audio, due, sent } =
            self.in_flight.pop_front().expect("each outcome answers a window");
        if self.pacer.is_some() && !self.has_yielded() {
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
        let has_second_pass = self.resources.profile.remedies.falls_silent
            || audio.is_some()
            || self.writer.needs_voices()
            || !self.second_pass.is_empty();
        let earlier = has_second_pass.then(|| self.writer.take_events());
        let speech = self.writer.take(&step, outcome);
        (step.powers, step.main_speaker) = (Vec::new(), self.writer.main_speaker().map(Box::new));
        self.heard = self.heard.max(cut.map_or(step.span.end, |cut| self.position_of(cut)));
        self.progress.heard = self.progress.heard.max(seconds(step.span.end));
        self.progress.is_at_endpoint = step.is_last;
        let ends_stretch = match cut.zip(self.endpointer.as_mut()) {
            Some((cut, endpointer)) => {
                let overlap = samples_in_frames(self.resources.profile.search_overlap_frames);
                let windower = &mut self.front_end.windower;
                !endpointer.take(cut, speech, windower, &step.endpointing, overlap)
            }
            None => step.is_last,
        };
        if let Some(earlier) = earlier {
            // Any final that the second pass holds belongs to the turn, so its start must not wait.
            let is_start = |event: &Event| matches!(event, Event::TurnStart { .. });
            let (starts, events) = self.writer.take_events().into_iter().partition(is_start);
            self.writer.put_back(starts);
            self.writer.put_back(earlier);
            let (second_pass, _, sender) = self.second_pass();
            second_pass.add(audio, &step, events, ends_stretch, &sender);
        }
    }

    fn second_pass(&mut self) -> (&mut SecondPass, &mut HypothesisWriter, SpanSender<'_>) {
        let (max_frames, is_live) = (self.max_frames(), self.endpointer.is_some());
        let sender =
            SpanSender { channel: &self.channel, max_frames, resources: &self.resources, is_live };
        (&mut self.second_pass, &mut self.writer, sender)
    }

    fn poll_reply(&mut self, context: &mut Context) -> Poll<()> {
        let has_reply = self.second_pass.poll_reply(context).is_ready()
            || (!self.second_pass.is_full() && self.channel.poll_reply(context).is_ready());
        if has_reply { Poll::Ready(()) } else { self.poll_cancellation(context) }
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
