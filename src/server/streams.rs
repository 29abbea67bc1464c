//! The live streams of one connection, under the server's limits and metrics.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::Instant;
use tracing::{Span, debug, info_span};

use super::Server;
use super::admission::Slot;
use super::audio::check_rate;
use super::refusal::{Code, Refusal};
use crate::stream::MultiStream;
use crate::{AsyncStream, Endpointing, Error, Event, PhraseList, Stream, StreamOptions};

/// There is a stream for each audio channel that is transcribed by itself, and none until the audio's
/// format is known.
pub(super) struct LiveStreams {
    server: Arc<Server>,
    id: u64,
    /// The span that identifies this connection in the log.
    span: Span,
    streams: MultiStream,
    /// Each stream holds one slot. The first may be reserved before the streams open.
    slots: Vec<Slot>,
    /// How many slots the connection keeps while it has no streams.
    reserved: usize,
    /// For each stream, when to take its state off the GPU unless it has work before.
    park_at: Vec<Option<Instant>>,
    has_ended: bool,
}

impl LiveStreams {
    /// A connection that has `reserved` a slot cannot be refused its first stream later.
    pub fn new(server: &Arc<Server>, reserved: Option<Slot>) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let id = OPENED.fetch_add(1, Ordering::Relaxed);
        Self {
            server: server.clone(),
            id,
            span: info_span!("stream", id),
            streams: MultiStream::default(),
            reserved: usize::from(reserved.is_some()),
            slots: Vec::from_iter(reserved),
            park_at: Vec::new(),
            has_ended: false,
        }
    }

    pub fn open(
        &mut self,
        options: &StreamOptions,
        sample_rate: u32,
        channels: usize,
    ) -> Result<(), Refusal> {
        check_rate(sample_rate)?;
        let server = self.server.clone();
        while self.slots.len() < channels {
            self.slots.push(server.admission.new_stream()?);
        }
        self.open_with(channels, || {
            server
                .engine
                .stream_with(options, sample_rate)
                .map_err(|error| Refusal::of(error, Code::BadRequest))
        })
    }

    /// Calls `open` to get the stream of each channel. Their slots must have been taken already.
    pub fn open_with(
        &mut self,
        channels: usize,
        open: impl Fn() -> Result<Stream, Refusal>,
    ) -> Result<(), Refusal> {
        self.streams = MultiStream::open(channels, |_| open().map(Stream::into_async))?;
        self.park_at = vec![None; channels];
        debug!(parent: &self.span, "opened at {} Hz", self.channels()[0].sample_rate());
        self.server.metrics.streams_opened.inc_by(channels as u64);
        Ok(())
    }

    /// Frees the streams, and the slots that were not reserved.
    pub fn close(&mut self) {
        if self.is_open() {
            debug!(parent: &self.span, "closed after {} s of audio", self.duration());
            (self.streams, self.park_at) = Default::default();
            self.slots.truncate(self.reserved);
        }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn span(&self) -> &Span {
        &self.span
    }

    pub fn channels(&self) -> &[AsyncStream] {
        self.streams.channels()
    }

    pub fn is_open(&self) -> bool {
        !self.channels().is_empty()
    }

    /// Whether the connection's audio has ended for good.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub fn has_room(&self) -> bool {
        self.streams.has_room()
    }

    pub fn is_settled(&self) -> bool {
        self.streams.is_settled()
    }

    /// The length of the audio so far, in seconds.
    pub fn duration(&self) -> f64 {
        self.streams.duration()
    }

    /// Takes the same number of samples for each channel, and returns their duration.
    pub async fn push(&mut self, channels: &[Vec<f32>]) -> Result<Duration, Refusal> {
        self.streams.push(channels).await.map_err(|error| match error {
            Error::Input { .. } => Code::BadAudio
                .because("samples are NaN, infinite or far beyond 1; is the encoding right?"),
            other => other.into(),
        })?;
        let length =
            Duration::from_secs(channels[0].len() as u64) / self.channels()[0].sample_rate();
        self.server.metrics.audio_seconds.inc_by(length.as_secs_f64() * channels.len() as f64);
        Ok(length)
    }

    pub fn use_phrases(&mut self, list: &PhraseList) -> crate::Result<()> {
        self.streams.channels_mut().iter_mut().try_for_each(|stream| stream.use_phrases(list))
    }

    pub fn set_endpointing(&mut self, endpointing: Endpointing) -> crate::Result<()> {
        self.streams
            .channels_mut()
            .iter_mut()
            .try_for_each(|stream| stream.set_endpointing(endpointing))
    }

    /// Flushes one channel, or all.
    pub fn flush(&mut self, only: Option<usize>) -> crate::Result<()> {
        let streams = self.streams.channels_mut().iter_mut().enumerate();
        streams
            .filter(|(index, _)| only.is_none_or(|only| only == *index))
            .try_for_each(|(_, stream)| stream.flush())
    }

    /// Flushes only the channels that are in an utterance, so that it changes no later result.
    pub fn flush_speech(&mut self) -> crate::Result<()> {
        let streams = self.streams.channels_mut().iter_mut();
        streams.filter(|stream| stream.is_in_utterance()).try_for_each(AsyncStream::flush)
    }

    /// Ends the audio of the open streams. The connection may open new ones afterwards.
    pub fn end_request(&mut self) -> crate::Result<()> {
        self.streams.end()
    }

    /// Ends the connection's audio.
    pub fn end(&mut self) -> crate::Result<()> {
        self.has_ended = true;
        self.streams.end()
    }

    /// Returns the snapshot of a connection that has one stream. It blocks.
    pub fn snapshot(&mut self) -> crate::Result<Vec<u8>> {
        pollster::block_on(self.streams.channels_mut()[0].snapshot())
    }

    /// Moves the work on, and returns the next event if one is ready, with its channel.
    pub fn next_event(&mut self) -> Result<Option<(usize, Event)>, Refusal> {
        let (event, Server { metrics, admission, config, .. }) =
            (self.streams.try_next()?, &*self.server);
        for (stream, park_at) in self.streams.channels_mut().iter_mut().zip(&mut self.park_at) {
            if let Some(delay) = stream.take_delay() {
                metrics.step_delay.observe(delay.as_secs_f64());
                admission.note_delay(delay);
                *park_at = Some(Instant::now() + Duration::from_millis(config.park_after_ms));
            }
            if event.is_none() && park_at.take_if(|time| *time <= Instant::now()).is_some() {
                stream.park();
            }
        }
        match event {
            Some((_, Event::Final(_))) => _ = metrics.finals.inc(),
            Some((_, Event::Overload { .. })) => {
                debug!(parent: &self.span, "behind its speaker, so taking larger steps");
                metrics.overloads.inc();
            }
            _ => {}
        }
        Ok(event)
    }

    /// When [`Self::next_event`] should be called at the latest, to park a stream.
    pub fn park_deadline(&self) -> Option<Instant> {
        self.park_at.iter().flatten().min().copied()
    }

    /// Returns when [`Self::next_event`] has something to do, which may be to fail.
    pub async fn progress(&mut self) {
        poll_fn(|context| self.streams.poll_progress(context)).await;
    }
}

impl Drop for LiveStreams {
    fn drop(&mut self) {
        self.close();
    }
}
