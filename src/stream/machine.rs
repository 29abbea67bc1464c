//! A stream as a state machine. No method blocks, and those that begin with `poll_` arrange for
//! the caller to be woken.
//!
//! ```text
//! samples ─► front end ─► waiting ─► in flight ─► hypothesis writer ─► text stages ─► events
//! ```

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use tokio_util::sync::WaitForCancellationFutureOwned;

use super::pacer::{Pacer, WaitingWindow};
use super::snapshot::Snapshot;
use super::tail::TailEncoding;
use super::tail_buffer::TailBuffer;
use super::{Cancellation, StreamOptions};
use crate::acoustic::Fill;
use crate::align::{self, Script, Spellings};
use crate::capture;
use crate::config::{check_endpoint_ms, check_nbest};
use crate::device::LoadedModel;
use crate::features::{FrontEnd, Window};
use crate::hypothesis::{Evidence, HypothesisWriter, SavedPhraseLists, Step, WriterOptions};
use crate::pipeline::{Channel, ChannelOptions, StateBounds, StateFault};
use crate::resources::Phrases;
use crate::search::Outcome;
use crate::support::sealed::DAMAGED;
use crate::support::units::{SAMPLE_RATE, seconds};
use crate::{Alignment, Error, Event, Mode, PhraseList, Resources, Result};

/// Enough short utterances for one long file to keep a GPU's batches full.
const MAX_IN_FLIGHT: usize = 1024;
/// The windows that a real-time stream holds before it has no room: 9 s at the default chunk.
const MAX_WAITING: usize = 16;
const TOO_WIDE: &str =
    "it was taken with wider windows or a wider search; restore it with those settings";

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

/// Opening, saving and restoring.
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

    /// The snapshot decides the mode, the sample rate, the windows, the endpoint and the phrases.
    pub fn restore(
        model: Arc<LoadedModel>,
        resources: Arc<Resources>,
        options: &StreamOptions,
        bytes: &[u8],
    ) -> Result<Self> {
        let refuse = |problem: &str| Error::input("the snapshot", problem);
        let require = |holds: bool, problem| if holds { Ok(()) } else { Err(refuse(problem)) };
        require(
            !options.alignable,
            "it holds nothing to align with; restore it without `alignable`",
        )?;
        let saved =
            Snapshot::open(bytes, resources.profile.decoding).map_err(|why| refuse(&why))?;
        require(
            saved.model_checksum == model.checksum,
            "it was taken with another model; restore it with that one",
        )?;
        require(
            saved.resources_checksum == resources.checksum(),
            "it was taken with another language model, grammar or graph; restore it with that one",
        )?;
        require(saved.front_end.is_valid() && saved.tail_buffer.is_valid(), DAMAGED)?;
        let window = saved.front_end.window();
        require(window.frames() <= model.spec.positions.max_frames(window.left_frames), TOO_WIDE)?;
        let lists =
            SavedPhraseLists::restore(saved.phrase_lists, &resources).ok_or(refuse(DAMAGED))?;

        let mode = if saved.is_live { Mode::Live } else { Mode::File };
        let mut machine = Self::new(model, resources, options, mode, saved.front_end)?;
        require(machine.writer.restore(saved.writer, &lists), DAMAGED)?;
        (machine.phrases, machine.tail_buffer) = (lists.get(saved.phrases), saved.tail_buffer);
        let Some(state) = saved.channel else {
            require(!machine.front_end.is_in_utterance(), DAMAGED)?;
            machine.input = InputState::Ended;
            return Ok(machine);
        };

        let Self { front_end, writer, channel, model, resources, .. } = &mut machine;
        let fill = Fill {
            left_frames: window.left_frames,
            committed_frames: front_end.committed_frames(),
        };
        let bounds = StateBounds {
            size: &model.spec.file.dimensions(),
            fill,
            space: &resources.space,
            phrases: writer.latest_phrases().map(|list| list.trie.clone()),
        };
        let (state, frontier) =
            channel.stages().deserialise(&state, bounds).map_err(|fault| match fault {
                StateFault::TooLarge => refuse(TOO_WIDE),
                StateFault::Damaged => refuse(DAMAGED),
            })?;
        let (start, utterance_frames) = front_end.utterance().unzip();
        require(
            frontier.frames as usize <= utterance_frames.unwrap_or(0)
                && writer.is_consistent_with(start, &frontier)
                && writer.has_words_for(&frontier.history.links),
            DAMAGED,
        )?;
        channel.resume(state, fill.committed_frames);
        Ok(machine)
    }

    /// Is ready once all the work is done, and the channel's state has come back from the stages.
    pub fn poll_snapshot(&mut self, context: &mut Context) -> Poll<Result<Vec<u8>>> {
        ready!(self.poll_until(context, Self::is_settled))?;
        self.channel.park();
        ready!(self.poll_until(context, |machine| !machine.channel.is_leaving()))?;
        let (mut lists, is_open) = (SavedPhraseLists::default(), self.input == InputState::Open);
        let snapshot = Snapshot {
            model_checksum: self.model.checksum,
            resources_checksum: self.resources.checksum(),
            is_live: self.mode == Mode::Live,
            front_end: &self.front_end,
            tail_buffer: &self.tail_buffer,
            channel: self.channel.parked_state().filter(|_| is_open).map(|state| state.serialise()),
            writer: self.writer.save(&mut lists),
            phrases: lists.place(&self.phrases),
            phrase_lists: lists.forms(),
        };
        Poll::Ready(Ok(snapshot.seal()))
    }

    /// Takes the channel's state off a device that has its own memory, if it has no work there.
    pub fn park(&mut self) {
        if self.is_settled() && self.model.runtime.backend().traits().has_own_memory {
            self.channel.park();
        }
    }
}

/// Input.
impl StreamMachine {
    /// Fails for samples that [`Self::push`] must not be given.
    pub fn check(&self, samples: &[f32]) -> Result<()> {
        self.require_open()?;
        capture::check(samples).map_err(|problem| Error::input(&self.name, problem))
    }

    /// Takes samples whether or not there is room. Waiting for room first is what bounds memory.
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        self.check_cancellation()?;
        self.front_end.push(samples);
        self.queue_windows(Duration::from_secs(samples.len() as u64) / self.sample_rate())
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.input != InputState::Open {
            return Ok(());
        }
        self.front_end.flush();
        self.queue_windows(Duration::ZERO)
    }

    /// Ends the speech in progress, and lets silence stand in for audio that was lost.
    pub fn skip(&mut self, length: Duration, reason: String) -> Result<()> {
        self.require_open()?;
        self.flush()?;
        let (start, rate) = (self.front_end.position(), self.sample_rate());
        let (samples, zeros) = ((length.as_secs_f64() * f64::from(rate)) as u64, [0.0; 4096]);
        for first in (0..samples).step_by(zeros.len()) {
            self.front_end.push(&zeros[..zeros.len().min((samples - first) as usize)]);
        }
        let end = start + samples * u64::from(SAMPLE_RATE) / u64::from(rate);
        self.gaps
            .push_back((start, Event::Gap { start: seconds(start), end: seconds(end), reason }));
        // The lost time has passed already, so it does not put the source ahead of the clock.
        self.queue_windows(Duration::ZERO)
    }

    pub fn end(&mut self) -> Result<()> {
        if self.input != InputState::Open {
            return Ok(());
        }
        self.front_end.flush();
        self.input = InputState::Ended;
        self.queue_windows(Duration::ZERO)
    }

    pub fn use_phrases(&mut self, list: &PhraseList) -> Result<()> {
        self.phrases = list.for_resources(&self.resources)?;
        Ok(())
    }

    /// Whether more audio can be taken without the stream's backlog growing past its limit.
    pub fn has_room(&self) -> bool {
        self.has_own_room() && (self.pacer.is_some() || self.channel.has_room())
    }

    pub fn poll_room(&mut self, context: &mut Context) -> Poll<Result<()>> {
        ready!(self.poll_until(context, Self::has_own_room))?;
        if self.has_room() || self.channel.poll_room(context).is_ready() {
            return Poll::Ready(Ok(()));
        }
        self.poll_cancellation(context).map(|()| Err(Error::Cancelled))
    }

    fn has_own_room(&self) -> bool {
        self.waiting.len() < MAX_WAITING && self.in_flight.len() < MAX_IN_FLIGHT
    }

    fn require_open(&self) -> Result<()> {
        if self.input == InputState::Open {
            return Ok(());
        }
        Err(Error::input(&self.name, "audio came after its end; open another stream"))
    }

    /// Takes the windows that the front end has cut, after so much more audio has arrived.
    fn queue_windows(&mut self, length: Duration) -> Result<()> {
        self.pacer.iter_mut().for_each(|pacer| pacer.hear(length));
        let waiting_before = self.waiting.len();
        while let Some(window) = self.front_end.next_window() {
            self.waiting.push_back(self.waiting_window(window));
        }
        // An outcome is larger than its text, so one that nobody waits for is written now.
        if self.pacer.is_none() && self.waiting.len() > waiting_before {
            while self.advance()? {}
        }
        self.write_gaps();
        self.send_windows();
        Ok(())
    }

    fn waiting_window(&self, window: Window) -> WaitingWindow {
        let later_samples = self.front_end.position().saturating_sub(window.span.end);
        let due =
            self.pacer.as_ref().map_or_else(Instant::now, |pacer| pacer.due_before(later_samples));
        WaitingWindow { window, phrases: self.phrases.clone(), due }
    }

    fn send_windows(&mut self) {
        if self.channel.is_leaving() || self.channel.is_closed() {
            return;
        }
        while let Some(WaitingWindow { window, phrases, due }) = self.next_to_send() {
            let keeps_audio = self.resources.profile.remedies.reencodes_tail
                && window.signal.committed_frames > 0;
            let audio = keeps_audio.then(|| window.clone());
            let step = Step { span: window.span.clone(), is_last: window.is_last, phrases };
            let closes = self.input != InputState::Open && self.waiting.is_empty();
            self.channel.send(vec![window], step.phrases.as_ref().map(|list| &list.trie), closes);
            self.in_flight.push_back(SentWindow { step, audio, due, sent: Instant::now() });
        }
        if self.input != InputState::Open && self.waiting.is_empty() && !self.channel.is_closed() {
            self.channel.send(Vec::new(), None, true);
        }
    }

    fn next_to_send(&mut self) -> Option<WaitingWindow> {
        let max_frames = self.max_frames();
        let Some(pacer) = &mut self.pacer else { return self.waiting.pop_front() };
        if !self.in_flight.is_empty() || self.tail.is_some() {
            return None;
        }
        if let Some(waiting) = pacer.next_window(&mut self.waiting, max_frames) {
            return Some(waiting);
        }
        // A snapshot may be waiting for the parked state, so an extra partial must not take it back.
        if self.channel.parked_state().is_some() {
            return None;
        }
        let round = self.channel.pipeline().time_for_all_channels();
        pacer.partial_only_window(&self.front_end, round).map(|window| self.waiting_window(window))
    }

    /// The longest window that the encoder can take from this stream.
    fn max_frames(&self) -> usize {
        self.model.spec.positions.max_frames(self.front_end.window().left_frames)
    }
}

/// Output.
impl StreamMachine {
    /// Moves the work on, and returns the next event if one is ready.
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        loop {
            let event = self
                .pacer
                .as_mut()
                .and_then(Pacer::take_overload)
                .or_else(|| self.writer.next_event());
            if event.is_some() || !(self.advance()? || self.has_event()) {
                return Ok(event);
            }
        }
    }

    /// Is ready with `None` when no more events can come without more input.
    pub fn poll_event(&mut self, context: &mut Context) -> Poll<Result<Option<Event>>> {
        loop {
            let event = self.next_event()?;
            if event.is_some() || self.is_settled() {
                return Poll::Ready(Ok(event));
            }
            ready!(self.poll_progress(context));
        }
    }

    /// Is ready when [`Self::next_event`] has something to do, which may be to fail.
    pub fn poll_progress(&mut self, context: &mut Context) -> Poll<()> {
        if self.has_event() { Poll::Ready(()) } else { self.poll_reply(context) }
    }

    /// Whether the engine has answered all the audio that can be answered yet.
    pub fn is_settled(&self) -> bool {
        self.waiting.is_empty() && self.in_flight.is_empty() && self.tail.is_none()
    }

    pub fn align(&self, text: &str) -> Result<Alignment> {
        let Some(evidence) = &self.evidence else {
            return Err(Error::Config("the stream cannot align; open it with `alignable`".into()));
        };
        let spellings = Spellings::new(&self.resources.vocabulary);
        let script = Script::new(text, &spellings);
        align::check_length(&script).map_err(|problem| Error::input("the text", problem))?;
        Ok(align::align(&script, evidence, &spellings, self.duration()))
    }

    /// Moves the work on until the `condition` holds. Events stay in the writer meanwhile.
    pub fn poll_until(
        &mut self,
        context: &mut Context,
        condition: fn(&Self) -> bool,
    ) -> Poll<Result<()>> {
        while !condition(self) {
            if !self.advance()? && !condition(self) {
                ready!(self.poll_reply(context));
            }
        }
        Poll::Ready(self.check_cancellation())
    }

    fn has_event(&self) -> bool {
        self.writer.has_event() || self.pacer.as_ref().is_some_and(Pacer::has_overload)
    }

    /// Writes one result if it has come, and then sends what can be sent. Returns whether one had.
    fn advance(&mut self) -> Result<bool> {
        self.check_cancellation()?;
        let has_result = match &mut self.tail {
            Some(tail) => {
                let is_done = tail.finish(&mut self.writer)?;
                if is_done {
                    (self.tail, self.progress.is_at_endpoint) = (None, true);
                }
                is_done
            }
            None => self.channel.receive()?.map(|(outcome, at)| self.write(outcome, at)).is_some(),
        };
        self.write_gaps();
        self.send_windows();
        if self.input == InputState::Ended && self.is_settled() {
            self.input = InputState::Written;
            self.writer.finish();
        }
        Ok(has_result)
    }

    /// Gives the writer the outcome of the oldest window in flight.
    fn write(&mut self, outcome: Outcome, ready_at: Instant) {
        let SentWindow { step, audio, due, sent } =
            self.in_flight.pop_front().expect("each outcome answers a window");
        if self.pacer.is_some() {
            // These count up to when the outcome was ready, so a late reader is not taken for a
            // slow engine.
            self.channel.pipeline().note_turnaround(ready_at - sent);
            self.delay = Some(ready_at - due);
        }
        if let Some((evidence, shortlists)) =
            self.evidence.as_mut().zip(outcome.shortlists.as_ref())
        {
            evidence.add(step.span.start, shortlists, self.resources.vocabulary.blank);
        }
        let (spoken_until, max_frames) = (self.writer.take(&step, outcome), self.max_frames());
        let tail = audio.and_then(|audio| self.tail_buffer.add(audio, spoken_until, max_frames));
        self.tail = tail.map(|tail| TailEncoding::start(&self.channel, tail, &step));
        let is_at_endpoint = step.is_last && self.tail.is_none();
        self.progress = StreamProgress { heard: seconds(step.span.end), is_at_endpoint };
    }

    fn write_gaps(&mut self) {
        let sent = self.in_flight.front().map(|sent| sent.step.span.start);
        let unanswered = sent.or(self.waiting.front().map(|waiting| waiting.window.span.start));
        let is_next = |gap: &mut (u64, Event)| {
            self.tail.is_none() && unanswered.is_none_or(|start| start >= gap.0)
        };
        while let Some((_, gap)) = self.gaps.pop_front_if(is_next) {
            self.writer.push(gap);
        }
    }

    fn poll_reply(&mut self, context: &mut Context) -> Poll<()> {
        let reply = match &self.tail {
            Some(tail) => tail.poll_reply(context),
            None => self.channel.poll_reply(context),
        };
        if reply.is_ready() { reply } else { self.poll_cancellation(context) }
    }

    fn poll_cancellation(&mut self, context: &mut Context) -> Poll<()> {
        match &mut self.cancellation {
            Some((switch, _)) if switch.is_cancelled() => Poll::Ready(()),
            Some((_, cancelled)) => cancelled.as_mut().poll(context),
            None => Poll::Pending,
        }
    }

    fn check_cancellation(&self) -> Result<()> {
        let is_cancelled =
            self.cancellation.as_ref().is_some_and(|(switch, _)| switch.is_cancelled());
        if is_cancelled { Err(Error::Cancelled) } else { Ok(()) }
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
