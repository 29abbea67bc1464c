//! The best distinct word sequences of a lattice.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::formatter::WordFormatter;
use super::words::{SpelledWord, joined};
use super::{Alternative, WordLattice};
use crate::search::COST_PER_NAT;

/// A sequence of words that reaches a state of the lattice, with its cost.
#[derive(Clone, Copy)]
struct SequenceToken {
    cost: i64,
    /// A hash that breaks ties, since the order of a lattice's arcs differs between devices.
    spelling: u64,
    sequence: u32,
}

type SequenceTokens = SmallVec<[SequenceToken; 2]>;

/// `best` is the text of the best path, which comes first even if another ties with it.
pub(super) fn alternatives(
    lattice: &WordLattice,
    count: usize,
    formatter: &WordFormatter,
    best: &str,
) -> Vec<Alternative> {
    let mut alternatives = Vec::<Alternative>::new();
    // Some will turn out to be the same once they are in the user's spelling.
    for (cost, words) in best_sequences(lattice, 2 * count) {
        let spelled = |&word: &u32| SpelledWord {
            text: lattice.words[word as usize].clone(),
            frames: u32::MAX..u32::MAX,
            ..SpelledWord::default()
        };
        let (written, _) = formatter.respell(words.iter().map(spelled).collect(), 0);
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

/// Returns the best word sequences, each with the cost of its best path. A sequence that is not
/// among the best at some state cannot begin one of the best at the end, so each state keeps only
/// `count`.
pub(super) fn best_sequences(lattice: &WordLattice, count: usize) -> Vec<(i64, Vec<u32>)> {
    // The sequences form a trie, in which each is a shorter sequence and one more word. Sequence 0
    // is empty.
    let (mut sequences, mut numbers) = (vec![(0, 0)], FxHashMap::default());
    let spellings = Vec::from_iter(lattice.words.iter().map(|word| FxBuildHasher.hash_one(word)));
    let mut tokens: Vec<SequenceTokens> = vec![SequenceTokens::new(); lattice.states as usize];
    tokens[0].push(SequenceToken { cost: 0, spelling: 0, sequence: 0 });
    let best_distinct = |tokens: &mut SequenceTokens| {
        let mut best = std::mem::take(tokens);
        if best.len() > 1 {
            best.sort_unstable_by_key(|token| (token.sequence, token.cost));
            best.dedup_by_key(|token| token.sequence);
            best.sort_unstable_by_key(|token| (token.cost, token.spelling));
            best.truncate(count);
        }
        best
    };
    for arcs in lattice.arcs.chunk_by(|a, b| a.from == b.from) {
        for before in best_distinct(&mut tokens[arcs[0].from as usize]) {
            for arc in arcs {
                let mut next = SequenceToken {
                    cost: before.cost + i64::from(arc.weight + arc.acoustic),
                    ..before
                };
                if arc.word != 0 {
                    next.spelling =
                        FxBuildHasher.hash_one((before.spelling, spellings[arc.word as usize]));
                    next.sequence =
                        *numbers.entry((before.sequence, arc.word)).or_insert_with_key(|&step| {
                            sequences.push(step);
                            sequences.len() as u32 - 1
                        });
                }
                tokens[arc.to as usize].push(next);
            }
        }
    }
    let words_of = |SequenceToken { cost, mut sequence, .. }| {
        let mut words = Vec::new();
        while sequence != 0 {
            words.push(sequences[sequence as usize].1);
            sequence = sequences[sequence as usize].0;
        }
        words.reverse();
        (cost, words)
    };
    best_distinct(&mut tokens[lattice.states as usize - 1]).into_iter().map(words_of).collect()
}
