//! Features and the encoder on the GPU: from samples to logits, which stay on the device.

mod front;
mod graphs;
mod model;
mod pass;

use std::collections::HashMap;
use std::sync::Arc;

use half::bf16;

use super::blas::{Blas, Epilogue};
use super::logits::VoiceReader;
use super::staging::UploadBuffer;
use super::tables::Tables;
use super::{Buffer, CudaWeights, Gpu, Logits, Ptr, Queue, StateLayout};
use crate::Result;
use crate::acoustic::{Context, Fill, Layout, Positions};
use crate::batch::Batch;
use crate::features::Statistics;
use crate::model::{VOICE_WIDTH, VoiceProjection};
use crate::support::units::ChannelId;
use graphs::GraphCache;
use model::DeviceModel;
use pass::{CudaActivations, CudaPass};

pub(crate) struct CudaEncoder {
    model: DeviceModel,
    blas: Blas,
    copies: Queue,
    /// These are used in turn, so that one batch is copied in while the one before runs.
    uploads: [UploadBuffer; 2],
    graph_cache: GraphCache,
    voice_reader: Arc<VoiceReader>,
    state_layout: StateLayout,
    channels: HashMap<ChannelId, Buffer<u8>>,
}

impl CudaEncoder {
    pub fn new(
        gpu: &Gpu,
        weights: Arc<CudaWeights>,
        voices: Option<&VoiceProjection>,
        positions: Positions,
    ) -> Result<Self> {
        let (mut blas, state_layout) =
            (Blas::new(&Queue::new(gpu)?)?, StateLayout::new(&weights.size));
        let model = DeviceModel::new(weights, voices, positions, &mut blas)?;
        Ok(Self {
            copies: Queue::new(gpu)?,
            uploads: Default::default(),
            graph_cache: GraphCache::new(gpu, &model)?,
            voice_reader: Arc::new(VoiceReader {
                queue: Queue::new(gpu)?,
                staging: Default::default(),
            }),
            channels: HashMap::new(),
            state_layout,
            model,
            blas,
        })
    }

    /// Waits for the work that is queued, and returns a copy of the channel's state.
    pub fn download(&self, channel: ChannelId, fill: Fill) -> Result<(Statistics, Context)> {
        let (queue, kernel) = (&self.model.queue, &self.model.weights.kernels.convert_keys);
        let download = |buffer| self.state_layout.download(queue, kernel, buffer, fill);
        self.channels.get(&channel).map_or_else(|| Ok(Default::default()), download)
    }

    pub fn upload(
        &mut self,
        channel: ChannelId,
        fill: Fill,
        statistics: &Statistics,
        context: &Context,
    ) -> Result<()> {
        if fill.committed_frames > 0 {
            let (queue, kernel) = (&self.model.queue, &self.model.weights.kernels.convert_keys);
            let buffer = self.state_layout.upload(queue, kernel, fill, statistics, context)?;
            self.channels.insert(channel, buffer);
        }
        Ok(())
    }

    pub fn free(&mut self, channel: ChannelId) {
        self.channels.remove(&channel);
    }

    /// Queues the work, and returns without waiting for it.
    pub fn encode(&mut self, batch: &Batch) -> Result<Logits> {
        let (queue, size) = (&self.model.queue, self.model.weights.size);
        let (layout, mut states) = (Layout::new(batch, size.conv_reach()), Vec::new());
        for (index, lane) in batch.lanes.iter().enumerate() {
            if layout.saves(index) && !self.channels.contains_key(&lane.channel) {
                self.channels.insert(
                    lane.channel,
                    queue.allocate(self.state_layout.bytes(lane.left_frames))?,
                );
            }
            states.push(self.channels.get(&lane.channel).map(Buffer::ptr));
        }

        let (rows, row_stride) = (layout.rows, size.output_width());
        let buffer = queue.scratch(rows * row_stride)?;
        let mut voices = None;
        if rows > 0 {
            let tables = Tables::new(batch, &layout, &size, &states, GraphCache::pad);
            voices =
                self.run(batch, &tables, buffer.ptr())?.map(|it| (it, self.voice_reader.clone()));
        }
        Ok(Logits { buffer, rows, row_stride, voices, ready: self.model.queue.mark()? })
    }

    /// Returns the voice vectors, if the batch wants them.
    fn run(
        &mut self,
        batch: &Batch,
        tables: &Tables,
        logits: Ptr<f32>,
    ) -> Result<Option<Buffer<bf16>>> {
        let Self { model, blas, copies, uploads, graph_cache, .. } = self;
        let samples = batch.windows().map(|window| bytemuck::cast_slice(&window.signal.samples));
        let parts: Vec<&[u8]> = tables.bytes().into_iter().chain(samples).collect();
        uploads.reverse();
        let uploaded = uploads[0].fill(copies, &model.queue, &parts)?;
        let (pointers, shape) = (&tables.pointers(uploaded.ptr()), tables.shape);

        let wants_voices = batch.wants_voices();
        let own = (!GraphCache::covers(shape))
            .then(|| CudaActivations::new(model, shape.rows))
            .transpose()?;
        let frames = own.as_ref().unwrap_or(&graph_cache.buffers).frames.ptr();
        // SAFETY: the pointers lead to these tables, and the activations have the tables' shape.
        unsafe { front::subsample(model, blas, tables, pointers, frames)? };
        match &own {
            // SAFETY: as above.
            Some(buffers) => unsafe {
                CudaPass::run(model, blas, (shape, wants_voices), pointers, buffers)?
            },
            // SAFETY: the buffer was filled from these tables.
            None => unsafe { graph_cache.run(model, blas, tables, uploaded, wants_voices)? },
        }
        let rows = tables.totals.frames;
        // SAFETY: the frames and the logits are both sized for the rows of these tables.
        unsafe { blas.apply(&model.weights.network.head, rows, frames, logits, Epilogue::F32)? };
        uploads[0].release(&model.queue)?;
        match own {
            _ if !wants_voices => Ok(None),
            Some(buffers) => Ok(Some(buffers.voices)),
            // The next batch may overwrite the graphs' buffer before this one has been read.
            None => {
                let mut copy = model.queue.scratch(rows * VOICE_WIDTH)?;
                model.queue.copy(&graph_cache.buffers.voices, &mut copy, rows * VOICE_WIDTH)?;
                Ok(Some(copy))
            }
        }
    }
}
