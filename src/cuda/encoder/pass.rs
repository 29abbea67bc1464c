//! The launches that take a batch's frames through the layers.

use half::bf16;

use super::expand::LEAST_ROWS;
use super::kernels::*;
use super::{DeviceModel, dense, launch};
use crate::Result;
use crate::cuda::WARP;
use crate::cuda::blas::{Blas, Output};
use crate::cuda::queue::{Address, Buffer, Geometry};
use crate::cuda::tables::{Places, Shape};
use crate::cuda::weights::Dense;
use crate::model::{Attention, Convolution, FeedForward, Norm};

pub(super) struct Activations {
    /// The residual stream, `[rows, width]` of bf16.
    pub frames: Buffer,
    /// The same shape: each module's input, in bf16 or FP8, and then that of its last product.
    narrow: Buffer,
    /// The widest that any module expands to.
    wide: Buffer,
    /// A feed-forward module's, in FP8.
    hidden: Buffer,
}

/// It allocates nothing, and its launches depend only on these, so it can be recorded.
pub(super) struct Pass<'a> {
    pub model: &'a DeviceModel,
    /// The launches go on its queue.
    pub blas: &'a mut Blas,
    pub shape: Shape,
    pub places: &'a Places,
    pub buffers: &'a Activations,
}

/// What the kernel before a module has left to do for the one before.
#[derive(Default)]
struct Seam<'a> {
    /// The norm that closes a layer.
    closing: Option<&'a Norm<Buffer>>,
    /// Each row's slot, the layer, the first of the rows to save, and their stride.
    saves: [u64; 4],
}

impl Activations {
    pub fn new(DeviceModel { queue, size, .. }: &DeviceModel, rows: usize) -> Result<Self> {
        Ok(Self {
            frames: queue.scratch::<bf16>(rows * size.width)?,
            narrow: queue.scratch::<bf16>(rows * size.width)?,
            wide: queue.scratch::<bf16>(rows * size.feed_forward_width.max(3 * size.width))?,
            hidden: queue.scratch::<u8>(rows * size.feed_forward_width)?,
        })
    }
}

impl<'a> Pass<'a> {
    pub fn run(mut self) -> Result<()> {
        let mut seam = Seam::default();
        for (index, layer) in self.model.network.layers.iter().enumerate() {
            self.feed_forward(seam, &layer.first_feed_forward)?;
            seam = self.attention(index, &layer.attention)?;
            seam = self.convolution(seam, index, &layer.convolution)?;
            self.feed_forward(seam, &layer.second_feed_forward)?;
            seam = Seam { closing: Some(&layer.norm), ..Seam::default() };
        }
        self.normalise(seam, None, 0)
    }

    /// From `frames` to `narrow`.
    fn normalise(&self, seam: Seam, next: Option<&Norm<Buffer>>, fp8_gain: u64) -> Result<()> {
        let (Activations { frames, narrow, .. }, rows) = (self.buffers, self.shape.rows);
        let [closing, next] = [seam.closing, next]
            .map(|norm| norm.map_or([0; 2], |norm| [norm.gain.address, norm.bias.address]));
        launch(
            &self.blas.queue,
            &self.model.kernels.normalise,
            Geometry::new([rows.div_ceil(ROWS_PER_BLOCK), 1, 1], ROWS_PER_BLOCK * WARP),
            &[
                &[rows as u64, frames.address][..],
                &closing,
                &next,
                &[fp8_gain, narrow.address],
                &seam.saves,
            ]
            .concat(),
        )
    }

    fn feed_forward(&mut self, seam: Seam, module: &FeedForward<Dense, Buffer>) -> Result<()> {
        let (FeedForward { norm, expand, contract }, rows) = (module, self.shape.rows);
        let [narrow, hidden] = [&self.buffers.narrow, &self.buffers.hidden].map(|it| it.address);
        if let Some(expander) = self.model.expander.as_ref().filter(|_| rows >= LEAST_ROWS)
            && let Some(gains) = expand.fp8.zip(contract.fp8)
        {
            self.normalise(seam, Some(norm), fp8_gain(expand))?;
            // SAFETY: the buffers are sized for these rows, and the norm has written FP8.
            unsafe {
                expander.apply(&self.blas.queue, expand, gains.into(), rows, [narrow, hidden])?
            };
            return self.contract(contract, hidden);
        }
        let (wide, groups) = (self.expand(seam, norm, expand)?, rows * expand.outputs / 16);
        launch(
            &self.blas.queue,
            &self.model.kernels.silu,
            Geometry::new([groups.div_ceil(FLAT_THREADS), 1, 1], FLAT_THREADS),
            &[groups as u64, wide, fp8_gain(contract), hidden],
        )?;
        self.contract(contract, if contract.fp8.is_some() { hidden } else { wide })
    }

    fn attention(&mut self, layer: usize, module: &Attention<Dense, Buffer>) -> Result<Seam<'a>> {
        let DeviceModel { kernels, size, positions, position_tables, .. } = self.model;
        let (Places { parts, keys, .. }, mixed) = (self.places, self.buffers.narrow.address);
        let wide = self.expand(Seam::default(), &module.norm, &module.project)?;
        let [projected, shifts] = position_tables[layer].each_ref().map(|table| table.address);
        let [layer, position_rows, zero_row] =
            [layer, positions.rows, positions.zero_row].map(|it| it as u64);
        launch(
            &self.blas.queue,
            &kernels.attend,
            Geometry {
                grid: [size.heads, self.shape.parts, 1],
                threads: QUERY_TILE / 16 * WARP,
                shared_bytes: attention_shared_bytes(size),
            },
            &[*parts, keys.sources, layer, wide, projected, shifts, position_rows, zero_row, mixed],
        )?;
        self.contract(&module.output, mixed)?;
        let first_key = wide + (size.width * size_of::<bf16>()) as u64;
        Ok(Seam { saves: [keys.slots, layer, first_key, 3 * size.width as u64], ..Seam::default() })
    }

    fn convolution(
        &mut self,
        seam: Seam,
        layer: usize,
        module: &Convolution<Dense, Buffer>,
    ) -> Result<Seam<'a>> {
        let (DeviceModel { kernels, size, .. }, layer) = (self.model, layer as u64);
        let (Places { parts, taps, .. }, mixed) = (self.places, self.buffers.narrow.address);
        let wide = self.expand(seam, &module.norm, &module.expand)?;
        let (weights, bias) = (module.depthwise.weights.address, module.depthwise.bias.address);
        let grid =
            [(size.width / 2).div_ceil(CONV_THREADS), QUERY_TILE / CONV_FRAMES, self.shape.parts];
        launch(
            &self.blas.queue,
            &kernels.convolve,
            Geometry::new(grid, CONV_THREADS),
            &[*parts, taps.sources, layer, wide, weights, bias, mixed],
        )?;
        self.contract(&module.output, mixed)?;
        Ok(Seam { saves: [taps.slots, layer, wide, 2 * size.width as u64], ..Seam::default() })
    }

    /// How each module begins: through its seam to `wide`, whose address it returns.
    fn expand(&mut self, seam: Seam, norm: &Norm<Buffer>, layer: &Dense) -> Result<Address> {
        let Activations { narrow, wide, .. } = self.buffers;
        self.normalise(seam, Some(norm), fp8_gain(layer))?;
        dense(self.blas, layer, self.shape.rows, narrow.address, wide.address, Output::Bf16)?;
        Ok(wide.address)
    }

    /// How each module ends: by adding to `frames`.
    fn contract(&mut self, layer: &Dense, input: Address) -> Result<()> {
        dense(
            self.blas,
            layer,
            self.shape.rows,
            input,
            self.buffers.frames.address,
            Output::Bf16Added,
        )
    }
}

/// The argument for the kernel that writes a layer's input.
fn fp8_gain(layer: &Dense) -> u64 {
    layer.fp8.map_or(0, |gains| gains.input.to_bits().into())
}
