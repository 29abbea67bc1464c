//! A trie of spellings that a token crosses a whole piece at a time. The CUDA twin is in
//! `kernels/words.cuh`.
//!
//! A node is the slot of its prefix's hash in an open-addressed table. The hash is a polynomial,
//! so a piece's letters are appended to it in one step, and every way to cut a word into pieces
//! arrives at the same node. Compiled language models store these hashes.

use bytemuck::{Pod, Zeroable};

/// The node between words, where nothing is spelled.
pub(crate) const BOUNDARY: u32 = 0;
/// The node for a word that has left the trie because no spelling matches it.
pub(crate) const OUTSIDE: u32 = 1;

const BASE: u64 = 0x9E37_79B9_7F4A_7C15;
/// The hash of the empty prefix.
const SEED: u64 = 0x2545_F491_4F6C_DD1D;
pub(crate) const FREE: u64 = 0;

/// A piece's spelling, as the change that appending it makes to a prefix's hash.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Letters {
    multiplier: u64,
    addend: u64,
    /// The length of the spelling in bytes.
    pub len: u32,
    pub starts_word: u32,
}

impl Letters {
    pub fn new(text: &str, starts_word: bool) -> Self {
        let (mut multiplier, mut addend) = (1_u64, 0);
        for byte in text.bytes() {
            (multiplier, addend) = (multiplier.wrapping_mul(BASE), with_byte(addend, byte));
        }
        Self { multiplier, addend, len: text.len() as u32, starts_word: starts_word.into() }
    }
}

fn with_byte(hash: u64, byte: u8) -> u64 {
    hash.wrapping_mul(BASE).wrapping_add(byte.into())
}

/// Returns the slot at which probing for `key` starts, in a table of `len` slots.
#[inline]
pub(crate) fn home_slot(key: u64, len: usize) -> usize {
    (((key.wrapping_mul(BASE) >> 32) * len as u64) >> 32) as usize
}

/// The hash of each node. Some slots are [`FREE`].
#[derive(Clone, Copy)]
pub(crate) struct Prefixes<'a>(pub &'a [u64]);

impl Prefixes<'_> {
    /// Builds the table of every prefix of `spellings`.
    pub fn build<'s>(spellings: impl Iterator<Item = &'s str>) -> Vec<u64> {
        let mut hashes: Vec<u64> = spellings.flat_map(hashes_along).collect();
        hashes.sort_unstable();
        hashes.dedup();
        let mut table = vec![FREE; 2 * hashes.len() + 4];
        table[..2].copy_from_slice(&[SEED, !SEED]);
        for hash in hashes {
            let slot = Prefixes(&table).slot(hash);
            table[slot] = hash;
        }
        table
    }

    #[inline]
    pub fn step(self, node: u32, letters: &Letters) -> Option<u32> {
        self.node(
            self.0[node as usize].wrapping_mul(letters.multiplier).wrapping_add(letters.addend),
        )
    }

    pub fn after(self, node: u32, byte: u8) -> Option<u32> {
        self.node(with_byte(self.0[node as usize], byte))
    }

    pub fn find(self, prefix: &str) -> Option<u32> {
        self.node(hashes_along(prefix).last()?)
    }

    /// Returns the node after each byte of `spelling`, which must be in the trie.
    pub fn nodes_along(self, spelling: &str) -> impl Iterator<Item = usize> {
        hashes_along(spelling).map(move |hash| self.slot(hash))
    }

    #[inline]
    fn node(self, hash: u64) -> Option<u32> {
        let slot = self.slot(hash);
        (self.0[slot] != FREE).then_some(slot as u32)
    }

    #[inline]
    fn slot(self, hash: u64) -> usize {
        let mut slot = home_slot(hash, self.0.len());
        while self.0[slot] != hash && self.0[slot] != FREE {
            slot = if slot + 1 == self.0.len() { 0 } else { slot + 1 };
        }
        slot
    }
}

fn hashes_along(spelling: &str) -> impl Iterator<Item = u64> {
    spelling.bytes().scan(SEED, |hash, byte| {
        *hash = with_byte(*hash, byte);
        Some(*hash)
    })
}
