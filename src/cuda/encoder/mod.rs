//! Features and the encoder on the GPU: from samples to logits, which stay on the device.

pub(super) mod expand;
mod front;
pub(super) mod kernels;
mod pass;
mod replay;

use std::collections::HashMap;
use std::f64::consts::TAU;

use cudarc::driver::{CudaEvent, CudaFunction};
use half::bf16;

use super::Gpu;
use super::blas::{Blas, Output};
use super::compile::Module;
use super::fp8::Converter;
use super::queue::{Address, Buffer, Geometry, Queue};
use super::staging::Inbox;
use super::state::StateLayout;
use super::tables::Tables;
use super::weights::{Dense, Uploader, to_bf16};
use crate::Result;
use crate::acoustic::{Context, Fill, Layout, Positions};
use crate::batch::Batch;
use crate::features::{FFT_LEN, MelFilters, Statistics, hann_window};
use crate::model::{Dimensions, ModelFile, Network};
use crate::units::ChannelId;
use expand::Expander;
use kernels::{FLAT_THREADS, Kernels};
use pass::{Activations, Pass};
use replay::Replays;

pub(crate) struct Encoder {
    model: DeviceModel,
    blas: Blas,
    dequantise: CudaFunction,
    copies: Queue,
    /// Used in turn, so that one batch is copied in while the one before runs.
    inboxes: [Inbox; 2],
    replays: Replays,
    channels: HashMap<ChannelId, Buffer>,
}

/// What never changes after loading.
struct DeviceModel {
    queue: Queue,
    kernels: Kernels,
    expander: Option<Expander>,
    size: Dimensions,
    network: Network<Dense, Buffer>,
    /// In the order of `log_mel`'s parameters.
    mel_tables: [Buffer; 5],
    positions: Positions,
    /// For each layer: the projected positions, and their products with its shift.
    position_tables: Vec<[Buffer; 2]>,
}

/// `[rows, output width]` of f32, which may still be in the making.
pub(crate) struct Logits {
    pub(super) queue: Queue,
    pub(super) buffer: Buffer,
    pub(super) rows: usize,
    pub(super) row_stride: usize,
}

impl Logits {
    /// An event for when they are made.
    pub fn ready(&self) -> Result<CudaEvent> {
        self.queue.mark()
    }
}

impl Encoder {
    /// The card must have FP8 if that is asked for.
    pub fn new(gpu: &Gpu, file: &ModelFile, positions: Positions, fp8: bool) -> Result<Self> {
        let (queue, size) = (Queue::new(gpu)?, file.dimensions());
        let module = kernels::program(&size).load(gpu)?;
        let uploader =
            Uploader { model: file, queue: &queue, dequantise: module.kernel("dequantise")? };
        let mut blas = Blas::new(&queue)?;
        let mut model = DeviceModel {
            kernels: Kernels::new(&module, &size)?,
            expander: if fp8 { Expander::new(gpu, &size)? } else { None },
            network: Network::load(&size, &uploader)?,
            mel_tables: mel_tables(&queue, size.mel_bins)?,
            position_tables: Vec::new(),
            positions,
            size,
            queue,
        };
        model.position_tables = model.project_positions(&module, &mut blas)?;
        if fp8 {
            let converter = Converter::new(&model.queue, &module)?;
            model.network.layers.iter_mut().try_for_each(|layer| converter.layer(layer))?;
        }
        Ok(Self {
            dequantise: module.kernel("dequantise")?,
            copies: Queue::new(gpu)?,
            inboxes: Default::default(),
            replays: Replays::new(gpu, &model)?,
            channels: HashMap::new(),
            model,
            blas,
        })
    }

    /// For the model's other networks.
    pub(super) fn uploader<'a>(&self, model: &'a ModelFile, queue: &'a Queue) -> Uploader<'a> {
        Uploader { model, queue, dequantise: self.dequantise.clone() }
    }

    /// Those that it holds state for.
    pub fn channels(&self) -> usize {
        self.channels.len()
    }

    /// What one of them takes of the device's memory.
    pub fn channel_bytes(&self, left_frames: usize) -> usize {
        StateLayout::new(&self.model.size).bytes(left_frames)
    }

    /// Waits for the work that is queued.
    pub fn save(&self, channel: ChannelId, fill: Fill) -> Result<(Statistics, Context)> {
        let DeviceModel { queue, size, .. } = &self.model;
        let download = |buffer| StateLayout::new(size).download(queue, buffer, fill);
        self.channels.get(&channel).map_or_else(|| Ok(Default::default()), download)
    }

    pub fn load(
        &mut self,
        channel: ChannelId,
        fill: Fill,
        statistics: &Statistics,
        context: &Context,
    ) -> Result<()> {
        let DeviceModel { queue, size, .. } = &self.model;
        if fill.committed_frames > 0 {
            let buffer = StateLayout::new(size).upload(queue, fill, statistics, context)?;
            self.channels.insert(channel, buffer);
        }
        Ok(())
    }

    /// Queues the work, and returns without waiting for it.
    pub fn encode(&mut self, batch: &Batch) -> Result<Logits> {
        let DeviceModel { queue, size, .. } = &self.model;
        let (layout, state) = (Layout::new(batch, size.conv_reach()), StateLayout::new(size));
        let mut states = Vec::new();
        for (index, lane) in batch.lanes.iter().enumerate() {
            if layout.saves(index) && !self.channels.contains_key(&lane.channel) {
                self.channels
                    .insert(lane.channel, queue.allocate::<u8>(state.bytes(lane.left_frames))?);
            }
            states.push(self.channels.get(&lane.channel).map_or(0, |buffer| buffer.address));
        }

        let (rows, row_stride) = (layout.rows, size.output_width());
        let buffer = queue.scratch::<f32>(rows * row_stride)?;
        if rows > 0 {
            self.run(batch, &Tables::new(batch, &layout, size, &states, Replays::pad), &buffer)?;
        }
        for channel in batch.closed_channels() {
            self.channels.remove(&channel);
        }
        Ok(Logits { queue: self.model.queue.clone(), buffer, rows, row_stride })
    }

    fn run(&mut self, batch: &Batch, tables: &Tables, logits: &Buffer) -> Result<()> {
        let Self { model, blas, copies, inboxes, replays, .. } = self;
        let samples = batch.windows().map(|window| bytemuck::cast_slice(&window.signal.samples));
        let parts: Vec<&[u8]> = tables.bytes().into_iter().chain(samples).collect();
        inboxes.reverse();
        let uploaded = inboxes[0].fill(copies, &model.queue, &parts)?;
        let (places, shape) = (&tables.places(uploaded.address), tables.shape);

        let own =
            (!Replays::serves(shape)).then(|| Activations::new(model, shape.rows)).transpose()?;
        model.subsample(blas, tables, places, &own.as_ref().unwrap_or(&replays.buffers).frames)?;
        match &own {
            Some(buffers) => Pass { model, blas, shape, places, buffers }.run()?,
            None => replays.run(model, blas, tables, uploaded)?,
        }
        let (frames, rows) =
            (&own.as_ref().unwrap_or(&replays.buffers).frames, tables.totals.frames);
        dense(blas, &model.network.head, rows, frames.address, logits.address, Output::F32)?;
        inboxes[0].release(&model.queue)
    }
}

fn dense(
    blas: &mut Blas,
    layer: &Dense,
    rows: usize,
    input: Address,
    out: Address,
    output: Output,
) -> Result<()> {
    // SAFETY: this module sizes every buffer from the tables and dimensions that give `rows`.
    unsafe { blas.apply(layer, rows, input, out, output) }
}

fn launch(
    queue: &Queue,
    kernel: &CudaFunction,
    geometry: Geometry,
    arguments: &[u64],
) -> Result<()> {
    // SAFETY: this module sizes every buffer from the tables that the kernels index by, and lists
    // each kernel's arguments in the order of its declaration.
    unsafe { queue.launch(kernel, geometry, arguments) }
}

impl DeviceModel {
    fn project_positions(&self, module: &Module, blas: &mut Blas) -> Result<Vec<[Buffer; 2]>> {
        let Self { queue, size, positions, .. } = self;
        let shift_positions = module.kernel("shift_positions")?;
        let sinusoids = queue.upload(&to_bf16(&positions.sinusoids(size.width)))?;
        let geometry = Geometry::new(
            [(size.heads * positions.rows).div_ceil(FLAT_THREADS), 1, 1],
            FLAT_THREADS,
        );
        let mut tables = Vec::new();
        for attention in self.network.layers.iter().map(|layer| &layer.attention) {
            let projected = queue.allocate::<bf16>(positions.rows * size.width)?;
            let shifts = queue.allocate::<f32>(size.heads * positions.rows)?;
            let arguments = [
                positions.rows as u64,
                projected.address,
                attention.position_shift.address,
                shifts.address,
            ];
            // SAFETY: each buffer was just allocated with the shape that these calls take.
            unsafe {
                blas.apply(
                    &attention.position,
                    positions.rows,
                    sinusoids.address,
                    projected.address,
                    Output::Bf16,
                )?;
                queue.launch(&shift_positions, geometry, &arguments)?;
            }
            tables.push([projected, shifts]);
        }
        Ok(tables)
    }
}

fn mel_tables(queue: &Queue, mel_bins: usize) -> Result<[Buffer; 5]> {
    let twiddle = |index: usize| {
        let (sine, cosine) = (-TAU * index as f64 / FFT_LEN as f64).sin_cos();
        [cosine as f32, sine as f32]
    };
    let filters = MelFilters::new(mel_bins);
    Ok([
        queue.upload(&hann_window()[..])?,
        queue.upload(&(0..FFT_LEN / 2).map(twiddle).collect::<Vec<_>>())?,
        queue.upload(&filters.starts)?,
        queue.upload(filters.weights.offsets())?,
        queue.upload(filters.weights.values())?,
    ])
}
