//! The actors, and the handles that feed them.
//!
//! ```text
//! CPU   streams ─► features ─► batcher ─► scoring ─► search ─► streams
//! GPU   streams ─► batcher ─► features and scoring ─► search ─► streams
//! ```
//!
//! A [`Stream`] does its own capture and writes its own hypotheses, on the thread that owns it, so
//! that work spreads over as many cores as there are callers. Every queue is bounded, and a full
//! one makes its sender wait.

mod batcher;
mod cpu;
mod files;
mod gpu;
mod pipeline;
mod stream;
mod ticket;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tracing::info;

use crate::acoustic::Positions;
use crate::capture::AudioFile;
use crate::cuda::Gpu;
use crate::language::Language;
use crate::model::{Precision, Source};
use crate::units::ChannelId;
use crate::{Config, Device, Mode, Result, Transcript};
use pipeline::Pipeline;
pub use stream::Stream;

/// A model on a device. Clones share it, and can be used from any thread.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    config: Config,
    language: Arc<Language>,
    pipeline: Pipeline,
    channels_opened: AtomicU64,
}

impl Engine {
    /// Loads the model, after downloading and converting it if this is its first use.
    ///
    /// # Errors
    /// [`Config`](crate::Error::Config), [`Model`](crate::Error::Model) or
    /// [`Device`](crate::Error::Device).
    pub fn new(config: &Config) -> Result<Self> {
        config.validate()?;
        let source = Source::find(&config.model)?;
        let gpu = choose_gpu(config.device)?;
        let model = source.open(precision_for(gpu.as_ref()))?;
        let language = Arc::new(Language::new(config, model.vocabulary())?);
        let positions = Positions::covering(&[config.file_window, config.live_window]);
        let pipeline = match gpu {
            Some(gpu) => gpu::start(&gpu, config, &model, positions)?,
            None => cpu::start(config, &model, positions)?,
        };
        let channels_opened = AtomicU64::new(0);
        Ok(Self(Arc::new(Shared { config: config.clone(), language, pipeline, channels_opened })))
    }

    /// The device in use, in words.
    pub fn device(&self) -> &str {
        &self.0.pipeline.device
    }

    /// Opens a stream of mono samples.
    ///
    /// # Errors
    /// [`Input`](crate::Error::Input) unless the rate is from 4,000 to 768,000 Hz.
    pub fn stream(&self, mode: Mode, sample_rate: u32) -> Result<Stream> {
        self.named_stream("the stream", mode, sample_rate)
    }

    /// Transcribes an audio file, or standard input for `-`. The file is read as it is needed.
    ///
    /// # Errors
    /// [`Input`](crate::Error::Input) if the file cannot be read or decoded, and
    /// [`Device`](crate::Error::Device).
    pub fn transcribe_file(&self, path: impl AsRef<Path>) -> Result<Transcript> {
        self.feed(AudioFile::open(path.as_ref())?, Mode::File, &[])?.finish()
    }

    pub(crate) fn language(&self) -> &Language {
        &self.0.language
    }

    /// `name` is what errors and warnings call it.
    pub(crate) fn named_stream(&self, name: &str, mode: Mode, sample_rate: u32) -> Result<Stream> {
        let channel = ChannelId(self.0.channels_opened.fetch_add(1, Ordering::Relaxed));
        Stream::new(self.0.clone(), channel, name, mode, sample_rate)
    }
}

/// `None` stands for the CPU.
pub(crate) fn choose_gpu(device: Device) -> Result<Option<Gpu>> {
    match device {
        Device::Cpu => Ok(None),
        Device::Cuda(ordinal) => Gpu::open(ordinal).map(Some),
        Device::Auto => Ok(Gpu::open(0).inspect_err(|why| info!("using the CPU, as {why}")).ok()),
    }
}

pub(crate) fn precision_for(gpu: Option<&Gpu>) -> Precision {
    if gpu.is_some() { Precision::Bf16 } else { Precision::Int8 }
}
