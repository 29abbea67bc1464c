//! Compiles a list of n-grams into the tables that the search reads.

use rustc_hash::FxHashMap;

use super::arpa::ArpaEntry;
use crate::resources::fold;
use crate::search::Cost;
use crate::search::ngrams::*;
use crate::search::prefixes::Prefixes;

/// The id of `<s>`.
const START_WORD: u32 = 1;
/// A longer word is never spoken, so it gets no spelling.
const LONGEST_WORD_BYTES: usize = 100;
/// The node of the empty n-gram.
const EMPTY: u32 = 0;
/// The cost of an n-gram that is listed only as the start of a longer one, as pruning can leave it.
const UNLISTED: Cost = Cost::MAX;

/// The fields of [`NgramTables`].
pub(super) struct CompiledTables {
    pub hashes: Vec<u64>,
    pub prefixes: Vec<Prefix>,
    pub ngrams: Vec<Ngram>,
    pub backoffs: Vec<Backoff>,
}

/// An n-gram, stored as the node of its history and its last word.
#[derive(Clone, Copy, Default)]
struct Node {
    parent: u32,
    word: u32,
    cost: Cost,
    backoff: Cost,
    /// The longest shorter n-gram that this one ends in.
    suffix: u32,
    context: u32,
    order: u8,
    has_children: bool,
}

pub(super) struct NgramCompiler {
    /// The id of each word, as the file writes it.
    words: FxHashMap<String, u32>,
    /// The id of each folded spelling. Words that differ only in case or punctuation share an id,
    /// and get the best of their costs.
    spellings: FxHashMap<String, u32>,
    nodes: Vec<Node>,
    children: FxHashMap<(u32, u32), u32>,
}

impl NgramCompiler {
    pub fn new() -> Self {
        Self {
            words: FxHashMap::default(),
            spellings: FxHashMap::default(),
            nodes: vec![Node::default()],
            children: FxHashMap::default(),
        }
    }

    pub fn add(&mut self, ArpaEntry { words, cost, backoff }: ArpaEntry) -> Result<(), String> {
        if let [word] = words {
            self.declare(word);
        }
        let mut node = EMPTY;
        for word in words {
            let id = self
                .words
                .get(*word)
                .ok_or_else(|| format!("`{}` is not among the 1-grams", word.escape_debug()))?;
            node = self.child(node, *id);
        }
        let node = &mut self.nodes[node as usize];
        if cost < node.cost {
            (node.cost, node.backoff) = (cost, backoff);
        }
        Ok(())
    }

    fn declare(&mut self, word: &str) {
        let (fresh, spelling) = (self.words.len() as u32 + 2, fold(word));
        let is_mark = word.starts_with(['<', '[', '+']) && word.ends_with(['>', ']', '+']);
        let id = match &word.to_ascii_lowercase()[..] {
            "<s>" => START_WORD,
            "</s>" => END_WORD,
            _ if is_mark || !(1..=LONGEST_WORD_BYTES).contains(&spelling.len()) => fresh,
            _ => *self.spellings.entry(spelling).or_insert(fresh),
        };
        self.words.entry(word.into()).or_insert(id);
    }

    fn child(&mut self, parent: u32, word: u32) -> u32 {
        *self.children.entry((parent, word)).or_insert_with(|| {
            self.nodes[parent as usize].has_children = true;
            let order = self.nodes[parent as usize].order + 1;
            self.nodes.push(Node { parent, word, cost: UNLISTED, order, ..Node::default() });
            self.nodes.len() as u32 - 1
        })
    }

    pub fn finish(mut self) -> CompiledTables {
        let highest_order = self.nodes.iter().map(|node| node.order).max().unwrap_or(0);
        let mut backoffs = vec![Backoff::default(); 2];
        for order in 1..=highest_order {
            for index in 0..self.nodes.len() {
                if self.nodes[index].order == order {
                    self.nodes[index] =
                        self.linked(self.nodes[index], order == highest_order, &mut backoffs);
                }
            }
        }
        let mut ngrams = vec![
            Ngram { context: 0, word: NO_WORD, cost: 0, next: 0 };
            self.nodes.len() * 5 / 3 + 1
        ];
        for node in &self.nodes[1..] {
            let context = self.nodes[node.parent as usize].context;
            let slot = ngram_slot(&ngrams, context, node.word);
            ngrams[slot] = Ngram { context, word: node.word, cost: node.cost, next: node.context };
        }
        let (hashes, prefixes) = self.lexicon();
        CompiledTables { hashes, prefixes, ngrams, backoffs }
    }

    /// Finds a node's suffix and context, once all shorter n-grams have theirs. An n-gram that
    /// predicts nothing shares its suffix's context, so that more tokens recombine.
    fn linked(&self, mut node: Node, is_highest_order: bool, backoffs: &mut Vec<Backoff>) -> Node {
        let (mut history, mut backed_off) = (node.parent, 0);
        while history != EMPTY && node.suffix == EMPTY {
            backed_off += self.nodes[history as usize].backoff;
            history = self.nodes[history as usize].suffix;
            node.suffix = self.children.get(&(history, node.word)).copied().unwrap_or(EMPTY);
        }
        let suffix = self.nodes[node.suffix as usize];
        if node.cost == UNLISTED {
            node.cost = (backed_off + suffix.cost).clamp(0, MAX_WORD_COST);
        }
        let backoff = Backoff {
            context: suffix.context,
            cost: if is_highest_order { 0 } else { node.backoff },
        };
        node.context = if (node.order, node.word) == (1, START_WORD) {
            backoffs[START_CONTEXT as usize] = backoff;
            START_CONTEXT
        } else if node.has_children || backoff.cost != 0 {
            backoffs.push(backoff);
            backoffs.len() as u32 - 1
        } else {
            suffix.context
        };
        node
    }

    fn lexicon(&self) -> (Vec<u64>, Vec<Prefix>) {
        let hashes = Prefixes::build(self.spellings.keys().map(String::as_str));
        let mut prefixes =
            vec![Prefix { word: NO_WORD, lookahead: MAX_WORD_COST as u16, len: 0 }; hashes.len()];
        for (spelling, &word) in &self.spellings {
            let cost = self.nodes[self.children[&(EMPTY, word)] as usize].cost as u16;
            for (node, len) in Prefixes(&hashes).nodes_along(spelling).zip(1..) {
                let prefix = &mut prefixes[node];
                (prefix.lookahead, prefix.len) = (prefix.lookahead.min(cost), len);
                if usize::from(len) == spelling.len() {
                    prefix.word = word;
                }
            }
        }
        (hashes, prefixes)
    }
}
