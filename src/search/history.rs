//! A channel's links since the last node that all its paths share. The CUDA twin is
//! `kernels/history.cuh`.

use serde::{Deserialize, Serialize};

use super::round::Token;
use super::{Cost, Lattice, Link, ROOT, lattice};
use crate::support::sealed;

const UNREACHED: Cost = Cost::MAX / 2;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct History {
    #[serde(with = "sealed::plain")]
    pub links: Vec<Link>,
}

impl History {
    /// Whether links from a snapshot are as a search writes them. [`Self::collect`] relies on that to keep
    /// a node's best link with its others, and never to cut between them.
    pub fn is_valid(&self, labels: usize) -> bool {
        let is_beside_best = |link: &Link| {
            let best = &self.links[link.to as usize];
            best.slack == 0 && best.frames == link.frames
        };
        lattice::are_valid(&self.links, labels) && self.links.iter().all(is_beside_best)
    }

    /// Drops the links that are on no path within `beam` of a token's best path, and moves the part
    /// that all the remaining paths share to `settled`. The final lattice is the same no matter
    /// when this is called.
    pub fn collect(&mut self, tokens: &mut [Token], beam: Cost, settled: &mut Lattice) {
        let live = self.live_links(tokens, beam);
        let shared = match tokens {
            [_] => live.len(),
            _ => self.shared_prefix(&live),
        };

        let mut new_indices = vec![ROOT; self.links.len()];
        for (new_index, &index) in live.iter().enumerate() {
            new_indices[index] = new_index as u32;
        }
        let renumber = |node: u32, first: usize| match new_indices.get(node as usize) {
            Some(&new_index) if new_index as usize >= first => new_index - first as u32,
            _ => ROOT,
        };
        let renumbered = |index: usize, first: usize| {
            let link = self.links[index];
            Link { from: renumber(link.from, first), to: renumber(link.to, first), ..link }
        };
        settled.append(live[..shared].iter().map(|&index| renumbered(index, 0)));
        let rest: Vec<Link> =
            live[shared..].iter().map(|&index| renumbered(index, shared)).collect();
        self.links.clear();
        self.links.extend(rest);
        tokens.iter_mut().for_each(|token| token.node = renumber(token.node, shared));
    }

    /// Returns the indices of the links to keep, in rising order. Any token may yet turn out best,
    /// so each path is compared only with the best path to the same token.
    fn live_links(&self, tokens: &[Token], beam: Cost) -> Vec<usize> {
        // This holds, for each node, the least total slack on a path from it to a token.
        let mut extra = vec![UNREACHED; self.links.len()];
        for token in tokens.iter().filter(|token| token.node != ROOT) {
            extra[token.node as usize] = 0;
        }
        let mut live = Vec::new();
        for (index, link) in self.links.iter().enumerate().rev() {
            let total = extra[link.to as usize] + link.slack;
            let is_best = link.to as usize == index;
            if total <= beam || (is_best && total == 0) {
                live.push(index);
                if let Some(from) = extra.get_mut(link.from as usize) {
                    *from = total.min(*from);
                }
            }
        }
        live.reverse();
        live
    }

    /// Returns how many of `live` come before the latest frame whose links all leave one node.
    fn shared_prefix(&self, live: &[usize]) -> usize {
        let mut before = live.len();
        for frame in live.chunk_by(|&a, &b| self.links[a].frames == self.links[b].frames).rev() {
            before -= frame.len();
            let links = frame.iter().map(|&index| &self.links[index]);
            let mut sources = links.filter(|link| link.kind.consumes_frame()).map(|link| link.from);
            if sources.next().is_some_and(|first| sources.all(|from| from == first)) {
                return before;
            }
        }
        0
    }
}
