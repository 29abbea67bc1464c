//! Random spaces and scores, for the tests of both back ends.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::Arc as Shared;

use fastrand::Rng;

use super::graph::{Arc, EPSILON, NOT_FINAL, State};
use super::prefixes::Letters;
use super::space::SpaceView;
use super::*;
use crate::resources::toy;
use crate::support::ragged::Ragged;
use crate::support::units::ChannelId;

pub(crate) const UNPRUNED: Limits = Limits {
    beam: 1 << 20,
    lattice_beam: 1 << 20,
    max_active: 1000,
    max_candidates: 10_000,
    history: 1 << 16,
};

/// Some utterances to search in one space.
pub(crate) struct Case {
    pub space: Shared<Space>,
    /// Each chunk takes one of these.
    phrases: Vec<Option<Shared<PhraseTrie>>>,
    pub scores: Ragged<Score>,
    /// The rows of each utterance.
    utterances: Vec<Range<usize>>,
}

/// Costs come from a small range, so that ties are common.
pub(crate) fn random_graph(rng: &mut Rng, states: u32, pieces: u32, most_arcs: usize) -> Graph {
    let topology = if rng.bool() { Topology::Ctc } else { Topology::Explicit };
    let labels = pieces + u32::from(topology == Topology::Explicit);
    let mut random_state = |state: u32| {
        let mut arcs = Vec::new();
        for _ in 0..rng.usize(1..=most_arcs) {
            let next = rng.u32(..states);
            // Epsilon arcs only go up, so they form no cycle.
            let label = if next > state && rng.u8(..3) == 0 { EPSILON } else { rng.u32(..labels) };
            arcs.push(Arc { label, next, weight: rng.i32(-3..12), output: rng.u32(..3) });
        }
        State { arcs, final_weight: if rng.bool() { rng.i32(-2..10) } else { NOT_FINAL } }
    };
    Graph::new(topology, 0, (0..states).map(&mut random_state)).unwrap()
}

/// The blank follows the pieces, which have no spelling.
pub(crate) fn space_of(graph: Graph, pieces: u32, limits: Limits) -> Space {
    let labels = pieces as usize + 1;
    let shortlist =
        Shortlist { blank: pieces, len: labels, beam: 1000.0, usable: vec![true; labels] };
    Space {
        transducer: None,
        base: Base::Graph(graph),
        letters: vec![Letters::new("", false); labels],
        shortlist,
        limits,
    }
}

impl Case {
    pub fn new(rng: &mut Rng, space: Space, lengths: &[usize]) -> Self {
        let (mut scores, mut utterances) = (Ragged::default(), Vec::new());
        for &len in lengths {
            utterances.push(scores.rows()..scores.rows() + len);
            for _ in 0..len {
                let mut row: Vec<_> = (0..=space.blank())
                    .map(|label| Score { label, cost: rng.i32(0..25) })
                    .collect();
                row.sort_by_key(|score| score.cost);
                scores.push(row);
            }
        }
        Self { space: Shared::new(space), phrases: vec![None], scores, utterances }
    }

    /// Returns a case over a graph or over words, whose beams and limits are tight enough to prune.
    pub fn pruned(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        if seed.is_multiple_of(3) {
            Self::of_words(rng)
        } else {
            Self::of_graph(rng, seed % 16 == 15)
        }
    }

    /// Returns a case that may have phrases, over a language model or the open loop.
    fn of_words(rng: &mut Rng) -> Self {
        let mut resources = if rng.u8(..3) > 0 {
            toy::with_lm(&toy::random_arpa(rng).0, |_| {})
        } else {
            toy::open()
        };
        let mut space =
            Shared::into_inner(std::mem::replace(&mut resources.space, toy::open().space)).unwrap();
        space.limits = Limits::new(rng.f32() * 20.0, rng.f32() * 2.0, rng.u32(1..30));
        space.limits.history = 1 << 16;
        let lengths = [0, 1, rng.usize(2..40), rng.usize(2..40)];
        let mut case = Self::new(rng, space, &lengths);
        let spread = |row: usize| {
            case.scores[row].iter().map(|score| Score { cost: score.cost * 256, ..*score })
        };
        case.scores = (0..case.scores.rows()).map(spread).collect();
        case.phrases =
            vec![rng.bool().then(|| toy::random_phrases(rng, &resources).1.trie.clone())];
        case
    }

    /// A `wide` case has too many candidates for the hashmap in a GPU's shared memory.
    fn of_graph(rng: &mut Rng, wide: bool) -> Self {
        let (states, pieces) = if wide { (1500, 12) } else { (rng.u32(1..40), rng.u32(1..7)) };
        let max_active = if wide { 700 } else { rng.u32(1..30) };
        let limits = Limits {
            beam: if wide { 5000 } else { rng.i32(1..60) },
            lattice_beam: rng.i32(-1..12),
            max_active,
            max_candidates: max_active * rng.u32(1..5),
            history: 1 << 16,
        };
        let space = space_of(random_graph(rng, states, pieces, 10), pieces, limits);
        let lengths = if wide { vec![9] } else { vec![0, 1, rng.usize(2..40), rng.usize(2..40)] };
        Self::new(rng, space, &lengths)
    }

    /// Like [`Self::pruned`], but the history is often full and the phrases are often replaced.
    pub fn cramped(seed: u64) -> Self {
        let mut case = Self::pruned(seed);
        Shared::get_mut(&mut case.space).unwrap().limits.history = 4 + 8 * (seed % 8) as u32;
        if seed.is_multiple_of(3) {
            case.phrases.push(Some(
                toy::random_phrases(&mut Rng::with_seed(seed), &toy::open()).1.trie.clone(),
            ));
        }
        case
    }

    /// Searches every utterance in a lane of its own, a few chunks at a time, cut at random.
    /// Returns each utterance's outcomes.
    pub fn run(
        &self,
        seed: u64,
        mut advance: impl FnMut(&[SearchLane]) -> Vec<Outcome>,
    ) -> Vec<Vec<Outcome>> {
        let rng = &mut Rng::with_seed(seed);
        let mut unsearched: Vec<_> = self.utterances.iter().cloned().map(Some).collect();
        let mut outcomes: Vec<Vec<Outcome>> = unsearched.iter().map(|_| Vec::new()).collect();
        while unsearched.iter().any(Option::is_some) {
            let mut lanes = Vec::new();
            for (index, rest) in unsearched.iter_mut().enumerate() {
                let chunks = (0..rng.usize(..3))
                    .map_while(|_| next_chunk(rng, rest, &self.phrases))
                    .collect();
                lanes.push(SearchLane {
                    wants_shortlists: false,
                    channel: ChannelId(index as u64),
                    space: self.space.clone(),
                    rows: 0..0,
                    chunks,
                });
            }
            rng.shuffle(&mut lanes);
            let mut results = advance(&lanes).into_iter();
            for lane in &lanes {
                outcomes[lane.channel.0 as usize].extend(results.by_ref().take(lane.chunks.len()));
            }
        }
        outcomes
    }

    pub fn run_on_cpu(&self, seed: u64) -> Vec<Vec<Outcome>> {
        let mut search = CpuSearch::default();
        self.run(seed, |lanes| search.advance(lanes, &self.scores))
    }

    pub fn frames(&self, utterance: usize) -> Vec<&[Score]> {
        self.utterances[utterance].clone().map(|row| &self.scores[row]).collect()
    }

    pub fn assert_matches_reference(&self, outcomes: &[Vec<Outcome>], seed: u64) {
        for (utterance, outcomes) in outcomes.iter().enumerate() {
            let expected = reference::decode(
                SpaceView { space: &self.space, phrases: self.phrases[0].as_deref() },
                &self.frames(utterance),
            );
            assert_eq!(fingerprint(&joined(outcomes)), fingerprint(&expected), "seed {seed}");
        }
    }
}

fn next_chunk(
    rng: &mut Rng,
    rest: &mut Option<Range<usize>>,
    phrases: &[Option<Shared<PhraseTrie>>],
) -> Option<Chunk> {
    let phrases = rng.choice(phrases)?.clone();
    let Range { start, end } = rest.take()?;
    let cut = start + rng.usize(..12);
    if cut >= end {
        return Some(Chunk { rows: start..end, phrases, then: Then::Finish });
    }
    *rest = Some(cut..end);
    let then = if rng.bool() { Then::Wait } else { Then::Peek { end_row: rng.usize(cut..=end) } };
    Some(Chunk { rows: start..cut, phrases, then })
}

pub(crate) fn joined(outcomes: &[Outcome]) -> Lattice {
    let mut lattice = Lattice::default();
    outcomes.iter().for_each(|outcome| lattice.append(outcome.settled.links.iter().copied()));
    lattice
}

/// Returns a value that is equal for lattices that differ only in the order of their links. It
/// covers which link into each node is the best.
pub(crate) fn fingerprint(lattice: &Lattice) -> (usize, u64) {
    let mut nodes = vec![0_u64; lattice.links.len()];
    for (index, link) in lattice.links.iter().enumerate() {
        let Link { from, to, frames, label, kind, output, weight, acoustic, slack } = *link;
        let mut hasher = DefaultHasher::new();
        let source = nodes.get(from as usize).copied();
        (source, to as usize == index, frames, label, kind, output, weight, acoustic, slack)
            .hash(&mut hasher);
        nodes[to as usize] = nodes[to as usize].wrapping_add(hasher.finish());
    }
    (nodes.len(), nodes.get(lattice.end() as usize).copied().unwrap_or_default())
}
