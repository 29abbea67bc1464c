//! The moves that a token can make. The search sees graphs only through this. The CUDA twin is
//! `kernels/space.cuh`.

use super::graph::NOT_FINAL;
use super::{Cost, Graph, Kind, Topology};

/// Tokens with the same key have the same future, so only the best of them needs to go on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub state: u32,
    /// The last label, which CTC may repeat without a new piece. Always the blank in a graph that
    /// has its own topology.
    pub label: u32,
}

/// The order of the fields breaks ties.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Move {
    pub key: Key,
    pub kind: Kind,
    pub label: u32,
    pub output: u32,
    pub weight: Cost,
}

impl Move {
    /// To `key` at no cost.
    pub fn free(key: Key, kind: Kind) -> Self {
        Self { key, kind, label: 0, output: 0, weight: 0 }
    }
}

pub(crate) struct Space {
    pub graph: Graph,
    pub blank: u32,
}

impl Space {
    pub(super) fn start(&self) -> Key {
        Key { state: self.graph.start, label: self.blank }
    }

    /// No move that consumes a label weighs less.
    pub fn least_weight(&self) -> Cost {
        self.graph.least_weight
    }

    #[inline]
    pub(super) fn consume(&self, key: Key, label: u32, mut visit: impl FnMut(Move)) {
        let is_ctc = self.graph.topology == Topology::Ctc;
        let kind = match label {
            _ if label == self.blank => Kind::BLANK,
            _ if label == key.label => Kind::REPEAT,
            _ => Kind::PIECE,
        };
        if is_ctc && kind != Kind::PIECE {
            return visit(Move { label, ..Move::free(Key { label, ..key }, kind) });
        }
        for arc in self.graph.arcs_with(key.state, label) {
            let key = Key { state: arc.next, label: if is_ctc { label } else { self.blank } };
            visit(Move { key, kind, label, output: arc.output, weight: arc.weight });
        }
    }

    /// The round in which the key's epsilon arcs are followed, if it has any.
    pub(super) fn epsilon_rank(&self, key: Key) -> Option<u32> {
        (!self.graph.epsilon_arcs(key.state).is_empty())
            .then(|| self.graph.ranks[key.state as usize])
    }

    pub(super) fn epsilons(&self, key: Key) -> impl Iterator<Item = Move> {
        self.graph.epsilon_arcs(key.state).iter().map(move |arc| Move {
            output: arc.output,
            weight: arc.weight,
            ..Move::free(Key { state: arc.next, ..key }, Kind::EPSILON)
        })
    }

    /// The move out of the graph, if the utterance may end here. All such moves have one key.
    pub(super) fn finish(&self, key: Key) -> Option<Move> {
        let weight = self.graph.final_weights[key.state as usize];
        (weight != NOT_FINAL).then(|| Move { weight, ..Move::free(Key::default(), Kind::EPSILON) })
    }
}

impl Key {
    pub fn hash(&self) -> usize {
        let mixed = (u64::from(self.state) << 16 ^ u64::from(self.label))
            .wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (mixed >> 40) as usize
    }
}
