//! The messages of `/v1/stream`, and what a session remembers of them.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use tracing::{debug, error};

use super::record::{SessionRecord, SuspendedSession};
use crate::hypothesis::delayed;
use crate::server::Server;
use crate::server::audio::{Packet, next_part};
use crate::server::messages::{Notice, StreamCommand, TimedPartial};
use crate::server::protocol::{Input, Output, Protocol, ProtocolRules, StallRule};
use crate::server::refusal::{Code, Refusal, json};
use crate::server::request::StreamPlan;
use crate::server::rooms::Speaker;
use crate::server::socket::{Socket, SocketMessage};
use crate::server::streams::LiveStreams;
use crate::{Endpointing, Event, Mode, PhraseList, StreamOptions};

/// This is far more than can be under way to a client when its connection drops.
pub(super) const KEPT_FINALS: usize = 256;
const LONGEST_PACKET: Duration = Duration::from_secs(2);

/// The protocol's state, which lasts as long as its session, through any number of connections.
pub(super) struct NativeProtocol {
    server: Arc<Server>,
    record: SessionRecord,
    plan: StreamPlan,
    sample_rate: u32,
    endpointing: Endpointing,
    /// Only a resumable session has one.
    token: Option<String>,
    speaker: Option<Speaker>,
    /// The rest of the last audio message. It does not count as received yet.
    unread: Bytes,
}

impl NativeProtocol {
    /// The `streams` must be open.
    pub fn new(
        server: &Arc<Server>,
        record: SessionRecord,
        plan: StreamPlan,
        token: Option<String>,
        speaker: Option<Speaker>,
        streams: &LiveStreams,
    ) -> Self {
        Self {
            server: server.clone(),
            speaker,
            sample_rate: streams.channels()[0].sample_rate(),
            endpointing: streams.channels()[0].endpointing(),
            unread: Bytes::new(),
            record,
            plan,
            token,
        }
    }

    pub fn record(&self) -> &SessionRecord {
        &self.record
    }

    pub fn speaker(&self) -> Option<&Speaker> {
        self.speaker.as_ref()
    }

    /// Begins a connection. It sends `ready`, and then the finals after the `finals` that the client has.
    pub fn send_ready(
        &mut self,
        socket: &Socket,
        streams: &LiveStreams,
        finals: u64,
    ) -> Result<(), Refusal> {
        // The client sends again whatever an earlier connection brought and the stream did not take.
        (self.unread, self.record.has_ended) = (Bytes::new(), streams.has_ended());
        let SessionRecord { finals: kept, finals_made, received_bytes, pcm, .. } = &self.record;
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
            model: &self.plan.choice.model.name,
            sample_rate: self.sample_rate,
            encoding: pcm.encoding,
            received_bytes: *received_bytes,
            token: self.token.as_deref(),
            offset: self.record.offset,
        }))?;
        kept.range(kept.len() - missing as usize..).try_for_each(|text| socket.send(text.into()))
    }

    /// Gives an event to the room and to the `socket`, and keeps a final for a client that resumes.
    pub fn publish(
        &mut self,
        mut event: Event,
        streams: &LiveStreams,
        socket: Option<&Socket>,
    ) -> Result<(), Refusal> {
        event.delay(self.record.offset);
        if let Event::Final(segment) = &mut event {
            segment.renumber_speaker(self.record.speaker_offset);
        }
        if let Event::Partial(_) = event {
            if self.plan.options.mode == Mode::File {
                return Ok(());
            }
            let heard = delayed(streams.channels()[0].progress().heard, self.record.offset);
            let text = json(&TimedPartial { event: &event, heard });
            self.speaker.iter().for_each(|speaker| speaker.publish_partial(&text));
            socket.into_iter().for_each(|socket| socket.offer(text.clone()));
            return Ok(());
        }
        let numbered = match (&event, &self.speaker) {
            (Event::Final(segment), Some(speaker)) => speaker.publish_final(segment),
            _ => None,
        };
        let text = numbered.unwrap_or_else(|| json(&event));
        if let Event::Final(_) = event {
            let SessionRecord { finals, finals_made, .. } = &mut self.record;
            *finals_made += 1;
            finals.extend(self.token.is_some().then(|| text.to_string()));
            finals.drain(..finals.len().saturating_sub(KEPT_FINALS));
        }
        socket.map_or(Ok(()), |socket| socket.send(text))
    }

    async fn phrase_list(
        &self,
        phrases: &[String],
        socket: &Socket,
    ) -> Result<PhraseList, Refusal> {
        let list = self.server.phrase_list(&self.plan.choice.resources, phrases).await?;
        list.warnings()
            .iter()
            .try_for_each(|message| socket.send(json(&Notice::Warning { message })))?;
        Ok(list)
    }

    async fn parse_command(&mut self, text: &str, socket: &Socket) -> Result<Vec<Input>, Refusal> {
        let command = serde_json::from_str(text).map_err(|error| {
            Code::BadMessage.because(format_args!(
                r#"{error}; send audio as binary, and text like {{"type": "end"}}"#
            ))
        })?;
        Ok(match command {
            StreamCommand::Configure { phrases, endpoint_ms, max_segment_ms, turn_patience } => {
                let changes = StreamOptions {
                    endpoint_ms,
                    max_segment_ms,
                    turn_patience,
                    ..self.plan.options.clone()
                };
                let endpointing = changes.endpointing(self.endpointing);
                endpointing.validate().map_err(|error| Refusal::of(error, Code::BadMessage))?;
                let mut inputs = vec![Input::Endpointing(endpointing)];
                if let Some(phrases) = phrases {
                    inputs.push(Input::Phrases(self.phrase_list(&phrases, socket).await?));
                }
                self.endpointing = endpointing;
                inputs
            }
            StreamCommand::Flush => vec![Input::Flush { channel: None }],
            StreamCommand::End => {
                self.record.has_ended = true;
                vec![Input::End]
            }
        })
    }
}

impl Protocol for NativeProtocol {
    type Transport = Socket;

    fn rules(&self) -> ProtocolRules {
        let silence = Duration::from_millis(self.endpointing.endpoint_ms.into());
        ProtocolRules {
            idle_remedy: "send an empty binary message to stay",
            pongs_keep_alive: false,
            stall: Some(StallRule {
                longest_packet: LONGEST_PACKET,
                silence,
                counts_any_message: true,
            }),
            is_resumable: self.token.is_some(),
            reads_after_end: true,
        }
    }

    async fn parse(
        &mut self,
        message: SocketMessage,
        socket: &Socket,
    ) -> Result<Vec<Input>, Refusal> {
        match message {
            SocketMessage::Binary(bytes) if bytes.is_empty() => Ok(Vec::new()),
            SocketMessage::Binary(_) if self.record.has_ended => {
                Err(Code::BadMessage.because("audio came after `end`; open another stream"))
            }
            SocketMessage::Binary(bytes) => {
                self.unread = bytes;
                Ok(vec![Input::Audio])
            }
            SocketMessage::Text(text) => self.parse_command(&text, socket).await,
        }
    }

    async fn next_packet(&mut self) -> Result<Option<Packet>, Refusal> {
        Ok(next_part(&mut self.unread).map(|part| {
            self.record.received_bytes += part.len() as u64;
            Packet { sample_rate: self.sample_rate, channels: vec![self.record.pcm.decode(&part)] }
        }))
    }

    fn plan(&self) -> &StreamPlan {
        &self.plan
    }

    fn has_audience(&self) -> bool {
        // A resumable client sends its audio again, and must not have to wait for that.
        self.speaker.is_some() && self.token.is_none()
    }

    fn resends_audio(&self) -> bool {
        true
    }

    fn render(
        &mut self,
        output: Output,
        streams: &LiveStreams,
        socket: &Socket,
    ) -> Result<(), Refusal> {
        let Output::Event { event, .. } = output else { return Ok(()) };
        self.publish(event, streams, Some(socket))
    }

    async fn suspend(&mut self, streams: &mut LiveStreams) -> bool {
        let (Some(snapshots), Some(token)) = (&self.server.snapshots, &self.token) else {
            return false;
        };
        self.record.has_ended = streams.has_ended();
        let save = || {
            snapshots.put(
                token,
                &SuspendedSession { stream: streams.snapshot()?, record: &self.record }.seal(),
            )
        };
        match self.server.run_blocking(save).await {
            Ok(()) => {
                debug!("suspended");
                self.server.metrics.suspensions.inc();
                true
            }
            Err(error) => {
                error!("the stream cannot be saved: {error}");
                false
            }
        }
    }
}
