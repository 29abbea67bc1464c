//! A word n-gram model with an open vocabulary, queried as words are spelled. The CUDA twin is in
//! `kernels/words.cuh`.
//!
//! Within a word, a token has paid for the likeliest word that it may become. The next word's first
//! piece settles the difference. A token that leaves the trie pays for an unknown word instead, and
//! then for each letter.

use bytemuck::{Pod, Zeroable};

use super::prefixes::{BOUNDARY, Letters, OUTSIDE, Prefixes, home_slot};
use super::{COST_PER_NAT, Cost};
use crate::support::mapped::Tensor;

pub(crate) const NO_WORD: u32 = u32::MAX;
/// The context of no words, which all others back off to in the end.
pub(crate) const NO_CONTEXT: u32 = 0;
/// The context at the start of an utterance, and nowhere else.
pub(crate) const START_CONTEXT: u32 = 1;
/// `</s>`
pub(crate) const END_WORD: u32 = 0;
/// ARPA files write "never" as -99. This is rare enough.
pub(crate) const MOST_WORD_COST: Cost = 25 * COST_PER_NAT as Cost;

/// What a node of the trie stands for.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Prefix {
    /// The word that it spells, or [`NO_WORD`].
    pub word: u32,
    /// The least unigram cost of a word that begins with it.
    pub lookahead: u16,
    pub len: u16,
}

/// A slot of an open-addressed table. Those with [`NO_WORD`] are free.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Ngram {
    pub context: u32,
    pub word: u32,
    pub cost: Cost,
    /// The longest context that the n-gram ends in.
    pub next: u32,
}

/// Where a context backs off to, which always has a lower number.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Backoff {
    pub context: u32,
    pub cost: Cost,
}

pub(crate) struct NgramTables {
    pub hashes: Tensor<u64>,
    /// For each slot of `hashes`.
    pub prefixes: Tensor<Prefix>,
    pub ngrams: Tensor<Ngram>,
    /// For each context.
    pub backoffs: Tensor<Backoff>,
}

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct NgramWeights {
    /// Of the model's costs, in 256ths.
    pub scale: i32,
    pub word_bonus: Cost,
    pub unknown_word: Cost,
    pub unknown_letter: Cost,
}

pub(crate) struct Ngrams {
    pub tables: NgramTables,
    pub weights: NgramWeights,
}

/// The slot that holds an n-gram, or the free one where it belongs.
#[inline]
pub(crate) fn ngram_slot(table: &[Ngram], context: u32, word: u32) -> usize {
    let mut slot = home_slot(u64::from(context) << 32 | u64::from(word), table.len());
    while table[slot].word != NO_WORD && (table[slot].context, table[slot].word) != (context, word)
    {
        slot = if slot + 1 == table.len() { 0 } else { slot + 1 };
    }
    slot
}

impl NgramTables {
    /// The cost of `word` with exact back-off, and the context after it. For a word that the model
    /// lacks, that is the cost of backing off all the way.
    pub fn query(&self, mut context: u32, word: u32) -> (Cost, u32) {
        let (ngrams, mut cost) = (&*self.ngrams, 0);
        loop {
            let found = (word != NO_WORD).then(|| ngrams[ngram_slot(ngrams, context, word)]);
            match found.filter(|ngram| ngram.word != NO_WORD) {
                Some(ngram) => return ((cost + ngram.cost).clamp(0, MOST_WORD_COST), ngram.next),
                None if context == NO_CONTEXT => return (cost.max(0), NO_CONTEXT),
                None => {
                    let backoff = self.backoffs[context as usize];
                    (context, cost) = (
                        backoff.context,
                        (cost + backoff.cost).clamp(-MOST_WORD_COST, MOST_WORD_COST),
                    );
                }
            }
        }
    }
}

/// A token's place in the model, and what it has cost to get there from the last.
#[derive(Clone, Copy)]
pub(super) struct WordPosition {
    pub node: u32,
    pub context: u32,
    pub weight: Cost,
}

impl Ngrams {
    /// No step weighs less.
    pub(super) fn least_weight(&self) -> Cost {
        -self.scaled(MOST_WORD_COST) - 2 * self.weights.word_bonus.abs()
    }

    #[inline]
    pub(super) fn step(&self, mut place: WordPosition, letters: &Letters) -> WordPosition {
        if letters.starts_word != 0 {
            place = self.end_word(place);
        }
        let WordPosition { node, weight, .. } = place;
        if letters.len == 0 || node == OUTSIDE {
            return WordPosition {
                weight: weight + letters.len as Cost * self.weights.unknown_letter,
                ..place
            };
        }
        match Prefixes(&self.tables.hashes).step(node, letters) {
            Some(next) => WordPosition {
                node: next,
                weight: weight + self.paid(next) - self.paid(node),
                ..place
            },
            None => self.settle(place, NO_WORD, letters.len),
        }
    }

    /// The weight of ending the utterance. Silence is free, so that it never turns into a word.
    pub(super) fn finish(&self, place: WordPosition) -> Cost {
        let WordPosition { context, weight, .. } = self.end_word(place);
        if context == START_CONTEXT {
            weight
        } else {
            weight + self.scaled(self.tables.query(context, END_WORD).0)
        }
    }

    fn end_word(&self, place: WordPosition) -> WordPosition {
        let settled = match place.node {
            BOUNDARY | OUTSIDE => place,
            node => self.settle(place, self.tables.prefixes[node as usize].word, 0),
        };
        WordPosition { node: BOUNDARY, ..settled }
    }

    /// Charges for `word`, or for an unknown one with `more_letters` than are spelled, less what is
    /// paid already.
    fn settle(
        &self,
        WordPosition { node, context, weight }: WordPosition,
        word: u32,
        more_letters: u32,
    ) -> WordPosition {
        let NgramWeights { word_bonus, unknown_word, unknown_letter, .. } = self.weights;
        let (cost, context) = self.tables.query(context, word);
        let mut weight = weight + self.scaled(cost) - word_bonus - self.paid(node);
        if word == NO_WORD {
            let letters = u32::from(self.tables.prefixes[node as usize].len) + more_letters;
            weight += unknown_word + letters as Cost * unknown_letter;
        }
        WordPosition { node: OUTSIDE, context, weight }
    }

    fn paid(&self, node: u32) -> Cost {
        match node {
            BOUNDARY => 0,
            _ => {
                self.scaled(self.tables.prefixes[node as usize].lookahead.into())
                    - self.weights.word_bonus
            }
        }
    }

    fn scaled(&self, cost: Cost) -> Cost {
        (cost * self.weights.scale) >> 8
    }
}
