//! Reads from the best path where there is speech, which is the evidence for endpoints.

use super::boundary::{Boundary, TextKind};
use super::words::SpelledWord;
use super::{HypothesisWriter, Speech, Step, confidence};
use crate::search::{Cost, Kind, Link};
use crate::support::units::{samples_in_ms, seconds};

/// A piece has the time of one frame, but sounds for longer. So the gap between two words is about this
/// much longer than the pause.
const SOUND_AROUND_PIECES_MS: u32 = 140;

impl HypothesisWriter {
    /// The search has started at the sample `start`, and the path must reach to the end of the `step`.
    pub(super) fn find_speech(&mut self, start: u64, step: &Step) -> Speech {
        let has_lapsed = self.has_lapsed(step);
        let sample = |frame: u32| start + u64::from(frame) * self.options.samples_per_frame;
        let spoken = self.spoken_frames().map(sample);
        let end = spoken.clone().next_back().or(self.spoken_until.map(sample));
        let last_piece =
            self.path.iter().rfind(|link| link.kind == Kind::EMITTED && self.has_letters(link));
        let last_duration =
            end.zip(last_piece).map_or(0, |(end, piece)| end - sample(piece.frames));

        let pause = samples_in_ms(step.endpointing.endpoint_ms);
        let has_paused = !step.is_last && end.is_some_and(|end| end + pause / 2 <= step.span.end);
        let is_unfinished = has_paused && {
            let words = self.formatter.spell(&self.path);
            // A lone word may still be sounding after its only piece, or may turn out to be noise.
            words.len() == 1
                || matches!(
                    self.boundary_after(&words),
                    Boundary::Unfinished | Boundary::Digit | Boundary::Clause
                )
        };
        let has_grammar = self.formatter.resources.has_grammar();
        let mut gaps = spoken.clone().zip(spoken.skip(1)).take_while(|_| has_grammar);
        let inner_pause = gaps.find(|(end, next)| next - end > gap_of_endpoint(step));
        Speech {
            end,
            last_duration,
            has_lapsed,
            is_unfinished,
            inner_pause: inner_pause.map(|(end, next)| end.midpoint(next)),
        }
    }

    /// Returns the end of each frame of the path that has speech.
    pub(super) fn spoken_frames(&self) -> impl DoubleEndedIterator<Item = u32> + Clone {
        let resources = &*self.formatter.resources;
        let spoken = self.path.iter().filter(move |link| match link.kind {
            // A grammar that has no word for some speech takes blanks, which then fit badly.
            Kind::BLANK => resources.has_grammar() && link.acoustic > 0,
            kind => kind > Kind::BLANK && self.has_letters(link),
        });
        spoken.map(|link| link.frames)
    }

    pub(super) fn boundary_after(&self, words: &[SpelledWord]) -> Boundary {
        let mark_cost = words.last().map_or(0, |word| word.mark_cost);
        self.boundary_after_text(words.iter().map(|word| &word.text[..]), mark_cost)
    }

    pub(super) fn boundary_after_text<'a>(
        &self,
        words: impl Iterator<Item = &'a str>,
        mark_cost: Cost,
    ) -> Boundary {
        let resources = &self.formatter.resources;
        let kind = TextKind {
            is_punctuated: resources.profile.is_punctuated(),
            may_be_english: resources.language.is_none_or(|language| language.code == "en"),
        };
        Boundary::after(&Vec::from_iter(words), mark_cost, kind)
    }

    fn has_letters(&self, link: &Link) -> bool {
        self.formatter.resources.space.letters[usize::from(link.label)].len > 0
    }

    fn has_lapsed(&mut self, step: &Step) -> bool {
        let resources = &self.formatter.resources;
        if !(self.options.writes_partials && resources.profile.remedies.falls_silent) {
            return false;
        }
        let mut spelled = self.formatter.spell(&self.path);
        confidence::from_pieces(&mut spelled);
        let words = self.timed(spelled);
        // Words are not lost if they have turned out to be somebody else's.
        let has_others = self.other_talkers().is_some_and(|talkers| talkers.has_words());
        let has_lapsed = !has_others && self.known_words.are_missing_from(&words);
        if !(has_lapsed || step.is_extra) {
            self.known_words.replace(words, seconds(step.span.end));
        }
        has_lapsed
    }
}

/// Returns the samples between two words that make the place between them an endpoint.
pub(super) fn gap_of_endpoint(step: &Step) -> u64 {
    samples_in_ms(step.endpointing.endpoint_ms + SOUND_AROUND_PIECES_MS)
}
