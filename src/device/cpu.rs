//! The CPU as a back end. A model's weights are its mapped file, which the system holds only once.

use std::sync::{Arc, Mutex};

use half::bf16;
use rayon::ThreadPool;
use rustc_hash::FxHashMap;
use tracing::warn;

use super::states::ConformerState;
use super::transducer::{Predictor, TransducerDecoder};
use super::{Backend, DeviceTraits, ModelSpec};
use crate::acoustic::Fill;
use crate::acoustic::cpu::{CpuEncoder, CpuPredictor, HostRows, Isa};
use crate::batch::Batch;
use crate::features::{FeatureExtractor, Statistics};
use crate::model::Precision;
use crate::pipeline::{
    Decoder, Encoder, EncoderOutput, ScoreDecoder, StagePair, Stages, StoredStages,
};
use crate::search::transducer::{Task, run_on_cpu};
use crate::search::{CpuSearch, Frontier, Outcome, SearchLane, Space, attach_shortlists, select};
use crate::support::threads::lower_priority;
use crate::support::units::ChannelId;
use crate::{Error, Priority, Result};

pub(super) const PRECISION: Precision = Precision::Int8;
/// Enough rows that reading the weights is a small part of a step, and few enough that a layer's
/// activations stay in the cache.
const BATCH_FRAMES: usize = 384;
/// This is more streams than can speak at once, since a silent one costs only its 25 MB.
const STREAMS_PER_THREAD: usize = 32;
/// One thread decodes audio files for at least this many that run the network.
const THREADS_PER_READER: usize = 8;

pub(super) struct CpuBackend {
    threads: usize,
    /// For each set of threads, from its first use on.
    pools: Mutex<[Option<Arc<ThreadPool>>; 2]>,
}

/// Features and the network.
struct CpuConformer {
    extractor: FeatureExtractor,
    statistics: FxHashMap<ChannelId, Statistics>,
    network: CpuEncoder,
    pool: Arc<ThreadPool>,
    /// Background work has long steps, whose workspace is not worth keeping for the next upload.
    is_background: bool,
}

#[derive(Default)]
pub(crate) struct CpuCtcDecoder(CpuSearch);

impl CpuBackend {
    pub fn new(threads: usize) -> Self {
        Self { threads, pools: Mutex::default() }
    }

    fn pool(&self, priority: Priority) -> Result<Arc<ThreadPool>> {
        let pool = &mut self.pools.lock().expect("no holder panics")[priority.threads()];
        if let Some(pool) = pool {
            return Ok(pool.clone());
        }
        let started = rayon::ThreadPoolBuilder::new()
            .num_threads(self.threads)
            .thread_name(|index| format!("sayso-network-{index}"))
            .start_handler(move |_| {
                if priority == Priority::Background {
                    lower_priority();
                }
            })
            .build()
            .map_err(|error| Error::Device(format!("threads cannot start ({error}); set fewer")))?;
        Ok(pool.insert(Arc::new(started)).clone())
    }
}

impl Backend for CpuBackend {
    fn traits(&self) -> DeviceTraits {
        DeviceTraits {
            precision: PRECISION,
            queued_jobs: 8,
            windows_per_step: 1,
            rehearsed_frames: 0,
            reader_threads: self.threads.div_ceil(THREADS_PER_READER),
            has_own_memory: false,
            stored_lanes: 32,
            writer_threads: 1,
        }
    }

    fn stages(&self, model: &ModelSpec, priority: Priority) -> Result<Arc<dyn Stages>> {
        let ModelSpec { file, voices, config, positions, failure } = model;
        let (isa, size, pool) = (Isa::chosen()?, file.dimensions(), self.pool(priority)?);
        if isa.is_portable() && priority == Priority::Normal {
            warn!("without AVX2 or NEON dot products, transcription is very slow");
        }
        let encoder = CpuConformer {
            extractor: FeatureExtractor::new(size.mel_bins),
            statistics: FxHashMap::default(),
            network: CpuEncoder::new(file, voices.as_deref(), *positions, isa, pool.clone())?,
            pool,
            is_background: priority == Priority::Background,
        };
        let frames = if config.batch_frames == 0 { BATCH_FRAMES } else { config.batch_frames };
        Ok(match CpuPredictor::new(file, &encoder.network)? {
            Some(predictor) => StagePair::shared(
                encoder,
                TransducerDecoder::new(predictor),
                frames,
                failure.clone(),
            ),
            None => StagePair::shared(encoder, CpuCtcDecoder::default(), frames, failure.clone()),
        })
    }

    fn describe(&self, model: &ModelSpec) -> Result<String> {
        let (isa, precision) = (Isa::chosen()?.name(), model.file.precision());
        Ok(format!("cpu ({} threads, {isa}, {precision})", self.threads))
    }

    fn max_streams(&self, _: &ModelSpec) -> usize {
        self.threads * STREAMS_PER_THREAD
    }

    fn stored_stages(&self) -> Result<(Vec<Box<dyn StoredStages>>, String)> {
        let keep = |values, width| Ok(HostRows { values, width, voices: Vec::new() });
        let decoder = ScoreDecoder::new(CpuCtcDecoder::default(), keep);
        Ok((vec![Box::new(decoder)], "cpu (1 thread)".into()))
    }
}

impl Encoder for CpuConformer {
    type State = ConformerState;
    type Output = HostRows;

    fn advance(&mut self, batch: &Batch) -> Result<HostRows> {
        let mut features = Vec::new();
        self.pool.install(|| {
            for lane in &batch.lanes {
                let past = self.statistics.entry(lane.channel).or_default();
                let windows = lane.windows.iter();
                features.extend(windows.map(|window| self.extractor.extract(&window.signal, past)));
            }
        });
        Ok(self.network.encode(batch, &features))
    }

    fn save(&mut self, channel: ChannelId, _: Fill) -> Result<ConformerState> {
        let statistics = self.statistics.get(&channel).cloned().unwrap_or_default();
        Ok(ConformerState { statistics, context: self.network.save(channel) })
    }

    fn load(&mut self, channel: ChannelId, _: Fill, state: ConformerState) -> Result<()> {
        self.statistics.insert(channel, state.statistics);
        self.network.load(channel, &state.context);
        Ok(())
    }

    fn close(&mut self, channel: ChannelId) {
        self.statistics.remove(&channel);
        self.network.close(channel);
    }

    fn rest(&mut self) {
        if self.is_background {
            self.network.free_workspace();
            // The allocator keeps what a thread has allocated until that thread looks at it again.
            self.pool.broadcast(|_| mimalloc::collect(true));
            mimalloc::collect(true);
        }
    }
}

impl EncoderOutput for HostRows {
    fn with_voices(&self, read: impl FnOnce(&[bf16])) -> Result<()> {
        read(&self.voices);
        Ok(())
    }
}

impl Decoder for CpuCtcDecoder {
    type State = Frontier;
    type Input = HostRows;

    fn advance(&mut self, lanes: &[SearchLane], logits: &HostRows) -> Result<Vec<Outcome>> {
        let scores = select(lanes, &logits.values, logits.width);
        let mut outcomes = self.0.advance(lanes, &scores);
        attach_shortlists(lanes, &scores, &mut outcomes);
        Ok(outcomes)
    }

    fn save(&mut self, channel: ChannelId) -> Result<Frontier> {
        Ok(self.0.save(channel))
    }

    fn load(&mut self, channel: ChannelId, _: &Space, frontier: Frontier) -> Result<()> {
        self.0.load(channel, frontier);
        Ok(())
    }

    fn close(&mut self, channel: ChannelId) {
        self.0.close(channel);
    }
}

impl Predictor for CpuPredictor {
    type Frames = HostRows;

    fn finish(&mut self, tasks: &mut [Task], frames: &HostRows) -> Result<()> {
        let frame = |row: usize| &frames.values[row * frames.width..][..frames.width];
        self.pool.install(|| {
            run_on_cpu(tasks, |queries| {
                let behind =
                    queries.iter_mut().filter_map(|query| Some((&mut *query.state, query.label?)));
                self.predict(&mut Vec::from_iter(behind));
                self.join(queries.iter().map(|query| (&*query.state, frame(query.row))))
            });
        });
        Ok(())
    }
}
