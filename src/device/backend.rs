//! What a kind of device must provide.

use std::sync::Arc;

use crate::acoustic::Positions;
use crate::model::{ModelFile, Precision, VoiceProjection};
use crate::pipeline::{Failure, Stages, StoredStages};
use crate::{Config, Priority, Result};

pub(crate) trait Backend: Send + Sync {
    fn traits(&self) -> DeviceTraits;

    /// Makes an encoder and a decoder for the model. All the stages of one model share its weights.
    fn stages(&self, model: &ModelSpec, priority: Priority) -> Result<Arc<dyn Stages>>;

    /// Says in words what computes the model.
    fn describe(&self, model: &ModelSpec) -> Result<String>;

    /// How many live streams of the model there is memory for, beside all the models now loaded.
    fn max_streams(&self, model: &ModelSpec) -> usize;

    /// Makes as many CTC decoders for stored scores as can usefully run side by side, and says in words
    /// what computes them.
    fn stored_stages(&self) -> Result<(Vec<Box<dyn StoredStages>>, String)>;
}

/// The facts about a device that its users plan their work by.
#[derive(Clone, Copy)]
pub(crate) struct DeviceTraits {
    /// The precision that checkpoints are converted to for it.
    pub precision: Precision,
    /// How many jobs may wait for a batch before their senders wait too.
    pub queued_jobs: usize,
    /// How many live windows fit into a step before it takes much longer than with one.
    pub windows_per_step: usize,
    /// The largest batch that is run before the first speaker comes, if first batches are slow on it.
    pub rehearsed_frames: usize,
    /// The threads that it takes to decode audio files as fast as the device transcribes them.
    pub reader_threads: usize,
    /// Whether moving a channel's state to the host frees anything.
    pub has_own_memory: bool,
    /// How many utterances of stored scores it takes to keep its search busy.
    pub stored_lanes: usize,
    /// The threads that it takes to write hypotheses as fast as it searches stored scores.
    pub writer_threads: usize,
}

/// A model, and how one engine runs it.
pub(crate) struct ModelSpec {
    pub file: ModelFile,
    /// Only a model that has one can tell speakers apart.
    pub voices: Option<Arc<VoiceProjection>>,
    pub config: Config,
    /// They cover the windows of the configuration.
    pub positions: Positions,
    /// Where the stages record an error.
    pub failure: Arc<Failure>,
}
