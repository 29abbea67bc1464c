//! A live stream under the server's limits and metrics, in whatever protocol.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::time::Instant;
use tracing::{Span, debug, info_span};

use super::Server;
use super::admission::Slot;
use super::protocol::{Code, Refusal};
use crate::engine::{PacedStream, Setup};
use crate::hypothesis::LiveEvent;
use crate::language::{Language, Phrase, Phrases};
use crate::{Event, Stream};

/// The span of a log line says which stream it is about.
pub(super) const NAME: &str = "the stream";

pub(super) struct Served {
    pub server: Arc<Server>,
    pub id: u64,
    pub live: PacedStream,
    pub span: Span,
    /// When to take the channel off the GPU, unless it has work before.
    pub park_at: Option<Instant>,
    _slot: Slot,
}

impl Served {
    pub fn open(
        server: &Arc<Server>,
        setup: Setup,
        sample_rate: u32,
        slot: Slot,
    ) -> Result<Self, Refusal> {
        check_rate(sample_rate)?;
        Ok(Self::new(server, server.engine.stream_with(setup, NAME, sample_rate)?, slot))
    }

    pub fn new(server: &Arc<Server>, stream: Stream, slot: Slot) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let id = OPENED.fetch_add(1, Ordering::Relaxed);
        let span = info_span!("stream", id);
        debug!(parent: &span, "opened at {} Hz", stream.sample_rate());
        server.metrics.streams_opened.inc();
        let live = PacedStream::new(stream);
        Self { server: server.clone(), id, live, span, park_at: None, _slot: slot }
    }

    /// Returns how long the audio is.
    pub fn hear(&mut self, samples: &[f32]) -> Result<Duration, Refusal> {
        self.live.push(samples).map_err(|_| {
            Code::BadAudio
                .because("samples are NaN, infinite or far beyond 1; is the encoding right?")
        })?;
        let length = Duration::from_secs(samples.len() as u64) / self.live.stream.sample_rate();
        self.server.metrics.audio_seconds.inc_by(length.as_secs_f64());
        Ok(length)
    }

    /// Returns warnings for the client.
    pub async fn set_phrases(&mut self, phrases: &[String]) -> Result<Vec<String>, Refusal> {
        let (language, mut warnings) = (&self.live.stream.language, Vec::new());
        self.live.stream.phrases = self.server.phrases(language, phrases, &mut warnings).await?;
        Ok(warnings)
    }

    /// Moves the work on, and returns the next event if one is ready.
    pub fn next_event(&mut self) -> Result<Option<LiveEvent>, Refusal> {
        let (event, Server { metrics, admission, config, .. }) =
            (self.live.try_next()?, &*self.server);
        if let Some(delay) = self.live.delay.take() {
            metrics.step_delay.observe(delay.as_secs_f64());
            admission.note_delay(delay);
            self.park_at = Some(Instant::now() + Duration::from_millis(config.park_after_ms));
        }
        match event {
            Some(LiveEvent::Text(Event::Final(_))) => _ = metrics.finals.inc(),
            Some(LiveEvent::Overload { .. }) => {
                debug!(parent: &self.span, "behind its speaker, so taking larger steps");
                metrics.overloads.inc();
            }
            None if self.park_at.take_if(|time| *time <= Instant::now()).is_some() => {
                self.live.park()?;
            }
            _ => {}
        }
        Ok(event)
    }

    /// Returns when [`Self::next_event`] has something to do, which may be to fail.
    pub async fn progress(&self) {
        self.server.failed.run_until_cancelled(self.live.progress()).await;
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        debug!(parent: &self.span, "closed after {} s of audio", self.live.stream.duration());
    }
}

/// An odd rate needs a filter that is a second long.
pub(super) fn check_rate(sample_rate: u32) -> Result<(), Refusal> {
    if (8_000..=192_000).contains(&sample_rate) && sample_rate.is_multiple_of(25) {
        return Ok(());
    }
    Err(Code::BadRequest.because(format_args!(
        "sample_rate is {sample_rate}, but must be a multiple of 25 from 8000 to 192000"
    )))
}

impl Server {
    /// The `warnings` are not logged, as the phrases are the client's.
    pub(super) async fn phrases(
        &self,
        language: &Language,
        phrases: &[String],
        warnings: &mut Vec<String>,
    ) -> Result<Option<Arc<Phrases>>, Refusal> {
        let most = self.config.max_phrases;
        if phrases.len() > most {
            return Err(Code::TooLarge
                .because(format_args!("there are more than {most} phrases; send fewer")));
        }
        if phrases.is_empty() {
            return Ok(language.phrases.clone());
        }
        let prepare = || {
            let phrases = Phrase::parse_all(NAME, phrases)?;
            language.with_phrases_warning(NAME, phrases, |warning| warnings.push(warning))
        };
        self.run_blocking(prepare).await.map_err(|error| Refusal::of(error, Code::BadMessage))
    }
}
