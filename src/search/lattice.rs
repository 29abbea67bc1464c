//! The paths that the search kept.

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::{Cost, MAX_COST};
use crate::support::sealed;

/// The node that a lattice starts from.
pub(crate) const ROOT: u32 = u32::MAX;

/// What a link does with a frame. This is not an enum, so that links can be copied from a device as
/// bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Kind(u16);

impl Kind {
    /// Consumes no frame. A token stayed as it was while others followed epsilon arcs to its key.
    pub const STAY: Self = Self(0);
    /// Consumes no frame. The link is an epsilon arc or a final weight.
    pub const EPSILON: Self = Self(1);
    pub const BLANK: Self = Self(2);
    /// The previous piece continues through this frame.
    pub const REPEAT: Self = Self(3);
    pub const PIECE: Self = Self(4);
    /// Consumes no frame. A transducer emitted a piece at the frame that was consumed last.
    pub const EMITTED: Self = Self(5);

    pub fn consumes_frame(self) -> bool {
        (Self::BLANK..=Self::PIECE).contains(&self)
    }

    pub fn begins_piece(self) -> bool {
        self >= Self::PIECE
    }
}

/// An edge of the lattice. A node is named by the index of the best link into it.
#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Link {
    pub from: u32,
    pub to: u32,
    /// The number of the utterance's frames that have been consumed at the end of this link.
    pub frames: u32,
    pub label: u16,
    pub kind: Kind,
    pub output: u32,
    pub weight: Cost,
    /// The label's cost relative to the frame's best label.
    pub acoustic: Cost,
    /// How much more the best path through this link costs than the best path to `to`. Kaldi calls
    /// this the extra cost.
    pub slack: Cost,
}

/// Every path runs from [`ROOT`] to one end node. All links into a node come before any link out
/// of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Lattice {
    #[serde(with = "sealed::plain")]
    pub links: Vec<Link>,
}

/// Whether links from a snapshot are in order, and refer only to nodes and labels that exist.
pub(super) fn are_valid(links: &[Link], labels: usize) -> bool {
    let is_node = |node: u32| links.get(node as usize).is_some_and(|link| link.to == node);
    let is_link = |(link, index): (&Link, u32)| {
        (link.from == ROOT || (link.from < index && is_node(link.from)))
            && is_node(link.to)
            && usize::from(link.label) < labels
            && link.kind <= Kind::EMITTED
            && link.frames >= (link.kind >= Kind::BLANK).into()
            && (0..=MAX_COST).contains(&link.slack)
            && [link.weight, link.acoustic]
                .iter()
                .all(|cost| cost.unsigned_abs() <= 4 * MAX_COST as u32)
    };
    links.iter().zip(0..).all(is_link)
        && links.is_sorted_by(|a, b| b.frames.checked_sub(a.frames).is_some_and(|step| step <= 1))
}

impl Lattice {
    pub fn is_valid(&self, labels: usize) -> bool {
        are_valid(&self.links, labels)
    }

    pub fn end(&self) -> u32 {
        self.links.last().map_or(ROOT, |link| link.to)
    }

    /// Appends the lattice that `links` form, joining its root to this lattice's end node.
    pub fn append(&mut self, links: impl IntoIterator<Item = Link>) {
        let (end, offset) = (self.end(), self.links.len() as u32);
        self.links.extend(links.into_iter().map(|link| Link {
            from: if link.from == ROOT { end } else { link.from + offset },
            to: link.to + offset,
            ..link
        }));
    }

    /// Appends to `path` the `wanted` links of the best path, starting at its node `from`.
    pub fn extend_with_best_path(
        &self,
        from: u32,
        wanted: impl Fn(&Link) -> bool,
        path: &mut Vec<Link>,
    ) {
        let (start, link) =
            (path.len(), |node: u32| self.links.get(node as usize).filter(|_| node != from));
        path.extend(
            std::iter::successors(link(self.end()), |last| link(last.from))
                .filter(|link| wanted(link)),
        );
        path[start..].reverse();
    }

    #[cfg(test)]
    pub fn best_path(&self) -> Vec<Link> {
        let mut path = Vec::new();
        self.extend_with_best_path(ROOT, |_| true, &mut path);
        path
    }

    /// Cuts the lattice at a node of its best path, and returns the part before it. Paths that go
    /// round the node are lost.
    pub fn split_off_before(&mut self, node: u32) -> Self {
        let mut leads_to_node = vec![false; self.links.len()];
        leads_to_node[node as usize] = true;
        for link in self.links.iter().rev() {
            if leads_to_node[link.to as usize] && link.from != ROOT {
                leads_to_node[link.from as usize] = true;
            }
        }
        let before = self.reachable_from(ROOT, |link| leads_to_node[link.to as usize]);
        *self = self.reachable_from(node, |_| true);
        before
    }

    fn reachable_from(&self, root: u32, allowed: impl Fn(&Link) -> bool) -> Self {
        let mut names: Vec<Option<u32>> = vec![None; self.links.len()];
        let mut links = Vec::new();
        for (index, link) in self.links.iter().enumerate() {
            let from = if link.from == root {
                Some(ROOT)
            } else {
                *names.get(link.from as usize).unwrap_or(&None)
            };
            if let Some(from) = from.filter(|_| allowed(link)) {
                // If a node's best link is lost, the node takes the index of another of its links.
                let name = &mut names[link.to as usize];
                if name.is_none() || link.to as usize == index {
                    *name = Some(links.len() as u32);
                }
                links.push(Link { from, ..*link });
            }
        }
        for link in &mut links {
            link.to = names[link.to as usize].expect("each kept link named its node");
        }
        Self { links }
    }
}
