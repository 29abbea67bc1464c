//! Chooses a stream's next windows, and sends them to the engine.

use std::time::Instant;

use tracing::debug;

use super::{InputState, SentWindow, StreamMachine};
use crate::features::{Utterance, Window};
use crate::hypothesis::Step;
use crate::stream::endpointer::{Cut, Endpointer};
use crate::stream::lead::{Lead, NextStep};
use crate::stream::second_pass::SecondPass;
use crate::stream::settings::StreamSettings;
use crate::support::units::{duration_of, samples_in_frames};
use crate::{Mode, Priority};

/// This is 10 s.
const LONG_STEP: u64 = samples_in_frames(125);

impl StreamMachine {
    /// Sends what can be sent, and writes the events that need no more outcomes.
    pub(super) fn send_windows(&mut self) {
        while !self.channel.is_leaving() && (self.sends_at_once() || self.in_flight.is_empty()) {
            self.write_notices();
            self.choose_priority();
            if self.channel.is_leaving() {
                break;
            }
            let Some((window, cut)) = self.next_window() else { break };
            self.send(window, cut);
        }
        if self.has_sent_all() && !(self.channel.is_leaving() || self.channel.is_closed()) {
            self.channel.send(Vec::new(), None, true);
        }
        self.write_notices();
    }

    /// Whether a window is sent without waiting for the outcome of the one before.
    pub(super) fn sends_at_once(&self) -> bool {
        self.endpointer.is_none() && self.pacer.is_none()
    }

    /// Lets a stream that is ahead of the clock give way, and one that has caught up come back.
    fn choose_priority(&mut self) {
        if self.lead.is_none() || self.channel.is_closed() {
            return;
        }
        let (has_work, present) = (self.has_window_due(), self.channel.priority());
        let windower = &self.front_end.windower;
        let is_long = |utterance: &Utterance| {
            let samples = self.front_end.position().saturating_sub(utterance.committed_until());
            self.mode == Mode::File && samples > LONG_STEP
        };
        let next = match windower.utterance().filter(|_| has_work) {
            Some(utterance) if is_long(utterance) => NextStep::Long,
            Some(_) => NextStep::Short { waiting: duration_of(windower.backlog()) },
            None => NextStep::None,
        };
        let Some(lead) = &mut self.lead else { return };
        let priority = lead.priority(present, next, Instant::now());
        // If the threads for background work cannot start, the stream goes on where it is.
        if priority != present
            && (has_work || self.input == InputState::Open)
            && let Ok(route) = self.model.route(priority)
        {
            debug!("its priority is now {priority:?}");
            self.channel.move_to(route);
        }
    }

    pub(super) fn has_yielded(&self) -> bool {
        self.lead.as_ref().is_some_and(Lead::has_yielded)
    }

    /// Whether the audio so far has a window that has not been sent.
    pub(super) fn has_window_due(&self) -> bool {
        self.front_end.windower.utterance().is_some_and(|utterance| match &self.endpointer {
            Some(endpointer) => {
                endpointer.due(utterance).is_some() || self.turn_check(utterance).is_some()
            }
            None => {
                utterance.has_samples_for(utterance.next_end()) || utterance.ended_at().is_some()
            }
        })
    }

    /// The longest window that the encoder can take from this stream.
    pub(super) fn max_frames(&self) -> usize {
        self.model.spec.positions.max_frames(self.front_end.window().left_frames)
    }

    fn has_sent_all(&self) -> bool {
        self.input != InputState::Open && self.front_end.windower.utterance().is_none()
    }

    fn next_window(&mut self) -> Option<(Window, Option<Cut>)> {
        let max_frames = self.max_frames();
        loop {
            let utterance = self.front_end.windower.utterance()?;
            let Some(endpointer) = &self.endpointer else {
                let (is_last, ended_at) =
                    (!utterance.has_samples_for(utterance.next_end()), utterance.ended_at());
                self.settings.advance_to(if is_last { ended_at? } else { utterance.next_end() });
                return self.front_end.windower.next_window().map(|window| (window, None));
            };
            let cut = endpointer.due(utterance);
            let is_before_cut = |&end: &u64| cut.is_none_or(|cut| end < self.position_of(cut));
            if let Some(end) = self.turn_check(utterance).filter(is_before_cut) {
                return Some((utterance.peek(end), None));
            }
            let cut = match cut {
                Some(Cut::Step(end)) => Cut::Step(self.catch_up(end)),
                Some(cut) => cut,
                None => return self.extra_partial().map(|window| (window, None)),
            };
            self.settings.advance_to(self.position_of(cut));
            let (windower, settings) =
                (&mut self.front_end.windower, &self.settings.current().endpointing);
            if let Some(window) =
                self.endpointer.as_mut()?.window(cut, windower, settings, max_frames)
            {
                return Some((window, Some(cut)));
            }
            self.writer.withdraw_partial();
        }
    }

    /// Returns how far the stream had come when the audio for a `cut` of its utterance was complete.
    pub(super) fn position_of(&self, cut: Cut) -> u64 {
        match cut {
            Cut::Step(end) | Cut::Endpoint(end) => end,
            Cut::EndOfSound => {
                self.front_end.windower.utterance().and_then(|it| it.ended_at()).unwrap_or(0)
            }
        }
    }

    /// Returns where a step that is due at `end` should end, which is later if the stream is behind.
    fn catch_up(&mut self, end: u64) -> u64 {
        let (now, max_frames) = (self.front_end.position(), self.max_frames());
        // A long step between those of speakers would delay them.
        let may_be_long = self.channel.priority() != Priority::Low;
        let is_behind =
            may_be_long && self.pacer.as_mut().is_some_and(|pacer| pacer.is_behind(end, now));
        let Some(utterance) = self.front_end.windower.utterance().filter(|_| is_behind) else {
            return end;
        };
        let limit = utterance.committed_until() + samples_in_frames(max_frames);
        let later = (end..=limit).step_by(samples_in_frames(1) as usize);
        later.take_while(|&end| utterance.has_samples_for(end)).last().unwrap_or(end)
    }

    /// Returns the end of an extra window that tells whether the open turn has ended, if its audio has
    /// come. It is not a step, so that turns change no final.
    fn turn_check(&self, utterance: &Utterance) -> Option<u64> {
        let end = utterance.boundary_from(self.turn_deadline().filter(|&at| at > self.heard)?);
        (end <= utterance.next_end() && utterance.has_samples_for(end)).then_some(end)
    }

    /// Returns a window that only refreshes the partial, if there is time for one.
    fn extra_partial(&self) -> Option<Window> {
        // Once the speaker has paused it could only delay the final. And a snapshot may be waiting
        // for a parked state, which it must not take back.
        if self.endpointer.as_ref()?.is_in_pause() || self.channel.parked_state().is_some() {
            return None;
        }
        let utterance = self.front_end.windower.utterance().filter(|_| !self.has_yielded())?;
        let windows_per_step = self.model.runtime.backend().traits().windows_per_step;
        let round = self.channel.pipeline().time_for_all_channels(windows_per_step);
        let end = self.pacer.as_ref()?.extra_partial(
            utterance,
            self.front_end.window().chunk_frames,
            round,
            self.writer.options().reports_turns && !self.writer.is_in_turn(),
        )?;
        Some(utterance.peek(end))
    }

    fn send(&mut self, window: Window, cut: Option<Cut>) {
        let StreamSettings { phrases, endpointing } = self.settings.current().clone();
        let (span, is_first, is_last) = (window.span.clone(), window.is_first, window.is_last);
        // A last window is due when its silence has passed, which it may not hold.
        let complete_at =
            cut.map_or(if is_last { u64::MAX } else { span.end }, |cut| self.position_of(cut));
        let later_samples = self.front_end.position().saturating_sub(complete_at);
        let due = self.pacer.as_mut().map_or_else(Instant::now, |pacer| {
            pacer.note_sent(span.end);
            pacer.due_before(later_samples)
        });
        let is_extra = cut.is_none() && self.endpointer.is_some();
        let ends_stretch = is_last && cut.is_none_or(|cut| cut == Cut::EndOfSound);
        let needs_audio = match self.resources.profile.remedies.falls_silent {
            true => !is_extra,
            // Against the sentence before it, a live window can miss a last short word.
            false => {
                ends_stretch
                    && (SecondPass::may_be_lone_word(&window)
                        || self.endpointer.as_ref().is_some_and(Endpointer::has_words))
            }
        };
        let is_all = cut == Some(Cut::EndOfSound)
            && self.input != InputState::Open
            && !self.front_end.windower.has_later_stretch();
        let closes = is_all || self.has_sent_all();
        let audio = needs_audio.then(|| window.clone());
        let powers = self.channel.powers_of(&window);
        self.channel.send(vec![window], phrases.as_ref().map(|list| &list.trie), closes);
        let resumed_at = self.endpointer.as_ref().and_then(Endpointer::resumed_at);
        let step = Step {
            span,
            is_first,
            is_last,
            is_extra,
            resumed_at,
            phrases,
            endpointing,
            powers,
            main_speaker: None,
        };
        self.in_flight.push_back(SentWindow { step, cut, audio, due, sent: Instant::now() });
    }
}
