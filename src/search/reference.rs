//! A simple decoder that follows the definition of the search, with no care for speed or memory.
//! The tests compare the other decoders with it.
//!
//! It takes a whole utterance, sorts every candidate, keeps every link, and prunes once at the end.

use std::collections::BTreeMap;

use super::space::{Key, Move, SpaceView};
use super::{Base, Cost, Kind, Lattice, Limits, Link, ROOT, Score};

pub(super) fn decode(space: SpaceView, frames: &[&[Score]]) -> Lattice {
    let limits = space.space.limits;
    let tokens = BTreeMap::from([(space.start(), (0, ROOT))]);
    let mut decoder = Decoder { space, limits, tokens, links: Vec::new(), frames: 0 };
    decoder.close_over_epsilons();
    for scores in frames {
        decoder.frames += 1;
        let consume = |key| {
            let mut moves = Vec::new();
            for score in *scores {
                space.consume(key, score.label, |step| {
                    moves.push((step, score.cost - scores[0].cost))
                });
            }
            moves
        };
        if !decoder.round(consume) {
            decoder.round(|key| vec![(Move::free(key, Kind::BLANK), 0)]);
        }
        decoder.close_over_epsilons();
    }
    let heard_speech =
        frames.iter().any(|scores| space.space.letters[scores[0].label as usize].len > 0);
    if !decoder
        .round(|key| space.finish(key, heard_speech).map(|step| (step, 0)).into_iter().collect())
    {
        decoder.round(|_| vec![(Move::free(Key::default(), Kind::EPSILON), 0)]);
    }
    decoder.pruned_lattice()
}

struct Decoder<'a> {
    space: SpaceView<'a>,
    limits: Limits,
    /// Each key's cost and node.
    tokens: BTreeMap<Key, (Cost, u32)>,
    links: Vec<Link>,
    frames: u32,
}

/// The order of the fields is the order of candidates.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    cost: Cost,
    step: Move,
    source: Key,
    acoustic: Cost,
    from: u32,
}

impl Decoder<'_> {
    fn close_over_epsilons(&mut self) {
        let space = self.space;
        let Base::Graph(graph) = &space.space.base else { return };
        for rank in 0..=graph.ranks.iter().copied().max().unwrap_or(0) {
            self.round(|key| {
                let epsilons =
                    space.epsilons(key).filter(|_| space.epsilon_rank(key) == Some(rank));
                epsilons.chain([Move::free(key, Kind::STAY)]).map(|step| (step, 0)).collect()
            });
        }
    }

    /// `moves` gives a key's moves with their acoustic costs. Returns whether there were any.
    fn round(&mut self, moves: impl Fn(Key) -> Vec<(Move, Cost)>) -> bool {
        let mut candidates = Vec::new();
        for (&source, &(cost, from)) in &self.tokens {
            for (step, acoustic) in moves(source) {
                candidates.push(Candidate {
                    cost: cost + step.weight + acoustic,
                    step,
                    source,
                    acoustic,
                    from,
                });
            }
        }
        candidates.sort();
        let Some(best) = candidates.first().map(|candidate| candidate.cost) else { return false };
        candidates.retain(|candidate| candidate.cost <= best + self.limits.beam);
        candidates.truncate(self.limits.max_candidates as usize);

        let mut groups: Vec<Vec<Candidate>> = Vec::new();
        for candidate in candidates {
            match groups.iter_mut().find(|group| group[0].step.key == candidate.step.key) {
                Some(group) if candidate.cost - group[0].cost <= self.limits.lattice_beam => {
                    group.push(candidate)
                }
                Some(_) => {}
                None => groups.push(vec![candidate]),
            }
        }
        groups.truncate(self.limits.max_active as usize);
        self.tokens = groups
            .iter()
            .map(|group| (group[0].step.key, (group[0].cost, self.add_node(group))))
            .collect();
        true
    }

    fn add_node(&mut self, group: &[Candidate]) -> u32 {
        if let [only] = group
            && only.step.kind == Kind::STAY
        {
            return only.from;
        }
        let (to, frames) = (self.links.len() as u32, self.frames);
        self.links.extend(group.iter().map(|&Candidate { cost, step, acoustic, from, .. }| {
            let Move { kind, label, output, weight, .. } = step;
            let slack = cost - group[0].cost;
            Link { from, to, frames, label, kind, output, weight, acoustic, slack }
        }));
        to
    }

    /// Returns the links that lie on a complete path within the lattice beam of the best.
    fn pruned_lattice(&self) -> Lattice {
        let mut slack_to_end = BTreeMap::from([(self.tokens[&Key::default()].1, 0)]);
        let mut kept = Vec::new();
        for (index, link) in self.links.iter().enumerate().rev() {
            let Some(total) = slack_to_end.get(&link.to).map(|after| after + link.slack) else {
                continue;
            };
            if total <= self.limits.lattice_beam.max(0) {
                kept.insert(0, index as u32);
                let least = slack_to_end.entry(link.from).or_insert(total);
                *least = total.min(*least);
            }
        }
        let renumber = |node| kept.binary_search(&node).map_or(ROOT, |new_index| new_index as u32);
        let links = kept.iter().map(|&index| self.links[index as usize]);
        Lattice {
            links: links
                .map(|link| Link { from: renumber(link.from), to: renumber(link.to), ..link })
                .collect(),
        }
    }
}
