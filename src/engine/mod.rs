//! The actors, and the handles that feed them.
//!
//! ```text
//! CPU   streams ─► features ─► batcher ─► scoring ─► search ─► streams
//! GPU   streams ─► batcher ─► features and scoring ─► search ─► streams
//! ```
//!
//! A [`Stream`] does its own capture and writes its own hypotheses, on the thread that owns it, so
//! that work spreads over as many cores as there are callers. Every queue is bounded, and a full
//! one makes its sender wait; a [`PacedStream`] keeps its own queue instead.

mod batcher;
mod channel;
mod cpu;
mod files;
mod gpu;
mod paced;
mod pipeline;
mod saved;
mod second;
mod stream;
#[cfg(test)]
mod tests;
mod ticket;
mod transfer;

use std::fmt::{self, Debug};
use std::panic::resume_unwind;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use crossbeam_channel::Select;

use crate::acoustic::Positions;
use crate::capture::{self, AudioFile, Capture};
use crate::cuda::Gpu;
use crate::language::Language;
use crate::model::{Dimensions, Precision, Source};
use crate::units::SAMPLE_RATE;
use crate::{Config, Device, Error, Mode, Result, Transcript};
pub(crate) use files::MOST_OPEN;
pub(crate) use paced::{Answered, PacedStream};
use pipeline::Pipeline;
pub use stream::Stream;

const TRANSDUCER_COMMIT_FRAMES: usize = 25;

/// A model on one device or several. Clones share it, and can be used from any thread.
#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    config: Config,
    language: Arc<Language>,
    /// One for each device.
    pipelines: Vec<Arc<Pipeline>>,
    device: String,
    size: Dimensions,
    model_checksum: u32,
    positions: Positions,
}

/// How one stream may differ from the configuration.
#[derive(Clone)]
pub(crate) struct Setup {
    pub language: Arc<Language>,
    pub mode: Mode,
    pub endpoint_ms: u32,
    pub nbest: usize,
    /// Whether partials come with their words' times.
    pub times_partials: bool,
}

impl Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shared { config, device, .. } = &*self.0;
        f.debug_struct("Engine")
            .field("model", &config.model)
            .field("device", device)
            .finish_non_exhaustive()
    }
}

impl Shared {
    fn least_busy(&self) -> Arc<Pipeline> {
        let pipeline = self.pipelines.iter().min_by_key(|pipeline| pipeline.streams());
        pipeline.expect("an engine has a device").clone()
    }
}

impl Engine {
    /// Loads the model, after downloading and converting it if this is its first use.
    ///
    /// # Errors
    /// [`Config`](crate::Error::Config), [`Model`](crate::Error::Model) or
    /// [`Device`](crate::Error::Device).
    pub fn new(config: &Config) -> Result<Self> {
        config.validate()?;
        Self::start(config, None)
    }

    /// One with the same model and words, for work that must not delay this one's. Its threads and
    /// its queues on a GPU run only when this one's have nothing to do.
    pub(crate) fn in_background(&self) -> Result<Self> {
        let start = || {
            give_way();
            Self::start(&self.0.config, Some(self))
        };
        thread::scope(|scope| scope.spawn(start).join())
            .unwrap_or_else(|panic| resume_unwind(panic))
    }

    fn start(config: &Config, foreground: Option<&Self>) -> Result<Self> {
        let source = Source::find(&config.model)?;
        let open = |&device: &Device| {
            let mut gpu = Gpu::choose(device)?;
            gpu.iter_mut().for_each(|gpu| gpu.gives_way = foreground.is_some());
            Ok((source.open(precision_for(gpu.as_ref()))?, gpu))
        };
        let devices: Vec<_> = config.all_devices().iter().map(open).collect::<Result<_>>()?;
        let model = &devices[0].0;
        let mut config = config.clone();
        if model.dimensions().transducer.is_some() {
            config.live_window.commit_frames.get_or_insert(TRANSDUCER_COMMIT_FRAMES);
        }
        let config = &config;
        let language = match foreground {
            Some(engine) => engine.language().clone(),
            None => Arc::new(Language::new(config, model.vocabulary())?),
        };
        let positions = Positions::covering(&[config.file_window, config.live_window]);
        let mut pipelines = Vec::new();
        for (model, gpu) in &devices {
            pipelines.push(Arc::new(match gpu {
                Some(gpu) => gpu::start(gpu, config, model, positions, &language.space)?,
                None => cpu::start(config, model, positions)?,
            }));
        }
        let names: Vec<_> = pipelines.iter().map(|pipeline| &pipeline.device[..]).collect();
        Ok(Self(Arc::new(Shared {
            config: config.clone(),
            language,
            device: names.join(" and "),
            pipelines,
            size: model.dimensions(),
            model_checksum: model.checksum()?,
            positions,
        })))
    }

    /// The device in use, in words.
    pub fn device(&self) -> &str {
        &self.0.device
    }

    /// Opens a stream of mono samples.
    ///
    /// # Errors
    /// [`Input`](crate::Error::Input) unless the rate is from 4,000 to 768,000 Hz.
    pub fn stream(&self, mode: Mode, sample_rate: u32) -> Result<Stream> {
        self.named_stream("the stream", mode, sample_rate)
    }

    /// Transcribes an audio file, which is read as it is needed.
    ///
    /// # Errors
    /// [`Input`](crate::Error::Input) if the file cannot be read or decoded, and
    /// [`Device`](crate::Error::Device).
    pub fn transcribe_file(&self, path: impl AsRef<Path>) -> Result<Transcript> {
        self.feed(AudioFile::open(path.as_ref())?)?.finish()
    }

    pub(crate) fn language(&self) -> &Arc<Language> {
        &self.0.language
    }

    /// `name` is what errors and warnings call it.
    pub(crate) fn named_stream(&self, name: &str, mode: Mode, sample_rate: u32) -> Result<Stream> {
        self.stream_with(self.setup(mode), name, sample_rate)
    }

    pub(crate) fn setup(&self, mode: Mode) -> Setup {
        let Config { endpoint_ms, nbest, .. } = self.0.config;
        Setup { language: self.0.language.clone(), mode, endpoint_ms, nbest, times_partials: false }
    }

    pub(crate) fn stream_with(&self, setup: Setup, name: &str, sample_rate: u32) -> Result<Stream> {
        let Setup { mode, endpoint_ms, .. } = setup;
        let window = self.0.config.window(mode);
        let capture = Capture::new(sample_rate, endpoint_ms, window, mode == Mode::Live)
            .map_err(|problem| Error::input(name, problem))?;
        Ok(Stream::new(self.0.clone(), setup, name, capture))
    }

    /// Runs two live steps on each device, so that the first speaker does not wait for the weights
    /// to be read, or for a GPU's libraries to start.
    pub(crate) fn warm_up(&self) -> Result<()> {
        let speech = &capture::sample()?[..SAMPLE_RATE as usize];
        let open = |_| self.stream(Mode::Live, SAMPLE_RATE);
        for mut stream in self.0.pipelines.iter().map(open).collect::<Result<Vec<_>>>()? {
            stream.push(speech)?;
            stream.finish()?;
        }
        Ok(())
    }

    /// The live streams that the devices have memory for, as they are shared out evenly.
    pub(crate) fn most_streams(&self) -> usize {
        let least = self.0.pipelines.iter().map(|pipeline| pipeline.most_streams).min();
        least.unwrap_or(0) * self.0.pipelines.len()
    }

    /// The channels whose state is with the actors.
    pub(crate) fn resident_channels(&self) -> usize {
        self.0.pipelines.iter().map(|pipeline| pipeline.resident_channels.load(Relaxed)).sum()
    }

    /// Returns only if a device fails.
    pub(crate) fn wait_for_failure(&self) -> Error {
        let mut select = Select::new();
        for pipeline in &self.0.pipelines {
            select.recv(&pipeline.actors.stopped);
        }
        loop {
            // Readiness can be spurious.
            let actors = &self.0.pipelines[select.ready()].actors;
            if actors.stopped.try_recv().is_err_and(|error| error.is_disconnected()) {
                return actors.failure();
            }
        }
    }
}

/// Gives this thread the lowest priority, and with it the threads that it starts. Only Linux has a
/// priority that threads inherit.
pub(crate) fn give_way() {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::nice(19) {
        tracing::warn!("uploads may delay live streams, as their priority stays high ({error})");
    }
}

pub(crate) fn precision_for(gpu: Option<&Gpu>) -> Precision {
    if gpu.is_some() { Precision::Bf16 } else { Precision::Int8 }
}
