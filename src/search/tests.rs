//! Compares the CPU's search with the reference decoder, and the reference with brute force.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::cases::*;
use super::graph::{Arc, EPSILON, NOT_FINAL, State};
use super::*;
use crate::support::units::ChannelId;

/// The cost, the label of each frame, and the outputs.
type Path = (Cost, Vec<u32>, Vec<u32>);

/// Returns every path that the graph accepts, by trying every labelling of the frames.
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

    let Base::Graph(graph) = &space.base else { panic!("only graphs are tried") };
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
        if graph.topology == Topology::Ctc {
            read.dedup();
            read.retain(|&label| label != space.blank());
        }
        walk(graph, graph.start, &read, (cost, labels, Vec::new()), &mut found);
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
        let limits = Limits { lattice_beam: if seed % 2 == 0 { 1 << 20 } else { 9 }, ..UNPRUNED };
        let space = space_of(random_graph(rng, 4, 2, 4), 2, limits);
        let case = Case::new(rng, space, &[seed as usize % 5]);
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
    let space = space_of(Graph::open_loop(6), 6, limits);
    let mut case = Case::new(&mut Rng::with_seed(1), space, &[frames]);
    // Each frame gets a single best label, so that there is a single best path.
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
    let chunks = vec![Chunk { rows: 0..80, phrases: None, then: Then::Peek { end_row: 100 } }];
    let lane = SearchLane {
        wants_shortlists: false,
        channel: ChannelId(0),
        space: case.space,
        rows: 0..100,
        chunks,
    };
    let outcome = CpuSearch::default().advance(&[lane], &case.scores).remove(0);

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
    let mut space = space_of(Graph::open_loop(4), 4, UNPRUNED);
    space.shortlist =
        Shortlist { blank: 4, len: 3, beam: 5.0, usable: vec![false, false, true, true, true] };
    let lane = SearchLane {
        wants_shortlists: false,
        channel: ChannelId(0),
        space: space.into(),
        rows: 0..1,
        chunks: Vec::new(),
    };
    let scores = select(&[lane], &logits, 5);
    assert!(scores[0].iter().map(|score| score.label).eq([1, 2, 3, 4]));
    assert!(
        scores[0]
            .iter()
            .zip([0.4_f32, 0.4, 0.0999, 0.0001])
            .all(|(score, p)| score.cost.abs_diff(cost(-p.ln())) <= 1)
    );
}
