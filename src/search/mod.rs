//! Token passing over a weighted graph. The CUDA twin is `kernels/search.cu`.
//!
//! The search advances in **rounds**. A frame is one round that consumes a label, and then one for
//! each rank of epsilon arcs that the tokens can follow. Every round is the same:
//!
//! 1. Each token proposes its moves, as candidates.
//! 2. Candidates outside the beam are dropped, and all but the best `max_candidates`.
//! 3. Of the candidates with one key, the best becomes a token. The best `max_active` tokens stay.
//! 4. Their candidates within the lattice beam become links of the lattice.
//!
//! Costs are integers, and "best" is by a total order that does not depend on the order of work.
//! So the reference decoder, the CPU and the GPU agree exactly.

#[cfg(test)]
pub(crate) mod cases;
mod cpu;
mod frontier;
pub(crate) mod graph;
mod history;
mod lattice;
pub(crate) mod ngrams;
mod phrases;
pub(crate) mod prefixes;
#[cfg(test)]
mod reference;
mod round;
mod shortlist;
mod space;
#[cfg(test)]
mod tests;
pub(crate) mod transducer;

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::support::ragged::Ragged;
use crate::support::units::ChannelId;
pub(crate) use cpu::CpuSearch;
pub(crate) use frontier::Frontier;
pub(crate) use graph::{Graph, Topology};
pub(crate) use history::History;
pub(crate) use lattice::{Kind, Lattice, Link, ROOT};
pub(crate) use phrases::{PhraseNode, PhraseTrie};
pub(crate) use round::Token;
pub(crate) use shortlist::{Score, Shortlist, attach_shortlists, select};
pub(crate) use space::{Base, Space};

/// A negative log-probability in units of `1 / COST_PER_NAT`. Lower is better.
pub(crate) type Cost = i32;

pub(crate) const COST_PER_NAT: f32 = 1024.0;
/// No weight or score is further from zero, so a token's cost plus a few of them cannot overflow.
pub(crate) const MAX_COST: Cost = 1 << 27;
/// As a lattice beam, this keeps only the best link into each node.
const BEST_ONLY: Cost = -1;

pub(crate) fn cost(nats: f32) -> Cost {
    ((nats * COST_PER_NAT).round_ties_even() as Cost).clamp(-MAX_COST, MAX_COST)
}

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Limits {
    pub beam: Cost,
    pub lattice_beam: Cost,
    pub max_active: u32,
    pub max_candidates: u32,
    /// The links that a channel may hold before it collects them. At most half may then be left.
    pub history: u32,
}

impl Limits {
    /// Beams are in nats.
    pub fn new(beam: f32, lattice_beam: f32, max_active: u32) -> Self {
        Self {
            beam: cost(beam),
            lattice_beam: if lattice_beam > 0.0 { cost(lattice_beam) } else { BEST_ONLY },
            max_active,
            max_candidates: (4 * max_active).max(256),
            history: (32 * max_active).max(8192),
        }
    }

    pub fn with_history_of_at_least(self, links: u32) -> Self {
        Self { history: self.history.max(links), ..self }
    }
}

/// One channel's part of a step.
#[derive(Clone)]
pub(crate) struct SearchLane {
    pub channel: ChannelId,
    /// The same throughout an utterance.
    pub space: Arc<Space>,
    /// Its rows of the batch's scores, provisional ones too.
    pub rows: Range<usize>,
    pub chunks: Vec<Chunk>,
    /// Whether each of its outcomes gets [`Outcome::shortlists`].
    pub wants_shortlists: bool,
}

#[derive(Clone)]
pub(crate) struct Chunk {
    /// The rows of the batch's scores that advance the search.
    pub rows: Range<usize>,
    pub phrases: Option<Arc<PhraseTrie>>,
    pub then: Then,
}

impl Chunk {
    pub fn has_phrases(&self, phrases: &Option<Arc<PhraseTrie>>) -> bool {
        is_same_list(self.phrases.as_ref(), phrases.as_ref())
    }
}

/// Lists of phrases are told apart by their address, since tokens point into them.
pub(crate) fn is_same_list<T>(a: Option<&Arc<T>>, b: Option<&Arc<T>>) -> bool {
    a.map(Arc::as_ptr) == b.map(Arc::as_ptr)
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Then {
    /// The utterance goes on.
    Wait,
    /// It goes on, and a throw-away copy of the search runs on to this row for a partial.
    Peek { end_row: usize },
    /// It ends: final weights apply, all of the lattice settles, and the search starts afresh.
    Finish,
}

/// What one chunk gave.
#[derive(Debug, Default)]
pub(crate) struct Outcome {
    /// The next part of the utterance's lattice. Every path that is still alive runs through it.
    pub settled: Lattice,
    /// After [`Then::Peek`], the best path from there on.
    pub tentative: Lattice,
    pub counts: Counts,
    /// The shortlists of its committed frames, if its lane asks for them.
    pub shortlists: Option<Ragged<Score>>,
}

/// What the search met in a chunk's committed frames.
#[derive(Debug, Clone, Copy, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Counts {
    /// Rounds that had more than `max_active` tokens.
    pub crowded_rounds: u32,
    /// Times that the history was full, so that alternatives and the worst tokens were dropped.
    pub history_overflows: u32,
    /// Frames that no token could consume, and which were skipped.
    pub dead_frames: u32,
    /// 1 if the utterance ended with no token in a final state, so that any state had to do.
    pub unfinished: u32,
    /// 1 if the best label of some frame of the utterance so far has letters.
    pub heard_speech: u32,
}
