//! Dense layers. Each row's result depends on that row alone, so batching changes no bit of it.

use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;

use super::float_tile::{self, Panels, TILE_ROWS, tile_rows};
use super::int8_tile::{self, Group};
use super::isa::Isa;
use super::math::{self, ROUNDER};
use super::{ROWS_PER_TASK, column_strips};
use crate::model::{DEPTH_GROUP, Int8Weights, Matrix, PANEL_WIDTH, Tensor, Weights};

/// Enough tasks that a thread which is held up does not hold up the others for long.
const STRIPS_PER_THREAD: usize = 8;
/// A cache line between quantised rows, so that those of a tile do not share a cache set.
const ROW_GAP: usize = 64 / size_of::<Group>();

pub(super) struct Linear {
    inputs: usize,
    weights: PackedWeights,
    bias: Tensor<f32>,
}

enum PackedWeights {
    Int8(Int8Weights),
    Float(Panels),
}

/// What becomes of each product on its way to the output.
#[derive(Clone, Copy)]
pub(super) enum Finish {
    Store,
    Relu,
    Silu,
    /// Adds to what the output holds.
    Add,
}

/// Rows rounded to 255 steps between their own least and greatest value. Not centring the steps on
/// zero gains a bit after a SiLU, whose values are nearly all positive.
#[derive(Default)]
pub(super) struct Quantised {
    groups: Vec<Group>,
    grids: Vec<Grid>,
}

/// A stored activation `q` stands for `step * (q - zero)`.
#[derive(Clone, Copy, Default)]
struct Grid {
    step: f32,
    zero: i32,
}

impl Linear {
    pub fn new(Matrix { inputs, weights, bias, .. }: Matrix) -> Self {
        let float = |rows: &[f32]| {
            PackedWeights::Float(Panels::of_columns(inputs, rows.chunks_exact(inputs)))
        };
        let weights = match weights {
            Weights::Int8(weights) => PackedWeights::Int8(weights),
            Weights::Bf16(weights) => float(&weights.to_f32_vec()),
            Weights::F32(weights) => float(&weights),
        };
        Self { inputs, weights, bias }
    }

    /// From `[rows, inputs]` to `[rows, outputs]`. `scratch` is any buffer to reuse.
    pub fn apply(
        &self,
        isa: Isa,
        input: &[f32],
        finish: Finish,
        output: &mut Vec<f32>,
        scratch: &mut Quantised,
    ) {
        let outputs = self.bias.len();
        output.resize(input.len() / self.inputs * outputs, 0.0);
        if let PackedWeights::Int8(_) = self.weights {
            scratch.fill(isa, input, self.inputs);
        }
        // Threads divide the columns, so that each weight is read from memory once.
        let panels_per_strip =
            (outputs / PANEL_WIDTH).div_ceil(STRIPS_PER_THREAD * rayon::current_num_threads());
        let strips = column_strips(output, outputs, panels_per_strip * PANEL_WIDTH);
        strips.into_par_iter().enumerate().with_max_len(1).for_each(|(index, mut rows)| {
            for offset in 0..rows.first().map_or(0, |row| row.len() / PANEL_WIDTH) {
                let panel = index * panels_per_strip + offset;
                let mut target = Target {
                    rows: &mut rows,
                    offset,
                    bias: &self.bias.as_chunks().0[panel],
                    finish,
                };
                match &self.weights {
                    PackedWeights::Int8(weights) => {
                        self.int8_panel(isa, scratch, weights, panel, &mut target)
                    }
                    PackedWeights::Float(weights) => {
                        self.float_panel(isa, input, weights, panel, &mut target)
                    }
                }
            }
        });
    }

    fn int8_panel(
        &self,
        isa: Isa,
        input: &Quantised,
        weights: &Int8Weights,
        panel: usize,
        target: &mut Target,
    ) {
        let steps =
            &weights.panels[panel * PANEL_WIDTH * self.inputs..][..PANEL_WIDTH * self.inputs];
        let scales: &[f32; PANEL_WIDTH] = &weights.scales.as_chunks().0[panel];
        let sums: &[i32; PANEL_WIDTH] = &weights.sums.as_chunks().0[panel];
        let (count, stride) = (input.grids.len(), self.inputs / DEPTH_GROUP + ROW_GAP);
        let mut tile = [[0; PANEL_WIDTH]; TILE_ROWS];
        for first in (0..count).step_by(TILE_ROWS) {
            let rows = tile_rows(first, count, |row| &input.groups[row * stride..]);
            int8_tile::multiply(isa, rows, count - first, steps, &mut tile);
            isa.vectorise(
                #[inline(always)]
                || {
                    for (row, products) in (first..count).zip(&tile) {
                        let Grid { step, zero } = input.grids[row];
                        let mut values = [0.0; PANEL_WIDTH];
                        for i in 0..PANEL_WIDTH {
                            let centred = products[i].wrapping_sub(zero.wrapping_mul(sums[i]));
                            values[i] = centred as f32 * (step * scales[i]);
                        }
                        target.write(row, &values);
                    }
                },
            );
        }
    }

    fn float_panel(
        &self,
        isa: Isa,
        input: &[f32],
        weights: &Panels,
        panel: usize,
        target: &mut Target,
    ) {
        let count = input.len() / self.inputs;
        let mut tile = [[0.0; PANEL_WIDTH]; TILE_ROWS];
        for first in (0..count).step_by(TILE_ROWS) {
            let rows = tile_rows(first, count, |row| &input[row * self.inputs..]);
            float_tile::multiply(isa, rows, weights.panel(panel), &mut tile);
            isa.vectorise(
                #[inline(always)]
                || {
                    for (row, products) in (first..count).zip(&tile) {
                        target.write(row, products);
                    }
                },
            );
        }
    }
}

/// One panel's columns of the output.
struct Target<'a, 'rows> {
    rows: &'a mut [&'rows mut [f32]],
    /// The panel's place within `rows`.
    offset: usize,
    bias: &'a [f32; PANEL_WIDTH],
    finish: Finish,
}

impl Target<'_, '_> {
    #[inline(always)]
    fn write(&mut self, row: usize, products: &[f32; PANEL_WIDTH]) {
        let out = &mut self.rows[row].as_chunks_mut::<PANEL_WIDTH>().0[self.offset];
        let mut values = *self.bias;
        for i in 0..PANEL_WIDTH {
            values[i] += products[i];
        }
        match self.finish {
            Finish::Store => {}
            Finish::Relu => math::map(&mut values, |x| math::larger(x, 0.0)),
            Finish::Silu => math::map(&mut values, math::silu),
            Finish::Add => {
                for i in 0..PANEL_WIDTH {
                    values[i] += out[i];
                }
            }
        }
        *out = values;
    }
}

impl Quantised {
    fn fill(&mut self, isa: Isa, input: &[f32], width: usize) {
        let (rows, stride) = (input.len() / width, width / DEPTH_GROUP + ROW_GAP);
        self.groups.resize(rows * stride, 0);
        self.grids.resize(rows, Grid::default());
        let offset = int8_tile::activation_offset(isa);
        (input.par_chunks(width), self.groups.par_chunks_mut(stride), &mut self.grids)
            .into_par_iter()
            .with_min_len(ROWS_PER_TASK)
            .for_each(|(row, groups, grid)| {
                let bytes = bytemuck::cast_slice_mut(groups);
                *grid = isa.vectorise(
                    #[inline(always)]
                    || quantise(row, offset, bytes),
                );
            });
    }
}

#[inline(always)]
fn quantise(row: &[f32], offset: i32, out: &mut [u8]) -> Grid {
    let (low, high) = (-math::largest(row, |x| -x).max(0.0), math::largest(row, |x| x).max(0.0));
    // Rounding the zero point can push either end half a step outwards; one spare step allows it.
    let step = ((high - low) / 253.0).max(1e-20);
    let per_step = step.recip();
    let zero = offset - 127 - (low * per_step).round_ties_even() as i32;
    for (out, value) in out.iter_mut().zip(row) {
        *out = value.mul_add(per_step, ROUNDER).to_bits().wrapping_add_signed(zero) as u8;
    }
    Grid { step, zero }
}
