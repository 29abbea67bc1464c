//! Writes the best path since the last final as a partial.

use super::{Event, HypothesisWriter, Partial, noise};
use crate::search::Cost;
use crate::support::units::seconds;

/// A transducer takes the edge of a window for the end of a sentence, if its last word ends within so
/// many frames of it.
const EDGE_FRAMES: u32 = 4;
/// Words that one step loses often return in the next, so several stay on show for this long after their end.
const HOLD_SECONDS: f64 = 1.5;

impl HypothesisWriter {
    /// Only so many links of the path are settled. The costs of its pieces leave out a `shared_cost`.
    pub(super) fn write_partial(&mut self, settled_links: usize, shared_cost: Cost) {
        if self.rejects() {
            return self.withdraw_partial();
        }
        let (done, kept) = (self.stable.links, self.stable.words);
        let spelled = self.formatter.spell(&self.path[done..]);
        let starts_turn = self.options.reports_turns
            && !self.is_in_turn()
            && noise::is_surely_speech(
                &spelled,
                shared_cost,
                self.formatter.resources.profile.noise,
            );
        // A word is settled once the next has begun, since until then it may gain a piece.
        let begun =
            spelled.iter().take_while(|word| word.last_link_needed < settled_links - done).count();
        let may_be_dropped = self.can_reject() || self.options.min_confidence > 0.0;
        let (mut words, stable) = self
            .formatter
            .respell(spelled, if may_be_dropped { 0 } else { begun.saturating_sub(1) });
        if let Some(last) = words.last_mut()
            && self.time(last.frames.end + EDGE_FRAMES) >= self.time(u32::MAX)
            && let Some(text) = last.text.strip_suffix('.').filter(|text| !text.is_empty())
        {
            last.text.truncate(text.len());
        }

        let Some(last) = words.last() else {
            let is_held = |shown: &Partial| {
                shown.text.contains(' ') && seconds(self.heard) < shown.end + HOLD_SECONDS
            };
            if !self.shown.as_ref().is_some_and(is_held) {
                self.withdraw_partial();
            }
            return;
        };
        let partial = Partial {
            start: self.time(self.stable.start_frame.unwrap_or(words[0].frames.start)),
            end: self.time(last.frames.end),
            text: self.stable.followed_by(&words),
            stable: kept + stable,
            words: match self.options.times_partials {
                true => self.timed(self.formatter.spell(&self.path)),
                false => Vec::new(),
            },
        };
        self.stable.extend(&words, stable);
        if starts_turn {
            self.start_turn(partial.start, partial.end);
        }
        if self.shown.as_ref() != Some(&partial) {
            self.shown = Some(partial.clone());
            self.push(Event::Partial(partial));
        }
    }

    /// If a partial is on show, writes an empty one, since its words have come to nothing.
    pub fn withdraw_partial(&mut self) {
        let Some(shown) = self.shown.take() else { return };
        let now = self.utterance.as_ref().map_or(shown.end, |samples| seconds(samples.end));
        self.push(Event::Partial(Partial::empty(now)));
    }
}
