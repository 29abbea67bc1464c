//! One stream as the server holds it, with or without a connection.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::extract::ws::Utf8Bytes;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tracing::{Span, debug, info_span};

use super::Server;
use super::admission::Slot;
use super::protocol::{Code, Notice, Refusal, StreamQuery, json};
use super::resources::Names;
use super::resume::Claims;
use super::rooms::Speaker;
use super::socket::Socket;
use crate::capture::PcmDecoder;
use crate::engine::{LiveEvent, PacedStream};
use crate::language::Phrase;
use crate::mapped::Format;
use crate::{Event, Mode, Stream, snapshot};

const FORMAT: Format = Format { magic: b"SAYSOSES", version: 1 };
/// Far more than can be under way to a client when its connection drops.
const KEPT_FINALS: usize = 256;
/// The span of a log line says which stream it is about.
const NAME: &str = "the stream";

pub(super) struct Session {
    pub server: Arc<Server>,
    pub live: PacedStream,
    pub record: Record,
    pub speaker: Option<Speaker>,
    /// If it is resumable.
    pub claims: Option<Claims>,
    pub span: Span,
    /// When to take the channel off the GPU, unless it has work before.
    pub park_at: Option<Instant>,
    _slot: Slot,
}

/// What a saved session holds beside the stream's own snapshot.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    names: Names,
    room: Option<String>,
    pcm: PcmDecoder,
    received_bytes: u64,
    /// The last of them, as they were sent.
    finals: VecDeque<String>,
    finals_made: u64,
    pub has_ended: bool,
}

#[derive(Serialize, Deserialize)]
struct Saved<R> {
    record: R,
    #[serde(with = "serde_bytes")]
    stream: Vec<u8>,
}

impl Session {
    pub fn open(server: &Arc<Server>, query: StreamQuery) -> Result<Self, Refusal> {
        let StreamQuery { sample_rate, encoding, grammar, lm, room, resumable, .. } = query;
        // An odd rate needs a filter that is a second long.
        if !(8_000..=192_000).contains(&sample_rate) || !sample_rate.is_multiple_of(25) {
            return Err(Code::BadRequest.because(format_args!(
                "sample_rate is {sample_rate}, but must be a multiple of 25 from 8000 to 192000"
            )));
        }
        let names = Names { grammar, lm };
        let (language, slot) = (server.resources.find(&names)?, server.admission.new_stream()?);
        let stream = server.engine.stream_in(language, NAME, Mode::Live, sample_rate)?;
        let record = Record {
            names,
            room,
            pcm: PcmDecoder::new(encoding),
            received_bytes: 0,
            finals: VecDeque::new(),
            finals_made: 0,
            has_ended: false,
        };
        let claims = resumable.then(|| Claims::with_new_token(server)).transpose()?;
        Self::new(server, stream, record, claims, slot)
    }

    /// Blocks.
    pub fn restore(
        server: &Arc<Server>,
        token: &str,
        bytes: &[u8],
        slot: Slot,
    ) -> Result<Self, Refusal> {
        let unusable = |problem| {
            Code::CannotResume.because(format_args!("the saved stream cannot be used: {problem}"))
        };
        let Saved::<Record> { record, stream } =
            snapshot::open(&FORMAT, bytes).map_err(unusable)?;
        let language = server.resources.find(&record.names)?;
        let stream = server.engine.restore_in(language, NAME, &stream);
        let stream =
            stream.map_err(|error| unusable(Refusal::of(error, Code::CannotResume).message))?;
        Self::new(server, stream, record, Some(Claims::new(server, token.into())), slot)
    }

    /// Blocks.
    pub fn save(&mut self) -> crate::Result<Vec<u8>> {
        Ok(snapshot::seal(&FORMAT, &Saved { stream: self.live.snapshot()?, record: &self.record }))
    }

    fn new(
        server: &Arc<Server>,
        stream: Stream,
        record: Record,
        claims: Option<Claims>,
        slot: Slot,
    ) -> Result<Self, Refusal> {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let id = OPENED.fetch_add(1, Ordering::Relaxed);
        let speaker =
            record.room.as_deref().map(|name| server.rooms.speak(name, id)).transpose()?;
        let span = info_span!("stream", id);
        debug!(parent: &span, "opened at {} Hz in {:?}", stream.sample_rate(), record.pcm.encoding);
        server.metrics.streams_opened.inc();
        Ok(Self {
            server: server.clone(),
            live: PacedStream::new(stream),
            record,
            speaker,
            claims,
            span,
            park_at: None,
            _slot: slot,
        })
    }

    /// Sends `ready` to a new connection, and then the finals after the `finals` that it has.
    pub fn greet(&self, socket: &Socket, finals: u64) -> Result<(), Refusal> {
        let Record { finals: kept, finals_made, received_bytes, pcm, .. } = &self.record;
        let missing =
            finals_made.checked_sub(finals).filter(|&missing| missing <= kept.len() as u64);
        let missing = missing.ok_or_else(|| {
            let first = finals_made.saturating_sub(kept.len() as u64);
            Code::CannotResume.because(format_args!(
                "finals is {finals}, but must be from {first} to {finals_made}"
            ))
        })?;
        self.speaker.as_ref().map_or(Ok(()), Speaker::attach)?;
        socket.send(json(&Notice::Ready {
            sample_rate: self.live.stream.sample_rate(),
            encoding: pcm.encoding,
            received_bytes: *received_bytes,
            token: self.claims.as_ref().map(|claims| &claims.token[..]),
        }))?;
        kept.range(kept.len() - missing as usize..).try_for_each(|text| socket.send(text.into()))
    }

    /// Returns how long the audio is.
    pub fn hear(&mut self, bytes: &[u8]) -> Result<Duration, Refusal> {
        let samples = self.record.pcm.decode(bytes);
        self.live.push(&samples).map_err(|_| {
            Code::BadAudio
                .because("samples are NaN, infinite or far beyond 1; is the encoding right?")
        })?;
        self.record.received_bytes += bytes.len() as u64;
        let length = Duration::from_secs(samples.len() as u64) / self.live.stream.sample_rate();
        self.server.metrics.audio_seconds.inc_by(length.as_secs_f64());
        Ok(length)
    }

    /// Returns warnings for the client. They are not logged, as the phrases are the client's.
    pub async fn set_phrases(&mut self, phrases: &[String]) -> Result<Vec<String>, Refusal> {
        let most = self.server.config.max_phrases;
        if phrases.len() > most {
            return Err(Code::TooLarge
                .because(format_args!("there are more than {most} phrases; send fewer")));
        }
        let (language, mut warnings) = (&self.live.stream.language, Vec::new());
        let prepare = || {
            let phrases = Phrase::parse_all(NAME, phrases)?;
            language.with_phrases_warning(NAME, phrases, |warning| warnings.push(warning))
        };
        let prepared = self.server.block_on(prepare).await;
        self.live.stream.phrases =
            prepared.map_err(|error| Refusal::of(error, Code::BadMessage))?;
        Ok(warnings)
    }

    /// Moves the work on, and gives the events that are ready to the room and the `socket`.
    pub fn deliver(&mut self, socket: Option<&Socket>) -> Result<(), Refusal> {
        loop {
            let event = self.live.try_next()?;
            if let Some(delay) = self.live.delay.take() {
                self.server.metrics.step_delay.observe(delay.as_secs_f64());
                self.server.admission.note_delay(delay);
                self.park_at =
                    Some(Instant::now() + Duration::from_millis(self.server.config.park_after_ms));
            }
            let Some(event) = event else { break };
            let text = json(&event);
            self.note(&event, &text);
            match (socket, event) {
                (Some(socket), LiveEvent::Text(Event::Partial(_))) => socket.offer(text),
                (Some(socket), _) => socket.send(text)?,
                (None, _) => {}
            }
        }
        if self.park_at.take_if(|time| *time <= Instant::now()).is_some() {
            self.live.park()?;
        }
        Ok(())
    }

    /// Ends the audio, and delivers the last finals.
    pub async fn finish(&mut self, socket: Option<&Socket>) -> Result<(), Refusal> {
        self.live.flush();
        loop {
            self.deliver(socket)?;
            if self.live.is_settled() {
                return Ok(());
            }
            self.live.progress().await;
        }
    }

    fn note(&mut self, event: &LiveEvent, text: &Utf8Bytes) {
        let LiveEvent::Text(event) = event else {
            debug!("behind its speaker, so taking larger steps");
            self.server.metrics.overloads.inc();
            return;
        };
        let is_final = matches!(event, Event::Final(_));
        if let Some(speaker) = &self.speaker {
            speaker.publish(text, is_final);
        }
        if is_final {
            self.server.metrics.finals.inc();
            self.record.finals_made += 1;
            let finals = &mut self.record.finals;
            finals.extend(self.claims.is_some().then(|| text.to_string()));
            finals.drain(..finals.len().saturating_sub(KEPT_FINALS));
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        debug!(parent: &self.span, "closed after {} s of audio", self.live.stream.duration());
    }
}
