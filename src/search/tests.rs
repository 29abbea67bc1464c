//! The fast searches against the reference, and the reference against brute force. The cases are
//! shared with the GPU's tests.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc as Shared;

use fastrand::Rng;

use super::graph::{Arc, EPSILON, NOT_FINAL, State};
use super::*;
use crate::ragged::Ragged;

const UNPRUNED: Limits = Limits {
    beam: 1 << 20,
    lattice_beam: 1 << 20,
    max_active: 1000,
    max_candidates: 10_000,
    history: 1 << 16,
};

/// Some utterances to search in one space.
pub(crate) struct Case {
    pub space: Shared<Space>,
    pub limits: Limits,
    pub scores: Ragged<Score>,
    /// The rows of each utterance.
    utterances: Vec<Range<usize>>,
}

/// Costs come from a small range, so that ties are common.
fn random_graph(rng: &mut Rng, states: u32, pieces: u32, most_arcs: usize) -> Graph {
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

impl Case {
    fn new(rng: &mut Rng, space: Space, limits: Limits, lengths: &[usize]) -> Self {
        let (mut scores, mut utterances) = (Ragged::default(), Vec::new());
        for &len in lengths {
            utterances.push(scores.rows()..scores.rows() + len);
            for _ in 0..len {
                let mut row: Vec<_> =
                    (0..=space.blank).map(|label| Score { label, cost: rng.i32(0..25) }).collect();
                row.sort_by_key(|score| score.cost);
                scores.push(row);
            }
        }
        Self { space: Shared::new(space), limits, scores, utterances }
    }

    /// Beams and limits that bind. Every 16th is wide enough to leave a GPU's shared memory.
    pub fn pruned(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let wide = seed % 16 == 15;
        let (states, pieces) = if wide { (1500, 12) } else { (rng.u32(1..40), rng.u32(1..7)) };
        let max_active = if wide { 700 } else { rng.u32(1..30) };
        let limits = Limits {
            beam: if wide { 5000 } else { rng.i32(1..60) },
            lattice_beam: rng.i32(-1..12),
            max_active,
            max_candidates: max_active * rng.u32(1..5),
            history: 1 << 16,
        };
        let space = Space { graph: random_graph(rng, states, pieces, 10), blank: pieces };
        let lengths = if wide { vec![9] } else { vec![0, 1, rng.usize(2..40), rng.usize(2..40)] };
        Self::new(rng, space, limits, &lengths)
    }

    /// The same, with a history that is often full.
    pub fn cramped(seed: u64) -> Self {
        let mut case = Self::pruned(seed);
        case.limits.history = 4 + 8 * (seed % 8) as u32;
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
                let chunks = (0..rng.usize(..3)).map_while(|_| next_chunk(rng, rest)).collect();
                lanes.push(SearchLane { channel: ChannelId(index as u64), chunks, closes: false });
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
        let mut search = Search::new(self.space.clone(), self.limits);
        self.run(seed, |lanes| search.advance(lanes, &self.scores))
    }

    fn frames(&self, utterance: usize) -> Vec<&[Score]> {
        self.utterances[utterance].clone().map(|row| &self.scores[row]).collect()
    }

    pub fn assert_matches_reference(&self, outcomes: &[Vec<Outcome>], seed: u64) {
        for (utterance, outcomes) in outcomes.iter().enumerate() {
            let expected = reference::decode(&self.space, self.limits, &self.frames(utterance));
            assert_eq!(fingerprint(&joined(outcomes)), fingerprint(&expected), "seed {seed}");
        }
    }
}

fn next_chunk(rng: &mut Rng, rest: &mut Option<Range<usize>>) -> Option<Chunk> {
    let Range { start, end } = rest.take()?;
    let cut = start + rng.usize(..12);
    if cut >= end {
        return Some(Chunk { rows: start..end, then: Then::Finish });
    }
    *rest = Some(cut..end);
    let then = if rng.bool() { Then::Wait } else { Then::Peek { end_row: rng.usize(cut..=end) } };
    Some(Chunk { rows: start..cut, then })
}

fn joined(outcomes: &[Outcome]) -> Lattice {
    let mut lattice = Lattice::default();
    outcomes.iter().for_each(|outcome| lattice.append(outcome.settled.links.iter().copied()));
    lattice
}

/// Equal for lattices that differ only in the order of their links. It covers which link into each
/// node is the best.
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

/// The cost, the label of each frame, and the outputs.
type Path = (Cost, Vec<u32>, Vec<u32>);

/// Every path that the graph accepts, by trying every labelling of the frames.
fn brute_force(space: &Space, frames: &[&[Score]]) -> BTreeSet<Path> {
    fn walk(graph: &Graph, state: u32, labels: &[u32], path: Path, found: &mut BTreeSet<Path>) {
        let final_weight = graph.final_weights[state as usize];
        if labels.is_empty() && final_weight != NOT_FINAL {
            found.insert((path.0 + final_weight, path.1.clone(), path.2.clone()));
        }
        for arc in graph.arcs[2 * state as usize].iter().chain(graph.epsilon_arcs(state)) {
            let rest = match labels {
                _ if arc.label == EPSILON => labels,
                [first, rest @ ..] if *first == arc.label => rest,
                _ => continue,
            };
            let mut path = path.clone();
            path.0 += arc.weight;
            path.2.extend((arc.output != 0).then_some(arc.output));
            walk(graph, arc.next, rest, path, found);
        }
    }

    let mut labellings: Vec<(Cost, Vec<u32>)> = vec![(0, Vec::new())];
    for scores in frames {
        let extend = |(cost, labels): (Cost, Vec<u32>)| {
            scores.iter().map(move |score| {
                (cost + score.cost - scores[0].cost, [&labels[..], &[score.label]].concat())
            })
        };
        labellings = labellings.into_iter().flat_map(extend).collect();
    }
    let mut found = BTreeSet::new();
    for (cost, labels) in labellings {
        let mut read = labels.clone();
        if space.graph.topology == Topology::Ctc {
            read.dedup();
            read.retain(|&label| label != space.blank);
        }
        walk(&space.graph, space.graph.start, &read, (cost, labels, Vec::new()), &mut found);
    }
    found
}

fn extended(mut path: Path, link: &Link) -> Path {
    path.0 += link.weight + link.acoustic;
    path.1.extend(link.kind.consumes_frame().then_some(u32::from(link.label)));
    path.2.extend((link.output != 0).then_some(link.output));
    path
}

fn all_paths(lattice: &Lattice) -> BTreeSet<Path> {
    let mut paths_to = vec![BTreeSet::new(); lattice.links.len()];
    for link in &lattice.links {
        let before =
            paths_to.get(link.from as usize).cloned().unwrap_or_else(|| [Path::default()].into());
        paths_to[link.to as usize].extend(before.into_iter().map(|path| extended(path, link)));
    }
    paths_to.swap_remove(lattice.end() as usize)
}

fn best_path(lattice: &Lattice) -> Path {
    lattice.best_path().iter().fold(Path::default(), extended)
}

#[test]
fn unpruned_search_agrees_with_brute_force() {
    let mut accepted = 0;
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let space = Space { graph: random_graph(rng, 4, 2, 4), blank: 2 };
        let limits = Limits { lattice_beam: if seed % 2 == 0 { 1 << 20 } else { 9 }, ..UNPRUNED };
        let case = Case::new(rng, space, limits, &[seed as usize % 5]);
        let outcomes = case.run_on_cpu(seed);
        case.assert_matches_reference(&outcomes, seed);

        let expected = brute_force(&case.space, &case.frames(0));
        let failed = outcomes[0]
            .iter()
            .any(|outcome| outcome.counts.unfinished + outcome.counts.dead_frames > 0);
        assert_eq!(failed, expected.is_empty(), "seed {seed}");
        let Some(&(best, ..)) = expected.first() else { continue };
        let lattice = joined(&outcomes[0]);
        let found = all_paths(&lattice);
        assert_eq!(best_path(&lattice).0, best, "seed {seed}");
        assert!(found.is_subset(&expected), "seed {seed}");
        let mut near_best = expected.iter().filter(|path| path.0 <= best + limits.lattice_beam);
        assert!(near_best.all(|path| found.contains(path)), "seed {seed}");
        accepted += 1;
    }
    assert!(accepted > 150);
}

#[test]
fn pruned_search_in_chunks_equals_the_reference() {
    let mut crowded_rounds = 0;
    for seed in 0..200 {
        let case = Case::pruned(seed);
        let outcomes = case.run_on_cpu(seed);
        case.assert_matches_reference(&outcomes, seed);
        crowded_rounds +=
            outcomes.iter().flatten().map(|outcome| outcome.counts.crowded_rounds).sum::<u32>();
    }
    assert!(crowded_rounds > 1000, "max-active must bind");
}

fn open_loop_case(limits: Limits, frames: usize) -> (Case, Path) {
    let space = Space { graph: Graph::open_loop(6), blank: 6 };
    let mut case = Case::new(&mut Rng::with_seed(1), space, limits, &[frames]);
    // One best label in each frame, so that there is one best path.
    let sharpen = |row: usize| {
        case.scores[row]
            .iter()
            .enumerate()
            .map(|(i, score)| Score { cost: score.cost + i as Cost, ..*score })
    };
    case.scores = (0..frames).map(sharpen).collect();
    let greedy = (0, case.frames(0).iter().map(|scores| scores[0].label).collect(), Vec::new());
    (case, greedy)
}

#[test]
fn a_full_history_keeps_the_best_path_and_is_counted() {
    let (case, greedy) = open_loop_case(Limits { history: 6, ..UNPRUNED }, 300);
    let outcomes = &case.run_on_cpu(0)[0];
    assert_eq!(best_path(&joined(outcomes)), greedy);
    assert!(outcomes.iter().any(|outcome| outcome.counts.history_overflows > 0));
}

#[test]
fn a_peek_gives_the_best_path_so_far_and_the_shared_prefix_settles_early() {
    let (case, greedy) = open_loop_case(Limits { lattice_beam: 3, ..UNPRUNED }, 100);
    let chunks = vec![Chunk { rows: 0..80, then: Then::Peek { end_row: 100 } }];
    let lane = SearchLane { channel: ChannelId(0), chunks, closes: true };
    let outcome = Search::new(case.space, case.limits).advance(&[lane], &case.scores).remove(0);

    let mut lattice = outcome.settled;
    assert!((70..=80).contains(&best_path(&lattice).1.len()));
    lattice.append(outcome.tentative.links);
    assert_eq!(best_path(&lattice), greedy);
}

#[test]
fn a_lattice_splits_into_the_paths_through_a_node() {
    let (case, _) = open_loop_case(Limits { lattice_beam: 10, ..UNPRUNED }, 8);
    let whole = joined(&case.run_on_cpu(0)[0]);
    let mut after = whole.clone();
    let mut before = after.split_off_before(whole.best_path()[3].to);
    assert_eq!(best_path(&before).1.len(), 4);

    before.append(after.links);
    assert_eq!(best_path(&before), best_path(&whole));
    assert!(all_paths(&before).len() > 1 && all_paths(&before).is_subset(&all_paths(&whole)));
}

#[test]
fn an_epsilon_cycle_is_refused() {
    let state = |next| State {
        arcs: vec![Arc { label: EPSILON, next, weight: 1, output: 0 }],
        final_weight: 0,
    };
    let error = Graph::new(Topology::Ctc, 0, [state(1), state(2), state(1)]).err().unwrap();
    assert_eq!(error, "a cycle of epsilon arcs leads to state 1");
}

#[test]
fn a_shortlist_is_the_top_of_the_log_softmax_and_the_blank() {
    let logits = [0.1_f32, 0.4, 0.4, 0.0999, 0.0001].map(|p| p.ln() + 7.0);
    let shortlist = Shortlist { labels: 5, blank: 4, len: 3, beam: 5.0 };
    let expected = [(1, 0.4_f32), (2, 0.4), (0, 0.1), (4, 0.0001)];
    assert_eq!(
        shortlist.select(&logits, 5)[0],
        expected.map(|(label, p)| Score { label, cost: cost(-p.ln()) })
    );
}
