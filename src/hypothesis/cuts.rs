//! Chooses where the settled part of an utterance is cut into segments: at a pause, or when it has
//! grown too long.

use super::boundary::Boundary;
use super::speech::gap_of_endpoint;
use super::words::SpelledWord;
use super::{HypothesisWriter, Step};
use crate::support::units::samples_in_ms;

/// This is 1 s. After this long without a piece, a word has surely ended.
const LONG_PAUSE_FRAMES: u32 = 12;
/// This is 30 s.
const MAX_WORD_FRAMES: u32 = 375;

/// A place between two words at which a segment can end.
struct WordGap {
    /// The number of words before it.
    words: usize,
    start: u32,
    end: u32,
    node: u32,
}

impl HypothesisWriter {
    /// Returns the node of the lattice at which the next segment ends, if that is known yet.
    pub(super) fn next_cut(&self, step: &Step) -> Option<u32> {
        let (first, last) = (self.lattice.links.first()?, self.lattice.links.last()?);
        let samples_per_frame = self.options.samples_per_frame;
        let longest = (samples_in_ms(step.endpointing.max_segment_ms) / samples_per_frame) as u32;
        // The search must start again for each sentence of a grammar, so the endpointer takes its pauses.
        let pause = match self.formatter.resources.has_grammar() {
            true => u32::MAX,
            false => gap_of_endpoint(step).div_ceil(samples_per_frame) as u32,
        };
        let spoken = self.spoken_frames().chain((!step.is_last).then_some(last.frames));
        let has_pause = spoken.clone().zip(spoken.skip(1)).any(|(end, next)| next - end >= pause);
        let is_long = last.frames - first.frames >= longest;
        if !(self.options.cuts && (has_pause || is_long)) {
            return None;
        }

        let (words, _) = self.formatter.respell(self.formatter.spell(&self.path), 0);
        let (Some(first_word), Some(last_word)) = (words.first(), words.last()) else {
            return (is_long && !step.is_last).then_some(last.to);
        };
        let closing = WordGap {
            words: words.len(),
            start: last_word.frames.end,
            end: last.frames,
            node: last.to,
        };
        let is_closed = !step.is_last && closing.len() >= LONG_PAUSE_FRAMES;
        let gaps = Vec::from_iter(WordGap::between(&words).chain(is_closed.then_some(closing)));
        let limit = first_word.frames.start + longest;
        let within_limit = gaps.iter().take_while(|gap| gap.start <= limit);
        if let Some(gap) = within_limit.clone().find(|gap| gap.len() >= pause) {
            return Some(gap.node);
        }
        if limit >= if step.is_last { last_word.frames.end } else { last.frames } {
            return None;
        }
        let merit = |gap: &&WordGap| {
            let is_late = gap.end + longest * 2 / 3 >= limit;
            (is_late, gap.len() + worth_in_frames(self.boundary_after(&words[..gap.words])))
        };
        // A word or a phrase is left whole even if it is over the limit, unless it never ends.
        let is_endless = last.frames >= first_word.frames.start + MAX_WORD_FRAMES;
        let best = within_limit.max_by_key(merit).or(gaps.first());
        best.map(|gap| gap.node).or(is_endless.then_some(last.to))
    }
}

impl WordGap {
    fn between(words: &[SpelledWord]) -> impl Iterator<Item = Self> {
        words.windows(2).zip(1..).filter_map(|(pair, words)| {
            let (start, end) = (pair[0].frames.end, pair[1].frames.start);
            Some(Self { words, start, end, node: pair[1].from_node? })
        })
    }

    fn len(&self) -> u32 {
        self.end.saturating_sub(self.start)
    }
}

/// Returns the length of the pause that is as good a place to cut as this `boundary`.
fn worth_in_frames(boundary: Boundary) -> u32 {
    match boundary {
        Boundary::Unfinished | Boundary::Digit => 0,
        Boundary::Doubtful => 2,
        Boundary::Unknown => 4,
        Boundary::Clause => 8,
        Boundary::Sentence => 16,
    }
}
