//! Dense layers. Each row's result depends on that row alone, so batching changes no bit of it.

use std::ops::Range;
use std::sync::OnceLock;

use half::slice::HalfFloatSliceExt;

use super::float_tile::{self, Panels, TILE_ROWS, tile_rows};
use super::int8_tile::{self, TileGroup};
use super::isa::{self, Isa};
use super::math::{self, ROUNDER};
use super::parallel::{self, ROWS_PER_TASK, column_strips};
use crate::model::{DEPTH_GROUP, Int8Weights, Matrix, PANEL_WIDTH, VoiceProjection, Weights};

/// From this many rows on, threads also split the rows between them.
const MIN_ROWS_TO_SPLIT: usize = 72;
/// Quantised rows are padded by a cache line, so that the rows of a tile do not share a cache set.
const ROW_GAP: usize = 64 / size_of::<TileGroup>();
/// A row with more inputs than this is quantised in blocks. Such rows come out of a SiLU or a ReLU, and a
/// few large values would otherwise leave all the others only three or four levels.
const MAX_WHOLE_DEPTH: usize = 1024;
const BLOCK_DEPTH: usize = 256;

/// For each output of a panel, the sum of its weights within one block.
type BlockSums = [i32; PANEL_WIDTH];

pub(super) struct Linear {
    inputs: usize,
    weights: PackedWeights,
    bias: Vec<f32>,
}

enum PackedWeights {
    Int8(BlockedWeights),
    Float(Panels),
}

struct BlockedWeights {
    stored: Int8Weights,
    /// The number of inputs that share an activation scale.
    block_depth: usize,
    /// Each panel's are added up when it is first used, so that loading a model reads no weights.
    block_sums: Vec<OnceLock<Vec<BlockSums>>>,
}

/// What is done to each result before it is written to the output.
#[derive(Clone, Copy)]
pub(super) enum CpuEpilogue {
    Store,
    Relu,
    Silu,
    /// Adds to what the output holds.
    Add,
}

/// Activations in 8 bits. Each block of a row is rounded to 255 levels between its own minimum and
/// maximum. This asymmetric range gains one bit of precision after a SiLU, whose values are nearly all
/// positive.
#[derive(Default)]
pub(super) struct Quantised {
    groups: Vec<TileGroup>,
    /// `[rows, blocks]`
    scales: Vec<BlockScale>,
}

/// A stored activation `q` stands for `step * (q - zero)`.
#[derive(Clone, Copy, Default)]
struct BlockScale {
    step: f32,
    zero: i32,
}

impl Linear {
    pub fn new(Matrix { inputs, weights, bias, .. }: Matrix) -> Self {
        let float = |rows: &[f32]| {
            PackedWeights::Float(Panels::of_columns(inputs, rows.chunks_exact(inputs)))
        };
        let weights = match weights {
            Weights::Int8(weights) => PackedWeights::Int8(BlockedWeights::new(weights, inputs)),
            Weights::Bf16(weights) => float(&weights.to_f32_vec()),
            Weights::F32(weights) => float(&weights),
        };
        Self { inputs, weights, bias: bias.to_vec() }
    }

    pub fn of_voices(VoiceProjection { weights, bias, .. }: &VoiceProjection) -> Self {
        let (inputs, rows) = (weights.len() / bias.len(), weights.to_f32_vec());
        let weights = PackedWeights::Float(Panels::of_columns(inputs, rows.chunks_exact(inputs)));
        Self { inputs, weights, bias: bias.clone() }
    }

    /// Maps `[rows, inputs]` to `[rows, outputs]`. `scratch` is only a buffer to reuse, and its
    /// content does not matter.
    pub fn apply(
        &self,
        isa: Isa,
        input: &[f32],
        epilogue: CpuEpilogue,
        output: &mut Vec<f32>,
        scratch: &mut Quantised,
    ) {
        let outputs = self.bias.len();
        output.resize(input.len() / self.inputs * outputs, 0.0);
        if let PackedWeights::Int8(weights) = &self.weights {
            scratch.fill(isa, input, self.inputs, weights.block_depth);
        }
        // Threads divide the columns, so that each weight is read from memory once. With many rows
        // they also split the rows in two, because passing rows between cores then costs more than
        // reading the weights twice.
        let rows = input.len() / self.inputs;
        let halves = rows >= MIN_ROWS_TO_SPLIT && rayon::current_num_threads() > 1;
        let block_rows =
            if halves { rows.div_ceil(2).next_multiple_of(TILE_ROWS) } else { rows.max(1) };
        let mut targets = Vec::new();
        for (block, output) in output.chunks_mut(block_rows * outputs).enumerate() {
            let strips = column_strips(output, outputs, PANEL_WIDTH).into_iter().enumerate();
            targets.extend(strips.map(|(panel, rows)| {
                let bias = &self.bias.as_chunks().0[panel];
                OutputStrip { rows, first_row: block * block_rows, panel, bias, epilogue }
            }));
        }
        parallel::for_each(targets.into_iter(), |mut target| match &self.weights {
            PackedWeights::Int8(weights) => self.int8_panel(isa, scratch, weights, &mut target),
            PackedWeights::Float(weights) => self.float_panel(isa, input, weights, &mut target),
        });
    }

    fn int8_panel(
        &self,
        isa: Isa,
        input: &Quantised,
        weights: &BlockedWeights,
        target: &mut OutputStrip,
    ) {
        let BlockedWeights { stored, block_depth, .. } = weights;
        let mut panels = stored.panels.chunks_exact(PANEL_WIDTH * self.inputs).skip(target.panel);
        let (steps, next) = (panels.next().unwrap_or_default(), panels.next().unwrap_or_default());
        let scales: &[f32; PANEL_WIDTH] = &stored.scales.as_chunks().0[target.panel];
        let block_sums = weights.block_sums(isa, target.panel, steps);
        let (count, stride) = (target.rows.len(), self.inputs / DEPTH_GROUP + ROW_GAP);
        let groups = &input.groups[target.first_row * stride..];
        let input_scales = &input.scales[target.first_row * block_sums.len()..];
        let (mut tile, mut totals) =
            ([[0; PANEL_WIDTH]; TILE_ROWS], [[0.0; PANEL_WIDTH]; TILE_ROWS]);
        let mut ahead =
            next.chunks(steps.len().div_ceil(count.div_ceil(TILE_ROWS) * block_sums.len()));
        for first in (0..count).step_by(TILE_ROWS) {
            target.prefetch(first..count.min(first + TILE_ROWS));
            let blocks = steps.chunks_exact(PANEL_WIDTH * block_depth).zip(block_sums);
            for (block, (steps, sums)) in blocks.enumerate() {
                let start = block * block_depth / DEPTH_GROUP;
                let rows = tile_rows(first, count, |row| &groups[row * stride + start..]);
                let ahead = ahead.next().unwrap_or(&steps[..0]);
                int8_tile::multiply(isa, rows, count - first, steps, ahead, &mut tile);
                isa.vectorise(
                    #[inline(always)]
                    || {
                        for ((row, products), total) in (first..count).zip(&tile).zip(&mut totals) {
                            let BlockScale { step, zero } =
                                input_scales[row * block_sums.len() + block];
                            let mut values = if block == 0 { [0.0; PANEL_WIDTH] } else { *total };
                            for i in 0..PANEL_WIDTH {
                                let centred = products[i].wrapping_sub(zero.wrapping_mul(sums[i]));
                                values[i] += centred as f32 * (step * scales[i]);
                            }
                            match block + 1 == block_sums.len() {
                                true => target.write(row, &values),
                                false => *total = values,
                            }
                        }
                    },
                );
            }
        }
    }

    fn float_panel(&self, isa: Isa, input: &[f32], weights: &Panels, target: &mut OutputStrip) {
        let (count, input) = (target.rows.len(), &input[target.first_row * self.inputs..]);
        let mut tile = [[0.0; PANEL_WIDTH]; TILE_ROWS];
        for first in (0..count).step_by(TILE_ROWS) {
            let rows = tile_rows(first, count, |row| &input[row * self.inputs..]);
            float_tile::multiply(isa, rows, weights.panel(target.panel), &mut tile);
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

impl BlockedWeights {
    fn new(stored: Int8Weights, inputs: usize) -> Self {
        let has_blocks = inputs > MAX_WHOLE_DEPTH && inputs.is_multiple_of(BLOCK_DEPTH);
        let block_sums = vec![OnceLock::new(); stored.scales.len() / PANEL_WIDTH];
        Self { stored, block_depth: if has_blocks { BLOCK_DEPTH } else { inputs }, block_sums }
    }

    /// The `steps` must be the weights of this `panel`.
    fn block_sums(&self, isa: Isa, panel: usize, steps: &[i8]) -> &[BlockSums] {
        if steps.len() == PANEL_WIDTH * self.block_depth {
            return &self.stored.sums.as_chunks().0[panel..=panel];
        }
        let ones = [TileGroup::from_ne_bytes([1; DEPTH_GROUP]); BLOCK_DEPTH / DEPTH_GROUP];
        let sum = |block: &[i8]| {
            let mut tile = [[0; PANEL_WIDTH]; TILE_ROWS];
            int8_tile::multiply(isa, [&ones; TILE_ROWS], 1, block, &[], &mut tile);
            tile[0]
        };
        self.block_sums[panel]
            .get_or_init(|| steps.chunks_exact(PANEL_WIDTH * BLOCK_DEPTH).map(sum).collect())
    }
}

/// One panel's columns of some rows of the output.
struct OutputStrip<'a> {
    rows: Vec<&'a mut [f32]>,
    first_row: usize,
    panel: usize,
    bias: &'a [f32; PANEL_WIDTH],
    epilogue: CpuEpilogue,
}

impl OutputStrip<'_> {
    /// The rows are too far apart in memory for the hardware prefetcher to predict them.
    fn prefetch(&self, rows: Range<usize>) {
        self.rows[rows].iter().flat_map(|row| row.iter().step_by(16)).for_each(isa::prefetch);
    }

    #[inline(always)]
    fn write(&mut self, row: usize, products: &[f32; PANEL_WIDTH]) {
        let out = &mut self.rows[row].as_chunks_mut::<PANEL_WIDTH>().0[0];
        let mut values = *self.bias;
        for i in 0..PANEL_WIDTH {
            values[i] += products[i];
        }
        match self.epilogue {
            CpuEpilogue::Store => {}
            CpuEpilogue::Relu => math::map(&mut values, |x| math::larger(x, 0.0)),
            CpuEpilogue::Silu => math::map(&mut values, math::silu),
            CpuEpilogue::Add => {
                for i in 0..PANEL_WIDTH {
                    values[i] += out[i];
                }
            }
        }
        *out = values;
    }
}

impl Quantised {
    fn fill(&mut self, isa: Isa, input: &[f32], width: usize, block_depth: usize) {
        let (rows, stride) = (input.len() / width, width / DEPTH_GROUP + ROW_GAP);
        let blocks = width / block_depth;
        self.groups.resize(self.groups.len().max(rows * stride), 0);
        self.scales.resize(rows * blocks, BlockScale::default());
        let offset = int8_tile::activation_offset(isa);
        let outputs = self
            .groups
            .chunks_mut(ROWS_PER_TASK * stride)
            .zip(self.scales.chunks_mut(ROWS_PER_TASK * blocks));
        parallel::for_each(
            input.chunks(ROWS_PER_TASK * width).zip(outputs),
            |(input, (groups, scales))| {
                let bytes = groups
                    .chunks_mut(stride)
                    .flat_map(|row| bytemuck::cast_slice_mut(row)[..width].chunks_mut(block_depth));
                for ((block, bytes), scale) in input.chunks(block_depth).zip(bytes).zip(scales) {
                    *scale = isa.vectorise(
                        #[inline(always)]
                        || quantise(block, offset, bytes),
                    );
                }
            },
        );
    }
}

#[inline(always)]
fn quantise(row: &[f32], offset: i32, out: &mut [u8]) -> BlockScale {
    let (low, high) = (-math::largest(row, |x| -x).max(0.0), math::largest(row, |x| x).max(0.0));
    // Rounding the zero point can push either end outwards by half a step, so one step is left
    // spare.
    let step = ((high - low) / 253.0).max(1e-20);
    let per_step = step.recip();
    // The lowest value must be rounded exactly as the others are. At a tie, which any symmetric row
    // has, it could otherwise become -128, and AVX2 cannot negate that.
    let zero = offset - 127 - (low.mul_add(per_step, ROUNDER) - ROUNDER) as i32;
    for (out, value) in out.iter_mut().zip(row) {
        *out = value.mul_add(per_step, ROUNDER).to_bits().wrapping_add_signed(zero) as u8;
    }
    BlockScale { step, zero }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sinusoids of the relative positions have such rows.
    #[test]
    fn a_symmetric_row_stays_within_127_steps_of_zero() {
        for size in (1..=1000).map(|thousandths| thousandths as f32 / 1000.0) {
            let mut bytes = [0; 2];
            quantise(&[-size, size], 0, &mut bytes);
            let [low, high] = bytes.map(u8::cast_signed);
            assert!(low == -127 && high >= 125, "{size} gives {low} and {high}");
        }
    }
}
