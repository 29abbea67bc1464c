//! Checks a CTC batch, and works out where each item's frames, labels and trellis cells lie.

use bytemuck::{Pod, Zeroable};

use super::batch::{Activations, CtcBatch};
use crate::Result;
use crate::ops::{Array, Ops, require};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct CtcItem {
    /// Where the item's `[frames, labels]` cells begin in the trellis.
    pub first_cell: u64,
    /// The item's frames are the rows of the activations from `first_row` on, `row_step` apart.
    pub first_row: u32,
    pub row_step: u32,
    pub frames: u32,
    pub first_label: u32,
    pub labels: u32,
    pub padding: u32,
}

/// A batch that has been checked.
pub(super) struct CtcPlan<'a> {
    pub batch: &'a CtcBatch<'a>,
    pub logits: &'a Array<f32>,
    pub items: Vec<CtcItem>,
    pub cells: usize,
}

impl CtcItem {
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        (self.first_row as usize..).step_by(self.row_step as usize).take(self.frames as usize)
    }
}

/// Where the items' log-probabilities go.
pub(super) enum TotalsTarget<'a> {
    Host(&'a mut Vec<f64>),
    /// They are negated, and stay on the device, so that nothing has to wait for them.
    Losses(&'a mut Array<f32>),
}

impl Ops {
    pub(super) fn plan_ctc<'a>(&self, batch: &'a CtcBatch) -> Result<CtcPlan<'a>> {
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
