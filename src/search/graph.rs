//! A weighted graph over the model's labels, with epsilon arcs and final weights.

use bytemuck::{Pod, Zeroable};

use super::Cost;
use crate::support::ragged::Ragged;

/// The label of an arc that consumes no frame.
pub(crate) const EPSILON: u32 = u32::MAX;
/// The final weight of a state that is not final.
pub(crate) const NOT_FINAL: Cost = Cost::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Arc {
    pub label: u32,
    pub next: u32,
    pub weight: Cost,
    /// The id of the word that the arc outputs, or 0 for none.
    pub output: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(u32)]
pub(crate) enum Topology {
    /// An arc consumes a whole piece. The search itself handles CTC's blanks and repeats.
    Ctc,
    /// An arc consumes one frame. The graph has its own arcs for blanks and repeats.
    Explicit,
}

/// A state as it is given to [`Graph::new`].
#[derive(Debug, Clone)]
pub(crate) struct State {
    pub arcs: Vec<Arc>,
    pub final_weight: Cost,
}

pub(crate) struct Graph {
    pub topology: Topology,
    pub start: u32,
    /// Each state has two rows: its labelled arcs sorted by label, and then its epsilon arcs.
    pub arcs: Ragged<Arc>,
    pub final_weights: Vec<Cost>,
    /// For each state, the length of the longest epsilon path into it. Following epsilon arcs in
    /// the order of ranks expands each token once, after its cost can no longer change.
    pub ranks: Vec<u32>,
    /// The lowest weight of a labelled arc, or 0 if that is lower.
    pub least_weight: Cost,
}

impl Graph {
    /// Returns the graph that allows any piece after any other, at no cost.
    pub fn open_loop(labels: u32) -> Self {
        let arcs = (0..labels).map(|label| Arc { label, next: 0, weight: 0, output: 0 }).collect();
        Self::new(Topology::Ctc, 0, [State { arcs, final_weight: 0 }]).expect("the loop is valid")
    }

    /// Fails if an arc leads to a missing state or epsilon arcs form a cycle. The message names the
    /// state and the cause.
    pub fn new(
        topology: Topology,
        start: u32,
        states: impl IntoIterator<Item = State>,
    ) -> Result<Self, String> {
        let (mut rows, mut final_weights) = (Ragged::default(), Vec::new());
        for State { mut arcs, final_weight } in states {
            arcs.sort_unstable();
            // Duplicate arcs would give equal candidates, which have no order between them.
            arcs.dedup();
            let (labelled, epsilons) =
                arcs.split_at(arcs.partition_point(|arc| arc.label != EPSILON));
            rows.push(labelled.iter().copied());
            rows.push(epsilons.iter().copied());
            final_weights.push(final_weight);
        }
        let count = final_weights.len();
        if start as usize >= count {
            return Err("it has no start state".into());
        }
        if let Some(row) =
            (0..rows.rows()).find(|&row| rows[row].iter().any(|arc| arc.next as usize >= count))
        {
            return Err(format!("state {} has an arc to a state that does not exist", row / 2));
        }
        let labelled = rows.values().iter().filter(|arc| arc.label != EPSILON);
        let least_weight = labelled.fold(0, |least, arc| arc.weight.min(least));
        let mut graph =
            Self { topology, start, arcs: rows, final_weights, ranks: Vec::new(), least_weight };
        graph.ranks = graph.rank_states()?;
        Ok(graph)
    }

    #[inline]
    pub fn arcs_with(&self, state: u32, label: u32) -> impl Iterator<Item = &Arc> {
        let arcs = &self.arcs[2 * state as usize];
        // Where a state has one arc for each label, as in the open loop, no search is needed.
        let first = match arcs.get((label as usize).wrapping_sub(1)..) {
            Some([before, own, ..]) if before.label < label && own.label == label => label as usize,
            _ => arcs.partition_point(|arc| arc.label < label),
        };
        arcs[first..].iter().take_while(move |arc| arc.label == label)
    }

    /// Returns the label of every arc that is not an epsilon arc.
    pub fn labels(&self) -> impl Iterator<Item = u32> {
        self.arcs.values().iter().map(|arc| arc.label).filter(|&label| label != EPSILON)
    }

    #[inline]
    pub fn epsilon_rank(&self, state: u32) -> Option<u32> {
        (!self.epsilon_arcs(state).is_empty()).then(|| self.ranks[state as usize])
    }

    pub fn epsilon_arcs(&self, state: u32) -> &[Arc] {
        &self.arcs[2 * state as usize + 1]
    }

    fn rank_states(&self) -> Result<Vec<u32>, String> {
        let states = 0..self.final_weights.len() as u32;
        let mut unranked_sources = vec![0_u32; states.len()];
        for arc in states.clone().flat_map(|state| self.epsilon_arcs(state)) {
            unranked_sources[arc.next as usize] += 1;
        }
        let mut ranks = vec![0; states.len()];
        let mut ready: Vec<u32> =
            states.clone().filter(|&state| unranked_sources[state as usize] == 0).collect();
        while let Some(state) = ready.pop() {
            for arc in self.epsilon_arcs(state) {
                let next = arc.next as usize;
                ranks[next] = ranks[next].max(ranks[state as usize] + 1);
                unranked_sources[next] -= 1;
                if unranked_sources[next] == 0 {
                    ready.push(arc.next);
                }
            }
        }
        match unranked_sources.iter().position(|&sources| sources > 0) {
            Some(state) => Err(format!("a cycle of epsilon arcs leads to state {state}")),
            None => Ok(ranks),
        }
    }
}
