//! The host's side of `kernels/ctc.cu`: three launches, and at most one copy each way.

use super::plan::{CtcPlan, TotalsTarget};
use crate::Result;
use crate::cuda::operations::{CTC_THREADS, CtcLaunch, MAX_STRIP_PAIRS};
use crate::cuda::{Geometry, Operations, Ptr, WARP};
use crate::ops::Array;

const DOUBLES_PER_ROW: usize = 2;
const EDGES_PER_ROW: usize = 4;

pub(super) fn doubles_needed(plan: &CtcPlan, cells: usize) -> usize {
    (plan.logits.len() / plan.batch.classes * (DOUBLES_PER_ROW + EDGES_PER_ROW))
        .saturating_add(cells.saturating_mul(2))
}

/// The workspace must have [`doubles_needed`].
pub(super) fn run(
    cuda: &Operations,
    plan: &CtcPlan,
    workspace: &Array<f64>,
    gradient: Option<&Array<f32>>,
    target: TotalsTarget,
) -> Result<()> {
    let (items, rows) = (plan.items.len(), plan.logits.len() / plan.batch.classes);
    let item_bytes: &[u8] = bytemuck::cast_slice(&plan.items);
    let tables = [item_bytes, bytemuck::cast_slice(plan.batch.labels.values())].concat();
    let (tables, totals) = (cuda.queue.upload(&tables)?, cuda.queue.allocate::<f64>(items)?);
    let at = |doubles: usize| workspace.ptr().offset(doubles);
    let trellis = [0, plan.cells].map(|cell| at(rows * (DOUBLES_PER_ROW + EDGES_PER_ROW) + cell));
    let launch = CtcLaunch {
        logits: plan.logits.ptr(),
        gradient: gradient.map_or(Ptr::NULL, Array::ptr),
        items: tables.ptr(),
        labels: tables.ptr().offset(item_bytes.len()).cast(),
        totals: totals.ptr(),
        losses: match &target {
            TotalsTarget::Host(_) => Ptr::NULL,
            TotalsTarget::Losses(losses) => losses.ptr(),
        },
        rows: at(0),
        edges: at(rows * DOUBLES_PER_ROW),
        trellis: if gradient.is_some() { trellis } else { [Ptr::NULL; 2] },
        item_count: items as u32,
        row_count: rows as u32,
        classes: plan.batch.classes as u32,
        blank: plan.batch.blank,
    };

    let max_pairs = plan.items.iter().map(|item| item.labels as usize + 1).max().unwrap_or(1);
    let strip = max_pairs.div_ceil(max_pairs.div_ceil(MAX_STRIP_PAIRS)).next_multiple_of(WARP);
    let gradients = usize::from(gradient.is_some());
    // SAFETY: the plan's rows and labels were checked against the logits, the gradient is as long as
    // they are, and the workspace is sized from the plan.
    let run = |kernel, grid, threads| unsafe {
        cuda.queue.launch(kernel, Geometry::new(grid, threads), &launch)
    };
    run(&cuda.ctc_normalise, [rows.div_ceil(CTC_THREADS / WARP), 1, 1], CTC_THREADS)?;
    run(&cuda.ctc_sweep, [items, 1 + gradients, 1], strip)?;
    // The caller need not wait for the gradient, so that comes last.
    if let TotalsTarget::Host(found) = target {
        *found = cuda.queue.download(&totals, items)?;
    }
    run(&cuda.ctc_gradient, [rows, gradients, 1], CTC_THREADS)
}
