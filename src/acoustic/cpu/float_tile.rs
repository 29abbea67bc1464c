//! The innermost loop of f32 products.

use super::isa::Isa;
use crate::model::PANEL_WIDTH;

/// The rows of a tile. With 64 columns, six rows of sums take 24 of AVX-512's 32 registers. With 16
/// columns, they take 12 of AVX2's 16.
pub(super) const TILE_ROWS: usize = 6;

pub(super) type Tile<T> = [[T; PANEL_WIDTH]; TILE_ROWS];

/// A panel's values at one index of the dimension that the product sums over (its depth).
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct PanelRow(pub [f32; PANEL_WIDTH]);

/// The right-hand side of a product, as `[columns / PANEL_WIDTH, depth, PANEL_WIDTH]`.
#[derive(Default)]
pub(super) struct Panels {
    depth: usize,
    rows: Vec<PanelRow>,
}

impl Panels {
    pub fn of_columns<'a>(depth: usize, columns: impl ExactSizeIterator<Item = &'a [f32]>) -> Self {
        let mut panels = Self::zeros(depth, columns.len());
        for (index, column) in columns.enumerate() {
            let panel = &mut panels.rows[index / PANEL_WIDTH * depth..][..depth];
            for (row, value) in panel.iter_mut().zip(column) {
                row.0[index % PANEL_WIDTH] = *value;
            }
        }
        panels
    }

    pub fn of_rows(rows: &[&[f32]]) -> Self {
        let count = rows[0].len().div_ceil(PANEL_WIDTH);
        let mut panels = Self { depth: rows.len(), rows: Vec::with_capacity(count * rows.len()) };
        for first in (0..count).map(|panel| panel * PANEL_WIDTH) {
            let padded = |part: &[f32]| std::array::from_fn(|at| *part.get(at).unwrap_or(&0.0));
            let parts = rows.iter().map(|row| &row[first..]);
            panels.rows.extend(
                parts.map(|part| {
                    PanelRow(part.first_chunk().copied().unwrap_or_else(|| padded(part)))
                }),
            );
        }
        panels
    }

    fn zeros(depth: usize, columns: usize) -> Self {
        Self {
            depth,
            rows: vec![PanelRow([0.0; PANEL_WIDTH]); columns.div_ceil(PANEL_WIDTH) * depth],
        }
    }

    pub fn count(&self) -> usize {
        self.rows.len() / self.depth
    }

    pub fn panel(&self, index: usize) -> &[PanelRow] {
        &self.rows[index * self.depth..][..self.depth]
    }
}

/// Returns a tile's rows, starting at `first`, of a matrix with `count` rows. The matrix's last row
/// is repeated to fill the tile.
pub(super) fn tile_rows<'a, T>(
    first: usize,
    count: usize,
    row: impl Fn(usize) -> &'a [T],
) -> [&'a [T]; TILE_ROWS] {
    std::array::from_fn(|offset| row((first + offset).min(count - 1)))
}

/// `tile = rows × panel`. Each row is at least as long as the panel is deep.
pub(super) fn multiply(
    isa: Isa,
    rows: [&[f32]; TILE_ROWS],
    panel: &[PanelRow],
    tile: &mut Tile<f32>,
) {
    #[cfg(target_arch = "x86_64")]
    if isa.kind() == super::isa::IsaKind::Avx512Vnni {
        return isa.vectorise(
            #[inline(always)]
            || multiply_by::<PANEL_WIDTH>(rows, panel, tile),
        );
    }
    isa.vectorise(
        #[inline(always)]
        || multiply_by::<16>(rows, panel, tile),
    );
}

#[inline(always)]
fn multiply_by<const COLUMNS: usize>(
    rows: [&[f32]; TILE_ROWS],
    panel: &[PanelRow],
    tile: &mut Tile<f32>,
) {
    #[inline(always)]
    fn step<const COLUMNS: usize>(
        mut sums: [f32; COLUMNS],
        a: f32,
        b: &[f32; COLUMNS],
    ) -> [f32; COLUMNS] {
        for column in 0..COLUMNS {
            sums[column] = a.mul_add(b[column], sums[column]);
        }
        sums
    }

    let depth = panel.len();
    let [a0, a1, a2, a3, a4, a5] = rows;
    let a = [&a0[..depth], &a1[..depth], &a2[..depth], &a3[..depth], &a4[..depth], &a5[..depth]];
    for part in 0..PANEL_WIDTH / COLUMNS {
        // The sums are separate variables, because the compiler would keep an array of arrays in
        // memory and not in registers.
        let [mut s0, mut s1, mut s2, mut s3, mut s4, mut s5] = [[0.0; COLUMNS]; TILE_ROWS];
        for (k, panel_row) in panel.iter().enumerate() {
            let b = &panel_row.0.as_chunks::<COLUMNS>().0[part];
            s0 = step(s0, a[0][k], b);
            s1 = step(s1, a[1][k], b);
            s2 = step(s2, a[2][k], b);
            s3 = step(s3, a[3][k], b);
            s4 = step(s4, a[4][k], b);
            s5 = step(s5, a[5][k], b);
        }
        for (row, sums) in tile.iter_mut().zip([s0, s1, s2, s3, s4, s5]) {
            row.as_chunks_mut().0[part] = sums;
        }
    }
}
