//! Leaves out the words that a search finds again, when it has begun before the last endpoint.
//!
//! Near a window's edge a transducer's times are up to half a second early, so words may seem to lie on the
//! wrong side of the endpoint. They are told by their place in the text instead.

use super::last_word::{LastWord, Stem};
use super::{HypothesisWriter, Step, Word, is_informative, words};
use crate::search::{Lattice, Link, ROOT};
use crate::support::units::sample_at;

impl HypothesisWriter {
    fn has_overlap(&self) -> bool {
        self.formatter.resources.profile.search_overlap_frames > 0
    }

    /// The path must be that of a final.
    pub(super) fn note_last_word(&mut self) {
        if self.has_overlap() {
            self.last_word = LastWord::of(&self.stems()).or(self.last_word);
        }
    }

    /// The same for a final that has no path.
    pub(super) fn note_last_of(&mut self, words: &[Word]) {
        let timed = words.iter().map(|word| (Stem::of(&word.word), sample_at(word.start)));
        self.last_word = LastWord::of(&Vec::from_iter(timed)).or(self.last_word);
    }

    /// Cuts the settled lattice before its first new word. The path must be its best.
    pub(super) fn drop_settled_overlap(&mut self, step: &Step) {
        let Some((written, found_at)) = self.written_links(step) else { return };
        self.last_word.iter_mut().for_each(|word| word.found_at = found_at);
        match self.path.get(written).map(|link| link.from) {
            Some(ROOT) => return,
            Some(node) => drop(self.lattice.split_off_before(node)),
            None => self.lattice = Lattice::default(),
        }
        self.path.clear();
        self.lattice.extend_with_best_path(ROOT, is_informative, &mut self.path);
    }

    /// Does the same to the path, once it has been extended beyond its `settled_links`.
    pub(super) fn drop_tentative_overlap(&mut self, step: &Step, settled_links: usize) {
        if settled_links == 0 {
            self.path.drain(..self.written_links(step).map_or(0, |(written, _)| written));
        }
    }

    /// If the search has an overlap, returns the number of links before the path's first new word, and
    /// where the last word that was written has been found.
    fn written_links(&self, step: &Step) -> Option<(usize, Option<u64>)> {
        let start = self.utterance.as_ref()?.start;
        let resumed_at = step.resumed_at.filter(|&at| self.has_overlap() && at >= start)?;
        let found_at = self.last_word.and_then(|word| word.find_in(&self.stems(), resumed_at));
        let new_from = found_at.map_or(resumed_at, |at| at.saturating_add(1));
        let is_new = |link: &Link| self.begins_word(link) && self.sample_of(link) >= new_from;
        Some((self.path.iter().position(is_new).unwrap_or(self.path.len()), found_at))
    }

    /// Returns the path's words, each with the sample at which it begins.
    fn stems(&self) -> Vec<(Stem, u64)> {
        let words = words::spell(&self.path, &self.formatter.resources).into_iter();
        let timed = |word: words::SpelledWord| {
            Some((Stem::of(&word.text), self.sample_of(&self.path[word.first_link?])))
        };
        words.filter_map(timed).collect()
    }

    pub(super) fn begins_word(&self, link: &Link) -> bool {
        let vocabulary = &self.formatter.resources.vocabulary;
        link.kind.begins_piece() && vocabulary.piece(link.label.into()).starts_word
    }

    /// Returns where the last frame that a link has taken begins.
    pub(super) fn sample_of(&self, link: &Link) -> u64 {
        let start = self.utterance.as_ref().map_or(0, |samples| samples.start);
        start + u64::from(link.frames.saturating_sub(1)) * self.options.samples_per_frame
    }
}
