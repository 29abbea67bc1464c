//! One channel's hypotheses between steps, and the lattice that their moves make.
//!
//! The lattice has the same shape as CTC's. In each frame, every hypothesis takes a link that
//! consumes the frame, and the frame's rounds then add links that consume none.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Zeroable;
use serde::{Deserialize, Serialize};

use super::settings::{MAX_HYPOTHESES, TransducerSettings};
use super::task::{BeamMove, Hypothesis, NO_LABEL, NONE, Task, WINNER};
use crate::search::limits::BEST_ONLY;
use crate::search::space::{Key, SpaceView};
use crate::search::{Chunk, Cost, Frontier, Kind, Lattice, Link, Outcome, ROOT, Space, Token};
use crate::support::sealed;

/// A channel's saved search state. There are no hypotheses between utterances.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Beam {
    #[serde(with = "sealed::plain")]
    hypotheses: Vec<Hypothesis>,
    #[serde(with = "sealed::plain")]
    states: Vec<f32>,
    /// The lattice so far, with a token for each hypothesis. A token's key holds only the current
    /// label, which later frames repeat.
    pub trail: Frontier,
}

impl Beam {
    pub(super) fn is_open(&self) -> bool {
        !self.hypotheses.is_empty()
    }

    /// Whether a beam from a snapshot is safe to search. The kernels check nothing.
    pub fn is_valid(&self, space: &Space) -> bool {
        let Some(TransducerSettings { size, .. }) = space.transducer else {
            return !self.is_open();
        };
        let (count, frames) = (self.hypotheses.len(), self.trail.frames);
        let is_hypothesis = |own: &Hypothesis| {
            self.trail.can_hold(space, Key { label: 0, ..own.key }, own.cost)
                && own
                    .due_frame
                    .checked_sub(frames)
                    .is_some_and(|ahead| ahead as usize <= size.durations)
                && own.symbols == 0
                && (own.pending == NONE || (own.pending as usize) < space.letters.len())
        };
        count <= MAX_HYPOTHESES
            && (self.trail.tokens.len(), self.states.len()) == (count, count * size.state_len())
            && self.states.iter().all(|value| value.is_finite())
            && self.hypotheses.iter().all(is_hypothesis)
            && self.trail.has_valid_paths(space)
    }

    pub(super) fn start(space: &Space) -> Self {
        let (key, pending) = (SpaceView { space, phrases: None }.start(), space.blank());
        let token = Token { key: label_key(space.blank()), cost: 0, node: ROOT };
        Self {
            hypotheses: vec![Hypothesis { key, cost: 0, due_frame: 0, symbols: 0, pending }],
            states: vec![0.0; space.transducer_settings().size.state_len()],
            trail: Frontier { tokens: vec![token], ..Frontier::default() },
        }
    }

    /// Starts an utterance if none is open, and switches the hypotheses to the chunk's phrases.
    pub(super) fn begin(&mut self, space: &Space, chunk: &Chunk) {
        let before = self.trail.phrases.take();
        if !self.is_open() {
            *self = Self::start(space);
        } else if !chunk.has_phrases(&before) {
            let (view, mut moves) = (SpaceView { space, phrases: before.as_deref() }, Vec::new());
            let steps =
                Vec::from_iter(self.hypotheses.iter().map(|own| view.leave_phrases(own.key)));
            let best =
                self.hypotheses.iter().zip(&steps).map(|(own, step)| own.cost + step.weight).min();
            for ((own, step), source) in self.hypotheses.iter_mut().zip(steps).zip(0..) {
                (own.key, own.cost) = (step.key, own.cost + step.weight - best.unwrap_or(0));
                moves.push(weight_only_move(source, source, step.weight, WINNER));
            }
            self.link_round(space, &moves);
        }
        self.trail.phrases = chunk.phrases.clone();
    }

    /// Returns a task for the rows of the next frames. The beam does not change until
    /// [`Self::take`] is given the finished task.
    pub(super) fn task(&self, space: &Arc<Space>, rows: Range<usize>, width: usize) -> Task {
        Task {
            space: space.clone(),
            phrases: self.trail.phrases.clone(),
            rows,
            first_frame: self.trail.frames,
            width: width.max(self.hypotheses.len()),
            hypotheses: self.hypotheses.clone(),
            states: self.states.clone(),
            moves: Vec::new(),
        }
    }

    pub(super) fn take(&mut self, task: Task) {
        for round in task.moves.chunk_by(|_, next| (next.slack, next.target) != (WINNER, 0)) {
            self.consume_frames(&task.space, round[0].frame + 1);
            self.link_round(&task.space, round);
        }
        self.consume_frames(&task.space, task.end_frame());
        (self.hypotheses, self.states) = (task.hypotheses, task.states);
    }

    /// Returns the part of the lattice that all hypotheses share, or the whole lattice if the
    /// utterance `finishes`.
    pub(super) fn take_outcome(&mut self, space: &Space, finishes: bool) -> Outcome {
        let mut outcome = Outcome::default();
        if finishes {
            self.finish(space);
        }
        self.collect(space.limits.lattice_beam, &mut outcome.settled);
        if self.trail.history.links.len() > space.limits.history as usize / 2 {
            outcome.counts.history_overflows = 1;
            *self = self.best_only();
            self.collect(BEST_ONLY, &mut outcome.settled);
        }
        if finishes {
            *self = Self::default();
        }
        outcome
    }

    pub(super) fn best_only(&self) -> Self {
        let count = self.hypotheses.len();
        let best = (0..count).min_by_key(|&at| self.hypotheses[at].cost).unwrap_or(0);
        let len = self.states.len() / count;
        Self {
            hypotheses: vec![self.hypotheses[best]],
            states: self.states[best * len..][..len].into(),
            trail: Frontier { tokens: vec![self.trail.tokens[best]], ..self.trail.clone() },
        }
    }

    /// Joins all hypotheses in one end node.
    fn finish(&mut self, space: &Space) {
        let view = SpaceView { space, phrases: self.trail.phrases.as_deref() };
        let end = |(own, source): (&Hypothesis, u8)| {
            let weight = view.finish(own.key, false).map_or(0, |step| step.weight);
            (own.cost + weight, source, weight)
        };
        let mut ends = Vec::from_iter(self.hypotheses.iter().zip(0..).map(end));
        ends.sort_unstable();
        let link = |&(cost, source, weight): &(_, _, _)| {
            weight_only_move(
                source,
                0,
                weight,
                if source == ends[0].1 { WINNER } else { cost - ends[0].0 },
            )
        };
        self.link_round(space, &Vec::from_iter(ends.iter().map(link)));
    }

    fn collect(&mut self, beam: Cost, settled: &mut Lattice) {
        self.trail.history.collect(&mut self.trail.tokens, beam, settled);
    }

    fn consume_frames(&mut self, space: &Space, end: u32) {
        let Frontier { tokens, history, frames, .. } = &mut self.trail;
        while *frames < end {
            *frames += 1;
            for token in tokens.iter_mut() {
                let (label, to) = (token.key.label, history.links.len() as u32);
                let kind = if label == space.blank() { Kind::BLANK } else { Kind::REPEAT };
                let from = std::mem::replace(&mut token.node, to);
                let (label, frames) = (label as u16, *frames);
                history.links.push(Link { from, to, frames, label, kind, ..Link::zeroed() });
            }
        }
    }

    fn link_round(&mut self, space: &Space, moves: &[BeamMove]) {
        let Frontier { tokens, history, frames, .. } = &mut self.trail;
        let (sources, first) = (std::mem::take(tokens), history.links.len() as u32);
        for &BeamMove { weight, acoustic, slack, label, source, target, .. } in moves {
            let (source, to) = (sources[usize::from(source)], first + u32::from(target));
            let is_piece = label != NO_LABEL && u32::from(label) != space.blank();
            history.links.push(Link {
                from: source.node,
                to,
                frames: *frames,
                label: if is_piece { label } else { 0 },
                kind: if is_piece { Kind::EMITTED } else { Kind::EPSILON },
                output: 0,
                weight,
                acoustic,
                slack: slack.max(0),
            });
            if slack == WINNER {
                let key = if label == NO_LABEL { source.key } else { label_key(label.into()) };
                tokens.push(Token { key, cost: 0, node: to });
            }
        }
    }
}

fn label_key(label: u32) -> Key {
    Key { label, ..Key::default() }
}

/// Returns a move that adds a weight and emits no label.
fn weight_only_move(source: u8, target: u8, weight: Cost, slack: Cost) -> BeamMove {
    BeamMove { frame: 0, weight, acoustic: 0, slack, label: NO_LABEL, source, target }
}
