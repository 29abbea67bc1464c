//! A channel's boosted phrases, as an automaton. The CUDA twin is in `kernels/words.cuh`.
//!
//! Part of a phrase's bonus is prepaid while the phrase is being spelled, which keeps the token in
//! the beam. That part is taken back if the spelling stops matching. The bonus is earned for good
//! when the phrase's last word ends.

use bytemuck::{Pod, Zeroable};

use super::Cost;
use super::prefixes::{BOUNDARY, Letters, OUTSIDE, Prefixes};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct PhraseNode {
    /// The node to try if the next letters lead nowhere from here, like a failure link in
    /// Aho-Corasick. It is the longest run of the last words that also begins a phrase.
    fallback: u32,
    /// The node that a token moves to if the word ends here.
    after_word: u32,
    /// The bonus that a token at this node has been given in advance.
    prepaid: Cost,
    /// The bonus that a token keeps if the word ends here.
    earned: Cost,
}

pub(crate) struct PhraseTrie {
    pub hashes: Vec<u64>,
    /// One node for each slot of `hashes`.
    pub nodes: Vec<PhraseNode>,
    /// A lower bound on the weight of any step.
    pub least_weight: Cost,
}

impl PhraseTrie {
    /// Each phrase is given as words with single spaces between them, and its whole bonus. No more
    /// than `most_prepaid` is paid in advance, so that taking it back cannot push the right path
    /// out of the beam.
    pub fn new(phrases: &[(&str, Cost)], most_prepaid: Cost) -> Self {
        let hashes = Prefixes::build(phrases.iter().map(|phrase| phrase.0));
        let trie = Prefixes(&hashes);
        let mut bonuses = vec![0; hashes.len()];
        for &(spelling, bonus) in phrases {
            let end = trie.find(spelling).expect("a phrase is not empty") as usize;
            bonuses[end] = bonus.max(bonuses[end]);
        }

        let outside = PhraseNode { fallback: OUTSIDE, after_word: BOUNDARY, prepaid: 0, earned: 0 };
        let mut nodes = vec![outside; hashes.len()];
        for &(spelling, bonus) in phrases {
            // This is the bonus that shorter phrases have already earned along this spelling.
            let mut earned = 0;
            // These are the nodes of the prefix's suffixes that start at a word, longest first.
            let mut suffixes: Vec<u32> = Vec::new();
            for ((len, index), byte) in (1..).zip(trie.nodes_along(spelling)).zip(spelling.bytes())
            {
                let node = &mut nodes[index];
                let share = (i64::from(bonus) * len as i64 / spelling.len() as i64) as Cost;
                node.prepaid = node.prepaid.max((share - earned).min(most_prepaid));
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
        let least_weight = -most(|node| node.prepaid) - most(|node| node.earned - node.prepaid);
        Self { hashes, nodes, least_weight }
    }

    /// Returns the next node, and the weight of the step.
    #[inline]
    pub(super) fn step(&self, mut node: u32, letters: &Letters) -> (u32, Cost) {
        let here = self.nodes[node as usize];
        let mut weight = here.prepaid;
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
        (node, weight - self.nodes[node as usize].prepaid)
    }

    /// Returns the weight of leaving the automaton, as if the word ended.
    pub(super) fn leave(&self, node: u32) -> Cost {
        let PhraseNode { prepaid, earned, .. } = self.nodes[node as usize];
        prepaid - earned
    }
}
