//! The beams and capacities that bound the search.

use bytemuck::{Pod, Zeroable};

use super::{Cost, cost};

/// As a lattice beam, this keeps only the best link into each node.
pub(super) const BEST_ONLY: Cost = -1;

#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Limits {
    pub beam: Cost,
    pub lattice_beam: Cost,
    pub max_active: u32,
    pub max_candidates: u32,
    /// The number of links that a channel may hold before its history is pruned. At most half as
    /// many may be left afterwards.
    pub history: u32,
}

impl Limits {
    /// Both beams are in nats.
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
