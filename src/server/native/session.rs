//! One stream of `/v1/stream`, with or without a connection.

use std::collections::VecDeque;
use std::sync::Arc;

use super::claims::{Claims, Registry};
use super::protocol::{KEPT_FINALS, NativeProtocol};
use super::query::StreamQuery;
use super::record::{SessionRecord, SuspendedSession};
use crate::capture::PcmDecoder;
use crate::hypothesis::delayed;
use crate::server::Server;
use crate::server::accounts::Account;
use crate::server::admission::Permit;
use crate::server::audio::check_rate;
use crate::server::refusal::{Code, Refusal};
use crate::server::rooms::{RecordingId, Speaker};
use crate::server::streams::LiveStreams;
use crate::support::digest;
use crate::{Mode, Segment};

/// A year is longer than any recording, and leaves times their milliseconds.
const MAX_OFFSET_SECONDS: f64 = 31_536_000.0;
/// A word's sound may last so long after its time. By itself, that rest would be heard as another word.
const WORD_TAIL_SECONDS: f64 = 0.2;

/// The resumable sessions of this process.
pub(super) type Sessions = Arc<Registry<Session>>;

pub(super) struct Session {
    pub streams: LiveStreams,
    pub protocol: NativeProtocol,
    /// Only a resumable session can be claimed.
    pub claims: Option<Claims<Self>>,
}

impl Session {
    pub async fn open(
        server: &Arc<Server>,
        sessions: &Sessions,
        account: &Arc<Account>,
        query: StreamQuery,
    ) -> Result<Self, Refusal> {
        let mode = if query.partials == Some(false) { Mode::File } else { Mode::Live };
        if mode == Mode::File && query.turns == Some(true) {
            return Err(Code::BadRequest.because("turns need partials; give only one of the two"));
        }
        let request = query.request(server.nbest);
        let mut plan = request.validate_from(server, mode, server.diarisation).await?;
        plan.options.turns = query.turns;
        let StreamQuery {
            sample_rate,
            encoding,
            room,
            recording,
            offset,
            speaker_offset,
            resumable,
            ..
        } = query;
        check_rate(sample_rate)?;
        if !(0.0..=MAX_OFFSET_SECONDS).contains(&offset) {
            return Err(Code::BadRequest.because("offset must be from 0 to a year, in seconds"));
        }
        let mut record = SessionRecord {
            names: request.names,
            nbest: Some(request.alternatives),
            is_finals_only: mode == Mode::File,
            room,
            may_continue: recording.is_some(),
            recording: Some(recording.as_deref().map_or_else(RecordingId::random, RecordingId::of)),
            offset,
            speaker_offset,
            pcm: PcmDecoder::new(encoding),
            received_bytes: 0,
            finals: VecDeque::new(),
            finals_made: 0,
            has_ended: false,
        };
        let speaker = speaker_of(server, &record)?;
        // Admission may end a stream that waits to be resumed, so a taken room is refused first.
        speaker.iter().try_for_each(Speaker::check_room)?;
        let mut streams = LiveStreams::admit(server, account)?;
        streams.open(&plan, sample_rate, 1)?;
        if let Some(speaker) = &speaker {
            speaker.attach()?;
            continue_after_room(&mut record, speaker);
        }
        let token = resumable.then(new_token).transpose()?;
        let claims = token.as_deref().map(|token| sessions.register(token));
        Ok(Self {
            protocol: NativeProtocol::new(server, record, plan, token, speaker, &streams),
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
        permit: Permit,
    ) -> Result<Self, Refusal> {
        let unusable = |problem| {
            Code::CannotResume.because(format_args!("the saved stream cannot be used: {problem}"))
        };
        let SuspendedSession { record, stream } =
            SuspendedSession::open(bytes).map_err(unusable)?;
        let mode = if record.is_finals_only { Mode::File } else { Mode::Live };
        let mut plan = server.plan(mode, server.models.choose(&record.names)?);
        plan.options.nbest = record.nbest;
        let last_final =
            record.finals.back().and_then(|text| serde_json::from_str::<Segment>(text).ok());
        let mut streams = LiveStreams::new(server, &permit.account.clone(), Some(permit));
        let final_end = last_final.map_or(0.0, |segment| (segment.end - record.offset).max(0.0));
        streams.open_with(1, final_end, || {
            let restored = plan.choice.model.engine.restore_with(&plan.options, &stream);
            restored.map_err(|error| unusable(Refusal::of(error, Code::CannotResume).message))
        })?;
        if record.has_ended {
            streams.end()?;
        }
        let speaker = speaker_of(server, &record)?;
        let protocol =
            NativeProtocol::new(server, record, plan, Some(token.into()), speaker, &streams);
        Ok(Self { streams, protocol, claims: Some(sessions.register(token)) })
    }

    /// Moves the work on while there is no connection. Only the room gets the events at once.
    pub fn publish_events(&mut self) -> Result<(), Refusal> {
        while let Some((_, event)) = self.streams.next_event()? {
            self.protocol.publish(event, &self.streams, None)?;
        }
        Ok(())
    }
}

fn speaker_of(server: &Server, record: &SessionRecord) -> Result<Option<Speaker>, Refusal> {
    let room = record.room.as_deref().map(|name| server.rooms.enter(name)).transpose()?;
    let recording = || record.recording.clone().unwrap_or_else(RecordingId::random);
    Ok(room.map(|room| Speaker::new(room, recording())))
}

/// An earlier stream of the recording may have given the room finals that its client never got. They become
/// the first finals of this stream, which begins after them, so that nobody gets those words twice.
fn continue_after_room(record: &mut SessionRecord, speaker: &Speaker) {
    let missed = speaker.finals_after(record.offset);
    for text in &missed[missed.len().saturating_sub(KEPT_FINALS)..] {
        let Ok(segment) = serde_json::from_str::<Segment>(text) else { continue };
        record.finals.push_back(text.to_string());
        record.finals_made += 1;
        record.offset = delayed(segment.end, WORD_TAIL_SECONDS);
        record.speaker_offset = record.speaker_offset.max(segment.speaker_number().unwrap_or(0));
    }
}

fn new_token() -> Result<String, Refusal> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(|error| Code::Internal.because(error))?;
    Ok(digest::hex(&secret))
}
