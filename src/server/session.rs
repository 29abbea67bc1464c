//! One stream of `/v1/stream`, with or without a connection.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::Utf8Bytes;
use serde::{Deserialize, Serialize};

use super::Server;
use super::admission::Slot;
use super::protocol::{Code, Heard, Notice, Refusal, StreamQuery, json};
use super::resources::Names;
use super::resume::Claims;
use super::rooms::Speaker;
use super::served::{NAME, Served};
use super::socket::Socket;
use crate::capture::PcmDecoder;
use crate::engine::Setup;
use crate::hypothesis::LiveEvent;
use crate::mapped::Format;
use crate::{Event, Mode, snapshot};

const FORMAT: Format = Format { magic: b"SAYSOSES", version: 1 };
/// Far more than can be under way to a client when its connection drops.
const KEPT_FINALS: usize = 256;

pub(super) struct Session {
    pub served: Served,
    pub record: Record,
    pub speaker: Option<Speaker>,
    /// If it is resumable.
    pub claims: Option<Claims>,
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
        let names = Names { grammar, lm };
        let setup =
            Setup { language: server.resources.find(&names)?, ..server.engine.setup(Mode::Live) };
        let served = Served::open(server, setup, sample_rate, server.admission.new_stream()?)?;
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
        Self::new(served, record, claims)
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
        Self::new(
            Served::new(server, stream, slot),
            record,
            Some(Claims::new(server, token.into())),
        )
    }

    /// Blocks.
    pub fn save(&mut self) -> crate::Result<Vec<u8>> {
        Ok(snapshot::seal(
            &FORMAT,
            &Saved { stream: self.served.live.snapshot()?, record: &self.record },
        ))
    }

    fn new(served: Served, record: Record, claims: Option<Claims>) -> Result<Self, Refusal> {
        let speak = |name| served.server.rooms.speak(name, served.id);
        let speaker = record.room.as_deref().map(speak).transpose()?;
        Ok(Self { served, record, speaker, claims })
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
            sample_rate: self.served.live.stream.sample_rate(),
            encoding: pcm.encoding,
            received_bytes: *received_bytes,
            token: self.claims.as_ref().map(|claims| &claims.token[..]),
        }))?;
        kept.range(kept.len() - missing as usize..).try_for_each(|text| socket.send(text.into()))
    }

    /// Returns how long the audio is.
    pub fn hear(&mut self, bytes: &[u8]) -> Result<Duration, Refusal> {
        let length = self.served.hear(&self.record.pcm.decode(bytes))?;
        self.record.received_bytes += bytes.len() as u64;
        Ok(length)
    }

    /// Moves the work on, and gives the events that are ready to the room and the `socket`.
    pub fn deliver(&mut self, socket: Option<&Socket>) -> Result<(), Refusal> {
        while let Some(event) = self.served.next_event()? {
            if let LiveEvent::Text(Event::Partial(_)) = event {
                let text = json(&Heard { event: &event, heard: self.served.live.answered.seconds });
                self.speaker.iter().for_each(|speaker| speaker.publish(&text, false));
                socket.into_iter().for_each(|socket| socket.offer(text.clone()));
                continue;
            }
            let text = json(&event);
            if let LiveEvent::Text(_) = event {
                self.note_final(&text);
            }
            socket.map_or(Ok(()), |socket| socket.send(text))?;
        }
        Ok(())
    }

    /// Ends the audio, and delivers the last finals.
    pub async fn finish(&mut self, socket: Option<&Socket>) -> Result<(), Refusal> {
        self.served.live.flush();
        loop {
            self.deliver(socket)?;
            if self.served.live.is_settled() {
                return Ok(());
            }
            self.served.progress().await;
        }
    }

    fn note_final(&mut self, text: &Utf8Bytes) {
        self.speaker.iter().for_each(|speaker| speaker.publish(text, true));
        self.record.finals_made += 1;
        let finals = &mut self.record.finals;
        finals.extend(self.claims.is_some().then(|| text.to_string()));
        finals.drain(..finals.len().saturating_sub(KEPT_FINALS));
    }
}
