//! The launches that take a batch's frames through the layers.

use half::bf16;

use super::model::DeviceModel;
use crate::Result;
use crate::cuda::blas::{Blas, Epilogue};
use crate::cuda::dense::{Dense, Operands};
use crate::cuda::encoder_kernels::{
    Attend, CONV_FRAMES, CONV_THREADS, Convolve, Normalise, SavedRows, Silu, attention_shared_bytes,
};
use crate::cuda::first_product::{Int8Epilogue, Int8Rows};
use crate::cuda::memory::Fp8;
use crate::cuda::tables::{QUERY_TILE, Shape, TablePointers};
use crate::cuda::{Buffer, CudaWeights, Geometry, Ptr, WARP};
use crate::model::{Attention, Convolution, FeedForward, Norm, VOICE_WIDTH};

type CudaVector = Buffer<f32>;

pub(super) struct CudaActivations {
    /// The residual stream, `[rows, width]`.
    pub frames: Buffer<bf16>,
    /// This has the same shape as `frames`. It holds each module's input, and then the input of its
    /// last product, each in the type that the product takes.
    narrow: Buffer<bf16>,
    /// The scale of each row of `narrow`, when that is int8.
    scales: Buffer<f32>,
    /// The output of each module's first product.
    wide: Buffer<bf16>,
    /// A feed-forward module's hidden layer, if its last product takes FP8.
    hidden: Buffer<Fp8>,
    /// `[rows, VOICE_WIDTH]`
    pub voices: Buffer<bf16>,
}

/// One pass through the layers. It allocates nothing, and its launches depend only on these fields,
/// so it can be captured as a CUDA graph.
///
/// Only [`Self::run`] makes one, so its buffers are sized for its shape, and its pointers lead to
/// tables of that shape. Every launch here relies on that.
pub(super) struct CudaPass<'a> {
    model: &'a DeviceModel,
    /// The launches go on its queue.
    blas: &'a mut Blas,
    shape: Shape,
    pointers: &'a TablePointers,
    buffers: &'a CudaActivations,
}

/// Work that a module leaves to the norm at the start of the next, which saves a launch.
#[derive(Default)]
struct DeferredWork<'a> {
    /// The norm that closes a layer.
    closing_norm: Option<&'a Norm<CudaVector>>,
    /// The voice projection, which takes the output of that norm.
    voices: Option<&'a Dense>,
    save: DeferredSave,
}

/// Rows of `wide` to copy into the channels' rings. With null `slots` there are none.
#[derive(Default)]
struct DeferredSave {
    slots: Ptr<Ptr<u8>>,
    layer: u32,
    rows: SavedRows,
}

impl CudaActivations {
    pub fn new(DeviceModel { queue, weights, .. }: &DeviceModel, rows: usize) -> Result<Self> {
        let size = &weights.size;
        Ok(Self {
            frames: queue.scratch(rows * size.width)?,
            narrow: queue.scratch(rows * size.width)?,
            scales: queue.scratch(rows)?,
            wide: queue.scratch(rows * size.feed_forward_width.max(3 * size.width))?,
            hidden: queue.scratch(rows * size.feed_forward_width)?,
            voices: queue.scratch(rows * VOICE_WIDTH)?,
        })
    }
}

impl<'a> CudaPass<'a> {
    /// # Safety
    /// The `buffers` must have room for the rows of the `shape`, and `pointers` must lead to tables
    /// of that shape whenever the launches run.
    pub unsafe fn run(
        model: &'a DeviceModel,
        blas: &'a mut Blas,
        (shape, wants_voices): (Shape, bool),
        pointers: &'a TablePointers,
        buffers: &'a CudaActivations,
    ) -> Result<()> {
        let (mut pass, mut deferred) =
            (Self { model, blas, shape, pointers, buffers }, DeferredWork::default());
        for (index, layer) in model.weights.network.layers.iter().enumerate() {
            pass.feed_forward(deferred, &layer.first_feed_forward)?;
            deferred = pass.attention(index, &layer.attention)?;
            deferred = pass.convolution(deferred, index, &layer.convolution)?;
            pass.feed_forward(deferred, &layer.second_feed_forward)?;
            let voices = model.voices.as_ref().filter(|it| wants_voices && it.0 == index + 1);
            deferred = DeferredWork {
                closing_norm: Some(&layer.norm),
                voices: voices.map(|it| &it.1),
                ..DeferredWork::default()
            };
        }
        pass.normalise(deferred, None)
    }

    /// Does the deferred work, and then applies the `next` norm from `frames` to `narrow`, for its layer.
    fn normalise(
        &mut self,
        deferred: DeferredWork,
        next: Option<(&Norm<CudaVector>, &Dense)>,
    ) -> Result<()> {
        let DeferredWork { closing_norm, voices, save } = deferred;
        let (next, layer) = next.unzip();
        let is_int8 = layer.is_some_and(|layer| matches!(layer.operands, Operands::Int8(_)));
        let [(closing_gain, closing_bias), (next_gain, next_bias)] = [closing_norm, next]
            .map(|norm| norm.map(|norm| (norm.gain.ptr(), norm.bias.ptr())).unwrap_or_default());
        let arguments = Normalise {
            rows: self.shape.rows as u32,
            frames: self.buffers.frames.ptr(),
            closing_gain,
            closing_bias,
            next_gain,
            next_bias,
            fp8_gain: layer.map_or(0.0, Dense::fp8_gain),
            scales: if is_int8 { self.buffers.scales.ptr() } else { Ptr::NULL },
            out: self.buffers.narrow.ptr(),
            slots: save.slots,
            layer: save.layer,
            saved: self.buffers.wide.ptr(),
            saved_rows: save.rows as u32,
        };
        let (kernel, geometry) =
            (&self.model.weights.kernels.normalise, Geometry::by_rows(self.shape.rows));
        // SAFETY: the buffers and the table of slots have an entry for each row of the shape.
        unsafe { self.blas.queue.launch(kernel, geometry, &arguments)? };
        let Some(projection) = voices else { return Ok(()) };
        let (frames, out) = (self.buffers.frames.ptr(), self.buffers.voices.ptr());
        // SAFETY: both buffers are sized for the rows of the shape.
        unsafe { self.blas.apply(projection, self.shape.rows, frames, out, Epilogue::Bf16) }
    }

    fn feed_forward(
        &mut self,
        deferred: DeferredWork,
        module: &FeedForward<Dense, CudaVector>,
    ) -> Result<()> {
        let (FeedForward { norm, expand, contract }, rows) = (module, self.shape.rows);
        let (weights, hidden) = (&self.model.weights, self.buffers.hidden.ptr());
        let epilogue = Int8Epilogue::Silu(contract.fp8_gain());
        if self.first_product(deferred, norm, expand, epilogue)? {
            return self.last_product(contract, hidden.cast());
        }
        let (wide, groups) = (self.buffers.wide.ptr(), rows * expand.outputs / 16);
        let arguments = Silu {
            groups: groups as u64,
            values: wide,
            fp8_gain: contract.fp8_gain(),
            fp8: hidden,
        };
        // SAFETY: both buffers have room for the layer's outputs in every row.
        unsafe {
            self.blas.queue.launch(&weights.kernels.silu, Geometry::flat(groups), &arguments)?
        };
        self.last_product(contract, if contract.fp8().is_some() { hidden.cast() } else { wide })
    }

    fn attention(
        &mut self,
        layer: usize,
        module: &Attention<Dense, CudaVector>,
    ) -> Result<DeferredWork<'a>> {
        let DeviceModel { weights, positions, position_tables, .. } = self.model;
        let CudaWeights { kernels, size, .. } = &**weights;
        let (TablePointers { parts, keys, .. }, mixed) = (self.pointers, self.buffers.narrow.ptr());
        self.first_product(
            DeferredWork::default(),
            &module.norm,
            &module.project,
            Int8Epilogue::Bf16,
        )?;
        let arguments = Attend {
            parts: *parts,
            sources: keys.sources,
            layer: layer as u32,
            projected: self.buffers.wide.ptr(),
            positions: position_tables[layer].projected.ptr(),
            shifts: position_tables[layer].shifts.ptr(),
            position_rows: positions.rows as i32,
            zero_row: positions.zero_row as i32,
            fp8_gain: module.output.fp8_gain(),
            out: mixed,
        };
        let geometry = Geometry {
            grid: [size.heads, self.shape.parts, 1],
            threads: QUERY_TILE / 16 * WARP,
            shared_bytes: attention_shared_bytes(size),
        };
        // SAFETY: the tables name only rows of the shape and saved frames, and streams send no
        // window that is longer than the positions cover.
        unsafe { self.blas.queue.launch(&kernels.attend, geometry, &arguments)? };
        self.last_product(&module.output, mixed)?;
        let save = DeferredSave { slots: keys.slots, layer: layer as u32, rows: SavedRows::Keys };
        Ok(DeferredWork { save, ..DeferredWork::default() })
    }

    fn convolution(
        &mut self,
        deferred: DeferredWork,
        layer: usize,
        module: &Convolution<Dense, CudaVector>,
    ) -> Result<DeferredWork<'a>> {
        let (CudaWeights { kernels, size, .. }, layer) = (&*self.model.weights, layer as u32);
        let (TablePointers { parts, taps, .. }, mixed) = (self.pointers, self.buffers.narrow.ptr());
        let is_gated =
            self.first_product(deferred, &module.norm, &module.expand, Int8Epilogue::Gate)?;
        let arguments = Convolve {
            parts: *parts,
            sources: taps.sources,
            layer,
            input: self.buffers.wide.ptr(),
            is_gated: is_gated.into(),
            weights: module.depthwise.weights.ptr(),
            bias: module.depthwise.bias.ptr(),
            out: mixed,
        };
        let grid =
            [(size.width / 2).div_ceil(CONV_THREADS), QUERY_TILE / CONV_FRAMES, self.shape.parts];
        // SAFETY: the tables name only rows of the shape and saved frames.
        unsafe {
            self.blas.queue.launch(
                &kernels.convolve,
                Geometry::new(grid, CONV_THREADS),
                &arguments,
            )?
        };
        self.last_product(&module.output, mixed)?;
        let rows = if is_gated { SavedRows::GatedTaps } else { SavedRows::Taps };
        let save = DeferredSave { slots: taps.slots, layer, rows };
        Ok(DeferredWork { save, ..DeferredWork::default() })
    }

    /// Each module begins with a norm and a product. Returns whether that has had the `epilogue`, which
    /// only one in int8 can. Its output is in `hidden` after a SiLU, and otherwise in `wide`.
    fn first_product(
        &mut self,
        deferred: DeferredWork,
        norm: &Norm<CudaVector>,
        layer: &Dense,
        epilogue: Int8Epilogue,
    ) -> Result<bool> {
        let CudaActivations { narrow, scales, wide, hidden, .. } = self.buffers;
        self.normalise(deferred, Some((norm, layer)))?;
        let Operands::Int8(weight_scales) = &layer.operands else {
            return self.product(layer, narrow.ptr(), wide.ptr(), Epilogue::Bf16).map(|()| false);
        };
        let kernel = self.model.weights.first_product.as_ref().expect("a layer is in int8");
        let input =
            Int8Rows { levels: narrow.ptr().cast(), scales: scales.ptr(), rows: self.shape.rows };
        let out = match epilogue {
            Int8Epilogue::Silu(_) => hidden.ptr().cast(),
            Int8Epilogue::Bf16 | Int8Epilogue::Gate => wide.ptr().cast(),
        };
        // SAFETY: the norm has just written the input, and the output is sized for the layer.
        unsafe { kernel.apply(&self.blas.queue, (layer, weight_scales), input, epilogue, out)? };
        Ok(true)
    }

    /// Each module ends with a product that is added to `frames`.
    fn last_product(&mut self, layer: &Dense, input: Ptr<bf16>) -> Result<()> {
        self.product(layer, input, self.buffers.frames.ptr(), Epilogue::Bf16Added)
    }

    /// The `input` holds FP8 if the layer takes that.
    fn product(
        &mut self,
        layer: &Dense,
        input: Ptr<bf16>,
        out: Ptr<bf16>,
        epilogue: Epilogue,
    ) -> Result<()> {
        let rows = self.shape.rows;
        // SAFETY: both are buffers of the pass that are sized for the layer, and the input has just been
        // written in the layer's type.
        unsafe {
            match layer.fp8() {
                Some(_) => self.blas.apply(layer, rows, input.cast::<Fp8>(), out, epilogue),
                None => self.blas.apply(layer, rows, input, out, epilogue),
            }
        }
    }
}
