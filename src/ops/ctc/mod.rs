//! Connectionist temporal classification: the probability of some labels, over all their
//! alignments.

mod batch;
mod cpu;
mod cuda;
mod plan;

use super::{Array, Ops};
use crate::Result;
pub use batch::{Activations, CtcBatch};
use plan::{CtcPlan, TotalsTarget};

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

/// The losses of a batch and perhaps their gradient, which stay on the device.
#[derive(Debug)]
#[non_exhaustive]
pub struct QueuedCtcLoss {
    /// Each item's loss. It is infinite if no alignment is possible, and NaN if a frame has no softmax.
    pub losses: Array<f32>,
    /// As in [`CtcLoss`], if it was asked for.
    pub gradient: Option<Array<f32>>,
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

impl Ops {
    /// The log-probability of each item's labels.
    pub fn ctc_score(
        &self,
        batch: &CtcBatch,
        workspace: &mut CtcWorkspace,
    ) -> Result<Vec<Result<f64, CtcFailure>>> {
        let mut totals = Vec::new();
        self.ctc(&self.plan_ctc(batch)?, workspace, None, TotalsTarget::Host(&mut totals))?;
        Ok(totals.into_iter().map(score).collect())
    }

    /// Each item's loss, and their gradient.
    pub fn ctc_loss(&self, batch: &CtcBatch, workspace: &mut CtcWorkspace) -> Result<CtcLoss> {
        let plan = self.plan_ctc(batch)?;
        let mut gradient = self.allocate("the gradient", plan.logits.len())?;
        let mut totals = Vec::new();
        self.ctc(&plan, workspace, Some(&mut gradient), TotalsTarget::Host(&mut totals))?;
        Ok(CtcLoss { losses: totals.into_iter().map(|it| Ok(-score(it)?)).collect(), gradient })
    }

    /// The same without waiting for a GPU, so that the host can go on with a training step.
    pub fn queue_ctc_loss(
        &self,
        batch: &CtcBatch,
        workspace: &mut CtcWorkspace,
        needs_gradient: bool,
    ) -> Result<QueuedCtcLoss> {
        let plan = self.plan_ctc(batch)?;
        let mut gradient =
            needs_gradient.then(|| self.allocate("the gradient", plan.logits.len())).transpose()?;
        let mut losses = self.allocate("the losses", plan.items.len())?;
        self.ctc(&plan, workspace, gradient.as_mut(), TotalsTarget::Losses(&mut losses))?;
        Ok(QueuedCtcLoss { losses, gradient })
    }

    fn ctc(
        &self,
        plan: &CtcPlan,
        workspace: &mut CtcWorkspace,
        gradient: Option<&mut Array<f32>>,
        target: TotalsTarget,
    ) -> Result<()> {
        let cells = if gradient.is_some() { plan.cells } else { 0 };
        match &self.cuda {
            Some(device) => {
                let room = workspace.at_least(self, cuda::doubles_needed(plan, cells))?;
                cuda::run(device, plan, room, gradient.as_deref(), target)
            }
            None => {
                let room = workspace.at_least(self, cells)?;
                let found = cpu::run(plan, room.host_mut(), gradient.map(Array::host_mut));
                match target {
                    TotalsTarget::Host(totals) => *totals = found,
                    TotalsTarget::Losses(losses) => {
                        losses
                            .host_mut()
                            .iter_mut()
                            .zip(found)
                            .for_each(|(loss, total)| *loss = -total as f32);
                    }
                }
                Ok(())
            }
        }
    }
}

fn score(total: f64) -> Result<f64, CtcFailure> {
    match total {
        f64::NEG_INFINITY => Err(CtcFailure::Impossible),
        _ if total.is_nan() => Err(CtcFailure::NotANumber),
        _ => Ok(total),
    }
}

impl CtcWorkspace {
    fn at_least(&mut self, ops: &Ops, doubles: usize) -> Result<&mut Array<f64>> {
        // The old array is freed first, so that the two need not fit in memory together.
        let kept = self.0.take().filter(|room| ops.owns(room) && room.len() >= doubles);
        Ok(self.0.insert(kept.map_or_else(|| ops.allocate("the CTC workspace", doubles), Ok)?))
    }
}
