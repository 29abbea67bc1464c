//! One channel's hypotheses between steps, and the lattice that their moves make.
//!
//! The lattice has the shape of CTC's: in each frame, every hypothesis takes a link that consumes
//! it, and the frame's rounds then add links that consume none.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Zeroable;
use serde::{Deserialize, Serialize};

use super::settings::{MOST_HYPOTHESES, Rules};
use super::task::{BeamMove, Hypothesis, NONE, SLEEPS, Task, WINS};
use crate::search::limits::BEST_ONLY;
use crate::search::space::{Key, View};
use crate::search::{Chunk, Cost, Frontier, Kind, Lattice, Link, Outcome, ROOT, Space, Token};
use crate::support::sealed;

/// It has no hypotheses between utterances.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Beam {
    #[serde(with = "sealed::plain")]
    hypotheses: Vec<Hypothesis>,
    #[serde(with = "sealed::plain")]
    states: Vec<f32>,
    /// A token for each hypothesis, whose key has only a label: the piece that is sounding.
    pub trail: Frontier,
}

impl Beam {
    pub(super) fn is_open(&self) -> bool {
        !self.hypotheses.is_empty()
    }

    /// For one that comes from a snapshot. The kernels check nothing.
    pub fn is_valid(&self, space: &Space) -> bool {
        let Some(Rules { size, .. }) = space.transducer else { return !self.is_open() };
        let (count, frames) = (self.hypotheses.len(), self.trail.frames);
        let is_hypothesis = |own: &Hypothesis| {
            self.trail.can_hold(space, Key { label: 0, ..own.key }, own.cost)
                && own
                    .wake
                    .checked_sub(frames)
                    .is_some_and(|ahead| ahead as usize <= size.durations)
                && own.symbols == 0
                && (own.pending == NONE || (own.pending as usize) < space.letters.len())
        };
        count <= MOST_HYPOTHESES
            && (self.trail.tokens.len(), self.states.len()) == (count, count * size.state_len())
            && self.states.iter().all(|value| value.is_finite())
            && self.hypotheses.iter().all(is_hypothesis)
            && self.trail.has_valid_paths(space)
    }

    pub(super) fn start(space: &Space) -> Self {
        let (key, pending) = (View { space, phrases: None }.start(), space.blank());
        let token = Token { key: sounding(space.blank()), cost: 0, node: ROOT };
        Self {
            hypotheses: vec![Hypothesis { key, cost: 0, wake: 0, symbols: 0, pending }],
            states: vec![0.0; space.rules().size.state_len()],
            trail: Frontier { tokens: vec![token], ..Frontier::default() },
        }
    }

    /// Makes it ready for the chunk's phrases.
    pub(super) fn begin(&mut self, space: &Space, chunk: &Chunk) {
        let before = self.trail.phrases.take();
        if !self.is_open() {
            *self = Self::start(space);
        } else if !chunk.has_phrases(&before) {
            let (view, mut moves) = (View { space, phrases: before.as_deref() }, Vec::new());
            let steps =
                Vec::from_iter(self.hypotheses.iter().map(|own| view.leave_phrases(own.key)));
            let best =
                self.hypotheses.iter().zip(&steps).map(|(own, step)| own.cost + step.weight).min();
            for ((own, step), source) in self.hypotheses.iter_mut().zip(steps).zip(0..) {
                (own.key, own.cost) = (step.key, own.cost + step.weight - best.unwrap_or(0));
                moves.push(weighed(source, source, step.weight, WINS));
            }
            self.link_round(space, &moves);
        }
        self.trail.phrases = chunk.phrases.clone();
    }

    /// For the rows of its next frames. It stays as it is, until it takes the result.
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
        for round in task.moves.chunk_by(|_, next| (next.slack, next.target) != (WINS, 0)) {
            self.pass_frames(&task.space, round[0].frame + 1);
            self.link_round(&task.space, round);
        }
        self.pass_frames(&task.space, task.end_frame());
        (self.hypotheses, self.states) = (task.hypotheses, task.states);
    }

    /// Gives out the part of the lattice that all hypotheses share, or all of it if it `finishes`.
    pub(super) fn settle(&mut self, space: &Space, finishes: bool) -> Outcome {
        let mut outcome = Outcome::default();
        if finishes {
            self.finish(space);
        }
        self.collect(space.limits.lattice_beam, &mut outcome.settled);
        if self.trail.history.links.len() > space.limits.history as usize / 2 {
            outcome.counts.history_overflows = 1;
            *self = self.best_alone();
            self.collect(BEST_ONLY, &mut outcome.settled);
        }
        if finishes {
            *self = Self::default();
        }
        outcome
    }

    pub(super) fn best_alone(&self) -> Self {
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
        let view = View { space, phrases: self.trail.phrases.as_deref() };
        let end = |(own, source): (&Hypothesis, u8)| {
            let weight = view.finish(own.key, false).map_or(0, |step| step.weight);
            (own.cost + weight, source, weight)
        };
        let mut ends = Vec::from_iter(self.hypotheses.iter().zip(0..).map(end));
        ends.sort_unstable();
        let link = |&(cost, source, weight): &(_, _, _)| {
            weighed(source, 0, weight, if source == ends[0].1 { WINS } else { cost - ends[0].0 })
        };
        self.link_round(space, &Vec::from_iter(ends.iter().map(link)));
    }

    fn collect(&mut self, beam: Cost, settled: &mut Lattice) {
        self.trail.history.collect(&mut self.trail.tokens, beam, settled);
    }

    fn pass_frames(&mut self, space: &Space, end: u32) {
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
            let is_piece = label != SLEEPS && u32::from(label) != space.blank();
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
            if slack == WINS {
                let key = if label == SLEEPS { source.key } else { sounding(label.into()) };
                tokens.push(Token { key, cost: 0, node: to });
            }
        }
    }
}

fn sounding(label: u32) -> Key {
    Key { label, ..Key::default() }
}

/// A move that only weighs something.
fn weighed(source: u8, target: u8, weight: Cost, slack: Cost) -> BeamMove {
    BeamMove { frame: 0, weight, acoustic: 0, slack, label: SLEEPS, source, target }
}
