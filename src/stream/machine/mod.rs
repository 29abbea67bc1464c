//! A stream as a state machine. No method blocks, and those that begin with `poll_` arrange for
//! the caller to be woken.
//!
//! ```text
//! samples ─► front end ─► waiting ─► in flight ─► hypothesis writer ─► text stages ─► events
//! ```

mod input;
mod output;
mod saving;

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::WaitForCancellationFutureOwned;

use super::pacer::{Pacer, WaitingWindow};
use super::tail::TailEncoding;
use super::tail_buffer::TailBuffer;
use super::{Cancellation, StreamOptions};
use crate::config::{check_endpoint_ms, check_nbest};
use crate::device::LoadedModel;
use crate::features::{FrontEnd, Window};
use crate::hypothesis::{Evidence, HypothesisWriter, Step, WriterOptions};
use crate::pipeline::{Channel, ChannelOptions};
use crate::resources::Phrases;
use crate::support::units::seconds;
use crate::{Error, Event, Mode, Resources, Result};

/// How far the engine has answered a stream.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct StreamProgress {
    /// The seconds of audio that the latest result takes into account.
    pub heard: f64,
    /// Whether the speech ended there, by a pause, a flush or the end of the input.
    pub is_at_endpoint: bool,
}

pub(crate) struct StreamMachine {
    name: String,
    mode: Mode,
    resources: Arc<Resources>,
    /// For the windows to come.
    phrases: Option<Arc<Phrases>>,
    front_end: FrontEnd,
    waiting: VecDeque<WaitingWindow>,
    /// Only a real-time stream has one. Any other sends its windows at once.
    pacer: Option<Pacer>,
    channel: Channel,
    in_flight: VecDeque<SentWindow>,
    tail_buffer: TailBuffer,
    /// While a tail is being encoded, later outcomes wait, so that the finals stay in order.
    tail: Option<TailEncoding>,
    writer: HypothesisWriter,
    evidence: Option<Evidence>,
    /// Each waits, with its first sample, for the finals of the audio before it.
    gaps: VecDeque<(u64, Event)>,
    progress: StreamProgress,
    delay: Option<Duration>,
    input: InputState,
    cancellation: Option<(Cancellation, Pin<Box<WaitForCancellationFutureOwned>>)>,
    model: Arc<LoadedModel>,
}

/// A window whose outcome has not been read yet.
struct SentWindow {
    step: Step,
    /// Its audio, if the model may need the tail of the utterance again.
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
        let endpoint_ms = options.endpoint_ms.unwrap_or(config.endpoint_ms);
        check_endpoint_ms(endpoint_ms)?;
        let front_end =
            FrontEnd::new(sample_rate, endpoint_ms, config.window(mode), mode == Mode::Live)
                .map_err(|problem| Error::input(name_in(options), problem))?;
        let mut machine = Self::new(model, resources, options, mode, front_end)?;
        options.phrases.iter().try_for_each(|list| machine.use_phrases(list))?;
        Ok(machine)
    }

    fn new(
        model: Arc<LoadedModel>,
        resources: Arc<Resources>,
        options: &StreamOptions,
        mode: Mode,
        front_end: FrontEnd,
    ) -> Result<Self> {
        let (name, is_live) = (name_in(options), mode == Mode::Live);
        let own = WriterOptions::new(&model.spec.config, mode);
        let nbest = options.nbest.unwrap_or(own.nbest);
        check_nbest(nbest)?;
        if options.alignable {
            resources.profile.require_frame_scores("alignments")?;
        }
        let writing = WriterOptions { nbest, times_partials: options.partial_words, ..own };
        let channel = ChannelOptions {
            space: resources.space.clone(),
            left_frames: front_end.window().left_frames,
            wants_partials: is_live,
            wants_shortlists: options.alignable,
        };
        let watch =
            |switch: &Cancellation| (switch.clone(), Box::pin(switch.0.clone().cancelled_owned()));
        Ok(Self {
            name: name.into(),
            mode,
            phrases: resources.phrases.clone(),
            waiting: VecDeque::new(),
            pacer: options
                .real_time
                .then(|| Pacer::new(front_end.position(), options.extra_partials && is_live)),
            channel: model.open_channel(options.priority, channel)?,
            in_flight: VecDeque::new(),
            tail_buffer: TailBuffer::default(),
            tail: None,
            writer: HypothesisWriter::new(name, resources.clone(), writing)
                .with_text_stages(&options.text_stages),
            evidence: options.alignable.then(Evidence::default),
            gaps: VecDeque::new(),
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
        self.front_end.is_in_utterance()
    }

    pub fn has_ended(&self) -> bool {
        self.input != InputState::Open
    }

    pub fn progress(&self) -> StreamProgress {
        self.progress
    }

    pub fn take_delay(&mut self) -> Option<Duration> {
        self.delay.take()
    }
}

fn name_in(options: &StreamOptions) -> &str {
    options.name.as_deref().unwrap_or("the stream")
}
