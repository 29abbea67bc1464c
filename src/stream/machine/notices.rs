//! Writes the events that come from the passing of time, and not from a window: the end of a turn,
//! a gap, and a final that a text stage has held. Each waits for the finals of the audio before it.

use super::{InputState, StreamMachine};
use crate::Mode;

impl StreamMachine {
    /// Returns the sample at which the open turn ends, if only time can tell.
    pub(super) fn turn_deadline(&self) -> Option<u64> {
        let has_words = self.endpointer.as_ref().is_some_and(|endpointer| endpointer.has_words());
        self.writer.turn_deadline(&self.settings.current().endpointing).filter(|_| !has_words)
    }

    pub(super) fn write_notices(&mut self) {
        if !self.second_pass.is_empty() {
            return;
        }
        let start = self.front_end.windower.utterance().map(|utterance| utterance.search_start());
        if start.is_none() {
            self.settings.advance_to(u64::MAX);
        }
        if let Some(start) =
            self.front_end.next_stretch_from().filter(|_| self.in_flight.is_empty())
        {
            self.second_pass.before.expire(start);
        }
        // The gate has heard silence up to where the next sound begins.
        let heard = self.heard.max(start.unwrap_or(self.front_end.position()));
        let flush = self.flushes.front().map(|flush| flush.0).filter(|&at| self.has_answered(at));
        if let Some(deadline) = self.turn_deadline().filter(|&at| at <= flush.unwrap_or(heard)) {
            self.writer.end_turn(deadline.max(self.heard));
        }
        while self.flushes.front().is_some_and(|flush| self.has_answered(flush.0)) {
            let (position, gap) = self.flushes.pop_front().expect("there is a first");
            if self.input == InputState::Open || !self.flushes.is_empty() {
                self.writer.flush_text();
            }
            self.writer.end_turn(position);
            gap.into_iter().for_each(|gap| self.writer.deliver(gap));
        }
        if self.mode == Mode::Live {
            self.writer.expire_text(heard);
        }
    }

    /// Whether all the sound before a flush at this sample has had its outcomes.
    fn has_answered(&self, flush: u64) -> bool {
        let ended_at =
            self.front_end.windower.utterance().and_then(|utterance| utterance.ended_at());
        // With an endpointer, the window in flight is always of the windower's utterance.
        let sent = self.in_flight.front().filter(|_| self.endpointer.is_none());
        ended_at.is_none_or(|end| end > flush)
            && sent.is_none_or(|sent| sent.step.span.start >= flush)
    }
}
