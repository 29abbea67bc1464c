//! The words of the turn in progress, for the protocols that report turns and not segments.

use crate::{AsyncStream, Event, Segment, Word};

/// A longer turn is ended at its next final, since each of its messages may hold all its words.
const MAX_WORDS: usize = 1000;

/// A flush ends its turn within this many seconds of the audio's end.
const AT_THE_END: f64 = 0.1;

#[derive(Default)]
pub(super) struct OpenTurn {
    /// In seconds. It is `None` until the turn has begun.
    pub start: Option<f64>,
    /// Whether the engine has reported its start, and so will report its end.
    is_reported: bool,
    pub finals: Vec<Segment>,
    partial: Vec<Word>,
    stable: usize,
}

impl OpenTurn {
    /// Returns whether the turn ends with this `event`.
    pub fn take(&mut self, event: Event) -> bool {
        match event {
            Event::TurnStart { start, .. } => {
                self.start.get_or_insert(start);
                self.is_reported = true;
                false
            }
            Event::Partial(partial) => {
                (self.partial, self.stable) = (partial.words, partial.stable);
                false
            }
            Event::Final(segment) => {
                self.partial.clear();
                if !segment.words.is_empty() {
                    self.start.get_or_insert(segment.start);
                    self.finals.push(segment);
                }
                self.final_words().count() > MAX_WORDS
            }
            Event::TurnEnd { .. } => self.start.is_some(),
            Event::Gap { .. } | Event::Overload { .. } => false,
        }
    }

    pub fn forget_partial(&mut self) {
        self.partial.clear();
    }

    /// Whether it has finals that no turn of the engine's goes on from.
    pub fn is_left_over(&self, stream: &AsyncStream) -> bool {
        self.start.is_some() && !self.is_reported && !stream.progress().is_in_turn
    }

    pub fn final_words(&self) -> impl Iterator<Item = &Word> + Clone {
        self.finals.iter().flat_map(|segment| &segment.words)
    }

    /// The words that will not change.
    pub fn stable_words(&self) -> impl Iterator<Item = &Word> + Clone {
        self.final_words().chain(self.partial.iter().take(self.stable))
    }

    pub fn words(&self) -> impl Iterator<Item = &Word> + Clone {
        self.final_words().chain(&self.partial)
    }

    /// The languages of its finals, from the one with the most words down.
    pub fn languages(&self) -> Vec<&str> {
        let words_in = |code: &str| {
            let own =
                self.finals.iter().filter(|segment| segment.language.as_deref() == Some(code));
            own.map(|segment| segment.words.len()).sum::<usize>()
        };
        let mut codes = Vec::from_iter(self.finals.iter().filter_map(|it| it.language.as_deref()));
        codes.sort_by_key(|&code| (std::cmp::Reverse(words_in(code)), code));
        codes.dedup();
        codes
    }
}

/// Whether an `event` is the end of a turn that has lasted for the whole `duration` of the audio. While a flush is
/// under way, earlier turns may still end by themselves.
pub(super) fn ends_with_audio(event: &Event, duration: f64) -> bool {
    matches!(event, Event::TurnEnd { heard, .. } if *heard >= duration - AT_THE_END)
}
