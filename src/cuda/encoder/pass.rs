//! The launches that take one batch through the network.

use cudarc::driver::CudaFunction;
use half::bf16;

use super::DeviceModel;
use super::kernels::*;
use crate::Result;
use crate::cuda::WARP;
use crate::cuda::blas::{Blas, Output};
use crate::cuda::queue::{Address, Buffer, Geometry};
use crate::cuda::tables::{Ring, Tables};
use crate::cuda::weights::Dense;
use crate::model::{Attention, Convolution, FeedForward, Norm};

pub(super) struct Pass<'a> {
    model: &'a DeviceModel,
    blas: &'a mut Blas,
    tables: &'a Tables,
    rows: usize,
    /// The residual stream, `[rows, width]` of f32.
    frames: Buffer,
    /// `[rows, width]` of bf16: each module's input, and then its output.
    narrow: Buffer,
    /// The same shape, for what attention and the convolution give their last product.
    mixed: Buffer,
    /// The widest that any module expands to.
    wide: Buffer,
}

impl<'a> Pass<'a> {
    pub fn new(model: &'a DeviceModel, blas: &'a mut Blas, tables: &'a Tables) -> Result<Self> {
        let DeviceModel { queue, size, .. } = model;
        let rows = tables.totals.frames;
        Ok(Self {
            frames: queue.scratch::<f32>(rows * size.width)?,
            narrow: queue.scratch::<bf16>(rows * size.width)?,
            mixed: queue.scratch::<bf16>(rows * size.width)?,
            wide: queue.scratch::<bf16>(rows * size.feed_forward_width.max(3 * size.width))?,
            model,
            blas,
            tables,
            rows,
        })
    }

    /// `logits` has room for `[rows, padded labels]`.
    pub fn run(mut self, logits: &Buffer) -> Result<()> {
        let network = &self.model.network;
        self.subsample(&self.features()?)?;
        let mut closing_norm = None;
        for (index, layer) in network.layers.iter().enumerate() {
            self.seam(index == 0, closing_norm, Some(&layer.first_feed_forward.norm))?;
            self.feed_forward(&layer.first_feed_forward)?;
            self.seam(false, None, Some(&layer.attention.norm))?;
            self.attention(index, &layer.attention)?;
            self.seam(false, None, Some(&layer.convolution.norm))?;
            self.convolution(index, &layer.convolution)?;
            self.seam(false, None, Some(&layer.second_feed_forward.norm))?;
            self.feed_forward(&layer.second_feed_forward)?;
            closing_norm = Some(&layer.norm);
        }
        self.seam(false, closing_norm, None)?;
        self.dense(&network.head, self.rows, self.narrow.address, logits.address, Output::F32)
    }

    fn features(&self) -> Result<Buffer> {
        let (DeviceModel { queue, kernels, size, mel_tables, .. }, tables) =
            (self.model, self.tables);
        let features = queue.scratch::<f32>(tables.totals.hops * size.mel_bins)?;
        let [hann, twiddles, starts, offsets, weights] =
            mel_tables.each_ref().map(|table| table.address);
        self.launch(
            &kernels.log_mel,
            Geometry::new(
                [tables.window_count, tables.longest.hops.div_ceil(HOPS_PER_BLOCK), 1],
                HOPS_PER_BLOCK * WARP,
            ),
            &[
                tables.windows,
                tables.samples,
                hann,
                twiddles,
                starts,
                offsets,
                weights,
                features.address,
            ],
        )?;
        self.launch(
            &kernels.normalise_features,
            Geometry::new([tables.lane_count, 1, 1], HOP_GROUPS * size.mel_bins),
            &[tables.lanes, tables.windows, features.address],
        )?;
        Ok(features)
    }

    /// Leaves the frames in `narrow`.
    fn subsample(&mut self, features: &Buffer) -> Result<()> {
        let (DeviceModel { queue, kernels, size, network, .. }, tables) = (self.model, self.tables);
        let (module, channels) = (&network.subsampling, size.subsampling_channels);
        let points = [tables.totals.quarters * size.mel_bins / 4, self.rows * size.mel_bins / 8];
        let planes = [
            queue.scratch::<bf16>(points[0] * channels)?,
            queue.scratch::<bf16>(points[0] * channels)?,
        ];
        let [spread, mixed] = planes.each_ref().map(|plane| plane.address);
        let [first, second, third] = [&module.first, &module.depthwise[0], &module.depthwise[1]]
            .map(|filter| [filter.weights.address, filter.bias.address]);

        self.launch(
            &kernels.subsample_twice,
            Geometry::new([tables.window_count, tables.longest.quarters, 1], channels),
            &[tables.windows, features.address, first[0], first[1], second[0], second[1], spread],
        )?;
        self.dense(&module.pointwise[0], points[0], spread, mixed, Output::Bf16Relu)?;
        self.launch(
            &kernels.subsample_last,
            Geometry::new([tables.window_count, tables.longest.frames, 1], channels / 2),
            &[tables.windows, mixed, third[0], third[1], spread],
        )?;
        self.dense(&module.pointwise[1], points[1], spread, mixed, Output::Bf16Relu)?;
        self.dense(&module.projection, self.rows, mixed, self.narrow.address, Output::Bf16)
    }

    fn seam(
        &self,
        is_first: bool,
        closing: Option<&Norm<Buffer>>,
        next: Option<&Norm<Buffer>>,
    ) -> Result<()> {
        let [closing, next] = [closing, next]
            .map(|norm| norm.map_or([0; 2], |norm| [norm.gain.address, norm.bias.address]));
        self.launch(
            &self.model.kernels.add_and_normalise,
            Geometry::new([self.rows.div_ceil(ROWS_PER_BLOCK), 1, 1], ROWS_PER_BLOCK * WARP),
            &[
                self.rows as u64,
                is_first.into(),
                self.frames.address,
                self.narrow.address,
                closing[0],
                closing[1],
                next[0],
                next[1],
            ],
        )
    }

    fn feed_forward(&mut self, module: &FeedForward<Dense, Buffer>) -> Result<()> {
        let wide = self.expand(&module.expand)?;
        let octets = self.rows * module.expand.outputs / 8;
        let geometry = Geometry::new([octets.div_ceil(FLAT_THREADS), 1, 1], FLAT_THREADS);
        self.launch(&self.model.kernels.silu, geometry, &[octets as u64, wide])?;
        self.contract(&module.contract, wide)
    }

    fn attention(&mut self, layer: usize, module: &Attention<Dense, Buffer>) -> Result<()> {
        let (DeviceModel { kernels, size, positions, position_tables, .. }, tables) =
            (self.model, self.tables);
        let wide = self.expand(&module.project)?;
        let [projected, shifts] = position_tables[layer].each_ref().map(|table| table.address);
        let [position_rows, zero_row] = [positions.rows as u64, positions.zero_row as u64];
        self.launch(
            &kernels.attend,
            Geometry {
                grid: [tables.window_count, tables.longest.frames.div_ceil(QUERY_TILE), size.heads],
                threads: QUERY_TILE / 16 * WARP,
                shared_bytes: attention_shared_bytes(size),
            },
            &[
                tables.windows,
                tables.keys.sources,
                layer as u64,
                wide,
                projected,
                shifts,
                position_rows,
                zero_row,
                self.mixed.address,
            ],
        )?;
        let keys = wide + (size.width * size_of::<bf16>()) as u64;
        self.save(&tables.keys, layer, keys, 3 * size.width)?;
        self.contract(&module.output, self.mixed.address)
    }

    fn convolution(&mut self, layer: usize, module: &Convolution<Dense, Buffer>) -> Result<()> {
        let (DeviceModel { kernels, size, .. }, tables) = (self.model, self.tables);
        let wide = self.expand(&module.expand)?;
        let (weights, bias) = (module.depthwise.weights.address, module.depthwise.bias.address);
        let grid = [
            tables.window_count,
            tables.longest.frames.div_ceil(CONV_FRAMES),
            (size.width / 2).div_ceil(CONV_THREADS),
        ];
        self.launch(
            &kernels.convolve,
            Geometry::new(grid, CONV_THREADS),
            &[
                tables.windows,
                tables.taps.sources,
                layer as u64,
                wide,
                weights,
                bias,
                self.mixed.address,
            ],
        )?;
        self.save(&tables.taps, layer, wide, 2 * size.width)?;
        self.contract(&module.output, self.mixed.address)
    }

    fn save(&self, ring: &Ring, layer: usize, rows: Address, row_stride: usize) -> Result<()> {
        let geometry = Geometry::new([ring.save_count, 1, 1], FLAT_THREADS);
        self.launch(
            &self.model.kernels.save_rows,
            geometry,
            &[ring.saves, layer as u64, rows, row_stride as u64],
        )
    }

    /// From `narrow` to `wide`, whose address it returns.
    fn expand(&mut self, dense: &Dense) -> Result<Address> {
        self.dense(dense, self.rows, self.narrow.address, self.wide.address, Output::Bf16)?;
        Ok(self.wide.address)
    }

    fn contract(&mut self, dense: &Dense, input: Address) -> Result<()> {
        self.dense(dense, self.rows, input, self.narrow.address, Output::Bf16)
    }

    fn dense(
        &mut self,
        dense: &Dense,
        rows: usize,
        input: Address,
        out: Address,
        output: Output,
    ) -> Result<()> {
        // SAFETY: this file sizes every buffer from the tables and dimensions that give `rows`.
        unsafe { self.blas.apply(dense, rows, input, out, output) }
    }

    fn launch(&self, kernel: &CudaFunction, geometry: Geometry, arguments: &[u64]) -> Result<()> {
        // SAFETY: this file sizes every buffer from the tables that the kernels index by, and
        // lists each kernel's arguments in the order of its declaration.
        unsafe { self.model.queue.launch(kernel, geometry, arguments) }
    }
}
