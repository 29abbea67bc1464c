//! From the lattices that the search settles to partials and finals.

mod confidence;
mod transcript;
mod words;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use tracing::{debug, warn};

use crate::model::Vocabulary;
use crate::search::{Counts, Lattice, Outcome};
use crate::units::{SAMPLES_PER_FRAME, seconds};
pub use transcript::{Event, Partial, Segment, Transcript, Word};
use words::{Spelled, spell};

/// 30 s. Longer speech is cut between words.
const LONGEST_SEGMENT_FRAMES: u32 = 375;
/// 1 s. After this long without a piece, a word has surely ended.
const LONG_PAUSE_FRAMES: u32 = 12;

/// What the writer needs to know of a window.
pub(crate) struct Step {
    /// The samples of the stream that it covers.
    pub span: Range<u64>,
    pub is_last: bool,
}

/// One channel's hypotheses.
pub(crate) struct Writer {
    name: String,
    vocabulary: Arc<Vocabulary>,
    /// The samples of the utterance in progress, as far as it has been heard.
    utterance: Option<Range<u64>>,
    /// What has settled since the last final.
    lattice: Lattice,
    /// The partial that the reader is left with, if it has any words.
    shown: Option<Partial>,
    events: VecDeque<Event>,
    has_warned: bool,
}

impl Writer {
    pub fn new(name: &str, vocabulary: Arc<Vocabulary>) -> Self {
        Self {
            name: name.into(),
            vocabulary,
            utterance: None,
            lattice: Lattice::default(),
            shown: None,
            events: VecDeque::new(),
            has_warned: false,
        }
    }

    pub fn next_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub fn take(&mut self, step: &Step, outcome: Outcome) {
        self.utterance.get_or_insert(step.span.clone()).end = step.span.end;
        self.report(outcome.counts);
        self.lattice.append(outcome.settled.links);
        while let Some(node) = self.forced_cut(step.is_last) {
            let before = self.lattice.split_off_before(node);
            self.write_final(&before);
        }
        if step.is_last {
            let rest = std::mem::take(&mut self.lattice);
            self.write_final(&rest);
            // If that had no words after all, this takes back the partial's.
            self.write_partial(&Lattice::default());
            self.utterance = None;
        } else if !outcome.tentative.links.is_empty() {
            self.write_partial(&outcome.tentative);
        }
    }

    fn report(&mut self, counts: Counts) {
        if counts.crowded_rounds > 0 {
            debug!("{}: search.max_active was reached {} times", self.name, counts.crowded_rounds);
        }
        if counts.history_overflows > 0 && !std::mem::replace(&mut self.has_warned, true) {
            warn!(
                "{}: the lattice outgrew its room, so some alternatives are lost; \
                 lower search.lattice_beam or raise search.max_active",
                self.name
            );
        }
    }

    /// The node at which to end a segment that has grown too long: in the longest pause of its
    /// second half.
    fn forced_cut(&self, is_last: bool) -> Option<u32> {
        let (first, last) = (self.lattice.links.first()?, self.lattice.links.last()?);
        if last.frames - first.frames < LONGEST_SEGMENT_FRAMES {
            return None;
        }
        let words = spell(&self.lattice.best_path(), &self.vocabulary);
        let (Some(first_word), Some(last_word)) = (words.first(), words.last()) else {
            return Some(last.to);
        };
        let limit = first_word.frames.start + LONGEST_SEGMENT_FRAMES;
        if limit >= if is_last { last_word.frames.end } else { last.frames } {
            return None;
        }
        let gaps = words
            .windows(2)
            .map(|pair| (pair[0].frames.end, pair[1].frames.start, pair[1].from_node));
        let closing = (last_word.frames.end, last.frames, last.to);
        let gaps = gaps.chain((closing.1 - closing.0 >= LONG_PAUSE_FRAMES).then_some(closing));
        let merit = |&(start, end, _): &(u32, u32, u32)| {
            (end + LONGEST_SEGMENT_FRAMES / 2 >= limit, end - start)
        };
        Some(gaps.filter(|gap| gap.0 <= limit).max_by_key(merit).map_or(last.to, |gap| gap.2))
    }

    fn write_final(&mut self, lattice: &Lattice) {
        let spelled = spell(&lattice.best_path(), &self.vocabulary);
        let confidences = confidence::of_words(lattice, &spelled, &self.vocabulary);
        let word = |(word, confidence): (Spelled, f32)| Word {
            start: self.time(word.frames.start),
            end: self.time(word.frames.end),
            word: word.text,
            confidence,
        };
        let segment = Segment::of(spelled.into_iter().zip(confidences).map(word).collect());
        if let Some(segment) = segment.filter(|segment| !is_noise(segment)) {
            self.shown = None;
            self.push(Event::Final(segment));
        }
    }

    fn write_partial(&mut self, tentative: &Lattice) {
        let mut path = self.lattice.best_path();
        // The last settled word may yet gain a piece.
        let stable = spell(&path, &self.vocabulary).len().saturating_sub(1);
        path.extend(tentative.best_path());
        let words = spell(&path, &self.vocabulary);
        let partial = words.first().zip(words.last()).map(|(first, last)| Partial {
            start: self.time(first.frames.start),
            end: self.time(last.frames.end),
            text: words.iter().map(|word| &word.text[..]).collect::<Vec<_>>().join(" "),
            stable,
        });
        if partial != self.shown {
            let now = self.time(u32::MAX);
            self.shown = partial.clone();
            self.push(Event::Partial(partial.unwrap_or(Partial {
                start: now,
                end: now,
                text: String::new(),
                stable: 0,
            })));
        }
    }

    /// Any event replaces a partial that was not read.
    fn push(&mut self, event: Event) {
        if let Some(Event::Partial(_)) = self.events.back() {
            self.events.pop_back();
        }
        self.events.push_back(event);
    }

    /// When a frame of the utterance begins. Its last frame may be cut short.
    fn time(&self, frame: u32) -> f64 {
        let samples = self.utterance.as_ref().expect("words come from an utterance");
        seconds(samples.end.min(samples.start + u64::from(frame) * SAMPLES_PER_FRAME as u64))
    }
}

/// The model spells noise that it hears alone as a doubtful "m" or "mhm".
fn is_noise(segment: &Segment) -> bool {
    segment.confidence < 0.5 && segment.text.chars().all(|letter| "mh ".contains(letter))
}

#[cfg(test)]
mod tests;
