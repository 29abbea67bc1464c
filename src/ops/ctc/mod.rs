//! Connectionist temporal classification: the probability of some labels, over all their alignments.

mod cpu;
mod cuda;

use bytemuck::{Pod, Zeroable};

use super::{Array, Ops, Ragged, require};
use crate::Result;

/// Logits, or log-probabilities, for the frames of some items.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Activations<'a> {
    /// `[frames, items, classes]`
    TimeMajor {
        /// Those of padding are not used.
        values: &'a Array<f32>,
        /// Each item's own frames.
        lengths: &'a [usize],
    },
    /// `[items, frames, classes]`
    BatchMajor {
        /// Those of padding are not used.
        values: &'a Array<f32>,
        /// Each item's own frames.
        lengths: &'a [usize],
    },
    /// A row for each item, which is its `[frames, classes]`.
    Ragged(&'a Ragged<f32, Array<f32>>),
}

/// Some items, and the labels to score each against.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct CtcBatch<'a> {
    /// The softmax is taken here.
    pub activations: Activations<'a>,
    /// A row of any length for each item, without blanks.
    pub labels: &'a Ragged<u32>,
    /// The values in a frame, the blank's among them.
    pub classes: usize,
    /// The blank's column.
    pub blank: u32,
}

impl<'a> CtcBatch<'a> {
    /// Takes the fields in their order.
    pub fn new(
        activations: Activations<'a>,
        labels: &'a Ragged<u32>,
        classes: usize,
        blank: u32,
    ) -> Self {
        Self { activations, labels, classes, blank }
    }
}

/// What training needs of a batch.
#[derive(Debug)]
#[non_exhaustive]
pub struct CtcLoss {
    /// Minus each item's score.
    pub losses: Vec<Result<f64, CtcFailure>>,
    /// Of their sum, by the activations. It is laid out as they are, with zeros for padding.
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

/// For each item.
type LogProbabilities = Vec<Result<f64, CtcFailure>>;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct CtcItem {
    /// Of its `[frames, labels]` in the trellis.
    first_cell: u64,
    /// Its frames are these rows of the activations.
    first_row: u32,
    row_step: u32,
    frames: u32,
    first_label: u32,
    labels: u32,
    padding: u32,
}

/// A batch that has been checked.
struct CtcPlan<'a> {
    batch: &'a CtcBatch<'a>,
    logits: &'a Array<f32>,
    items: Vec<CtcItem>,
    cells: usize,
}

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

    fn plan_ctc<'a>(&self, batch: &'a CtcBatch) -> Result<CtcPlan<'a>> {
        let &CtcBatch { activations, labels, classes, blank } = batch;
        let (logits, lengths, padded_frames) = match activations {
            Activations::TimeMajor { values, lengths }
            | Activations::BatchMajor { values, lengths } => (
                values,
                lengths.into(),
                self.padded_length("activations", values, lengths, classes)?,
            ),
            Activations::Ragged(rows) => {
                (rows.values(), self.ragged_lengths("activations", rows, classes)?, 0)
            }
        };
        let count = lengths.len();
        require(labels.rows() == count, "labels", format_args!("{count} items need {count} rows"))?;
        require((blank as usize) < classes, "blank", format_args!("it must be below {classes}"))?;

        let mut plan = CtcPlan { batch, logits, items: Vec::with_capacity(count), cells: 0 };
        for (index, frames) in lengths.into_iter().enumerate() {
            let is_label = |&label: &u32| label != blank && (label as usize) < classes;
            let rule =
                format_args!("those of item {index} must be below {classes}, and not the blank");
            require(labels[index].iter().all(is_label), "labels", rule)?;
            let (first_row, row_step) = match activations {
                Activations::TimeMajor { .. } => (index, count),
                Activations::BatchMajor { .. } => (index * padded_frames, 1),
                Activations::Ragged(rows) => (rows.range(index).start / classes, 1),
            };
            plan.items.push(CtcItem {
                first_cell: plan.cells as u64,
                first_row: first_row as u32,
                row_step: row_step as u32,
                frames: frames as u32,
                first_label: labels.offsets()[index],
                labels: labels[index].len() as u32,
                padding: 0,
            });
            plan.cells += frames * labels[index].len();
        }
        Ok(plan)
    }
}

impl CtcWorkspace {
    fn at_least(&mut self, ops: &Ops, doubles: usize) -> Result<&mut Array<f64>> {
        // The old one is freed first, so that both need not fit.
        let kept = self.0.take().filter(|room| ops.owns(room) && room.len() >= doubles);
        Ok(self.0.insert(kept.map_or_else(|| ops.allocate("the CTC workspace", doubles), Ok)?))
    }
}
