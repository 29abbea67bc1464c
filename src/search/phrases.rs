//! A channel's boosted phrases, as an automaton. The CUDA twin is in `kernels/words.cuh`.
//!
//! A bonus is advanced while a phrase is being spelled, which keeps the token in the beam. It is
//! taken back if the spelling goes astray, and earned when the phrase's last word ends.

use bytemuck::{Pod, Zeroable};

use super::Cost;
use super::prefixes::{BOUNDARY, Letters, OUTSIDE, Prefixes};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct PhraseNode {
    /// Where to try the next letters if they lead nowhere from here: the longest run of the last
    /// words that is also a prefix.
    fallback: u32,
    /// Where the end of a word leads.
    after_word: u32,
    advanced: Cost,
    /// If the word ends here.
    earned: Cost,
}

pub(crate) struct PhraseTrie {
    pub hashes: Vec<u64>,
    /// For each slot of `hashes`.
    pub nodes: Vec<PhraseNode>,
    /// No step weighs less.
    pub least_weight: Cost,
}

impl PhraseTrie {
    /// Each phrase is words with single spaces between them, and its whole bonus. No more than
    /// `most_advanced` is paid ahead, so that taking it back cannot push the right path out of
    /// the beam.
    pub fn new(phrases: &[(&str, Cost)], most_advanced: Cost) -> Self {
        let hashes = Prefixes::build(phrases.iter().map(|phrase| phrase.0));
        let trie = Prefixes(&hashes);
        let mut bonuses = vec![0; hashes.len()];
        for &(spelling, bonus) in phrases {
            let end = trie.find(spelling).expect("a phrase is not empty") as usize;
            bonuses[end] = bonus.max(bonuses[end]);
        }

        let outside =
            PhraseNode { fallback: OUTSIDE, after_word: BOUNDARY, advanced: 0, earned: 0 };
        let mut nodes = vec![outside; hashes.len()];
        for &(spelling, bonus) in phrases {
            // What shorter phrases have earned on the way.
            let mut earned = 0;
            // The nodes of the prefix's ends that begin with a later word, the longest first.
            let mut suffixes: Vec<u32> = Vec::new();
            for ((len, index), byte) in (1..).zip(trie.nodes_along(spelling)).zip(spelling.bytes())
            {
                let node = &mut nodes[index];
                let share = (i64::from(bonus) * len as i64 / spelling.len() as i64) as Cost;
                node.advanced = node.advanced.max((share - earned).min(most_advanced));
                suffixes.retain_mut(|own| trie.after(*own, byte).map(|next| *own = next).is_some());
                if !spelling.is_char_boundary(len) {
                    continue;
                }
                if byte == b' ' {
                    node.after_word = index as u32;
                    node.fallback = suffixes.first().copied().unwrap_or(BOUNDARY);
                    suffixes.push(BOUNDARY);
                    continue;
                }
                let mut ends = [index as u32].into_iter().chain(suffixes.iter().copied());
                node.after_word = ends.find_map(|end| trie.after(end, b' ')).unwrap_or(BOUNDARY);
                node.fallback = suffixes.first().copied().unwrap_or(OUTSIDE);
                let within = suffixes.iter().map(|&suffix| bonuses[suffix as usize]);
                node.earned = within.fold((bonuses[index] - earned).max(0), Cost::max);
                if spelling[len..].starts_with(' ') {
                    earned += node.earned;
                }
            }
        }
        let most = |of: fn(&PhraseNode) -> Cost| nodes.iter().map(of).max().unwrap_or(0);
        let least_weight = -most(|node| node.advanced) - most(|node| node.earned - node.advanced);
        Self { hashes, nodes, least_weight }
    }

    /// The next node, and the weight of the step.
    #[inline]
    pub(super) fn step(&self, mut node: u32, letters: &Letters) -> (u32, Cost) {
        let here = self.nodes[node as usize];
        let mut weight = here.advanced;
        if letters.starts_word != 0 {
            (node, weight) = (here.after_word, weight - here.earned);
        }
        while letters.len > 0 && node != OUTSIDE {
            if let Some(next) = Prefixes(&self.hashes).step(node, letters) {
                node = next;
                break;
            }
            node = self.nodes[node as usize].fallback;
        }
        (node, weight - self.nodes[node as usize].advanced)
    }

    /// The weight of leaving the automaton, as if the word ended.
    pub(super) fn leave(&self, node: u32) -> Cost {
        let PhraseNode { advanced, earned, .. } = self.nodes[node as usize];
        advanced - earned
    }
}
