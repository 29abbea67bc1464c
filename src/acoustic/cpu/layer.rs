//! One conformer layer over all the rows of a batch.

use std::ops::Range;

use rayon::prelude::*;

use super::attention::{Head, HeadPositions};
use super::isa::Isa;
use super::linear::{Finish, Linear, Quantised};
use super::rings::Saved;
use super::{ROWS_PER_TASK, column_strips, math};
use crate::acoustic::{Layout, Lookback, Save, Source};
use crate::model::{Attention, Convolution, Dimensions, FeedForward, Layer, Norm, Tensor};

type Vector = Tensor<f32>;

/// Kept from batch to batch, so that a step seldom allocates.
#[derive(Default)]
pub(super) struct Buffers {
    /// The residual stream, `[rows, width]`.
    pub frames: Vec<f32>,
    narrow: Vec<f32>,
    wide: Vec<f32>,
    gated: Vec<f32>,
    pub quantised: Quantised,
}

pub(super) struct Pass<'a> {
    pub isa: Isa,
    pub size: &'a Dimensions,
    pub layout: &'a Layout,
    pub buffers: &'a mut Buffers,
    /// For each head.
    pub positions: &'a [HeadPositions],
    /// For each lane.
    pub saved: Vec<&'a mut Saved>,
}

impl Pass<'_> {
    pub fn run(mut self, layer: &Layer<Linear, Vector>) {
        self.feed_forward(&layer.first_feed_forward);
        self.attention(&layer.attention);
        self.convolution(&layer.convolution);
        self.feed_forward(&layer.second_feed_forward);
        self.normalise(&layer.norm);
        std::mem::swap(&mut self.buffers.frames, &mut self.buffers.narrow);
    }

    /// From `frames` to `narrow`.
    fn normalise(&mut self, norm: &Norm<Vector>) {
        let (isa, width) = (self.isa, self.size.width);
        let (gain, bias) = (&*norm.gain, &*norm.bias);
        let Buffers { frames, narrow, .. } = self.buffers;
        narrow.resize(frames.len(), 0.0);
        let rows = frames.par_chunks(width).zip(narrow.par_chunks_mut(width));
        rows.with_min_len(ROWS_PER_TASK).for_each(|(row, out)| {
            isa.vectorise(
                #[inline(always)]
                || math::layer_norm(row, gain, bias, out),
            );
        });
    }

    /// How each module begins: from `frames` to `wide`.
    fn expand(&mut self, norm: &Norm<Vector>, linear: &Linear, finish: Finish) {
        self.normalise(norm);
        let Buffers { narrow, wide, quantised, .. } = self.buffers;
        linear.apply(self.isa, narrow, finish, wide, quantised);
    }

    fn feed_forward(&mut self, module: &FeedForward<Linear, Vector>) {
        self.expand(&module.norm, &module.expand, Finish::Silu);
        let Buffers { frames, wide, quantised, .. } = self.buffers;
        module.contract.apply(self.isa, wide, Finish::Add, frames, quantised);
    }

    fn attention(&mut self, module: &Attention<Linear, Vector>) {
        self.expand(&module.norm, &module.project, Finish::Store);
        let (isa, layout, width, head_width) =
            (self.isa, self.layout, self.size.width, self.size.head_width());
        let Buffers { frames, narrow, wide, quantised, .. } = self.buffers;
        let key_and_value = |row: usize| &wide[(3 * row + 1) * width..][..2 * width];

        let mut tasks = Vec::new();
        for (window, out) in split_by_window(narrow, width, layout).enumerate() {
            let heads = column_strips(out, width, head_width).into_iter().enumerate();
            tasks.extend(
                heads.map(|(head, out)| (window, head * head_width..(head + 1) * head_width, out)),
            );
        }
        tasks.into_par_iter().with_max_len(1).for_each(|(window, columns, mut out)| {
            let place = &layout.windows[window];
            let ring = &self.saved[place.lane].keys_and_values;
            let visible =
                visible_rows(&layout.keys, window, &place.rows, key_and_value, ring, 2 * width);
            let head = Head {
                queries: place
                    .rows
                    .clone()
                    .map(|row| &wide[3 * row * width..][columns.clone()])
                    .collect(),
                keys: visible.iter().map(|row| &row[columns.clone()]).collect(),
                values: visible.iter().map(|row| &row[width..][columns.clone()]).collect(),
                positions: &self.positions[columns.start / head_width],
            };
            head.attend(isa, &mut out);
        });
        for (lane, saved) in self.saved.iter_mut().enumerate() {
            save(&layout.keys.saves[lane], key_and_value, &mut saved.keys_and_values);
        }
        module.output.apply(isa, narrow, Finish::Add, frames, quantised);
    }

    fn convolution(&mut self, module: &Convolution<Linear, Vector>) {
        self.expand(&module.norm, &module.expand, Finish::Store);
        let (isa, layout, width, reach) =
            (self.isa, self.layout, self.size.width, self.size.conv_reach());
        let Buffers { frames, narrow, wide, gated, quantised } = self.buffers;
        gate(isa, width, wide, gated);
        let gated_row = |row: usize| &gated[row * width..][..width];

        let (weights, bias) = (&*module.depthwise.weights, &*module.depthwise.bias);
        let windows: Vec<_> = split_by_window(narrow, width, layout).collect();
        windows.into_par_iter().enumerate().for_each(|(window, out)| {
            let place = &layout.windows[window];
            let ring = &self.saved[place.lane].taps;
            let visible = visible_rows(&layout.taps, window, &place.rows, gated_row, ring, width);
            let past = visible.len() - place.rows.len();
            out.par_chunks_mut(width).enumerate().with_min_len(ROWS_PER_TASK).for_each(
                |(frame, out)| {
                    let rows = &visible[(past + frame).saturating_sub(reach)..];
                    let taps = weights.chunks_exact(width).skip(reach.saturating_sub(past + frame));
                    out.copy_from_slice(bias);
                    isa.vectorise(
                        #[inline(always)]
                        || {
                            for (row, tap) in rows.iter().zip(taps) {
                                math::accumulate(out, row, tap);
                            }
                            math::map(out, math::silu);
                        },
                    );
                },
            );
        });
        for (lane, saved) in self.saved.iter_mut().enumerate() {
            save(&layout.taps.saves[lane], gated_row, &mut saved.taps);
        }
        module.output.apply(isa, narrow, Finish::Add, frames, quantised);
    }
}

/// The gated linear unit, from `[rows, 2 * width]` to `[rows, width]`.
fn gate(isa: Isa, width: usize, input: &[f32], output: &mut Vec<f32>) {
    output.resize(input.len() / 2, 0.0);
    let rows = input.par_chunks(2 * width).zip(output.par_chunks_mut(width));
    rows.with_min_len(ROWS_PER_TASK).for_each(|(row, out)| {
        let (values, gates) = row.split_at(width);
        isa.vectorise(
            #[inline(always)]
            || {
                for ((out, value), gate) in out.iter_mut().zip(values).zip(gates) {
                    *out = math::gated(*value, *gate);
                }
            },
        );
    });
}

fn split_by_window<'a>(
    mut rows: &'a mut [f32],
    width: usize,
    layout: &Layout,
) -> impl Iterator<Item = &'a mut [f32]> {
    layout.windows.iter().map_while(move |window| rows.split_off_mut(..window.rows.len() * width))
}

/// The rows before a window and then its own.
fn visible_rows<'a, 'batch: 'a>(
    lookback: &Lookback,
    window: usize,
    own: &Range<usize>,
    row: impl Fn(usize) -> &'batch [f32],
    ring: &'a [f32],
    width: usize,
) -> Vec<&'a [f32]> {
    let past = lookback.sources[window].iter().map(|source| match *source {
        Source::Row(index) => row(index),
        Source::Slot(slot) => &ring[slot * width..][..width],
    });
    past.chain(own.clone().map(|index| -> &'a [f32] { row(index) })).collect()
}

fn save<'a>(saves: &[Save], row: impl Fn(usize) -> &'a [f32], ring: &mut Vec<f32>) {
    for save in saves {
        let row = row(save.row);
        let slot = save.slot * row.len()..(save.slot + 1) * row.len();
        ring.resize(ring.len().max(slot.end), 0.0);
        ring[slot].copy_from_slice(row);
    }
}
