//! A live stream whose source keeps time by the clock, and so must never be made to wait.
//!
//! It has one window in flight, and the others wait here. If the engine falls behind the speaker,
//! they go as one larger window, which is less work for each frame. If the engine has time to
//! spare, it gets extra windows that only refresh the partial.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Stream;
use super::pipeline::Turn;
use crate::capture::{self, Window};
use crate::hypothesis::LiveEvent;
use crate::language::Phrases;
use crate::search::is_same_list;
use crate::units::{SAMPLES_PER_FRAME, duration_of, seconds};
use crate::{Error, Mode, Result};

/// A shorter delay passes without changing the result.
const BEHIND: Duration = Duration::from_secs(1);
/// Overload is reported again if it returns after this long.
const EPISODE: Duration = Duration::from_secs(10);
/// 9 s at the default chunk.
const MOST_WAITING: usize = 16;

pub(crate) struct PacedStream {
    pub stream: Stream,
    waiting: VecDeque<Waiting>,
    /// When the latest sample was due. A source that runs ahead of the clock has this in the future,
    /// so that its backlog is not taken for overload.
    due: Instant,
    /// When the window in flight was due, when it was sent, and what it answers.
    in_flight: Option<(Instant, Instant, Answered)>,
    /// What the latest events are about.
    pub answered: Answered,
    pub wants_extra_partials: bool,
    /// The sample at which the last window ended.
    sent_to: u64,
    last_behind: Option<Instant>,
    overload: Option<LiveEvent>,
    /// How late the last window's result was, until somebody takes it.
    pub delay: Option<Duration>,
}

/// How far the engine has answered.
#[derive(Clone, Copy, Default)]
pub(crate) struct Answered {
    pub seconds: f64,
    pub is_endpoint: bool,
}

struct Waiting {
    window: Window,
    phrases: Option<Arc<Phrases>>,
    due: Instant,
}

impl PacedStream {
    pub fn new(stream: Stream) -> Self {
        Self {
            sent_to: stream.capture.position(),
            wants_extra_partials: stream.engine.config.extra_partials && stream.mode == Mode::Live,
            answered: Answered::default(),
            stream,
            waiting: VecDeque::new(),
            due: Instant::now(),
            in_flight: None,
            last_behind: None,
            overload: None,
            delay: None,
        }
    }

    /// Whether [`Self::push`] should be called. Audio that is held back meanwhile is not lost.
    pub fn wants_audio(&self) -> bool {
        self.waiting.len() < MOST_WAITING
    }

    /// Takes a packet of up to a second or so.
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        let Stream { capture, name, .. } = &mut self.stream;
        capture::check(samples).map_err(|problem| Error::input(name, problem))?;
        capture.push(samples);
        let length = Duration::from_secs(samples.len() as u64) / capture.sample_rate();
        self.due = Instant::now().max(self.due + length);
        self.take_windows();
        Ok(())
    }

    pub fn flush(&mut self) {
        self.stream.capture.flush();
        self.due = Instant::now().max(self.due);
        self.take_windows();
    }

    /// After audio that only stands in for a gap, and so does not put the source ahead of the clock.
    #[cfg(feature = "mic")]
    pub fn catch_up_with_clock(&mut self) {
        self.due = Instant::now();
    }

    /// Whether a flush would end anything.
    pub fn is_in_utterance(&self) -> bool {
        self.stream.capture.is_in_utterance()
    }

    /// Whether the engine has answered all that there is to ask.
    pub fn is_settled(&self) -> bool {
        self.waiting.is_empty() && self.in_flight.is_none()
    }

    /// Takes the channel's state off a GPU, if the engine has no work for it.
    pub fn park(&mut self) -> Result<()> {
        let channel = &self.stream.channel;
        if self.is_settled() && channel.pipeline.has_own_memory {
            self.stream.channel.park()?;
        }
        Ok(())
    }

    /// Moves the work on, and returns the next event if one is ready. Call it after any change.
    pub fn try_next(&mut self) -> Result<Option<LiveEvent>> {
        if self.stream.read_outcome(false)? {
            let (due, sent, answered) =
                self.in_flight.take().expect("each outcome answers a window");
            self.stream.channel.pipeline.note_turnaround(sent.elapsed());
            (self.delay, self.answered) = (Some(due.elapsed()), answered);
        }
        if self.in_flight.is_none()
            && !self.stream.channel.is_leaving()
            && let Some(Waiting { window, phrases, due }) = self.next_window()
        {
            let answers =
                Answered { seconds: seconds(window.span.end), is_endpoint: window.is_last };
            (self.in_flight, self.sent_to) =
                (Some((due, Instant::now(), answers)), window.span.end);
            self.stream.send(vec![window], &phrases, false, Turn::AtOnce)?;
        }
        Ok(self.overload.take().or_else(|| self.stream.writer.next_event().map(LiveEvent::Text)))
    }

    /// Returns when [`Self::try_next`] has something to do, unless the engine fails.
    pub async fn progress(&self) {
        poll_fn(|context| self.stream.awaited_channel().poll_reply(context)).await;
    }

    /// Waits for the engine, as [`Stream::snapshot`] does.
    pub fn snapshot(&mut self) -> Result<Vec<u8>> {
        self.stream.settle()?;
        self.in_flight = None;
        for Waiting { window, phrases, .. } in self.waiting.drain(..) {
            self.stream.send(vec![window], &phrases, false, Turn::InLine)?;
        }
        self.stream.snapshot()
    }

    fn take_windows(&mut self) {
        while let Some(window) = self.stream.capture.next_window() {
            self.waiting.push_back(self.timed(window));
        }
    }

    fn timed(&self, window: Window) -> Waiting {
        let since = duration_of(self.stream.capture.position().saturating_sub(window.span.end));
        let due = self.due.checked_sub(since).unwrap_or(self.due);
        Waiting { window, phrases: self.stream.phrases.clone(), due }
    }

    fn next_window(&mut self) -> Option<Waiting> {
        let Some(mut first) = self.waiting.pop_front() else { return self.glance() };
        let (delay, left_frames) = (first.due.elapsed(), self.stream.capture.window().left_frames);
        let most_frames = self.stream.engine.positions.most_frames(left_frames);
        while let Some(next) = self.waiting.pop_front() {
            let committed = first.window.signal.committed_frames;
            // Leaving out a window that commits nothing changes no final.
            let joins = !first.window.is_last
                && is_same_list(first.phrases.as_ref(), next.phrases.as_ref())
                && (committed == 0
                    || (delay > BEHIND && committed + next.window.signal.frames() <= most_frames));
            if !joins {
                self.waiting.push_front(next);
                break;
            }
            first.window.absorb(next.window);
        }
        if delay > BEHIND {
            self.report_overload(first.window.span.start, delay);
        }
        Some(first)
    }

    fn report_overload(&mut self, position: u64, delay: Duration) {
        if self.last_behind.replace(Instant::now()).is_none_or(|last| last.elapsed() > EPISODE) {
            let delay = delay.as_millis() as f64 / 1000.0;
            self.overload = Some(LiveEvent::Overload { start: seconds(position), delay });
        }
    }

    /// An extra window that only refreshes the partial. There are two between steps, or one, if the
    /// device could give as many to every stream in time.
    fn glance(&self) -> Option<Waiting> {
        let Stream { capture, channel, .. } = &self.stream;
        let has_time = |parts: &usize| {
            let spare = capture.window().chunk_frames / parts * SAMPLES_PER_FRAME;
            channel.pipeline.time_for_all_streams() <= duration_of(spare as u64)
        };
        let parts = [3, 2].into_iter().find(has_time).filter(|_| self.wants_extra_partials)?;
        capture.glance(self.sent_to, parts).map(|window| self.timed(window))
    }
}
