//! Finds the cheapest alignment of a stretch of the text with its frames, by the Viterbi algorithm.
//!
//! A state is a position among the text's letters, so every way to cut a word into pieces counts.
//! Letters may also be substituted, inserted or deleted, at a cost for each. Between words there
//! are two kinds of gap, which are expensive to open and cheap to extend: speech that the text
//! lacks, and words that are not spoken.

use std::ops::Range;

use super::anchors::Stretch;
use super::script::{Script, Spellings};
use crate::hypothesis::Evidence;
use crate::search::{COST_PER_NAT, Cost};
use crate::support::units::SAMPLE_RATE;

const NAT: Cost = COST_PER_NAT as Cost;
const WRONG_LETTER: Cost = 2 * NAT;
/// With these costs a gap is cheaper than wrong letters from five letters on, and text that fits
/// only by chance becomes two gaps.
const GAP_OPENING: Cost = 6 * NAT;
const GAP_LETTER: Cost = NAT / 2;
/// The cost of each end of a gap that is not at the end of a sentence.
const WITHIN_SENTENCE: Cost = NAT / 4;
const PAUSE_WITHIN_WORD: Cost = 6 * NAT;
const PAUSE_SAMPLES: u64 = SAMPLE_RATE as u64 * 3 / 4;
const NEVER: Cost = Cost::MAX / 2;

/// One move of the best path. Letters and frames are counted from the start of the whole text and
/// recording, not of the stretch.
pub(super) enum AlignmentStep {
    /// The frame's piece stands for these letters. There are none if the text lacks it.
    Piece {
        frame: usize,
        label: u32,
        letters: Range<usize>,
        cost: Cost,
    },
    Unheard {
        letter: usize,
        cost: Cost,
    },
    Unspoken {
        letters: Range<usize>,
    },
    /// A piece of speech that the text lacks, which comes before this letter.
    Extra {
        frame: usize,
        label: u32,
        letter: usize,
    },
}

/// A place before a letter, or after the last.
#[derive(Clone, Copy, Default)]
struct TrellisPlace {
    /// This is set between words. It holds where the previous word begins, and the cost of starting
    /// or ending a gap here.
    boundary: Option<(usize, Cost)>,
    /// Whether a numeral or a foreign word stands here, which may match any speech.
    has_wildcard: bool,
}

/// How the best paths reach a place after a frame.
#[derive(Clone, Copy)]
struct Cell {
    in_text: Transition,
    opens_extra: bool,
    opens_unspoken: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Transition {
    Idle,
    /// A piece, given by its index among the frame's pieces.
    Piece(u8),
    Added,
    Unheard,
    FromExtra,
    FromUnspoken,
}

struct Trellis<'a> {
    evidence: &'a Evidence,
    spellings: &'a Spellings,
    letters: &'a [char],
    places: Vec<TrellisPlace>,
    /// The back-pointers, with a row before the first frame and one after each frame.
    cells: Vec<Cell>,
    /// The least cost of each place after the last row. `in_extra` is the same for paths that are
    /// within extra speech.
    in_text: Vec<Cost>,
    in_extra: Vec<Cost>,
}

const IDLE: Cell = Cell { in_text: Transition::Idle, opens_extra: false, opens_unspoken: false };

/// Returns the steps of the best path in order of time.
pub(super) fn best_path(
    script: &Script,
    evidence: &Evidence,
    spellings: &Spellings,
    stretch: &Stretch,
) -> Vec<AlignmentStep> {
    let letter_at =
        |word: usize| script.words.get(word).map_or(script.letters.len(), |it| it.letters.start);
    let letters = letter_at(stretch.words.start)..letter_at(stretch.words.end);
    let mut trellis = Trellis {
        evidence,
        spellings,
        places: places(script, stretch, &letters),
        letters: &script.letters[letters.clone()],
        cells: vec![IDLE; letters.len() + 1],
        in_text: vec![NEVER; letters.len() + 1],
        in_extra: vec![NEVER; letters.len() + 1],
    };
    trellis.in_text[0] = 0;
    trellis.close_row();
    for frame in stretch.frames.clone() {
        trellis.advance(frame);
        trellis.close_row();
    }
    trellis.trace_back(stretch.frames.start, letters.start)
}

fn places(script: &Script, stretch: &Stretch, letters: &Range<usize>) -> Vec<TrellisPlace> {
    let end_cost = |ends_sentence| if ends_sentence { 0 } else { WITHIN_SENTENCE };
    let mut places = vec![TrellisPlace::default(); letters.len() + 1];
    let before = script.words[..stretch.words.start].last();
    places[0].boundary = Some((0, end_cost(before.is_none_or(|word| word.ends_sentence))));
    for word in &script.words[stretch.words.clone()] {
        let place = &mut places[word.letters.end - letters.start];
        let start = place.boundary.map_or(word.letters.start - letters.start, |(start, _)| start);
        place.boundary = Some((start, end_cost(word.ends_sentence)));
        place.has_wildcard |= word.symbols > 0;
    }
    places
}

impl Trellis<'_> {
    /// Adds a row, by the moves that consume the frame.
    fn advance(&mut self, frame: usize) {
        let (frames, pieces) = (&self.evidence.frames, &self.evidence.pieces[frame]);
        let is_after_pause = frames[..frame]
            .last()
            .is_some_and(|last| last.samples.end + PAUSE_SAMPLES < frames[frame].samples.start);
        if is_after_pause {
            let within =
                self.in_text.iter_mut().zip(&self.places).filter(|it| it.1.boundary.is_none());
            within.for_each(|(cost, _)| *cost += PAUSE_WITHIN_WORD);
        }
        let (idle, added) = (frames[frame].idle, self.said_letters(frame) * WRONG_LETTER);
        let extra = idle.min(self.said_letters(frame) * GAP_LETTER);

        let first_cell = self.cells.len();
        self.cells.resize(first_cell + self.places.len(), IDLE);
        // The places are visited from last to first, so that each is read before it is written.
        for (at, place) in self.places.iter().enumerate().rev() {
            let cell = &mut self.cells[first_cell + at];
            if let Some((_, end_cost)) = place.boundary {
                let opened =
                    self.in_text[at] + if place.has_wildcard { 0 } else { GAP_OPENING + end_cost };
                cell.opens_extra = opened < self.in_extra[at];
                self.in_extra[at] = opened.min(self.in_extra[at]) + extra;
            }
            let mut best = (self.in_text[at] + idle, Transition::Idle);
            if frames[frame].is_said && added < idle {
                best = (self.in_text[at] + added, Transition::Added);
            }
            for (piece, index) in pieces.iter().zip(0..) {
                let own = &self.spellings.letters[piece.label as usize];
                let Some(from) = at.checked_sub(own.len()).filter(|&from| from < at) else {
                    continue;
                };
                let cost = self.in_text[from] + piece.cost;
                if cost < best.0 {
                    let cost = cost + misspelling(own, &self.letters[from..at]);
                    best = if cost < best.0 { (cost, Transition::Piece(index)) } else { best };
                }
            }
            (self.in_text[at], cell.in_text) = best;
        }
    }

    /// Applies the moves that consume no frame.
    fn close_row(&mut self) {
        let first_cell = self.cells.len() - self.places.len();
        let mut in_unspoken = NEVER;
        for (at, place) in self.places.iter().enumerate() {
            let cell = &mut self.cells[first_cell + at];
            let mut options = [
                (self.in_extra[at], Transition::FromExtra),
                (NEVER, Transition::Unheard),
                (NEVER, Transition::FromUnspoken),
            ];
            if at > 0 {
                options[1].0 = self.in_text[at - 1] + WRONG_LETTER;
            }
            if let Some((start, end_cost)) = place.boundary.filter(|_| at > 0) {
                let start_cost = self.places[start].boundary.map_or(0, |(_, cost)| cost);
                let opened = self.in_text[start] + GAP_OPENING + start_cost;
                cell.opens_unspoken = opened < in_unspoken;
                in_unspoken = opened.min(in_unspoken) + (at - start) as Cost * GAP_LETTER;
                options[2].0 = in_unspoken + end_cost;
            }
            for option in options {
                if option.0 < self.in_text[at] {
                    (self.in_text[at], cell.in_text) = option;
                }
            }
        }
        // Only differences matter, and a long stretch must not overflow.
        let base = self.in_text[0];
        self.in_text
            .iter_mut()
            .chain(&mut self.in_extra)
            .for_each(|cost| *cost = NEVER.min(*cost - base));
    }

    fn trace_back(&self, first_frame: usize, first_letter: usize) -> Vec<AlignmentStep> {
        let width = self.places.len();
        let (mut row, mut at, mut steps) = (self.cells.len() / width - 1, width - 1, Vec::new());
        // This is the gap that the path is in, if it is not in the text.
        let mut gap = None;
        while row > 0 || at > 0 {
            let (cell, letter) = (self.cells[row * width + at], first_letter + at);
            let (way, frame) =
                (gap.take().unwrap_or(cell.in_text), (first_frame + row).saturating_sub(1));
            match way {
                Transition::Idle => {}
                Transition::Added => steps.extend(self.evidence.said(frame).map(|label| {
                    let cost = self.said_letters(frame) * WRONG_LETTER;
                    AlignmentStep::Piece { frame, label, letters: letter..letter, cost }
                })),
                Transition::Piece(index) => {
                    let piece = self.evidence.pieces[frame][usize::from(index)];
                    let own = &self.spellings.letters[piece.label as usize];
                    at -= own.len();
                    let cost = piece.cost + misspelling(own, &self.letters[at..]);
                    steps.push(AlignmentStep::Piece {
                        frame,
                        label: piece.label,
                        letters: letter - own.len()..letter,
                        cost,
                    });
                }
                Transition::FromExtra => {
                    steps.extend(self.evidence.said(frame).map(|label| AlignmentStep::Extra {
                        frame,
                        label,
                        letter,
                    }));
                    gap = (!cell.opens_extra).then_some(way);
                }
                Transition::Unheard => {
                    at -= 1;
                    steps.push(AlignmentStep::Unheard { letter: letter - 1, cost: WRONG_LETTER });
                }
                Transition::FromUnspoken => {
                    at = self.places[at].boundary.expect("gaps lie between words").0;
                    steps.push(AlignmentStep::Unspoken { letters: first_letter + at..letter });
                    gap = (!cell.opens_unspoken).then_some(way);
                }
            }
            row -= usize::from(!matches!(way, Transition::Unheard | Transition::FromUnspoken));
        }
        steps.reverse();
        steps
    }

    fn said_letters(&self, frame: usize) -> Cost {
        self.evidence
            .said(frame)
            .map_or(0, |label| self.spellings.letters[label as usize].len() as Cost)
    }
}

fn misspelling(piece: &[char], text: &[char]) -> Cost {
    piece.iter().zip(text).filter(|(a, b)| a != b).count() as Cost * WRONG_LETTER
}
