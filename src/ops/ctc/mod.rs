//! Connectionist temporal classification: the probability of some labels, over all their
//! alignments.

mod batch;
mod cpu;
mod cuda;
mod plan;

use super::{Array, Ops};
use crate::Result;
pub use batch::{Activations, CtcBatch};
use plan::CtcPlan;

/// The losses of a batch and their gradient, for training.
#[derive(Debug)]
#[non_exhaustive]
pub struct CtcLoss {
    /// Each item's loss, which is its negated log-probability.
    pub losses: Vec<Result<f64, CtcFailure>>,
    /// The gradient of the summed losses with respect to the activations. It has the activations'
    /// layout, with zeros for padding.
    pub gradient: Array<f32>,
}

/// Why an item has no score. Its gradient is zero, and the other items are unaffected.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CtcFailure {
    /// It has too few frames for its labels, or each alignment has a label of probability zero.
    #[error("no alignment of the labels is possible")]
    Impossible,
    /// One of its frames has no softmax.
    #[error("a frame has NaN, plus infinity, or only minus infinity")]
    NotANumber,
}

/// Memory that grows to the largest batch and is kept between calls. A gradient needs 16 bytes for
/// each label of each frame on a GPU, and 8 on the CPU. A score needs at most 48 bytes a frame.
#[derive(Debug, Default)]
pub struct CtcWorkspace(Option<Array<f64>>);

/// The result for each item.
type LogProbabilities = Vec<Result<f64, CtcFailure>>;

impl Ops {
    /// The log-probability of each item's labels.
    pub fn ctc_score(
        &self,
        batch: &CtcBatch,
        workspace: &mut CtcWorkspace,
    ) -> Result<Vec<Result<f64, CtcFailure>>> {
        self.ctc(&self.plan_ctc(batch)?, workspace, None)
    }

    /// Each item's loss, and their gradient.
    pub fn ctc_loss(&self, batch: &CtcBatch, workspace: &mut CtcWorkspace) -> Result<CtcLoss> {
        let plan = self.plan_ctc(batch)?;
        let mut gradient = self.allocate("the gradient", plan.logits.len())?;
        let scores = self.ctc(&plan, workspace, Some(&mut gradient))?;
        Ok(CtcLoss { losses: scores.into_iter().map(|score| Ok(-score?)).collect(), gradient })
    }

    fn ctc(
        &self,
        plan: &CtcPlan,
        workspace: &mut CtcWorkspace,
        gradient: Option<&mut Array<f32>>,
    ) -> Result<LogProbabilities> {
        let cells = if gradient.is_some() { plan.cells } else { 0 };
        let totals = match &self.cuda {
            Some(device) => {
                let room = workspace.at_least(self, cuda::doubles_needed(plan, cells))?;
                cuda::run(device, plan, room, gradient.as_deref())?
            }
            None => {
                let room = workspace.at_least(self, cells)?;
                cpu::run(plan, room.host_mut(), gradient.map(Array::host_mut))
            }
        };
        let score = |total: f64| match total {
            f64::NEG_INFINITY => Err(CtcFailure::Impossible),
            _ if total.is_nan() => Err(CtcFailure::NotANumber),
            _ => Ok(total),
        };
        Ok(totals.into_iter().map(score).collect())
    }
}

impl CtcWorkspace {
    fn at_least(&mut self, ops: &Ops, doubles: usize) -> Result<&mut Array<f64>> {
        // The old array is freed first, so that the two need not fit in memory together.
        let kept = self.0.take().filter(|room| ops.owns(room) && room.len() >= doubles);
        Ok(self.0.insert(kept.map_or_else(|| ops.allocate("the CTC workspace", doubles), Ok)?))
    }
}
