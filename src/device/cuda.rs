//! An NVIDIA GPU as a back end. Features and scores never leave the device.
//!
//! The encoder only queues its work, and the decoder waits for that on a queue of its own. So the
//! next batch is copied in and queued while this one runs.

use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::thread::available_parallelism;

use half::bf16;

use super::states::ConformerState;
use super::transducer::{Predictor, TransducerDecoder};
use super::{Backend, DeviceTraits, ModelSpec};
use crate::acoustic::Fill;
use crate::batch::Batch;
use crate::cuda::{
    CudaEncoder, CudaPredictor, CudaSearch, CudaWeights, Gpu, Logits, Queue, Shortlister,
    StateLayout,
};
use crate::model::{FileIdentity, Precision};
use crate::pipeline::{
    Decoder, Encoder, EncoderOutput, ScoreDecoder, StagePair, Stages, StoredStages,
};
use crate::search::transducer::Task;
use crate::search::{Frontier, Outcome, SearchLane, Space, attach_shortlists};
use crate::support::units::ChannelId;
use crate::{Priority, Result};

pub(super) const PRECISION: Precision = Precision::Bf16;
/// This is 80 minutes of audio. The network needs only a quarter of that to run at full speed, but
/// each batch's search lasts as long as its hardest utterance, and slows the next batch meanwhile.
const MAX_BATCH_FRAMES: usize = 60_000;
/// A batch may take one part in this many of the memory that the weights leave.
const BATCH_SHARE: usize = 12;
/// A kernel that has begun is not interrupted, so those of background work must be short.
const BACKGROUND_BATCH_FRAMES: usize = 2000;
/// What is set aside for activations, for each frame of a batch.
const BYTES_PER_FRAME: usize = 100_000;
/// The search's two states for a channel, and its phrases.
const SEARCH_BYTES_PER_CHANNEL: usize = 1 << 20;
/// One thread cannot put words together as fast as a GPU finds them.
const MAX_WRITER_THREADS: usize = 12;
/// A launch lasts as long as its hardest utterance, and the host then works on its results. Other
/// searches of stored scores use the GPU meanwhile.
const STORED_SEARCHES: usize = 4;
/// Each of those searches then has two lanes for every block that can run at once.
const STORED_LANES_PER_SM: usize = 16 * STORED_SEARCHES;

pub(super) struct CudaBackend {
    gpu: Gpu,
    /// The host's. Counting them reads several files, which is too slow to do for each packet.
    cores: usize,
    multiprocessors: usize,
    budget: Mutex<MemoryBudget>,
}

/// How the device's memory is shared among the models that are loaded.
struct MemoryBudget {
    /// What was free before any model was loaded.
    free_bytes: usize,
    /// Each copy of weights, by its file and whether it is in FP8. Its stages keep it alive.
    weights: Vec<((FileIdentity, bool), Weak<CudaWeights>)>,
    /// The largest batch of any model. The encoder actor runs one batch at a time, so they share it.
    batch_frames: usize,
}

struct CudaCtcDecoder {
    shortlister: Shortlister,
    search: CudaSearch,
}

impl CudaBackend {
    pub fn new(gpu: Gpu) -> Result<Self> {
        let budget =
            MemoryBudget { free_bytes: gpu.memory()?.0, weights: Vec::new(), batch_frames: 0 };
        let cores = available_parallelism().map_or(1, usize::from);
        Ok(Self { multiprocessors: gpu.multiprocessors()?, gpu, cores, budget: Mutex::new(budget) })
    }

    fn budget(&self) -> MutexGuard<'_, MemoryBudget> {
        self.budget.lock().expect("no holder panics")
    }

    fn uses_fp8(&self, model: &ModelSpec) -> bool {
        model.config.fp8 && self.gpu.has_fp8()
    }

    /// Puts the weights on the device, unless they are there already.
    fn weights(&self, model: &ModelSpec) -> Result<Arc<CudaWeights>> {
        let (key, mut budget) =
            ((model.file.identity().clone(), self.uses_fp8(model)), self.budget());
        budget.weights.retain(|(_, weights)| weights.strong_count() > 0);
        let loaded = budget.weights.iter().find(|(own, _)| *own == key);
        if let Some(weights) = loaded.and_then(|(_, weights)| weights.upgrade()) {
            return Ok(weights);
        }
        let weights = Arc::new(CudaWeights::load(&self.gpu, &model.file, key.1)?);
        budget.weights.push((key, Arc::downgrade(&weights)));
        Ok(weights)
    }
}

impl MemoryBudget {
    fn left_by_weights(&self) -> usize {
        let loaded = self.weights.iter().filter_map(|(_, weights)| weights.upgrade());
        self.free_bytes.saturating_sub(loaded.map(|weights| weights.bytes()).sum())
    }

    /// Sets memory aside for batches of the `configured` size, or of a suitable one if that is 0.
    fn reserve_batch(&mut self, configured: usize) -> usize {
        let suitable = self.left_by_weights() / BATCH_SHARE / BYTES_PER_FRAME;
        let frames = match configured {
            0 => suitable.clamp(BACKGROUND_BATCH_FRAMES, MAX_BATCH_FRAMES),
            frames => frames,
        };
        self.batch_frames = self.batch_frames.max(frames);
        frames
    }

    /// An eighth stays free for graphs and for the search's workspace.
    fn left_for_channels(&self) -> usize {
        (self.left_by_weights() / 8 * 7).saturating_sub(self.batch_frames * BYTES_PER_FRAME)
    }
}

impl Backend for CudaBackend {
    fn traits(&self) -> DeviceTraits {
        DeviceTraits {
            precision: PRECISION,
            queued_jobs: 128,
            windows_per_step: 16,
            rehearsed_frames: 20_000,
            reader_threads: self.cores,
            has_own_memory: true,
            stored_lanes: STORED_LANES_PER_SM * self.multiprocessors,
            writer_threads: self.cores.min(MAX_WRITER_THREADS),
        }
    }

    fn stages(&self, model: &ModelSpec, priority: Priority) -> Result<Arc<dyn Stages>> {
        let (gpu, weights) = (self.gpu.with_priority(priority), self.weights(model)?);
        let frames = match priority {
            Priority::Normal | Priority::Low => {
                self.budget().reserve_batch(model.config.batch_frames)
            }
            Priority::Background => BACKGROUND_BATCH_FRAMES,
        };
        let encoder =
            CudaEncoder::new(&gpu, weights.clone(), model.voices.as_deref(), model.positions)?;
        let failure = model.failure.clone();
        Ok(match CudaPredictor::new(&gpu, weights)? {
            Some(predictor) => {
                StagePair::shared(encoder, TransducerDecoder::new(predictor), frames, failure)
            }
            None => StagePair::shared(encoder, CudaCtcDecoder::new(&gpu)?, frames, failure),
        })
    }

    fn describe(&self, model: &ModelSpec) -> Result<String> {
        let precision = if self.uses_fp8(model) { "bf16 and fp8" } else { "bf16" };
        Ok(format!("cuda ({}, {precision})", self.gpu.name))
    }

    fn max_streams(&self, model: &ModelSpec) -> usize {
        let layout = StateLayout::new(&model.file.dimensions());
        let channel_bytes =
            layout.bytes(model.config.live_window.left_frames) + SEARCH_BYTES_PER_CHANNEL;
        (self.budget().left_for_channels() / channel_bytes).max(1)
    }

    fn stored_stages(&self) -> Result<(Vec<Box<dyn StoredStages>>, String)> {
        let gpu = &self.gpu;
        let make = |search| -> Result<Box<dyn StoredStages>> {
            let queue = Queue::new(gpu)?;
            let upload = move |values: Vec<f32>, labels| Logits::upload(&queue, &values, labels);
            let decoder = CudaCtcDecoder { shortlister: Shortlister::new(gpu)?, search };
            Ok(Box::new(ScoreDecoder::new(decoder, upload)))
        };
        let searches = CudaSearch::several(gpu, STORED_SEARCHES)?;
        let decoders = searches.into_iter().map(make).collect::<Result<_>>()?;
        Ok((decoders, format!("cuda ({})", gpu.name)))
    }
}

impl Encoder for CudaEncoder {
    type State = ConformerState;
    type Output = Logits;

    fn advance(&mut self, batch: &Batch) -> Result<Logits> {
        self.encode(batch)
    }

    fn save(&mut self, channel: ChannelId, fill: Fill) -> Result<ConformerState> {
        let (statistics, context) = self.download(channel, fill)?;
        Ok(ConformerState { statistics, context })
    }

    fn load(&mut self, channel: ChannelId, fill: Fill, state: ConformerState) -> Result<()> {
        self.upload(channel, fill, &state.statistics, &state.context)
    }

    fn close(&mut self, channel: ChannelId) {
        self.free(channel);
    }
}

impl EncoderOutput for Logits {
    fn with_voices(&self, read: impl FnOnce(&[bf16])) -> Result<()> {
        self.download_voices(read)
    }
}

impl CudaCtcDecoder {
    fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self { shortlister: Shortlister::new(gpu)?, search: CudaSearch::new(gpu)? })
    }
}

impl Decoder for CudaCtcDecoder {
    type State = Frontier;
    type Input = Logits;

    fn advance(&mut self, lanes: &[SearchLane], logits: &Logits) -> Result<Vec<Outcome>> {
        let scores = self.shortlister.select(self.search.queue(), lanes, logits)?;
        let mut outcomes = self.search.advance(lanes, &scores)?;
        if lanes.iter().any(|lane| lane.wants_shortlists) {
            attach_shortlists(lanes, &self.search.read_scores(lanes, &scores)?, &mut outcomes);
        }
        Ok(outcomes)
    }

    fn save(&mut self, channel: ChannelId) -> Result<Frontier> {
        self.search.save(channel)
    }

    fn load(&mut self, channel: ChannelId, space: &Space, frontier: Frontier) -> Result<()> {
        self.search.load(channel, space, frontier)
    }

    fn close(&mut self, channel: ChannelId) {
        self.search.close(channel);
    }
}

impl Predictor for CudaPredictor {
    type Frames = Logits;

    fn finish(&mut self, tasks: &mut [Task], frames: &Logits) -> Result<()> {
        self.run(tasks, frames)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;
    use crate::acoustic::Positions;
    use crate::model::Source;
    use crate::testing::{skip, stored_config};

    #[test]
    fn engines_and_priorities_share_one_copy_of_a_model_s_weights() {
        let Ok(gpu) = Gpu::open(0).inspect_err(|why| skip("GPU", why)) else { return };
        let backend = CudaBackend::new(gpu).unwrap();
        let stages = |config: Config, priority| {
            let file = Source::find(&config.model).unwrap().open(PRECISION).unwrap();
            let positions = Positions::covering(&[config.live_window]);
            let model =
                ModelSpec { file, voices: None, config, positions, failure: Arc::default() };
            backend.stages(&model, priority).unwrap()
        };
        let copies =
            || backend.budget().weights.iter().filter(|(_, it)| it.strong_count() > 0).count();
        let (ctc, mut wider) = (stored_config("ctc"), stored_config("ctc"));
        wider.live_window.left_frames += 10;
        let same_model = [
            stages(ctc.clone(), Priority::Normal),
            stages(ctc, Priority::Background),
            stages(wider, Priority::Normal),
        ];
        let (one_copy, room) = (copies(), backend.budget().left_for_channels());
        let other_model = stages(stored_config("transducer"), Priority::Normal);
        assert_eq!((one_copy, copies()), (1, 2));
        assert!(backend.budget().left_for_channels() < room);
        drop((same_model, other_model));
        assert_eq!(copies(), 0);
    }
}
