//! The engine, and the options of one call to it.

use std::collections::HashSet;
use std::sync::Arc;

use pyo3::prelude::*;
use sayso::{Mode, PhraseList, Priority, ReadOptions, StreamOptions, Transcript};

use crate::audio::{Audio, Recording};
use crate::config::Config;
use crate::convert::{ConfigError, InputError, OrRaise, to_json};
use crate::process::{Threaded, enter, interruptibly};

#[pyclass(frozen, module = "sayso._native")]
pub struct Engine(pub Threaded<sayso::Engine>);

#[pyclass(frozen, module = "sayso._native")]
pub struct Resources(Arc<sayso::Resources>);

/// A person's name, and how they sound to one model. `Engine.learn_voice` makes it.
#[pyclass(frozen, from_py_object, module = "sayso")]
#[derive(Clone)]
pub struct Voice(sayso::Voice);

#[pyclass(frozen, from_py_object, module = "sayso._native")]
#[derive(Clone)]
pub struct Options {
    pub stream: StreamOptions,
    reading: ReadOptions,
    channels: ChannelLabels,
}

/// The labels of a recording's audio channels. Without any they are mixed, and with an empty list they are numbered.
type ChannelLabels = Option<Vec<String>>;

/// A recording that has been read, with a stream for each of its labelled channels or one for its mix.
pub struct Submitted {
    labels: Option<Vec<String>>,
    streams: Vec<sayso::Stream>,
}

/// What one call asks for. Its `config` is the engine's, with the settings whose keys are `given`.
#[derive(FromPyObject)]
struct Request {
    config: Py<Config>,
    given: HashSet<String>,
    resources: Option<Py<Resources>>,
    phrases: Vec<String>,
    voices: Option<Vec<Voice>>,
    live: bool,
    real_time: bool,
    extra_partials: bool,
    priority: String,
    channels: ChannelLabels,
}

#[pymethods]
impl Engine {
    #[new]
    fn new(py: Python, config: &Config) -> PyResult<Self> {
        let config = config.0.clone();
        interruptibly(py, move |_| sayso::Engine::new(&config).or_raise())
            .map(Threaded::new)
            .map(Self)
    }

    #[getter]
    fn device(&self) -> &str {
        self.0.device()
    }

    #[getter]
    fn languages(&self) -> Vec<&'static str> {
        self.0.profile().languages().into()
    }

    fn load_resources(&self, py: Python, config: &Config) -> PyResult<Resources> {
        let (engine, config) = (self.0.clone(), config.0.clone());
        interruptibly(py, move |_| engine.load_resources(&config).or_raise()).map(Resources)
    }

    fn options(&self, py: Python, request: Request) -> PyResult<Options> {
        enter()?;
        let (config, is_given) = (&request.config.get().0, |key| request.given.contains(key));
        let resources = request.resources.as_ref().map_or(self.0.resources(), |it| &it.get().0);
        let mut stream = StreamOptions::new(if request.live { Mode::Live } else { Mode::File });
        stream.endpoint_ms = Some(config.endpoint_ms);
        stream.max_segment_ms = Some(config.max_segment_ms);
        stream.turn_patience = Some(config.turn_patience);
        stream.nbest = Some(config.nbest);
        stream.text = Some(config.text.clone());
        // A restored stream keeps its own values of these two, unless they are given.
        stream.turns = is_given("turns").then_some(config.turns);
        stream.min_confidence = is_given("min_confidence").then_some(config.min_confidence);
        let diarisation = stream.diarisation.insert(config.diarisation);
        diarisation.speakers |=
            !is_given("speakers") && (config.voices.is_some() || request.voices.is_some());
        stream.voices = request.voices.map(|all| all.into_iter().map(|voice| voice.0).collect());
        stream.phrases = py.detach(|| phrase_list(resources, &request.phrases))?;
        stream.resources = Some(resources.clone());
        (stream.real_time, stream.extra_partials) = (request.real_time, request.extra_partials);
        stream.priority = match &request.priority[..] {
            "normal" => Priority::Normal,
            "low" => Priority::Low,
            "background" => Priority::Background,
            _ => return Err(ConfigError::new_err("priority must be normal, low or background")),
        };
        Ok(Options { stream, reading: ReadOptions::of(config), channels: request.channels })
    }

    fn transcribe(&self, py: Python, audio: &mut Audio, mut options: Options) -> PyResult<String> {
        let (engine, recording) = (self.0.clone(), audio.take());
        interruptibly(py, move |cancellation| {
            options.stream.cancellation = Some(cancellation);
            pollster::block_on(options.submit(&engine, recording)?.finish())
        })
    }

    fn align(
        &self,
        py: Python,
        audio: &mut Audio,
        text: String,
        options: Options,
    ) -> PyResult<String> {
        let (engine, recording) = (self.0.clone(), audio.take());
        interruptibly(py, move |_| {
            let sayso::Alignment { duration, segments, extra_speech, fit, .. } = recording
                .open(options.reading)
                .and_then(|audio| engine.align(audio, &text))
                .or_raise()?;
            // A `Value` would widen each confidence to many more digits.
            Ok(to_json(&(duration, segments, extra_speech, fit)))
        })
    }

    fn learn_voice(&self, py: Python, name: String, audio: &mut Audio) -> PyResult<Voice> {
        let (engine, recording) = (self.0.clone(), audio.take());
        let learn = move |_| {
            recording
                .open(ReadOptions::default())
                .and_then(|audio| engine.learn_voice(&name, audio))
                .or_raise()
        };
        interruptibly(py, learn).map(Voice)
    }

    fn warm_up(&self, py: Python) -> PyResult<()> {
        let engine = self.0.clone();
        interruptibly(py, move |_| engine.warm_up().or_raise())
    }
}

#[pymethods]
impl Voice {
    /// The name that its words get.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }
}

impl Options {
    /// Reads all of a recording, without waiting for its results.
    pub fn submit(&self, engine: &sayso::Engine, recording: Recording) -> PyResult<Submitted> {
        let audio = recording.open(self.reading.clone()).or_raise()?;
        let (name, count) = (audio.name(), audio.channels());
        let labels = match &self.channels {
            Some(labels) if labels.is_empty() => {
                Some((1..=count).map(|it| it.to_string()).collect())
            }
            Some(labels) if labels.len() == count => Some(labels.clone()),
            Some(labels) if count > 1 => {
                let found = format!("channels has {} labels, but it has {count}", labels.len());
                let problem = format!("{name}: {found}; use channels=\"split\" for any number");
                return Err(InputError::new_err(problem));
            }
            _ => None,
        };
        let streams = match labels {
            Some(_) => engine.submit_channels(audio, &self.stream),
            None => engine.submit(audio, &self.stream).map(|stream| vec![stream]),
        };
        Ok(Submitted { labels, streams: streams.or_raise()? })
    }
}

impl Submitted {
    /// Returns its transcript as JSON.
    pub async fn finish(self) -> PyResult<String> {
        let mut channels = Vec::new();
        for stream in self.streams {
            channels.push(stream.into_async().finish().await.or_raise()?);
        }
        Ok(to_json(&match self.labels {
            Some(labels) => Transcript::of_channels(labels.into_iter().zip(channels)),
            None => channels.remove(0),
        }))
    }
}

pub fn phrase_list(
    resources: &Arc<sayso::Resources>,
    phrases: &[String],
) -> PyResult<Option<PhraseList>> {
    if phrases.is_empty() {
        return Ok(None);
    }
    let list = PhraseList::new(resources, phrases).or_raise()?;
    list.warnings().iter().for_each(|warning| tracing::warn!(target: "sayso", "{warning}"));
    Ok(Some(list))
}
