//! The encoder on the CPU. A frame's logits are the same to the bit whatever shares its batch,
//! however many threads run, and whichever vector instructions they use.

mod attention;
mod float_tile;
mod int8_tile;
mod isa;
mod layer;
mod linear;
mod math;
mod parallel;
mod rings;
mod subsampling;
mod transducer;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use half::bf16;
use rayon::ThreadPool;
use rayon::prelude::*;

use super::{Context, Layout, Positions};
use crate::Result;
use crate::batch::Batch;
use crate::model::{
    Attention, Dimensions, FileIdentity, Loader, ModelFile, Network, Tensor, VoiceProjection,
};
use crate::support::units::ChannelId;
use attention::HeadPositions;
pub(crate) use isa::Isa;
use layer::{CpuActivations, CpuPass};
use linear::{CpuEpilogue, Linear, Quantised};
use rings::LayerRings;
pub(crate) use transducer::CpuPredictor;

/// The buffers of this many closed channels are kept for reuse, because fresh pages are slow to get
/// from the system.
const SPARE_CHANNELS: usize = 2;

/// For each layer and head.
type ProjectedPositions = Vec<Vec<HeadPositions>>;
type PositionsKey = (FileIdentity, Positions, &'static str);

/// They take 100 MB, so the encoders of one model share them.
static PROJECTED: Mutex<Vec<(PositionsKey, Weak<ProjectedPositions>)>> = Mutex::new(Vec::new());

pub(crate) struct CpuEncoder {
    isa: Isa,
    pool: Arc<ThreadPool>,
    size: Dimensions,
    network: Network<Linear, Tensor<f32>>,
    /// The number of layers before the voice projection, and that projection.
    voices: Option<(usize, Linear)>,
    positions: Arc<ProjectedPositions>,
    /// The saved frames, for each channel and layer.
    channels: HashMap<ChannelId, Vec<LayerRings>>,
    spare: Vec<Vec<LayerRings>>,
    buffers: CpuActivations,
}

/// What the network gives for a batch, with a row for each frame.
pub(crate) struct HostRows {
    /// The head's output.
    pub values: Vec<f32>,
    pub width: usize,
    /// The voice vectors, or nothing if no lane wants them.
    pub voices: Vec<bf16>,
}

struct MappedWeights<'a>(&'a ModelFile);

impl Loader for MappedWeights<'_> {
    type Matrix = Linear;
    type Vector = Tensor<f32>;

    fn matrix(&self, name: &str, outputs: usize, inputs: usize) -> Result<Linear> {
        self.0.matrix(name, outputs, inputs).map(Linear::new)
    }

    fn vector(&self, name: &str, len: usize) -> Result<Tensor<f32>> {
        self.0.tensor(name, len)
    }
}

impl CpuEncoder {
    pub fn new(
        model: &ModelFile,
        voices: Option<&VoiceProjection>,
        positions: Positions,
        isa: Isa,
        pool: Arc<ThreadPool>,
    ) -> Result<Self> {
        let size = model.dimensions();
        let network = Network::load(&size, &MappedWeights(model))?;
        let key = (model.identity().clone(), positions, isa.name());
        let lock = || PROJECTED.lock().expect("no holder panics");
        let shared = lock().iter().filter(|own| own.0 == key).find_map(|own| own.1.upgrade());
        let positions = shared.unwrap_or_else(|| {
            let sinusoids = positions.sinusoids(size.width);
            let project = |attention| {
                project_positions(isa, &size, attention, &sinusoids, positions.zero_row)
            };
            let layers = network.layers.par_iter();
            let projected =
                Arc::new(pool.install(|| layers.map(|layer| project(&layer.attention)).collect()));
            lock().retain(|own| own.1.strong_count() > 0);
            lock().push((key, Arc::downgrade(&projected)));
            projected
        });
        Ok(Self {
            isa,
            pool,
            size,
            network,
            voices: voices.map(|table| (table.layer, Linear::of_voices(table))),
            positions,
            channels: HashMap::new(),
            spare: Vec::new(),
            buffers: CpuActivations::default(),
        })
    }

    pub fn save(&self, channel: ChannelId) -> Context {
        let layers = self.channels.get(&channel);
        layers.map(|layers| rings::to_context(layers, self.size.width)).unwrap_or_default()
    }

    pub fn load(&mut self, channel: ChannelId, context: &Context) {
        self.channels.insert(channel, rings::from_context(context, &self.size));
    }

    pub fn close(&mut self, channel: ChannelId) {
        if let Some(mut layers) = self.channels.remove(&channel)
            && self.spare.len() < SPARE_CHANNELS
        {
            layers.iter_mut().for_each(LayerRings::clear);
            self.spare.push(layers);
        }
    }

    pub fn free_workspace(&mut self) {
        (self.spare, self.buffers) = Default::default();
    }

    /// Takes each window's features.
    pub fn encode(&mut self, batch: &Batch, features: &[Vec<f32>]) -> HostRows {
        let Self { isa, size, network, buffers, .. } = self;
        let (isa, size) = (*isa, &*size);
        let layout = Layout::new(batch, size.conv_reach());
        let load = |channel| {
            let own = self.channels.remove(channel).or_else(|| self.spare.pop());
            own.unwrap_or_else(|| vec![LayerRings::default(); size.layers])
        };
        let mut lanes: Vec<Vec<LayerRings>> =
            batch.lanes.iter().map(|lane| &lane.channel).map(load).collect();
        let windows: Vec<_> = batch
            .windows()
            .zip(features)
            .map(|(window, features)| (&window.signal, &features[..]))
            .collect();

        let (mut logits, mut voices) = (Vec::new(), Vec::new());
        let projection = self.voices.as_ref().filter(|_| batch.wants_voices());
        parallel::with_spinning_workers(&self.pool, || {
            let subsampled = network.subsampling.convolve(isa, size, &windows);
            network.subsampling.projection.apply(
                isa,
                &subsampled,
                CpuEpilogue::Store,
                &mut buffers.frames,
                &mut buffers.quantised,
            );
            for (index, (layer, positions)) in
                network.layers.iter().zip(&*self.positions).enumerate()
            {
                let saved = lanes.iter_mut().map(|lane| &mut lane[index]).collect();
                CpuPass { isa, size, layout: &layout, buffers, positions, saved }.run(layer);
                if let Some((_, projection)) = projection.filter(|it| it.0 == index + 1) {
                    let CpuActivations { frames, quantised, .. } = buffers;
                    projection.apply(isa, frames, CpuEpilogue::Store, &mut voices, quantised);
                }
            }
            network.head.apply(
                isa,
                &buffers.frames,
                CpuEpilogue::Store,
                &mut logits,
                &mut buffers.quantised,
            );
        });

        self.channels.extend(batch.lanes.iter().map(|lane| lane.channel).zip(lanes));
        HostRows {
            values: logits,
            width: size.output_width(),
            voices: voices.into_iter().map(bf16::from_f32).collect(),
        }
    }
}

fn project_positions(
    isa: Isa,
    size: &Dimensions,
    attention: &Attention<Linear, Tensor<f32>>,
    sinusoids: &[f32],
    zero_row: usize,
) -> Vec<HeadPositions> {
    let mut projected = Vec::new();
    attention.position.apply(
        isa,
        sinusoids,
        CpuEpilogue::Store,
        &mut projected,
        &mut Quantised::default(),
    );
    let head = |(head, shift): (usize, &[f32])| {
        let columns: Vec<_> =
            projected.chunks_exact(shift.len()).skip(head).step_by(size.heads).collect();
        HeadPositions::new(&columns, shift, zero_row)
    };
    attention.position_shift.chunks_exact(size.head_width()).enumerate().map(head).collect()
}
