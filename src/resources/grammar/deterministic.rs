//! Determinises the automaton over letters, so that sentences which begin alike share one token.
//! Then it adds an arc for each of the model's pieces that spells a run of those letters.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rustc_hash::FxHashMap;

use super::expand::{ACCEPT, Edge, START};
use super::rules::{MAX_STATES, too_large};
use crate::model::Vocabulary;
use crate::resources::{ResourceError, fold};
use crate::search::graph::{Arc, NOT_FINAL, State};
use crate::search::{COST_PER_NAT, Cost, Graph, Topology};

/// The most that a state of a subset may cost over the subset's best. Without a limit, weighted
/// loops could produce new subsets for ever.
const MAX_RESIDUAL: Cost = 30 * COST_PER_NAT as Cost;
/// The limit on the total size of all subsets.
const MAX_MEMBERS: usize = 10 * MAX_STATES;

/// States of the nondeterministic automaton in rising order, each with its cost over the best.
type Subset = Vec<(u32, Cost)>;

struct LetterState {
    /// Each edge's byte, next state and cost, sorted by byte.
    edges: Vec<(u8, u32, Cost)>,
    final_weight: Cost,
    is_between_words: bool,
}

pub(super) fn graph_of(
    automaton: &[Vec<Edge>],
    vocabulary: &Vocabulary,
) -> Result<Graph, ResourceError> {
    let states = determinise(automaton)?;
    if states[1..].iter().all(|state| state.final_weight == NOT_FINAL) {
        return Err(ResourceError::new(
            "it allows no sentence; give one on each line, or JSGF rules",
        ));
    }
    let pieces = Pieces::new(vocabulary);
    let span = |(state, index): (&LetterState, u32)| {
        let mut arcs = Vec::new();
        pieces.span(&states, false, &mut Vec::new(), (index, 0), &mut arcs);
        let space =
            state.edges.iter().find(|edge| edge.0 == b' ').map(|&(_, next, cost)| (next, cost));
        let Some((next, cost)) = space.or(state.is_between_words.then_some((index, 0))) else {
            return State { arcs, final_weight: NOT_FINAL };
        };
        pieces.span(&states, true, &mut Vec::new(), (next, cost), &mut arcs);
        State { arcs, final_weight: states[next as usize].final_weight.saturating_add(cost) }
    };
    Graph::new(Topology::Ctc, 0, states.iter().zip(0..).map(span)).map_err(ResourceError::new)
}

fn determinise(automaton: &[Vec<Edge>]) -> Result<Vec<LetterState>, ResourceError> {
    // The start is a state of its own even if a loop returns to the same subset.
    let mut subsets = vec![(closure(automaton, vec![(START, 0)]), true)];
    let (mut numbers, mut states, mut members) =
        (FxHashMap::<Subset, u32>::default(), Vec::new(), 0);
    while let Some((subset, is_between_words)) = subsets.get_mut(states.len()).map(std::mem::take) {
        let mut by_byte = BTreeMap::<u8, Subset>::new();
        for &(state, residual) in &subset {
            for Edge { byte, next, cost } in &automaton[state as usize] {
                byte.iter().for_each(|&byte| {
                    by_byte.entry(byte).or_default().push((*next, residual + cost))
                });
            }
        }
        let mut edges = Vec::new();
        for (byte, mut targets) in by_byte {
            let least = targets.iter().map(|target| target.1).min().unwrap_or(0);
            targets.iter_mut().for_each(|target| target.1 -= least);
            let targets = closure(automaton, targets);
            members += targets.len();
            let next = *numbers.entry(targets).or_insert_with_key(|targets| {
                subsets.push((targets.clone(), byte == b' '));
                subsets.len() as u32 - 1
            });
            edges.push((byte, next, least));
        }
        if subsets.len() > MAX_STATES || members > MAX_MEMBERS {
            return Err(too_large());
        }
        let final_weight =
            subset.iter().find(|member| member.0 == ACCEPT).map_or(NOT_FINAL, |member| member.1);
        states.push(LetterState { edges, final_weight, is_between_words });
    }
    Ok(states)
}

/// Returns the epsilon closure of `seeds`, by Dijkstra's algorithm.
fn closure(automaton: &[Vec<Edge>], seeds: Subset) -> Subset {
    let mut queue: BinaryHeap<_> =
        seeds.into_iter().map(|(state, cost)| Reverse((cost, state))).collect();
    let mut reached = BTreeMap::new();
    while let Some(Reverse((cost, state))) = queue.pop() {
        if cost <= MAX_RESIDUAL && !reached.contains_key(&state) {
            reached.insert(state, cost);
            let empty = automaton[state as usize].iter().filter(|edge| edge.byte.is_none());
            queue.extend(empty.map(|edge| Reverse((cost + edge.cost, edge.next))));
        }
    }
    reached.into_iter().collect()
}

/// Maps a spelling to its labels: first those that continue a word, then those that start one.
/// Every prefix of a spelling has an entry too.
struct Pieces(FxHashMap<Vec<u8>, [Vec<u32>; 2]>);

impl Pieces {
    fn new(vocabulary: &Vocabulary) -> Self {
        let mut spellings = FxHashMap::<_, [Vec<u32>; 2]>::default();
        for (piece, label) in vocabulary.pieces.iter().zip(0..) {
            let text = fold(&piece.text).into_bytes();
            for len in 0..text.len() {
                spellings.entry(text[..len].to_vec()).or_default();
            }
            // A piece that spells nothing is left out, because it could stand for any sound.
            if piece.starts_word || !text.is_empty() {
                spellings.entry(text).or_default()[usize::from(piece.starts_word)].push(label);
            }
        }
        Self(spellings)
    }

    /// Adds an arc for each piece that begins with `spelled` and continues along edges from the
    /// state `next`.
    fn span(
        &self,
        states: &[LetterState],
        starts_word: bool,
        spelled: &mut Vec<u8>,
        (next, weight): (u32, Cost),
        arcs: &mut Vec<Arc>,
    ) {
        let Some(labels) = self.0.get(spelled) else { return };
        arcs.extend(labels[usize::from(starts_word)].iter().map(|&label| Arc {
            label,
            next,
            weight,
            output: 0,
        }));
        for &(byte, next, cost) in &states[next as usize].edges {
            spelled.push(byte);
            self.span(states, starts_word, spelled, (next, weight + cost), arcs);
            spelled.pop();
        }
    }
}
