//! The host's side of `kernels/ctc.cu`: three launches, and one copy each way.

use bytemuck::{Pod, Zeroable};

use super::Plan;
use crate::Result;
use crate::cuda::operations::{CTC_THREADS, MOST_STRIP_PAIRS};
use crate::cuda::{Address, Geometry, Operations, WARP};
use crate::ops::Array;

const DOUBLES_PER_ROW: usize = 2;
const EDGES_PER_ROW: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Batch {
    logits: Address,
    gradient: Address,
    items: Address,
    labels: Address,
    totals: Address,
    rows: Address,
    edges: Address,
    trellis: [Address; 2],
    item_count: u32,
    row_count: u32,
    classes: u32,
    blank: u32,
}

pub(super) fn doubles_needed(plan: &Plan, cells: usize) -> usize {
    (plan.logits.len() / plan.batch.classes * (DOUBLES_PER_ROW + EDGES_PER_ROW))
        .saturating_add(cells.saturating_mul(2))
}

/// Returns each item's log-probability. The workspace must have [`doubles_needed`].
pub(super) fn run(
    cuda: &Operations,
    plan: &Plan,
    workspace: &Array<f64>,
    gradient: Option<&Array<f32>>,
) -> Result<Vec<f64>> {
    let (items, rows) = (plan.items.len(), plan.logits.len() / plan.batch.classes);
    let item_bytes: &[u8] = bytemuck::cast_slice(&plan.items);
    let tables = [item_bytes, bytemuck::cast_slice(plan.batch.labels.values())].concat();
    let (tables, totals) = (cuda.queue.upload(&tables)?, cuda.queue.allocate::<f64>(items)?);
    let at = |doubles: usize| workspace.address() + (doubles * size_of::<f64>()) as Address;
    let trellis = [0, plan.cells].map(|cell| at(rows * (DOUBLES_PER_ROW + EDGES_PER_ROW) + cell));
    let batch = [Batch {
        logits: plan.logits.address(),
        gradient: gradient.map_or(0, Array::address),
        items: tables.address,
        labels: tables.address + item_bytes.len() as Address,
        totals: totals.address,
        rows: at(0),
        edges: at(rows * DOUBLES_PER_ROW),
        trellis: if gradient.is_some() { trellis } else { [0; 2] },
        item_count: items as u32,
        row_count: rows as u32,
        classes: plan.batch.classes as u32,
        blank: plan.batch.blank,
    }];

    let most_pairs = plan.items.iter().map(|item| item.labels as usize + 1).max().unwrap_or(1);
    let strip = most_pairs.div_ceil(most_pairs.div_ceil(MOST_STRIP_PAIRS)).next_multiple_of(WARP);
    let gradients = usize::from(gradient.is_some());
    for (kernel, grid, threads) in [
        ("ctc_normalise", [rows.div_ceil(CTC_THREADS / WARP), 1, 1], CTC_THREADS),
        ("ctc_sweep", [items, 1 + gradients, 1], strip),
        ("ctc_gradient", [rows, gradients, 1], CTC_THREADS),
    ] {
        // SAFETY: the plan's rows and labels were checked against the logits, the gradient is as
        // long as they are, and the workspace is sized from the plan.
        unsafe { cuda.launch(kernel, Geometry::new(grid, threads), bytemuck::cast_slice(&batch))? };
    }
    cuda.queue.download(&totals, items)
}
