//! Writes a part of the lattice as a final, unless it is noise. A grammar may also reject it.

use super::{Event, HypothesisWriter, Segment, WordLattice, confidence, nbest, noise};
use crate::resources::Words;
use crate::search::{COST_PER_NAT, Cost, Counts, Kind, Lattice, Link};
use crate::support::units::sample_at;

/// A grammar's threshold for rejection rises by half a nat for each letter, because a longer
/// sentence has more places at which the model can be wrong.
const ALLOWANCE_PER_LETTER: i64 = COST_PER_NAT as i64 / 2;

impl HypothesisWriter {
    /// `self.path` must be the best path of this `lattice`.
    pub(super) fn write_final(&mut self, lattice: &Lattice, counts: Counts) {
        let segment = if self.rejects() || (counts.unfinished > 0 && self.can_reject()) {
            let frames =
                lattice.links.first().zip(lattice.links.last()).filter(|_| counts.heard_speech > 0);
            frames.map(|(first, last)| {
                Segment::no_match(self.time(first.frames.saturating_sub(1)), self.time(last.frames))
            })
        } else {
            self.segment(lattice).filter(|_| counts.heard_speech > 0 || !self.can_reject())
        };
        if let Some(segment) = segment {
            let last_piece = self.path.iter().rfind(|link| link.kind.begins_piece());
            self.push_final(segment, last_piece.map_or(0, |link| link.acoustic));
        }

        let (end, spoken_until) =
            (lattice.links.last().map_or(0, |link| link.frames), self.spoken_frames().next_back());
        self.spoken_until = spoken_until.or(self.spoken_until);
        self.note_last_word();
        self.known_words.forget_before(self.time(end));
        self.formatter.forget_before(end);
        // The next word may begin in the lattice's last frame.
        let written_until = sample_at(self.time(end.saturating_sub(1)));
        self.voices.iter_mut().for_each(|state| state.end_segment(written_until));
    }

    /// Writes the words of an earlier step as the search's last final, since the model has lost them.
    pub(super) fn write_known_words(&mut self, segment: Segment) {
        if self.keeps(&segment) {
            self.note_last_of(&segment.words);
            self.push_final(segment, 0);
        }
        self.formatter.forget_before(u32::MAX);
    }

    /// Makes a final that a second pass has found a part of the open turn, or of a new one.
    pub fn add_to_turn(&mut self, segment: &Segment) {
        self.extend_turn(segment, 0);
    }

    fn push_final(&mut self, mut segment: Segment, mark_cost: Cost) {
        self.shown = None;
        if noise::is_sure(&segment) {
            self.sure_until = Some(segment.end);
        }
        self.voices.iter_mut().for_each(|state| state.attach_to(&mut segment));
        self.extend_turn(&segment, mark_cost);
        self.push(Event::Final(segment));
    }

    fn extend_turn(&mut self, segment: &Segment, mark_cost: Cost) {
        self.start_turn(segment.start, segment.end);
        if self.turns.is_in_turn() {
            let boundary = self.boundary_after_text(segment.text.split(' '), mark_cost);
            self.turns.add_final(segment, boundary);
        }
    }

    fn segment(&self, lattice: &Lattice) -> Option<Segment> {
        let (resources, mut spelled) =
            (&self.formatter.resources, self.formatter.spell(&self.path));
        confidence::assign(lattice, &mut spelled, resources);
        let mut segment = Segment::of(self.timed(spelled)).filter(|segment| self.keeps(segment))?;
        if self.options.nbest > 0 || self.options.keeps_lattices {
            let words = WordLattice::new(lattice, resources);
            segment.alternatives =
                nbest::alternatives(&words, self.options.nbest, &self.formatter, &segment.text);
            // The other texts would have the words that were left out.
            if self.other_talkers().is_some_and(|talkers| talkers.has_words()) {
                segment.alternatives.truncate(1);
            }
            segment.lattice = self.options.keeps_lattices.then(|| Box::new(words));
        }
        Some(segment)
    }

    fn keeps(&self, segment: &Segment) -> bool {
        let may_be_noise = self.options.drops_noise
            && !self.voices.as_ref().is_some_and(|state| state.is_beside_change())
            && matches!(self.formatter.resources.words, Words::Open);
        let limits = self.formatter.resources.profile.noise;
        segment.confidence >= self.options.min_confidence
            && !(may_be_noise && noise::is_noise(segment, self.sure_until, limits))
    }

    pub(super) fn can_reject(&self) -> bool {
        matches!(self.formatter.resources.words, Words::Grammar { rejection: Some(_), .. })
    }

    /// Whether the path fits the speech so much worse than the best labels do that it is no match.
    pub(super) fn rejects(&self) -> bool {
        let Words::Grammar { rejection: Some(most), .. } = self.formatter.resources.words else {
            return false;
        };
        let letters = &self.formatter.resources.space.letters;
        let spelled = |link: &Link| {
            if link.kind == Kind::PIECE { letters[usize::from(link.label)].len } else { 0 }
        };
        let excess = |link: &Link| {
            i64::from(link.acoustic) - i64::from(spelled(link)) * ALLOWANCE_PER_LETTER
        };
        self.path.iter().map(excess).sum::<i64>() > most.into()
    }
}
