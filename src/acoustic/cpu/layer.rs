//! One conformer layer over all the rows of a batch.

use std::ops::Range;

use super::attention::{Head, HeadPositions};
use super::isa::Isa;
use super::linear::{CpuEpilogue, Linear, Quantised};
use super::math;
use super::parallel::{self, ROWS_PER_TASK, column_strips};
use super::rings::LayerRings;
use crate::acoustic::{FrameSource, Layout, Lookback};
use crate::model::{Attention, Convolution, Dimensions, FeedForward, Layer, Norm, Tensor};

type CpuVector = Tensor<f32>;

/// The layers' buffers. They are kept from batch to batch, so that a step seldom allocates.
#[derive(Default)]
pub(super) struct CpuActivations {
    /// The residual stream, `[rows, width]`.
    pub frames: Vec<f32>,
    /// Holds each module's normalised input, and later the input of its last product. It has the
    /// same shape as `frames`.
    narrow: Vec<f32>,
    /// This and the next three hold the intermediate results of the feed-forward, attention and
    /// convolution modules.
    hidden: Vec<f32>,
    projected: Vec<f32>,
    paired: Vec<f32>,
    gated: Vec<f32>,
    pub quantised: Quantised,
}

pub(super) struct CpuPass<'a> {
    pub isa: Isa,
    pub size: &'a Dimensions,
    pub layout: &'a Layout,
    pub buffers: &'a mut CpuActivations,
    /// This layer's projected positions, for each head.
    pub positions: &'a [HeadPositions],
    /// This layer's saved frames, for each lane.
    pub saved: Vec<&'a mut LayerRings>,
}

impl CpuPass<'_> {
    pub fn run(mut self, layer: &Layer<Linear, CpuVector>) {
        self.feed_forward(&layer.first_feed_forward);
        self.attention(&layer.attention);
        self.convolution(&layer.convolution);
        self.feed_forward(&layer.second_feed_forward);
        self.normalise(&layer.norm);
        std::mem::swap(&mut self.buffers.frames, &mut self.buffers.narrow);
    }

    /// Writes the normalised `frames` to `narrow`.
    fn normalise(&mut self, norm: &Norm<CpuVector>) {
        let (isa, width) = (self.isa, self.size.width);
        let (gain, bias) = (&*norm.gain, &*norm.bias);
        let CpuActivations { frames, narrow, .. } = self.buffers;
        narrow.resize(frames.len(), 0.0);
        each_row(
            isa,
            (frames, width),
            (narrow, width),
            #[inline(always)]
            |row, out| math::layer_norm(row, gain, bias, out),
        );
    }

    fn feed_forward(&mut self, module: &FeedForward<Linear, CpuVector>) {
        self.normalise(&module.norm);
        let CpuActivations { frames, narrow, hidden, quantised, .. } = self.buffers;
        module.expand.apply(self.isa, narrow, CpuEpilogue::Silu, hidden, quantised);
        module.contract.apply(self.isa, hidden, CpuEpilogue::Add, frames, quantised);
    }

    fn attention(&mut self, module: &Attention<Linear, CpuVector>) {
        self.normalise(&module.norm);
        let (isa, layout, width, head_width) =
            (self.isa, self.layout, self.size.width, self.size.head_width());
        let CpuActivations { frames, narrow, projected, quantised, .. } = self.buffers;
        module.project.apply(isa, narrow, CpuEpilogue::Store, projected, quantised);
        let key_and_value = |row: usize| &projected[(3 * row + 1) * width..][..2 * width];

        let mut tasks = Vec::new();
        for (window, out) in split_by_window(narrow, width, layout).enumerate() {
            let heads = column_strips(out, width, head_width).into_iter().enumerate();
            tasks.extend(
                heads.map(|(head, out)| (window, head * head_width..(head + 1) * head_width, out)),
            );
        }
        parallel::for_each(tasks.into_iter(), |(window, columns, mut out)| {
            let place = &layout.windows[window];
            let ring = &self.saved[place.lane].keys_and_values;
            let visible =
                visible_rows(&layout.keys, window, &place.rows, key_and_value, ring, 2 * width);
            let head = Head {
                queries: place
                    .rows
                    .clone()
                    .map(|row| &projected[3 * row * width..][columns.clone()])
                    .collect(),
                keys: visible.iter().map(|row| &row[columns.clone()]).collect(),
                values: visible.iter().map(|row| &row[width..][columns.clone()]).collect(),
                positions: &self.positions[columns.start / head_width],
            };
            head.attend(isa, &mut out);
        });
        save(
            &layout.keys,
            key_and_value,
            self.saved.iter_mut().map(|saved| &mut saved.keys_and_values),
        );
        module.output.apply(isa, narrow, CpuEpilogue::Add, frames, quantised);
    }

    fn convolution(&mut self, module: &Convolution<Linear, CpuVector>) {
        self.normalise(&module.norm);
        let (isa, layout, width, reach) =
            (self.isa, self.layout, self.size.width, self.size.conv_reach());
        let CpuActivations { frames, narrow, paired, gated, quantised, .. } = self.buffers;
        module.expand.apply(isa, narrow, CpuEpilogue::Store, paired, quantised);
        gate(isa, width, paired, gated);
        let gated_row = |row: usize| &gated[row * width..][..width];

        let (weights, bias) = (&*module.depthwise.weights, &*module.depthwise.bias);
        let visible = layout.windows.iter().enumerate().map(|(window, place)| {
            let ring = &self.saved[place.lane].taps;
            let mut visible =
                visible_rows(&layout.taps, window, &place.rows, gated_row, ring, width);
            let past = visible.len() - place.rows.len();
            if place.is_open {
                visible.extend(Vec::from_iter(visible.iter().rev().take(reach).copied()));
            }
            (visible, past)
        });
        let (visible, mut tasks) = (visible.collect::<Vec<_>>(), Vec::new());
        for ((visible, past), out) in visible.iter().zip(split_by_window(narrow, width, layout)) {
            let groups = out.chunks_mut(ROWS_PER_TASK * width).enumerate();
            tasks.extend(groups.map(|(group, out)| (visible, past + group * ROWS_PER_TASK, out)));
        }
        parallel::for_each(tasks.into_iter(), |(visible, first, out)| {
            for (centre, out) in (first..).zip(out.chunks_exact_mut(width)) {
                let rows = &visible[centre.saturating_sub(reach)..];
                let taps = weights.chunks_exact(width).skip(reach.saturating_sub(centre));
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
            }
        });
        save(&layout.taps, gated_row, self.saved.iter_mut().map(|saved| &mut saved.taps));
        module.output.apply(isa, narrow, CpuEpilogue::Add, frames, quantised);
    }
}

/// The gated linear unit, from `[rows, 2 * width]` to `[rows, width]`.
fn gate(isa: Isa, width: usize, input: &[f32], output: &mut Vec<f32>) {
    output.resize(input.len() / 2, 0.0);
    each_row(
        isa,
        (input, 2 * width),
        (output, width),
        #[inline(always)]
        |row, out| {
            let (values, gates) = row.split_at(width);
            for ((out, value), gate) in out.iter_mut().zip(values).zip(gates) {
                *out = math::gated(*value, *gate);
            }
        },
    );
}

/// Calls `work` in parallel on each row of the input and the same row of the output. Each matrix
/// comes with its width.
fn each_row(
    isa: Isa,
    (input, inputs): (&[f32], usize),
    (output, outputs): (&mut [f32], usize),
    work: impl Fn(&[f32], &mut [f32]) + Sync,
) {
    let tasks =
        input.chunks(ROWS_PER_TASK * inputs).zip(output.chunks_mut(ROWS_PER_TASK * outputs));
    parallel::for_each(tasks, |(input, output)| {
        for (row, out) in input.chunks_exact(inputs).zip(output.chunks_exact_mut(outputs)) {
            isa.vectorise(
                #[inline(always)]
                || work(row, out),
            );
        }
    });
}

fn split_by_window<'a>(
    mut rows: &'a mut [f32],
    width: usize,
    layout: &Layout,
) -> impl Iterator<Item = &'a mut [f32]> {
    layout.windows.iter().map_while(move |window| rows.split_off_mut(..window.rows.len() * width))
}

/// Returns the rows of a window's left context, followed by its own rows.
fn visible_rows<'a, 'batch: 'a>(
    lookback: &Lookback,
    window: usize,
    own: &Range<usize>,
    row: impl Fn(usize) -> &'batch [f32],
    ring: &'a [f32],
    width: usize,
) -> Vec<&'a [f32]> {
    let past = lookback.sources[window].iter().map(|source| match *source {
        FrameSource::Row(index) => row(index),
        FrameSource::Slot(slot) => &ring[slot * width..][..width],
    });
    past.chain(own.clone().map(|index| -> &'a [f32] { row(index) })).collect()
}

/// Copies the committed rows into `rings`, which has one ring buffer for each lane.
fn save<'a, 'ring>(
    lookback: &Lookback,
    row: impl Fn(usize) -> &'a [f32] + Sync,
    rings: impl ExactSizeIterator<Item = &'ring mut Vec<f32>>,
) {
    parallel::for_each(rings.enumerate(), |(lane, ring)| {
        for save in &lookback.saves[lane] {
            let row = row(save.row);
            let slot = save.slot * row.len()..(save.slot + 1) * row.len();
            ring.reserve_exact((lookback.slots[lane] * row.len()).saturating_sub(ring.len()));
            ring.resize(ring.len().max(slot.end), 0.0);
            ring[slot].copy_from_slice(row);
        }
    });
}
