//! The best distinct word sequences of a lattice.

use rustc_hash::FxHashMap;

use super::wording::Wording;
use super::words::{Spelled, joined};
use super::{Alternative, WordLattice};
use crate::search::COST_PER_NAT;

/// `best` is the text of the best path, which comes first even if another ties with it.
pub(super) fn alternatives(
    lattice: &WordLattice,
    count: usize,
    wording: &Wording,
    best: &str,
) -> Vec<Alternative> {
    let mut alternatives = Vec::<Alternative>::new();
    // Some will turn out to be the same once they are in the user's spelling.
    for (cost, words) in best_sequences(lattice, 2 * count) {
        let spelled = |&word: &u32| Spelled {
            text: lattice.words[word as usize].clone(),
            frames: u32::MAX..u32::MAX,
            ..Spelled::default()
        };
        let (written, _) = wording.written(words.iter().map(spelled).collect(), 0);
        let text = joined(written.iter().map(|word| &word.text[..]));
        if alternatives.iter().all(|other| other.text != text) {
            alternatives.push(Alternative {
                text,
                score: (-cost as f32 / COST_PER_NAT * 1e3).round() / 1e3,
            });
        }
    }
    let score = alternatives.first().map_or(0.0, |first| first.score);
    alternatives.retain(|other| other.text != best);
    alternatives.insert(0, Alternative { text: best.into(), score });
    alternatives.truncate(count);
    alternatives
}

/// Each with the cost of its best path. A sequence that is not among the best at some state cannot
/// begin one of the best at the end, so each state keeps only `count`.
pub(super) fn best_sequences(lattice: &WordLattice, count: usize) -> Vec<(i64, Vec<u32>)> {
    // A trie: each sequence is the one before it and a word. 0 is the empty one.
    let (mut sequences, mut numbers) = (vec![(0, 0)], FxHashMap::default());
    let mut arrivals: Vec<Vec<(i64, u32)>> = vec![Vec::new(); lattice.states as usize];
    arrivals[0].push((0, 0));
    let best_distinct = |arrivals: &mut Vec<(i64, u32)>| {
        let mut best = std::mem::take(arrivals);
        best.sort_unstable_by_key(|&(cost, sequence)| (sequence, cost));
        best.dedup_by_key(|arrival| arrival.1);
        best.sort_unstable();
        best.truncate(count);
        best
    };
    for arcs in lattice.arcs.chunk_by(|a, b| a.from == b.from) {
        for (cost, before) in best_distinct(&mut arrivals[arcs[0].from as usize]) {
            for arc in arcs {
                let sequence = match arc.word {
                    0 => before,
                    word => *numbers.entry((before, word)).or_insert_with(|| {
                        sequences.push((before, word));
                        sequences.len() as u32 - 1
                    }),
                };
                arrivals[arc.to as usize]
                    .push((cost + i64::from(arc.weight + arc.acoustic), sequence));
            }
        }
    }
    let words_of = |(cost, mut sequence): (i64, u32)| {
        let mut words = Vec::new();
        while sequence != 0 {
            words.push(sequences[sequence as usize].1);
            sequence = sequences[sequence as usize].0;
        }
        words.reverse();
        (cost, words)
    };
    best_distinct(&mut arrivals[lattice.states as usize - 1]).into_iter().map(words_of).collect()
}
