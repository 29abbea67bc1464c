//! Relative-position attention of one head over one window. The CUDA twin is
//! `kernels/attention.cu`.

use super::float_tile::{self, Panels, TILE_ROWS, tile_rows};
use super::isa::Isa;
use super::math;
use crate::model::PANEL_WIDTH;

/// One head's projected positions.
pub(super) struct HeadPositions {
    /// A column for each row of [`Positions`](crate::acoustic::Positions).
    columns: Panels,
    /// Each column's product with the head's position shift.
    shifts: Vec<f32>,
    zero_column: usize,
}

impl HeadPositions {
    pub fn new(columns: &[&[f32]], shift: &[f32], zero_column: usize) -> Self {
        let dot = |column: &&[f32]| column.iter().zip(shift).map(|(p, s)| p * s).sum();
        Self {
            columns: Panels::of_columns(shift.len(), columns.iter().copied()),
            shifts: columns.iter().map(dot).collect(),
            zero_column,
        }
    }
}

/// One head's slice of each frame. The keys and values include the left context, so the queries
/// belong to the last frames among them.
pub(super) struct Head<'a> {
    pub queries: Vec<&'a [f32]>,
    pub keys: Vec<&'a [f32]>,
    pub values: Vec<&'a [f32]>,
    pub positions: &'a HeadPositions,
}

impl Head<'_> {
    /// Writes a row of `out` for each query.
    pub fn attend(&self, isa: Isa, out: &mut [&mut [f32]]) {
        let (count, key_count, width) = (self.queries.len(), self.keys.len(), self.keys[0].len());
        let keys = Panels::of_columns(width, self.keys.iter().copied());
        let values = Panels::of_rows(&self.values);
        // This gives the column of the position table for the distance from a query to the first
        // key.
        let first_column = |query: usize| self.positions.zero_column - (key_count - count + query);

        let [mut weights, mut by_position, mut mixed] =
            std::array::from_fn(|_| Products::default());
        for first in (0..count).step_by(TILE_ROWS) {
            let end = count.min(first + TILE_ROWS);
            let queries = tile_rows(first, count, |row| self.queries[row]);
            let first_panel = first_column(end - 1) / PANEL_WIDTH;
            let end_panel = (first_column(first) + key_count).div_ceil(PANEL_WIDTH);
            weights.fill(isa, queries, &keys, 0..keys.count());
            by_position.fill(isa, queries, &self.positions.columns, first_panel..end_panel);

            let mut totals = [1.0; TILE_ROWS];
            isa.vectorise(
                #[inline(always)]
                || {
                    for (row, query) in (first..end).enumerate() {
                        let column = first_column(query);
                        totals[row] = exponentiate(
                            &mut weights.0[row][..key_count],
                            &by_position.0[row][column - first_panel * PANEL_WIDTH..],
                            &self.positions.shifts[column..],
                        );
                    }
                },
            );

            let rows = tile_rows(0, end - first, |row| &weights.0[row][..]);
            mixed.fill(isa, rows, &values, 0..values.count());
            for ((out, mixed), total) in out[first..end].iter_mut().zip(&mixed.0).zip(totals) {
                let scale = total.recip();
                out.iter_mut().zip(mixed).for_each(|(out, value)| *out = value * scale);
            }
        }
    }
}

/// The products of a tile's rows with a run of panels.
#[derive(Default)]
struct Products([Vec<f32>; TILE_ROWS]);

impl Products {
    fn fill(
        &mut self,
        isa: Isa,
        rows: [&[f32]; TILE_ROWS],
        panels: &Panels,
        range: std::ops::Range<usize>,
    ) {
        self.0.iter_mut().for_each(Vec::clear);
        let mut tile = [[0.0; PANEL_WIDTH]; TILE_ROWS];
        for panel in range {
            float_tile::multiply(isa, rows, panels.panel(panel), &mut tile);
            self.0.iter_mut().zip(&tile).for_each(|(row, part)| row.extend_from_slice(part));
        }
    }
}

/// Adds the position terms to `scores`, turns them into a softmax's numerators, and returns its
/// denominator.
#[inline(always)]
fn exponentiate(scores: &mut [f32], by_position: &[f32], shifts: &[f32]) -> f32 {
    for ((score, by_position), shift) in scores.iter_mut().zip(by_position).zip(shifts) {
        *score += by_position + shift;
    }
    let best = math::largest(scores, |score| score);
    math::map(
        scores,
        #[inline(always)]
        |score| math::exp(score - best),
    );
    math::sum(scores, |weight| weight)
}
