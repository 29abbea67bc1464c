//! One stream of `/v1/stream`, with or without a connection.

use std::collections::VecDeque;
use std::sync::Arc;

use super::claims::{Claims, Registry};
use super::protocol::NativeProtocol;
use super::record::{SessionRecord, SuspendedSession};
use crate::capture::PcmDecoder;
use crate::server::Server;
use crate::server::admission::Slot;
use crate::server::messages::StreamQuery;
use crate::server::refusal::{Code, Refusal};
use crate::server::resources::ResourceNames;
use crate::server::streams::LiveStreams;
use crate::support::digest;
use crate::{Mode, StreamOptions};

/// The resumable sessions of this process.
pub(super) type Sessions = Arc<Registry<Session>>;

pub(super) struct Session {
    pub streams: LiveStreams,
    pub protocol: NativeProtocol,
    /// Only a resumable session can be claimed.
    pub claims: Option<Claims<Self>>,
}

impl Session {
    pub fn open(
        server: &Arc<Server>,
        sessions: &Sessions,
        query: StreamQuery,
    ) -> Result<Self, Refusal> {
        let text = Some(server.text_options(&query.text())?);
        let diarisation = Some(server.diarisation_from(server.diarisation, &query.speakers())?);
        let StreamQuery { sample_rate, encoding, grammar, lm, room, resumable, .. } = query;
        let names = ResourceNames { grammar, lm };
        let options = StreamOptions {
            endpoint_ms: query.endpoint_ms,
            max_segment_ms: query.max_segment_ms,
            min_confidence: query.min_confidence,
            turns: query.turns,
            text,
            diarisation,
            turn_patience: query.turn_patience,
            ..server.stream_options(Mode::Live, server.resources.find(&names)?)
        };
        let mut streams = LiveStreams::new(server, Some(server.admission.new_stream()?));
        streams.open(&options, sample_rate, 1)?;
        let record = SessionRecord {
            names,
            room,
            pcm: PcmDecoder::new(encoding),
            received_bytes: 0,
            finals: VecDeque::new(),
            finals_made: 0,
            has_ended: false,
        };
        let token = resumable.then(new_token).transpose()?;
        let claims = token.as_deref().map(|token| sessions.register(token));
        Ok(Self {
            protocol: NativeProtocol::new(server, record, options, token, &streams)?,
            streams,
            claims,
        })
    }

    /// Restores a suspended session from the `bytes` of its file. It blocks the thread.
    pub fn restore(
        server: &Arc<Server>,
        sessions: &Sessions,
        token: &str,
        bytes: &[u8],
        slot: Slot,
    ) -> Result<Self, Refusal> {
        let unusable = |problem| {
            Code::CannotResume.because(format_args!("the saved stream cannot be used: {problem}"))
        };
        let SuspendedSession { record, stream } =
            SuspendedSession::open(bytes).map_err(unusable)?;
        let options = server.stream_options(Mode::Live, server.resources.find(&record.names)?);
        let mut streams = LiveStreams::new(server, Some(slot));
        streams.open_with(1, || {
            let restored = server.engine.restore_with(&options, &stream);
            restored.map_err(|error| unusable(Refusal::of(error, Code::CannotResume).message))
        })?;
        if record.has_ended {
            streams.end()?;
        }
        let protocol = NativeProtocol::new(server, record, options, Some(token.into()), &streams)?;
        Ok(Self { streams, protocol, claims: Some(sessions.register(token)) })
    }

    /// Moves the work on while there is no connection. Only the room gets the events at once.
    pub fn publish_events(&mut self) -> Result<(), Refusal> {
        while let Some((_, event)) = self.streams.next_event()? {
            self.protocol.publish(&event, &self.streams, None)?;
        }
        Ok(())
    }
}

fn new_token() -> Result<String, Refusal> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(|error| Code::Internal.because(error))?;
    Ok(digest::hex(&secret))
}
