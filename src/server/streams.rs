//! The live streams of one connection, under the server's limits and metrics.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::Instant;
use tracing::{Span, debug, info_span};

use super::Server;
use super::accounts::Account;
use super::admission::{OfferedPermit, Permit};
use super::audio::check_rate;
use super::refusal::{Code, Refusal};
use super::request::StreamPlan;
use crate::stream::MultiStream;
use crate::{AsyncStream, Endpointing, Error, Event, PhraseList, Stream};

/// There is a stream for each audio channel that is transcribed by itself, and none until the audio's
/// format is known.
pub(super) struct LiveStreams {
    server: Arc<Server>,
    /// The span that identifies this connection in the log.
    span: Span,
    streams: MultiStream,
    /// Each stream holds one permit. The first may be reserved before the streams open.
    permits: Vec<Permit>,
    /// How many permits the connection keeps while it has no streams.
    reserved: usize,
    account: Arc<Account>,
    /// For each stream, the end of its last final, in seconds.
    final_ends: Vec<f64>,
    /// For each stream, when to take its state off the GPU unless it has work before.
    park_at: Vec<Option<Instant>>,
    has_ended: bool,
}

impl LiveStreams {
    pub fn admit(server: &Arc<Server>, account: &Arc<Account>) -> Result<Self, Refusal> {
        let mut streams = Self::new(server, account, None);
        streams.reserve().map(|()| streams)
    }

    pub fn new(server: &Arc<Server>, account: &Arc<Account>, reserved: Option<Permit>) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let id = OPENED.fetch_add(1, Ordering::Relaxed);
        Self {
            server: server.clone(),
            span: info_span!("stream", id),
            streams: MultiStream::default(),
            reserved: usize::from(reserved.is_some()),
            permits: Vec::from_iter(reserved),
            account: account.clone(),
            final_ends: Vec::new(),
            park_at: Vec::new(),
            has_ended: false,
        }
    }

    /// Takes a permit, so that the first stream cannot be refused later. That may end a stream which waits to
    /// be resumed, so the request must have been checked.
    pub fn reserve(&mut self) -> Result<(), Refusal> {
        self.permits.push(self.server.admission.new_stream(&self.account)?);
        self.reserved = 1;
        Ok(())
    }

    pub fn open(
        &mut self,
        plan: &StreamPlan,
        sample_rate: u32,
        channels: usize,
    ) -> Result<(), Refusal> {
        check_rate(sample_rate)?;
        while self.permits.len() < channels {
            self.permits.push(self.server.admission.new_stream(&self.account)?);
        }
        self.open_with(channels, 0.0, || {
            plan.choice
                .model
                .engine
                .stream_with(&plan.options, sample_rate)
                .map_err(|error| Refusal::of(error, Code::BadRequest))
        })
    }

    /// Calls `open` to get the stream of each channel. Their permits must have been taken already. Any earlier
    /// finals last until `final_end`.
    pub fn open_with(
        &mut self,
        channels: usize,
        final_end: f64,
        open: impl Fn() -> Result<Stream, Refusal>,
    ) -> Result<(), Refusal> {
        self.streams = MultiStream::open(channels, |_| open().map(Stream::into_async))?;
        (self.park_at, self.final_ends) = (vec![None; channels], vec![final_end; channels]);
        debug!(parent: &self.span, "opened at {} Hz", self.channels()[0].sample_rate());
        self.server.metrics.streams_opened.inc_by(channels as u64);
        Ok(())
    }

    /// Frees the streams, and the permits that were not reserved.
    pub fn close(&mut self) {
        if self.is_open() {
            debug!(parent: &self.span, "closed after {} s of audio", self.duration());
            (self.streams, self.park_at, self.final_ends) = Default::default();
            self.permits.truncate(self.reserved);
        }
    }

    /// Lets a new stream take the permit of a connection that has one stream, until [`Self::reclaim`].
    pub fn offer_permit(&mut self) -> Option<Arc<OfferedPermit>> {
        self.permits.pop().map(|permit| self.server.admission.offer(permit))
    }

    /// Returns whether the permit was still there.
    pub fn reclaim(&mut self, offer: &OfferedPermit) -> bool {
        self.permits.extend(offer.withdraw());
        !self.permits.is_empty()
    }

    /// The time before which no stream has words that are still to come.
    pub fn last_final_end(&self) -> f64 {
        self.final_ends.iter().copied().reduce(f64::min).unwrap_or(0.0)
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
        self.server.count_audio(&self.account, length.as_secs_f64() * channels.len() as f64);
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
        match &event {
            Some((channel, Event::Final(segment))) => {
                self.final_ends[*channel] = segment.end;
                metrics.finals.inc();
            }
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
