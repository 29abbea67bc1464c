//! The search on the CPU: channels, chunks and frames.

use std::collections::HashMap;

use super::limits::BEST_ONLY;
use super::round::{Round, Token};
use super::space::{Key, Move, SpaceView};
use super::{
    Chunk, Counts, Frontier, Kind, Lattice, Limits, Outcome, ROOT, Score, SearchLane, Space, Then,
};
use crate::support::ragged::Ragged;
use crate::support::units::ChannelId;

#[derive(Default)]
pub(crate) struct CpuSearch {
    round: Round,
    /// The saved state of each channel that is in an utterance.
    channels: HashMap<ChannelId, Frontier>,
}

impl CpuSearch {
    /// Returns an outcome for each chunk of each lane, in order.
    pub fn advance(&mut self, lanes: &[SearchLane], scores: &Ragged<Score>) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        for SearchLane { channel, space, chunks, .. } in lanes {
            let mut frontier = self.channels.remove(channel).unwrap_or_default();
            for chunk in chunks {
                outcomes.push(self.search_chunk(space, &mut frontier, chunk, scores));
            }
            self.load(*channel, frontier);
        }
        outcomes
    }

    pub fn save(&self, channel: ChannelId) -> Frontier {
        self.channels.get(&channel).cloned().unwrap_or_default()
    }

    pub fn load(&mut self, channel: ChannelId, frontier: Frontier) {
        if !frontier.tokens.is_empty() {
            self.channels.insert(channel, frontier);
        }
    }

    pub fn close(&mut self, channel: ChannelId) {
        self.channels.remove(&channel);
    }

    fn search_chunk(
        &mut self,
        space: &Space,
        frontier: &mut Frontier,
        chunk: &Chunk,
        scores: &Ragged<Score>,
    ) -> Outcome {
        let phrases_before = std::mem::replace(&mut frontier.phrases, chunk.phrases.clone());
        let view = SpaceView { space, phrases: chunk.phrases.as_deref() };
        let mut search = self.chunk_search(view, frontier, space.limits);
        if search.frontier.tokens.is_empty() {
            search.start();
        } else if !chunk.has_phrases(&phrases_before) {
            search.leave_phrases(SpaceView { space, phrases: phrases_before.as_deref() });
        }
        chunk.rows.clone().for_each(|row| search.frame(&scores[row]));
        match chunk.then {
            Then::Finish => search.finish(),
            Then::Wait | Then::Peek { .. } => search.compact(),
        }
        let end_row =
            if let Then::Peek { end_row } = chunk.then { end_row } else { chunk.rows.end };
        let best = (chunk.rows.start..end_row).map(|row| scores[row][0]);
        let pieces = best.filter(|score| space.letters[score.label as usize].len > 0);
        let counts = Counts {
            heard_speech: search.frontier.heard_speech.into(),
            least_piece_cost: pieces.map(|score| score.cost).min().unwrap_or(0),
            ..search.counts
        };
        let mut outcome = Outcome { settled: search.settled, counts, ..Outcome::default() };

        if let Then::Peek { .. } = chunk.then {
            let mut copy = frontier.clone();
            let mut search = self.chunk_search(
                view,
                &mut copy,
                Limits { lattice_beam: BEST_ONLY, ..space.limits },
            );
            (chunk.rows.end..end_row).for_each(|row| search.frame(&scores[row]));
            search.keep_best_tokens(1);
            outcome.tentative = search.settled;
        }
        outcome
    }

    fn chunk_search<'a>(
        &'a mut self,
        view: SpaceView<'a>,
        frontier: &'a mut Frontier,
        limits: Limits,
    ) -> ChunkSearch<'a> {
        ChunkSearch {
            view,
            limits,
            round: &mut self.round,
            frontier,
            settled: Lattice::default(),
            counts: Counts::default(),
        }
    }
}

/// Advances one channel's frontier through the frames of a chunk.
struct ChunkSearch<'a> {
    view: SpaceView<'a>,
    limits: Limits,
    round: &'a mut Round,
    frontier: &'a mut Frontier,
    settled: Lattice,
    counts: Counts,
}

impl ChunkSearch<'_> {
    fn start(&mut self) {
        self.frontier.tokens.push(Token { key: self.view.start(), cost: 0, node: ROOT });
        (self.frontier.frames, self.frontier.heard_speech) = (0, false);
        self.close_over_epsilons();
    }

    fn leave_phrases(&mut self, before: SpaceView) {
        self.round.begin(&self.frontier.tokens, self.limits);
        self.propose_for_all(|key| Some(before.leave_phrases(key)));
        self.finish_round();
    }

    fn frame(&mut self, scores: &[Score]) {
        self.frontier.heard_speech |= self.view.space.letters[scores[0].label as usize].len > 0;
        self.round.begin(&self.frontier.tokens, self.limits);
        let least_weight = self.view.least_weight();
        // The best label goes first for all tokens, so that the cutoff soon rules out the rest.
        for labels in [&scores[..1], &scores[1..]] {
            for (index, token) in self.frontier.tokens.iter().enumerate() {
                for score in labels {
                    let acoustic = score.cost - scores[0].cost;
                    if token.cost + acoustic + least_weight > self.round.cutoff() {
                        break;
                    }
                    self.view.consume(token.key, score.label, |step| {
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
        self.finish_round();
        self.close_over_epsilons();
    }

    fn close_over_epsilons(&mut self) {
        let view = self.view;
        let mut lowest_rank = 0;
        loop {
            let ranks =
                self.frontier.tokens.iter().filter_map(|token| view.epsilon_rank(token.key));
            let Some(rank) = ranks.filter(|&rank| rank >= lowest_rank).min() else { return };
            self.round.begin(&self.frontier.tokens, self.limits);
            self.propose_for_all(|key| Some(Move::free(key, Kind::STAY)));
            for (index, token) in self.frontier.tokens.iter().enumerate() {
                if view.epsilon_rank(token.key) == Some(rank) {
                    view.epsilons(token.key).for_each(|step| self.round.propose(index, step, 0));
                }
            }
            self.finish_round();
            lowest_rank = rank + 1;
        }
    }

    fn finish(&mut self) {
        let (view, heard_speech) = (self.view, self.frontier.heard_speech);
        self.round.begin(&self.frontier.tokens, self.limits);
        self.propose_for_all(|key| view.finish(key, heard_speech));
        if self.round.is_empty() {
            self.counts.unfinished = 1;
            self.propose_for_all(|_| Some(Move::free(Key::default(), Kind::EPSILON)));
        }
        self.finish_round();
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

    fn finish_round(&mut self) {
        let Frontier { tokens, history, frames, .. } = self.frontier;
        self.counts.crowded_rounds +=
            u32::from(self.round.finish(*frames, tokens, &mut history.links));
        if history.links.len() > self.limits.history as usize {
            self.compact();
        }
    }

    /// Shrinks the history to half its limit. It first prunes without loss, then drops the worse
    /// alternatives, then all alternatives, and finally the worst tokens. The best path always
    /// stays.
    fn compact(&mut self) {
        let too_long = |search: &Self| {
            search.frontier.history.links.len() > search.limits.history as usize / 2
        };
        self.collect(self.limits.lattice_beam);
        if too_long(self) {
            self.counts.history_overflows += 1;
            self.collect(self.limits.lattice_beam >> 1);
        }
        if too_long(self) {
            self.collect(BEST_ONLY);
        }
        while too_long(self) {
            self.keep_best_tokens(self.frontier.tokens.len() / 2);
        }
    }

    /// Keeps the best `count` tokens, and only their best paths.
    fn keep_best_tokens(&mut self, count: usize) {
        self.frontier.tokens.sort_unstable_by_key(|token| (token.cost, token.key));
        self.frontier.tokens.truncate(count);
        self.collect(BEST_ONLY);
    }

    fn collect(&mut self, beam: super::Cost) {
        self.frontier.history.collect(&mut self.frontier.tokens, beam, &mut self.settled);
    }
}
