//! A stream as a state machine. No method blocks, and those that begin with `poll_` arrange for
//! the caller to be woken.
//!
//! ```text
//! samples ─► front end ─► in flight ─► hypothesis writer ─► text stages ─► events
//!                ▲                             │
//!                └───────── endpointer ◄───────┘
//! ```

mod input;
mod notices;
mod output;
mod saving;
mod sending;

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::WaitForCancellationFutureOwned;

use super::endpointer::{Cut, Endpointer};
use super::lead::Lead;
use super::pacer::Pacer;
use super::second_pass::SecondPass;
use super::settings::{SettingsQueue, StreamSettings};
use super::{Cancellation, StreamOptions};
use crate::config::{check_min_confidence, check_nbest};
use crate::device::LoadedModel;
use crate::features::{FrontEnd, Window};
use crate::hypothesis::{
    Evidence, HypothesisWriter, LanguageTracker, Step, TextStage, VoiceState, WriterOptions,
};
use crate::model::VoiceProjection;
use crate::pipeline::{Channel, ChannelOptions};
use crate::resources::Words;
use crate::speakers::VoiceSum;
use crate::support::units::seconds;
use crate::text::OptionsStage;
use crate::{
    Diarisation, Endpointing, Error, Event, Mode, Priority, Resources, Result, TextOptions,
    WindowConfig,
};

/// How far the engine has answered a stream.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct StreamProgress {
    /// The seconds of audio that the latest result takes into account.
    pub heard: f64,
    /// Whether the speech ended there, by a pause, a flush or the end of the input.
    pub is_at_endpoint: bool,
    /// Whether a [turn](crate::Config::turns) has started, and has not ended there.
    pub is_in_turn: bool,
}

pub(crate) struct StreamMachine {
    name: String,
    mode: Mode,
    resources: Arc<Resources>,
    settings: SettingsQueue,
    front_end: FrontEnd,
    /// A file without a grammar has none. It sends its windows without waiting for their outcomes, and
    /// the writer cuts its segments.
    endpointer: Option<Endpointer>,
    /// Only a real-time stream has one.
    pacer: Option<Pacer>,
    /// Only a stream that yields while it is ahead of the clock has one.
    lead: Option<Lead>,
    channel: Channel,
    in_flight: VecDeque<SentWindow>,
    second_pass: SecondPass,
    writer: HypothesisWriter,
    text: TextOptions,
    diarisation: Diarisation,
    evidence: Option<Evidence>,
    /// The samples at which the stream was flushed, each with the gap that begins there, if any. They
    /// wait for the finals of the audio before them.
    flushes: VecDeque<(u64, Option<Event>)>,
    /// The sample up to which the windows have had their outcomes.
    heard: u64,
    progress: StreamProgress,
    delay: Option<Duration>,
    input: InputState,
    cancellation: Option<(Cancellation, Pin<Box<WaitForCancellationFutureOwned>>)>,
    model: Arc<LoadedModel>,
}

/// A window whose outcome has not been read yet.
struct SentWindow {
    step: Step,
    /// What the endpointer has cut it for. An extra partial, and a file's window, have nothing.
    cut: Option<Cut>,
    /// Its audio, if the model may need a second pass.
    audio: Option<Window>,
    due: Instant,
    sent: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum InputState {
    Open,
    Ended,
    /// The input has ended, and the writer has been told that it has had every outcome.
    Written,
}

impl StreamMachine {
    /// The `resources` must be for the model.
    pub fn open(
        model: Arc<LoadedModel>,
        resources: Arc<Resources>,
        options: &StreamOptions,
        sample_rate: u32,
    ) -> Result<Self> {
        let (config, mode) = (&model.spec.config, options.mode);
        let endpointing = options.endpointing(config.endpointing());
        endpointing.validate()?;
        let mut window = config.window(mode);
        if mode == Mode::File && resources.has_grammar() {
            // The endpointer must see every frame in one step before it is committed in the next.
            window = WindowConfig {
                chunk_frames: window.chunk_frames.min(window.right_frames),
                ..window
            };
        }
        let mut front_end =
            FrontEnd::new(sample_rate, endpointing.endpoint_ms, window, mode == Mode::Live)
                .map_err(|problem| Error::input(name_in(options), problem))?;
        if mode == Mode::File {
            front_end.set_min_silence(resources.profile.min_file_silence_ms);
        }
        let mut machine = Self::new(model, resources, options, mode, front_end, endpointing)?;
        options.phrases.iter().try_for_each(|list| machine.use_phrases(list))?;
        Ok(machine)
    }

    fn new(
        model: Arc<LoadedModel>,
        resources: Arc<Resources>,
        options: &StreamOptions,
        mode: Mode,
        front_end: FrontEnd,
        endpointing: Endpointing,
    ) -> Result<Self> {
        let (name, is_live) = (name_in(options), mode == Mode::Live);
        let own = WriterOptions::new(&model.spec.config, mode);
        let nbest = options.nbest.unwrap_or(own.nbest);
        check_nbest(nbest)?;
        if options.alignable {
            resources.profile.require_frame_scores("alignments")?;
        }
        let min_confidence = options.min_confidence.unwrap_or(own.min_confidence);
        check_min_confidence(min_confidence)?;
        let writing = WriterOptions {
            nbest,
            min_confidence,
            times_partials: options.partial_words,
            reports_turns: options.turns.map_or(own.reports_turns, |turns| turns && is_live),
            ..own
        };
        let text = options.text.as_ref().unwrap_or(&model.spec.config.text).clone();
        let diarisation = options.diarisation.unwrap_or(model.spec.config.stream_diarisation());
        let voices =
            voice_state(diarisation, options, &model, &resources, !(is_live || options.real_time))?;
        let finds_endpoints = is_live || resources.has_grammar();
        let channel = ChannelOptions {
            space: resources.space.clone(),
            left_frames: front_end.window().left_frames,
            wants_partials: finds_endpoints,
            wants_shortlists: options.alignable,
            wants_voices: voices.is_some(),
        };
        let watch =
            |switch: &Cancellation| (switch.clone(), Box::pin(switch.0.clone().cancelled_owned()));
        Ok(Self {
            name: name.into(),
            mode,
            settings: SettingsQueue::new(StreamSettings {
                phrases: resources.phrases.clone(),
                endpointing,
            }),
            endpointer: finds_endpoints.then(Endpointer::default),
            pacer: options
                .real_time
                .then(|| Pacer::new(front_end.position(), options.extra_partials && is_live)),
            lead: (options.real_time
                && options.yields_when_ahead
                && options.priority == Priority::Normal)
                .then(Lead::default),
            channel: Channel::open(model.route(options.priority)?, channel),
            in_flight: VecDeque::new(),
            second_pass: SecondPass::new(LanguageTracker::new(&resources)),
            writer: HypothesisWriter::new(name, resources.clone(), writing)
                .with_voices(voices)
                .with_text_stages(text_stages(&text, options, &resources, is_live)),
            text,
            diarisation,
            evidence: options.alignable.then(Evidence::default),
            flushes: VecDeque::new(),
            heard: 0,
            progress: StreamProgress::default(),
            delay: None,
            input: InputState::Open,
            cancellation: options.cancellation.as_ref().map(watch),
            front_end,
            resources,
            model,
        })
    }
}

/// What the wrappers report.
impl StreamMachine {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn is_stepped(&self) -> bool {
        self.endpointer.is_some()
    }

    pub fn resources(&self) -> &Arc<Resources> {
        &self.resources
    }

    pub fn sample_rate(&self) -> u32 {
        self.front_end.sample_rate()
    }

    pub fn duration(&self) -> f64 {
        seconds(self.front_end.position())
    }

    pub fn is_in_utterance(&self) -> bool {
        self.front_end.has_sound() || self.writer.is_in_turn() || self.writer.holds_text()
    }

    pub fn endpointing(&self) -> Endpointing {
        self.settings.latest().endpointing
    }

    pub fn has_ended(&self) -> bool {
        self.input != InputState::Open
    }

    pub fn progress(&self) -> StreamProgress {
        StreamProgress { is_in_turn: self.writer.is_in_turn(), ..self.progress }
    }

    pub fn longest_voice(&self) -> Option<VoiceSum> {
        self.writer.longest_voice()
    }

    pub fn take_delay(&mut self) -> Option<Duration> {
        self.delay.take()
    }
}

fn voice_state(
    settings: Diarisation,
    options: &StreamOptions,
    model: &LoadedModel,
    resources: &Resources,
    waits_for_end: bool,
) -> Result<Option<VoiceState>> {
    settings.validate()?;
    let known = options.voices.as_deref().unwrap_or_default();
    let Some(state) = VoiceState::new(settings, known, waits_for_end) else { return Ok(None) };
    let table = model.spec.voices.as_ref().ok_or_else(VoiceProjection::missing)?;
    if known.iter().any(|voice| voice.checksum != table.checksum) {
        return Err(Error::Config(
            "a voice is for another model; learn it with this engine".into(),
        ));
    }
    if settings.main_speaker && !matches!(resources.words, Words::Open) {
        return Err(Error::Config(
            "main_speaker cannot be combined with a grammar or a graph; leave one of them out"
                .into(),
        ));
    }
    Ok(Some(state))
}

fn text_stages(
    text: &TextOptions,
    options: &StreamOptions,
    resources: &Resources,
    is_live: bool,
) -> Vec<Box<dyn TextStage>> {
    let only = <[&str; 1]>::try_from(resources.profile.languages()).ok().map(|[only]| only);
    let own = (!text.is_plain()).then(|| {
        let stage =
            OptionsStage::new(text, resources.language.map(|language| language.code).or(only));
        Box::new(if is_live { stage.live(options.partial_words) } else { stage })
            as Box<dyn TextStage>
    });
    own.into_iter().chain(options.text_stages.iter().map(|make| make())).collect()
}

fn name_in(options: &StreamOptions) -> &str {
    options.name.as_deref().unwrap_or("the stream")
}
