//! A channel's saved search state, in a form that both back ends can load.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::history::History;
use super::prefixes::OUTSIDE;
use super::round::Token;
use super::space::Key;
use super::{Base, Cost, PhraseTrie, ROOT, Space};
use crate::support::sealed;

/// The active tokens and their history. There are no tokens between utterances.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Frontier {
    #[serde(with = "sealed::plain")]
    pub tokens: Vec<Token>,
    pub history: History,
    pub frames: u32,
    pub heard_speech: bool,
    /// The phrases that the tokens' keys refer to.
    #[serde(skip)]
    pub phrases: Option<Arc<PhraseTrie>>,
}

impl Frontier {
    /// Whether it is no larger than the space's limits allow.
    pub fn fits(&self, Space { limits, .. }: &Space) -> bool {
        self.tokens.len() <= limits.max_active as usize
            && self.history.links.len() <= limits.history as usize / 2
    }

    /// Whether every index is in bounds, and no cost can overflow. The kernels check none of that.
    pub fn is_valid(&self, space: &Space) -> bool {
        let mut keys: Vec<_> = self.tokens.iter().map(|token| token.key).collect();
        keys.sort_unstable();
        keys.is_sorted_by(|a, b| a < b) && self.has_valid_paths(space)
    }

    pub(super) fn has_valid_paths(&self, space: &Space) -> bool {
        let links = &self.history.links;
        let is_token = |&Token { key, cost, node }: &Token| {
            self.can_hold(space, key, cost)
                && (node == ROOT || links.get(node as usize).is_some_and(|link| link.to == node))
        };
        self.tokens.iter().all(is_token)
            && self.history.is_valid(space.letters.len())
            && links.last().is_none_or(|last| last.frames == self.frames)
    }

    pub(super) fn can_hold(&self, space: &Space, key: Key, cost: Cost) -> bool {
        let (states, contexts) = match &space.base {
            Base::Graph(graph) => (graph.final_weights.len(), 1),
            Base::Ngrams(model) => (model.tables.prefixes.len(), model.tables.backoffs.len()),
        };
        let phrases = self.phrases.as_ref().map_or(OUTSIDE as usize + 1, |trie| trie.nodes.len());
        (key.state as usize) < states
            && (key.context as usize) < contexts
            && (key.phrase as usize) < phrases
            && (key.label as usize) < space.letters.len()
            && (0..=super::MAX_COST).contains(&cost)
    }
}
