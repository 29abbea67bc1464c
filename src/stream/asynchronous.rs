//! A stream whose waiting is done by futures.

use std::fmt::{self, Debug};
use std::future::poll_fn;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tracing::warn;

use super::{StreamMachine, StreamProgress};
use crate::{Alignment, Endpointing, Event, PhraseList, Result, Transcript};

/// A [`Stream`](crate::Stream) for async code, which [`Stream::into_async`](crate::Stream::into_async)
/// gives. It works under any executor.
///
/// Each call does a little work on the caller's thread, such as resampling a packet or putting a
/// result in words, and none blocks it. The methods fail as those of `Stream` do.
///
/// ```
/// # let config = sayso::Config::from_file("tests/fixtures/formats/ctc.yaml")?;
/// # let engine = sayso::Engine::new(&config)?;
/// # pollster::block_on(async {
/// let mut stream = engine.stream(sayso::Mode::Live, 16_000)?.into_async();
/// stream.push(&[0.0; 16_000]).await?;
/// stream.end()?;
/// while let Some(event) = stream.next_event().await? {
///     println!("{event:?}");
/// }
/// # Ok::<(), sayso::Error>(())
/// # })?;
/// # Ok::<(), sayso::Error>(())
/// ```
pub struct AsyncStream(Box<StreamMachine>);

impl Debug for AsyncStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsyncStream")
            .field("mode", &self.0.mode())
            .field("duration", &self.duration())
            .finish_non_exhaustive()
    }
}

impl AsyncStream {
    pub(super) fn new(machine: StreamMachine) -> Self {
        Self(Box::new(machine))
    }

    /// Takes mono samples from -1 to 1, once there is [room](Self::has_room) for them.
    ///
    /// A packet of up to 65,536 samples is taken whole or not at all, so the future can be dropped in
    /// a `select!`. A longer one may have been taken in part.
    pub async fn push(&mut self, samples: &[f32]) -> Result<()> {
        let mut rest = self.0.check(samples)?;
        while !rest.as_slice().is_empty() {
            self.wait_for_room().await?;
            self.0.push(rest.take(self.0.samples_at_once()))?;
        }
        Ok(())
    }

    /// Whether [`Self::push`] would take a packet without waiting. There is no room while the engine
    /// is far behind with this stream.
    pub fn has_room(&self) -> bool {
        self.0.has_room()
    }

    /// Returns once there is room. A program that opens one short stream after another should wait
    /// for this after ending each, so that they do not pile up in the engine's queue.
    pub async fn wait_for_room(&mut self) -> Result<()> {
        poll_fn(|context| self.0.poll_room(context)).await
    }

    /// See [`Stream::set_phrases`](crate::Stream::set_phrases).
    pub fn set_phrases(&mut self, phrases: &[impl AsRef<str>]) -> Result<()> {
        let list = PhraseList::from_source(self.0.resources(), self.0.name(), phrases)?;
        list.warnings().iter().for_each(|warning| warn!("{}: {warning}", self.0.name()));
        self.use_phrases(&list)
    }

    /// See [`Stream::use_phrases`](crate::Stream::use_phrases).
    pub fn use_phrases(&mut self, list: &PhraseList) -> Result<()> {
        self.0.use_phrases(list)
    }

    /// See [`Stream::endpointing`](crate::Stream::endpointing).
    pub fn endpointing(&self) -> Endpointing {
        self.0.endpointing()
    }

    /// See [`Stream::set_endpointing`](crate::Stream::set_endpointing).
    pub fn set_endpointing(&mut self, endpointing: Endpointing) -> Result<()> {
        self.0.set_endpointing(endpointing)
    }

    /// See [`Stream::flush`](crate::Stream::flush).
    pub fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }

    /// See [`Stream::skip`](crate::Stream::skip).
    pub fn skip(&mut self, length: Duration, reason: impl Into<String>) -> Result<()> {
        self.0.skip(length, reason.into())
    }

    /// Ends the audio. The remaining events can still be read.
    pub fn end(&mut self) -> Result<()> {
        self.0.end()
    }

    /// Returns the next event, if one is ready.
    pub fn try_next(&mut self) -> Result<Option<Event>> {
        self.0.next_event()
    }

    /// Waits for the next event, and returns `None` after the last one of a stream that has ended.
    ///
    /// Until then it also waits while the stream needs more audio, so use it in a `select!` beside the
    /// source of the audio. Dropping the future loses nothing.
    pub async fn next_event(&mut self) -> Result<Option<Event>> {
        poll_fn(|context| {
            loop {
                match ready!(self.0.poll_event(context)) {
                    Ok(None) if !self.0.has_ended() => ready!(self.0.poll_progress(context)),
                    other => return Poll::Ready(other),
                }
            }
        })
        .await
    }

    /// The same, but it returns `None` as soon as no more events can come without more audio.
    pub(super) async fn next_event_or_settle(&mut self) -> Result<Option<Event>> {
        poll_fn(|context| self.0.poll_event(context)).await
    }

    /// Is ready when [`Self::try_next`] has something to do. That need not give an event, but may make
    /// room or settle the stream. This is for event loops that watch many things at once.
    pub fn poll_progress(&mut self, context: &mut Context) -> Poll<()> {
        self.0.poll_progress(context)
    }

    /// See [`Stream::finish`](crate::Stream::finish).
    pub async fn finish(mut self) -> Result<Transcript> {
        self.end()?;
        let mut segments = Vec::new();
        while let Some(event) = self.next_event().await? {
            if let Event::Final(segment) = event {
                segments.push(segment);
            }
        }
        Ok(Transcript::new(self.duration(), segments))
    }

    /// See [`Stream::align`](crate::Stream::align). An hour of speech takes the thread for seconds.
    pub async fn align(&mut self, text: &str) -> Result<Alignment> {
        self.end()?;
        poll_fn(|context| self.0.poll_until(context, StreamMachine::is_settled)).await?;
        self.0.align(text)
    }

    /// See [`Stream::snapshot`](crate::Stream::snapshot). Writing it takes the thread for tens of
    /// milliseconds.
    pub async fn snapshot(&mut self) -> Result<Vec<u8>> {
        poll_fn(|context| self.0.poll_snapshot(context)).await
    }

    /// Moves an idle stream's state from a GPU's memory to the host's, from where it returns with the
    /// next speech. It does nothing on the CPU, or unless the stream [is settled](Self::is_settled).
    pub fn park(&mut self) {
        self.0.park();
    }

    /// Whether the engine has answered all the audio that it can answer without more.
    pub fn is_settled(&self) -> bool {
        self.0.is_settled()
    }

    /// Whether it is in sound that may be speech, or in a turn, so that a flush could end something.
    pub fn is_in_utterance(&self) -> bool {
        self.0.is_in_utterance()
    }

    /// How far the engine has answered. In a real-time stream whose events are taken as they come,
    /// this is what the latest event is about.
    pub fn progress(&self) -> StreamProgress {
        self.0.progress()
    }

    /// Returns how long after its last sample the latest step of a real-time stream was ready. It
    /// returns each step's delay once.
    pub fn take_delay(&mut self) -> Option<Duration> {
        self.0.take_delay()
    }

    /// The rate of the samples that it takes.
    pub fn sample_rate(&self) -> u32 {
        self.0.sample_rate()
    }

    /// The length of the audio so far, in seconds.
    pub fn duration(&self) -> f64 {
        self.0.duration()
    }
}

/// Whether each of the stream's windows waits for the outcome of the one before.
pub(crate) fn is_stepped(stream: &AsyncStream) -> bool {
    stream.0.is_stepped()
}
