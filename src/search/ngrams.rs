//! A word n-gram model with an open vocabulary, queried as words are spelled. The CUDA twin is in
//! `kernels/words.cuh`.
//!
//! Within a word, a token has paid the cost of the likeliest word that it may become (unigram
//! look-ahead). The next word's first piece charges the difference from the true cost. A token that
//! leaves the trie pays for an unknown word instead, and then for each letter.

use bytemuck::{Pod, Zeroable};

use super::prefixes::{BOUNDARY, Letters, OUTSIDE, Prefixes, home_slot};
use super::{COST_PER_NAT, Cost};
use crate::support::mapped::Tensor;

pub(crate) const NO_WORD: u32 = u32::MAX;
/// The empty context, which all others back off to in the end.
pub(crate) const NO_CONTEXT: u32 = 0;
/// The context at the start of an utterance, and nowhere else.
pub(crate) const START_CONTEXT: u32 = 1;
/// The id of `</s>`.
pub(crate) const END_WORD: u32 = 0;
/// The cap on a word's cost. ARPA files write "never" as -99, but this cost is already high enough
/// to serve.
pub(crate) const MAX_WORD_COST: Cost = 25 * COST_PER_NAT as Cost;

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

/// A slot of an open-addressed table. A slot whose word is [`NO_WORD`] is free.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Ngram {
    pub context: u32,
    pub word: u32,
    pub cost: Cost,
    /// The longest context that the n-gram ends in.
    pub next: u32,
}

/// A context's back-off arc. It always leads to a context with a lower number.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Backoff {
    pub context: u32,
    pub cost: Cost,
}

pub(crate) struct NgramTables {
    pub hashes: Tensor<u64>,
    /// One entry for each slot of `hashes`.
    pub prefixes: Tensor<Prefix>,
    pub ngrams: Tensor<Ngram>,
    /// One entry for each context.
    pub backoffs: Tensor<Backoff>,
}

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct NgramWeights {
    /// The scale of the model's costs, in 256ths.
    pub scale: i32,
    pub word_bonus: Cost,
    pub unknown_word: Cost,
    pub unknown_letter: Cost,
}

pub(crate) struct Ngrams {
    pub tables: NgramTables,
    pub weights: NgramWeights,
}

/// Returns the slot that holds an n-gram, or the free slot where it belongs.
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
    /// Returns the cost of `word` with exact back-off, and the context after it. For a word that
    /// the model lacks, that is the cost of backing off all the way.
    pub fn query(&self, mut context: u32, word: u32) -> (Cost, u32) {
        let (ngrams, mut cost) = (&*self.ngrams, 0);
        loop {
            let found = (word != NO_WORD).then(|| ngrams[ngram_slot(ngrams, context, word)]);
            match found.filter(|ngram| ngram.word != NO_WORD) {
                Some(ngram) => return ((cost + ngram.cost).clamp(0, MAX_WORD_COST), ngram.next),
                None if context == NO_CONTEXT => return (cost.max(0), NO_CONTEXT),
                None => {
                    let backoff = self.backoffs[context as usize];
                    (context, cost) = (
                        backoff.context,
                        (cost + backoff.cost).clamp(-MAX_WORD_COST, MAX_WORD_COST),
                    );
                }
            }
        }
    }
}

/// A token's position in the model, and the weight of the step that led there.
#[derive(Clone, Copy)]
pub(super) struct WordPosition {
    pub node: u32,
    pub context: u32,
    pub weight: Cost,
}

impl Ngrams {
    /// Returns a lower bound on the weight of any step.
    pub(super) fn least_weight(&self) -> Cost {
        -self.scaled(MAX_WORD_COST) - 2 * self.weights.word_bonus.abs()
    }

    #[inline]
    pub(super) fn step(&self, mut position: WordPosition, letters: &Letters) -> WordPosition {
        if letters.starts_word != 0 {
            position = self.end_word(position);
        }
        let WordPosition { node, weight, .. } = position;
        if letters.len == 0 || node == OUTSIDE {
            return WordPosition {
                weight: weight + letters.len as Cost * self.weights.unknown_letter,
                ..position
            };
        }
        match Prefixes(&self.tables.hashes).step(node, letters) {
            Some(next) => WordPosition {
                node: next,
                weight: weight + self.paid(next) - self.paid(node),
                ..position
            },
            None => self.charge_word(position, NO_WORD, letters.len),
        }
    }

    /// Returns the weight of ending the utterance. Silence is free, so that it never turns into a
    /// word.
    pub(super) fn finish(&self, position: WordPosition) -> Cost {
        let WordPosition { context, weight, .. } = self.end_word(position);
        if context == START_CONTEXT {
            weight
        } else {
            weight + self.scaled(self.tables.query(context, END_WORD).0)
        }
    }

    fn end_word(&self, position: WordPosition) -> WordPosition {
        let charged = match position.node {
            BOUNDARY | OUTSIDE => position,
            node => self.charge_word(position, self.tables.prefixes[node as usize].word, 0),
        };
        WordPosition { node: BOUNDARY, ..charged }
    }

    /// Charges the cost of `word`, less the look-ahead that is already paid. An unknown word also
    /// pays for its letters so far and for `more_letters`.
    fn charge_word(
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

    /// Returns the look-ahead cost that a token at `node` has paid.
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
