//! One round on the CPU: from candidates to tokens and links. The CUDA twin is `kernels/round.cuh`.

use std::cmp::Ordering;

use bytemuck::{Pod, Zeroable};

use super::space::{Key, Move};
use super::{Cost, Kind, Limits, Link};

const NONE: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Token {
    pub key: Key,
    /// The cost relative to the best token.
    pub cost: Cost,
    pub node: u32,
}

#[derive(Clone, Copy)]
struct Candidate {
    cost: Cost,
    step: Move,
    acoustic: Cost,
    /// The index of the token that moves.
    source: u32,
    /// The index of the best candidate with this key, or `NONE` once this one is dropped.
    winner: u32,
    /// The index of its link. For a winner, that is its node.
    link: u32,
}

/// Scratch memory for a round, which all lanes use in turn.
#[derive(Default)]
pub(super) struct Round {
    limits: Limits,
    candidates: Vec<Candidate>,
    /// The best cost so far, plus the beam.
    cutoff: Cost,
    /// An open-addressed hashmap from a key to its best candidate.
    table: Vec<u32>,
    winners: Vec<u32>,
    /// The tokens that the round started from.
    sources: Vec<Token>,
}

impl Round {
    /// Starts a round from a copy of `tokens`. [`Self::finish`] writes their successors.
    pub fn begin(&mut self, tokens: &[Token], limits: Limits) {
        self.limits = limits;
        self.candidates.clear();
        self.cutoff = Cost::MAX;
        self.sources.clear();
        self.sources.extend_from_slice(tokens);
    }

    pub fn cutoff(&self) -> Cost {
        self.cutoff
    }

    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty()
    }

    #[inline]
    pub fn propose(&mut self, source: usize, step: Move, acoustic: Cost) {
        let cost = self.sources[source].cost + step.weight + acoustic;
        if cost > self.cutoff {
            return;
        }
        self.cutoff = self.cutoff.min(cost + self.limits.beam);
        self.candidates.push(Candidate {
            cost,
            step,
            acoustic,
            source: source as u32,
            winner: NONE,
            link: NONE,
        });
        if self.candidates.len() >= 2 * self.limits.max_candidates as usize {
            self.prune_candidates();
        }
    }

    /// Replaces `tokens` and extends `links`. Returns whether `max_active` dropped any token.
    pub fn finish(&mut self, frames: u32, tokens: &mut Vec<Token>, links: &mut Vec<Link>) -> bool {
        self.prune_candidates();
        self.recombine();
        let max_active = self.limits.max_active as usize;
        let crowded = self.winners.len() > max_active;
        if crowded {
            let Self { candidates, sources, winners, .. } = self;
            winners.select_nth_unstable_by(max_active, |&a, &b| {
                order(&candidates[a as usize], &candidates[b as usize], sources)
            });
            winners.drain(max_active..).for_each(|index| candidates[index as usize].winner = NONE);
        }
        self.write_links(frames, links);

        let best = self.cutoff - self.limits.beam;
        tokens.clear();
        tokens.extend(self.winners.iter().map(|&index| {
            let Candidate { step, cost, link, source, .. } = self.candidates[index as usize];
            let node = if link == NONE { self.sources[source as usize].node } else { link };
            Token { key: step.key, cost: cost - best, node }
        }));
        crowded
    }

    /// Applies the beam and `max_candidates`. Doing so early drops nothing that would have stayed.
    fn prune_candidates(&mut self) {
        let most = self.limits.max_candidates as usize;
        let Self { candidates, sources, cutoff, .. } = self;
        candidates.retain(|candidate| candidate.cost <= *cutoff);
        if candidates.len() > most {
            candidates.select_nth_unstable_by(most, |a, b| order(a, b, sources));
            candidates.truncate(most);
        }
    }

    /// Finds each candidate's winner, which is the best candidate with the same key.
    fn recombine(&mut self) {
        let Self { candidates, sources, table, winners, .. } = self;
        winners.clear();
        // In clear speech, most rounds have no choice to make.
        if let [only] = &mut candidates[..] {
            only.winner = 0;
            return winners.push(0);
        }
        let mask = (2 * candidates.len()).next_power_of_two() - 1;
        table.clear();
        table.resize(mask + 1, NONE);
        for index in 0..candidates.len() {
            let candidate = &candidates[index];
            let mut slot = candidate.step.key.hash() & mask;
            while candidates
                .get(table[slot] as usize)
                .is_some_and(|held| held.step.key != candidate.step.key)
            {
                slot = (slot + 1) & mask;
            }
            if candidates
                .get(table[slot] as usize)
                .is_none_or(|held| order(candidate, held, sources).is_lt())
            {
                table[slot] = index as u32;
            }
            candidates[index].winner = slot as u32;
        }
        for (index, candidate) in candidates.iter_mut().enumerate() {
            candidate.winner = table[candidate.winner as usize];
            if candidate.winner == index as u32 {
                winners.push(candidate.winner);
            }
        }
    }

    fn write_links(&mut self, frames: u32, links: &mut Vec<Link>) {
        let lattice_beam = self.limits.lattice_beam;
        let Self { candidates, sources, .. } = self;
        let mut write = |candidate: &Candidate, winner: &Candidate| {
            let index = links.len() as u32;
            let Move { kind, label, output, weight, .. } = candidate.step;
            links.push(Link {
                from: sources[candidate.source as usize].node,
                to: if winner.link == NONE { index } else { winner.link },
                frames,
                label,
                kind,
                output,
                weight,
                acoustic: candidate.acoustic,
                slack: candidate.cost - winner.cost,
            });
            index
        };
        for index in 0..candidates.len() {
            let candidate = candidates[index];
            let Some(winner) = candidates.get_mut(candidate.winner as usize) else { continue };
            let is_winner = candidate.winner == index as u32;
            // A token that stays needs a new node only if another link joins it there.
            let needs_link = match is_winner {
                true => candidate.step.kind != Kind::STAY,
                false => winner.winner != NONE && candidate.cost - winner.cost <= lattice_beam,
            };
            if needs_link && winner.link == NONE {
                winner.link = write(winner, winner);
            }
            if needs_link && !is_winner {
                write(&candidate, winner);
            }
        }
    }
}

/// The total order of a round's candidates, best first.
#[inline]
fn order(a: &Candidate, b: &Candidate, sources: &[Token]) -> Ordering {
    let tie = |candidate: &Candidate| (candidate.step, sources[candidate.source as usize].key);
    a.cost.cmp(&b.cost).then_with(|| tie(a).cmp(&tie(b)))
}
