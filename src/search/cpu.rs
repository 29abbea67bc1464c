//! The search on the CPU: channels, chunks and frames.

use std::collections::HashMap;
use std::sync::Arc;

use super::history::History;
use super::round::{Round, Token};
use super::space::{Key, Move};
use super::{
    BEST_ONLY, Chunk, Counts, Kind, Lattice, Limits, Outcome, ROOT, Score, SearchLane, Space, Then,
};
use crate::ragged::Ragged;
use crate::units::ChannelId;

pub(crate) struct Search {
    space: Arc<Space>,
    limits: Limits,
    round: Round,
    /// Of the channels that are in an utterance.
    channels: HashMap<ChannelId, Frontier>,
}

/// A channel's saved state. It has no tokens between utterances.
#[derive(Clone, Default)]
struct Frontier {
    tokens: Vec<Token>,
    history: History,
    frames: u32,
}

impl Search {
    pub fn new(space: Arc<Space>, limits: Limits) -> Self {
        Self { space, limits, round: Round::default(), channels: HashMap::new() }
    }

    /// Returns an outcome for each chunk of each lane, in order.
    pub fn advance(&mut self, lanes: &[SearchLane], scores: &Ragged<Score>) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for lane in lanes {
            let mut frontier = self.channels.remove(&lane.channel).unwrap_or_default();
            outcomes.extend(
                lane.chunks.iter().map(|chunk| self.search_chunk(&mut frontier, chunk, scores)),
            );
            if !lane.closes && !frontier.tokens.is_empty() {
                self.channels.insert(lane.channel, frontier);
            }
        }
        outcomes
    }

    fn search_chunk(
        &mut self,
        frontier: &mut Frontier,
        chunk: &Chunk,
        scores: &Ragged<Score>,
    ) -> Outcome {
        let mut walk = self.walk(frontier, self.limits);
        if walk.frontier.tokens.is_empty() {
            walk.start();
        }
        chunk.rows.clone().for_each(|row| walk.frame(&scores[row]));
        match chunk.then {
            Then::Finish => walk.finish(),
            Then::Wait | Then::Peek { .. } => walk.compact(),
        }
        let mut outcome =
            Outcome { settled: walk.settled, tentative: Lattice::default(), counts: walk.counts };

        if let Then::Peek { end_row } = chunk.then {
            let mut copy = frontier.clone();
            let mut walk = self.walk(&mut copy, Limits { lattice_beam: BEST_ONLY, ..self.limits });
            (chunk.rows.end..end_row).for_each(|row| walk.frame(&scores[row]));
            walk.narrow(1);
            outcome.tentative = walk.settled;
        }
        outcome
    }

    fn walk<'a>(&'a mut self, frontier: &'a mut Frontier, limits: Limits) -> Walk<'a> {
        let (space, round) = (&*self.space, &mut self.round);
        Walk {
            space,
            limits,
            round,
            frontier,
            settled: Lattice::default(),
            counts: Counts::default(),
        }
    }
}

/// A frontier on its way through some frames.
struct Walk<'a> {
    space: &'a Space,
    limits: Limits,
    round: &'a mut Round,
    frontier: &'a mut Frontier,
    settled: Lattice,
    counts: Counts,
}

impl Walk<'_> {
    fn start(&mut self) {
        self.frontier.tokens.push(Token { key: self.space.start(), cost: 0, node: ROOT });
        self.frontier.frames = 0;
        self.close_over_epsilons();
    }

    fn frame(&mut self, scores: &[Score]) {
        self.round.begin(&self.frontier.tokens, self.limits);
        let least_weight = self.space.least_weight();
        // Labels go best first, so the cutoff is tight from the start, and soon rules out the rest.
        for score in scores {
            let acoustic = score.cost - scores[0].cost;
            if acoustic + least_weight > self.round.cutoff() {
                break;
            }
            for (index, token) in self.frontier.tokens.iter().enumerate() {
                if token.cost + acoustic + least_weight <= self.round.cutoff() {
                    self.space.consume(token.key, score.label, |step| {
                        self.round.propose(index, step, acoustic)
                    });
                }
            }
        }
        if self.round.is_empty() {
            self.counts.dead_frames += 1;
            self.propose_for_all(|key| Some(Move::free(key, Kind::BLANK)));
        }
        self.frontier.frames += 1;
        self.settle();
        self.close_over_epsilons();
    }

    fn close_over_epsilons(&mut self) {
        let space = self.space;
        let mut lowest_rank = 0;
        loop {
            let ranks =
                self.frontier.tokens.iter().filter_map(|token| space.epsilon_rank(token.key));
            let Some(rank) = ranks.filter(|&rank| rank >= lowest_rank).min() else { return };
            self.round.begin(&self.frontier.tokens, self.limits);
            self.propose_for_all(|key| Some(Move::free(key, Kind::STAY)));
            for (index, token) in self.frontier.tokens.iter().enumerate() {
                if space.epsilon_rank(token.key) == Some(rank) {
                    space.epsilons(token.key).for_each(|step| self.round.propose(index, step, 0));
                }
            }
            self.settle();
            lowest_rank = rank + 1;
        }
    }

    fn finish(&mut self) {
        let space = self.space;
        self.round.begin(&self.frontier.tokens, self.limits);
        self.propose_for_all(|key| space.finish(key));
        if self.round.is_empty() {
            self.counts.unfinished = 1;
            self.propose_for_all(|_| Some(Move::free(Key::default(), Kind::EPSILON)));
        }
        self.settle();
        self.collect(self.limits.lattice_beam);
        self.frontier.tokens.clear();
    }

    fn propose_for_all(&mut self, step: impl Fn(Key) -> Option<Move>) {
        for (index, token) in self.frontier.tokens.iter().enumerate() {
            if let Some(step) = step(token.key) {
                self.round.propose(index, step, 0);
            }
        }
    }

    fn settle(&mut self) {
        let Frontier { tokens, history, frames } = self.frontier;
        self.counts.crowded_rounds +=
            u32::from(self.round.settle(*frames, tokens, &mut history.links));
        if history.links.len() > self.limits.history as usize {
            self.compact();
        }
    }

    /// Brings the history down to half its limit: first at no loss, then by dropping alternatives,
    /// then by dropping the worst tokens. The best path always stays.
    fn compact(&mut self) {
        let too_long =
            |walk: &Self| walk.frontier.history.links.len() > walk.limits.history as usize / 2;
        self.collect(self.limits.lattice_beam);
        if too_long(self) {
            self.counts.history_overflows += 1;
            self.collect(BEST_ONLY);
        }
        while too_long(self) {
            self.narrow(self.frontier.tokens.len() / 2);
        }
    }

    /// Keeps the best `count` tokens, and only their best paths.
    fn narrow(&mut self, count: usize) {
        self.frontier.tokens.sort_unstable_by_key(|token| (token.cost, token.key));
        self.frontier.tokens.truncate(count);
        self.collect(BEST_ONLY);
    }

    fn collect(&mut self, beam: super::Cost) {
        self.frontier.history.collect(&mut self.frontier.tokens, beam, &mut self.settled);
    }
}
