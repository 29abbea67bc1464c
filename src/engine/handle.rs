//! Loads a model, and opens streams on it.

use std::fmt::{self, Debug};
use std::sync::{Arc, OnceLock};
use std::thread::available_parallelism;

use crate::acoustic::Positions;
use crate::capture::{self, voice_clips};
use crate::device::{LoadedModel, ModelSpec, Runtime};
use crate::model::{Source, VoiceProjection};
use crate::pipeline::Failure;
use crate::stream::StreamMachine;
use crate::support::units::SAMPLE_RATE;
use crate::{
    Config, Error, Mode, Priority, Profile, Resources, Result, Stream, StreamOptions, Voice,
};

/// A model on one device or several. Clones share it, and can be used from any thread.
///
/// All the engines of a process that use one device share its threads and its memory, and those with
/// the same model share its weights. So several models can serve side by side.
#[derive(Clone)]
pub struct Engine(Arc<EngineParts>);

struct EngineParts {
    resources: Arc<Resources>,
    /// One for each device.
    models: Vec<Arc<LoadedModel>>,
    device: String,
    failure: Arc<Failure>,
    /// Those of the configuration, which the engine itself must learn once it runs.
    voices: OnceLock<Vec<Voice>>,
}

impl Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("model", &self.config().model)
            .field("device", &self.0.device)
            .finish_non_exhaustive()
    }
}

impl Engine {
    /// Loads the model, after downloading and converting it if this is its first use.
    ///
    /// # Errors
    /// [`Error::Config`], [`Error::Model`] or [`Error::Device`].
    pub fn new(config: &Config) -> Result<Self> {
        config.validate()?;
        let clips = config.voices.as_deref().map(voice_clips).transpose()?.unwrap_or_default();
        let source = Source::find(&config.model)?;
        let mut runtimes = Vec::<Arc<Runtime>>::new();
        for (entry, &device) in config.all_devices().iter().enumerate() {
            let runtime = Runtime::of(device, config.threads, entry)?;
            if !runtimes.iter().any(|other| Arc::ptr_eq(other, &runtime)) {
                runtimes.push(runtime);
            }
        }
        let engine = Self::on(runtimes, &source, config)?;
        let voices = engine.learn_voices(&clips)?;
        engine.0.voices.get_or_init(|| voices);
        Ok(engine)
    }

    pub(super) fn on(
        runtimes: Vec<Arc<Runtime>>,
        source: &Source,
        config: &Config,
    ) -> Result<Self> {
        let open = |runtime: &Arc<Runtime>| source.open(runtime.backend().traits().precision);
        let files: Vec<_> = runtimes.iter().map(open).collect::<Result<_>>()?;
        let ((vocabulary, profile), mut config) = (files[0].describe(), config.clone());
        config.live_window.commit_frames =
            config.live_window.commit_frames.or(profile.live_commit_frames);
        let resources = Arc::new(Resources::new(&config, vocabulary, profile)?);
        let voices =
            VoiceProjection::find(&files[0], config.voice_projection.as_deref())?.map(Arc::new);
        if voices.is_none() && config.stream_diarisation().needs_voices() {
            return Err(VoiceProjection::missing());
        }

        let positions = Positions::covering(&[config.file_window, config.live_window]);
        let (failure, mut models, mut names) = (Arc::<Failure>::default(), Vec::new(), Vec::new());
        for (runtime, file) in runtimes.into_iter().zip(files) {
            let spec = ModelSpec {
                file,
                voices: voices.clone(),
                config: config.clone(),
                positions,
                failure: failure.clone(),
            };
            names.push(runtime.backend().describe(&spec)?);
            models.push(Arc::new(LoadedModel::new(runtime, spec)?));
        }
        let device = names.join(" and ");
        Ok(Self(Arc::new(EngineParts {
            resources,
            models,
            device,
            failure,
            voices: OnceLock::new(),
        })))
    }

    /// The device in use, in words.
    pub fn device(&self) -> &str {
        &self.0.device
    }

    /// What the model writes and can do.
    pub fn profile(&self) -> &Profile {
        &self.0.resources.profile
    }

    /// The decoding resources of the engine's configuration, which streams have by default.
    pub fn resources(&self) -> &Arc<Resources> {
        &self.0.resources
    }

    /// Loads other decoding resources for this model, which a stream can
    /// [choose](StreamOptions::resources). Of `config` it takes `lm`, `grammar`, `graph`, `words`,
    /// `phrases`, `language`, `nbest` and `search`.
    ///
    /// # Errors
    /// [`Error::Config`] for a file that cannot be used, or a setting that does not suit the model.
    pub fn load_resources(&self, config: &Config) -> Result<Arc<Resources>> {
        config.validate()?;
        let Resources { vocabulary, profile, .. } = &*self.0.resources;
        Resources::new(config, vocabulary.clone(), profile.clone()).map(Arc::new)
    }

    /// Opens a stream of mono samples.
    ///
    /// # Errors
    /// [`Error::Input`] unless the rate is from 4,000 to 768,000 Hz.
    pub fn stream(&self, mode: Mode, sample_rate: u32) -> Result<Stream> {
        self.stream_with(&StreamOptions::new(mode), sample_rate)
    }

    /// Opens a stream with options of its own. The first one with [`Priority::Background`] takes a
    /// moment, as it starts more threads.
    ///
    /// # Errors
    /// The same, and [`Error::Config`] for an option that is out of range or does not suit the model.
    pub fn stream_with(&self, options: &StreamOptions, sample_rate: u32) -> Result<Stream> {
        self.open_machine(options, sample_rate).map(Stream::new)
    }

    pub(super) fn open_machine(
        &self,
        options: &StreamOptions,
        sample_rate: u32,
    ) -> Result<StreamMachine> {
        let (model, resources) = (self.least_busy(options.priority), self.resources_for(options)?);
        StreamMachine::open(model, resources, &self.with_voices(options), sample_rate)
    }

    /// Opens a stream that goes on from a [`Stream::snapshot`], with the sample rate, windows and
    /// phrases that it had.
    ///
    /// # Errors
    /// [`Error::Input`] if the snapshot is damaged, or was taken with another model, language model,
    /// grammar or graph, or with wider windows or a wider search than this engine has.
    pub fn restore(&self, snapshot: &[u8]) -> Result<Stream> {
        self.restore_with(&StreamOptions::new(Mode::Live), snapshot)
    }

    /// The same for a stream that had options of its own. Its mode, endpointing, phrases, text options and speakers
    /// come from the snapshot, as do `turns` and `min_confidence` unless they are set. All else is from
    /// `options`, and whatever they or the engine redact is redacted too.
    /// It cannot be [alignable](StreamOptions::alignable).
    ///
    /// # Errors
    /// Those of [`Self::restore`] and [`Self::stream_with`].
    pub fn restore_with(&self, options: &StreamOptions, snapshot: &[u8]) -> Result<Stream> {
        let (model, resources) = (self.least_busy(options.priority), self.resources_for(options)?);
        StreamMachine::restore(model, resources, &self.with_voices(options), snapshot)
            .map(Stream::new)
    }

    /// Runs two live steps on each device, so that the first speaker does not wait for the weights
    /// to be read. A GPU also runs a batch of each size, since the first of each is slow.
    ///
    /// # Errors
    /// [`Error::Device`] if a device fails.
    pub fn warm_up(&self) -> Result<()> {
        let (speech, options) = (capture::sample()?, StreamOptions::new(Mode::Live));
        for model in &self.0.models {
            let machine = StreamMachine::open(
                model.clone(),
                self.0.resources.clone(),
                &options,
                SAMPLE_RATE,
            )?;
            let mut stream = Stream::new(machine);
            stream.push(&speech[..SAMPLE_RATE as usize])?;
            stream.finish()?;
            model.rehearse(self.0.resources.space.clone())?;
        }
        Ok(())
    }

    /// How many live streams the devices have memory for, beside the weights of all the models that
    /// are loaded on them now. Engines that share a device also share that memory.
    pub fn max_streams(&self) -> usize {
        let each =
            self.0.models.iter().map(|model| model.runtime.backend().max_streams(&model.spec));
        // Streams are shared out evenly, so the smallest device sets the limit.
        each.min().unwrap_or(0) * self.0.models.len()
    }

    /// How many streams of normal priority have their state on a device. Those that have not heard
    /// speech yet have none, and nor do those that are [parked](crate::AsyncStream::park).
    pub fn resident_streams(&self) -> usize {
        self.0.models.iter().map(|model| model.resident_channels()).sum()
    }

    /// How many threads it takes to decode audio files as fast as the devices transcribe them.
    pub fn reader_threads(&self) -> usize {
        let each =
            self.0.models.iter().map(|model| model.runtime.backend().traits().reader_threads);
        each.sum::<usize>().min(available_parallelism().map_or(1, usize::from))
    }

    /// Returns only if the engine fails, with the error that all its streams then get. A server can
    /// wait for this to stop being ready.
    pub async fn failure(&self) -> Error {
        self.0.failure.wait().await
    }

    pub(super) fn config(&self) -> &Config {
        &self.0.models[0].spec.config
    }

    pub(super) fn voice_projection(&self) -> Option<&VoiceProjection> {
        self.0.models[0].spec.voices.as_deref()
    }

    /// Adds the engine's known voices, unless the `options` have their own.
    fn with_voices(&self, options: &StreamOptions) -> StreamOptions {
        StreamOptions {
            voices: options.voices.clone().or_else(|| self.0.voices.get().cloned()),
            ..options.clone()
        }
    }

    fn least_busy(&self, priority: Priority) -> Arc<LoadedModel> {
        let model = self.0.models.iter().min_by_key(|model| model.device_load(priority));
        model.expect("an engine has a device").clone()
    }

    fn resources_for(&self, options: &StreamOptions) -> Result<Arc<Resources>> {
        let own = &self.0.resources;
        let chosen = options.resources.as_ref().unwrap_or(own);
        if Arc::ptr_eq(chosen, own)
            || (chosen.vocabulary == own.vocabulary && chosen.profile == own.profile)
        {
            return Ok(chosen.clone());
        }
        Err(Error::Config("the resources are for another model; load them with this engine".into()))
    }
}
