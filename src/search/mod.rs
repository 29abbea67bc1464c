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
mod costs;
mod cpu;
mod frontier;
pub(crate) mod graph;
mod history;
mod lane;
mod lattice;
mod limits;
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

pub(crate) use costs::{COST_PER_NAT, Cost, MAX_COST, cost};
pub(crate) use cpu::CpuSearch;
pub(crate) use frontier::Frontier;
pub(crate) use graph::{Graph, Topology};
pub(crate) use history::History;
pub(crate) use lane::{
    Chunk, Counts, Outcome, SearchLane, Then, attach_shortlists, is_same_list, select,
};
pub(crate) use lattice::{Kind, Lattice, Link, ROOT};
pub(crate) use limits::Limits;
pub(crate) use phrases::{PhraseNode, PhraseTrie};
pub(crate) use round::Token;
pub(crate) use shortlist::{Score, Shortlist};
pub(crate) use space::{Base, Space};
