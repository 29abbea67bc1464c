//! The moves that a token can make. The search sees graphs, language models and phrases only
//! through this. The CUDA twin is `kernels/space.cuh`.

use bytemuck::{Pod, Zeroable, cast_slice};

use super::graph::NOT_FINAL;
use super::ngrams::{Ngrams, START_CONTEXT, WordPosition};
use super::prefixes::{BOUNDARY, Letters, OUTSIDE};
use super::transducer::TransducerSettings;
use super::{Cost, Graph, Kind, Limits, PhraseTrie, Shortlist, Topology};

/// The graph or language model to search, with the beams and limits. Many channels share one.
pub(crate) struct Space {
    pub base: Base,
    /// The spelling of each label.
    pub letters: Vec<Letters>,
    pub shortlist: Shortlist,
    pub limits: Limits,
    /// This is `None` for a CTC model.
    pub transducer: Option<TransducerSettings>,
}

pub(crate) enum Base {
    Graph(Graph),
    Ngrams(Ngrams),
}

/// Tokens with the same key have the same future, so only the best of them needs to go on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Key {
    /// The graph's state. With a language model, it is the trie node of the current word.
    pub state: u32,
    /// The language model's context, which stands for the words before the current one.
    pub context: u32,
    pub phrase: u32,
    /// The last label, which CTC may repeat without starting a new piece. It is always the blank in
    /// a graph that has its own topology.
    pub label: u32,
}

/// One transition of a token to a new key. The order of the fields breaks ties between costs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Move {
    pub key: Key,
    pub kind: Kind,
    pub label: u16,
    pub output: u32,
    pub weight: Cost,
}

impl Move {
    /// Returns a move to `key` that costs nothing.
    pub fn free(key: Key, kind: Kind) -> Self {
        Self { key, kind, label: 0, output: 0, weight: 0 }
    }
}

impl Base {
    /// Returns a checksum of the tables that a token's key refers to.
    pub fn checksum(&self) -> u32 {
        let parts: [&[u8]; 2] = match self {
            Self::Graph(Graph { arcs, .. }) => {
                [cast_slice(arcs.offsets()), cast_slice(arcs.values())]
            }
            Self::Ngrams(Ngrams { tables, .. }) => {
                [cast_slice(&tables.hashes), cast_slice(&tables.ngrams)]
            }
        };
        let mut hasher = crc32fast::Hasher::new();
        parts.into_iter().for_each(|part| hasher.update(part));
        hasher.finalize()
    }
}

impl Space {
    pub fn blank(&self) -> u32 {
        self.shortlist.blank
    }

    pub fn transducer_settings(&self) -> TransducerSettings {
        self.transducer.expect("a transducer's spaces have rules")
    }

    /// Returns a lower bound on the weight of a move that consumes a label, ignoring phrases.
    pub fn least_weight(&self) -> Cost {
        match &self.base {
            Base::Graph(graph) => graph.least_weight,
            Base::Ngrams(model) => model.least_weight(),
        }
    }
}

/// A space with one channel's phrases.
#[derive(Clone, Copy)]
pub(super) struct SpaceView<'a> {
    pub space: &'a Space,
    pub phrases: Option<&'a PhraseTrie>,
}

impl SpaceView<'_> {
    pub fn start(&self) -> Key {
        let (state, context) = match &self.space.base {
            Base::Graph(graph) => (graph.start, 0),
            Base::Ngrams(_) => (BOUNDARY, START_CONTEXT),
        };
        Key { state, context, phrase: BOUNDARY, label: self.space.blank() }
    }

    pub fn least_weight(&self) -> Cost {
        self.space.least_weight() + self.phrases.map_or(0, |phrases| phrases.least_weight)
    }

    #[inline]
    pub fn consume(&self, key: Key, label: u32, mut visit: impl FnMut(Move)) {
        let kind = match label {
            _ if label == self.space.blank() => Kind::BLANK,
            _ if label == key.label => Kind::REPEAT,
            _ => Kind::PIECE,
        };
        let mut step = Move { label: label as u16, ..Move::free(key, kind) };
        if !matches!(&self.space.base, Base::Graph(graph) if graph.topology == Topology::Explicit) {
            step.key.label = label;
            if kind != Kind::PIECE {
                return visit(step);
            }
        }
        let letters = &self.space.letters[label as usize];
        if let Some(phrases) = self.phrases {
            (step.key.phrase, step.weight) = phrases.step(key.phrase, letters);
        }
        match &self.space.base {
            Base::Graph(graph) => {
                for arc in graph.arcs_with(key.state, label) {
                    let key = Key { state: arc.next, ..step.key };
                    visit(Move {
                        key,
                        output: arc.output,
                        weight: step.weight + arc.weight,
                        ..step
                    });
                }
            }
            Base::Ngrams(model) => {
                let WordPosition { node, context, weight } =
                    model.step(key.word_position(step.weight), letters);
                visit(Move { key: Key { state: node, context, ..step.key }, weight, ..step });
            }
        }
    }

    /// Returns the round in which the key's epsilon arcs are followed, if it has any.
    #[inline]
    pub fn epsilon_rank(&self, key: Key) -> Option<u32> {
        self.graph()?.epsilon_rank(key.state)
    }

    pub fn epsilons(&self, key: Key) -> impl Iterator<Item = Move> {
        self.graph().map_or(&[][..], |graph| graph.epsilon_arcs(key.state)).iter().map(move |arc| {
            Move {
                output: arc.output,
                weight: arc.weight,
                ..Move::free(Key { state: arc.next, ..key }, Kind::EPSILON)
            }
        })
    }

    /// Returns the move that leaves the phrases, which tokens make before the list is replaced.
    pub fn leave_phrases(&self, key: Key) -> Move {
        let weight = self.phrases.map_or(0, |phrases| phrases.leave(key.phrase));
        Move { weight, ..Move::free(Key { phrase: OUTSIDE, ..key }, Kind::EPSILON) }
    }

    /// Returns the move that ends the utterance, if it may end here. All such moves have the same
    /// key. If the best labels alone would spell something, a language model may not make the
    /// result empty.
    pub fn finish(&self, key: Key, heard_speech: bool) -> Option<Move> {
        let weight = match &self.space.base {
            Base::Graph(graph) => Some(graph.final_weights[key.state as usize])
                .filter(|&weight| weight != NOT_FINAL)?,
            Base::Ngrams(_)
                if heard_speech && (key.state, key.context) == (BOUNDARY, START_CONTEXT) =>
            {
                return None;
            }
            Base::Ngrams(model) => model.finish(key.word_position(0)),
        };
        Some(Move {
            weight: weight + self.leave_phrases(key).weight,
            ..Move::free(Key::default(), Kind::EPSILON)
        })
    }

    fn graph(&self) -> Option<&Graph> {
        match &self.space.base {
            Base::Graph(graph) => Some(graph),
            Base::Ngrams(_) => None,
        }
    }
}

impl Key {
    #[inline]
    pub fn hash(&self) -> usize {
        let low = (u64::from(self.state) << 16 ^ u64::from(self.label))
            .wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let high = (u64::from(self.context) << 24 ^ u64::from(self.phrase))
            .wrapping_mul(0x2545_F491_4F6C_DD1D);
        (low.wrapping_add(high) >> 40) as usize
    }

    fn word_position(&self, weight: Cost) -> WordPosition {
        WordPosition { node: self.state, context: self.context, weight }
    }
}
