//! One websocket of `/v1/realtime`, which only transcribes.

use std::sync::Arc;

use axum::extract::ws::close_code;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use serde_json::{Value, json};

use super::errors::error;
use super::items::{RealtimeItem, new_id, send};
use super::session::RealtimeSettings;
use crate::Event;
use crate::server::Server;
use crate::server::adapters::common::agent_rules;
use crate::server::adapters::turn::ends_with_audio;
use crate::server::audio::{Packet, RawDecoder};
use crate::server::connection::{self, Ending};
use crate::server::protocol::{Input, Output, Protocol, ProtocolRules};
use crate::server::refusal::{Code, Refusal};
use crate::server::request::StreamPlan;
use crate::server::socket::{Socket, SocketMessage};
use crate::server::streams::LiveStreams;

#[derive(Deserialize)]
#[serde(tag = "type")]
enum RealtimeCommand {
    #[serde(rename = "session.update")]
    Update { session: Value },
    #[serde(rename = "input_audio_buffer.append")]
    Append { audio: String },
    #[serde(rename = "input_audio_buffer.commit")]
    Commit,
    #[serde(rename = "input_audio_buffer.clear")]
    Clear,
}

pub(super) struct RealtimeProtocol {
    server: Arc<Server>,
    id: String,
    settings: RealtimeSettings,
    plan: StreamPlan,
    decoder: RawDecoder,
    item: RealtimeItem,
    /// What the flush in progress is for.
    flush: Option<FlushReason>,
    /// Whether audio has come since the last commit or clear.
    has_audio: bool,
}

enum FlushReason {
    /// With the `event_id` of the client's message.
    Commit(Value),
    Clear,
    /// The new settings need a new stream.
    Restart,
}

impl RealtimeProtocol {
    pub async fn new(server: &Arc<Server>, settings: RealtimeSettings) -> Result<Self, Refusal> {
        Ok(Self {
            server: server.clone(),
            id: new_id("sess"),
            plan: settings.request.for_turns(server).await?,
            decoder: RawDecoder::new(settings.format, false)?,
            item: RealtimeItem::first(),
            flush: None,
            has_audio: false,
            settings,
        })
    }

    pub fn session(&self) -> Value {
        self.settings.describe(&self.id, &self.plan.choice.model.name)
    }

    pub async fn serve(mut self, mut socket: Socket, mut streams: LiveStreams) {
        let server = self.server.clone();
        send(&socket, "session.created", json!({"session": self.session()})).ok();
        let ending = connection::run(&server, &mut self, &mut socket, &mut streams).await;
        let end = streams.duration();
        drop(streams);
        let Ending::Refused(mut refusal) = ending else {
            socket.close_with(None, close_code::NORMAL, "").await;
            return;
        };
        if self.item.turn.start.is_some() {
            self.item.complete(&socket, end).ok();
        }
        refusal.transcribed_until.iter_mut().for_each(|time| *time += self.item.earlier_seconds);
        self.report(&socket, &refusal, Value::Null).ok();
        socket.close_with(None, refusal.code.close_code(), &refusal.message).await;
    }

    async fn obey(&mut self, message: &Value, socket: &Socket) -> Result<Vec<Input>, Refusal> {
        let command = RealtimeCommand::deserialize(message).map_err(|error| {
            Code::BadMessage.because(format_args!("{error}; this server only transcribes"))
        })?;
        self.flush = Some(match command {
            RealtimeCommand::Update { session } => return self.update(&session, socket).await,
            RealtimeCommand::Append { audio } => {
                let bytes = BASE64_STANDARD.decode(audio);
                let bytes = bytes.map_err(|_| Code::BadAudio.because("audio must be in base64"))?;
                self.has_audio |= !bytes.is_empty();
                self.decoder.feed(bytes.into());
                return Ok(vec![Input::Audio]);
            }
            RealtimeCommand::Commit => FlushReason::Commit(message["event_id"].clone()),
            RealtimeCommand::Clear => FlushReason::Clear,
        });
        Ok(vec![Input::Flush { channel: None }])
    }

    /// Changes nothing unless all of it can be done.
    async fn update(&mut self, session: &Value, socket: &Socket) -> Result<Vec<Input>, Refusal> {
        let settings = self.settings.updated(session)?;
        let plan = settings.request.for_turns(&self.server).await?;
        let inputs = if settings.format == self.settings.format
            && Arc::ptr_eq(&plan.choice.resources, &self.plan.choice.resources)
        {
            plan.changes(&self.server)
        } else {
            self.decoder = RawDecoder::new(settings.format, false)?;
            self.flush = Some(FlushReason::Restart);
            vec![Input::Finish]
        };
        (self.settings, self.plan) = (settings, plan);
        send(socket, "session.updated", json!({"session": self.session()}))?;
        Ok(inputs)
    }

    fn report(&self, socket: &Socket, refusal: &Refusal, event_id: Value) -> Result<(), Refusal> {
        let mut event = error(&self.server, refusal);
        event["error"]["event_id"] = event_id;
        send(socket, "error", event)
    }

    fn take(&mut self, event: Event, duration: f64, socket: &Socket) -> Result<(), Refusal> {
        let end = match &event {
            Event::TurnEnd { heard, .. } => Some(heard.min(duration)),
            Event::Final(segment) => Some(segment.end),
            _ => None,
        };
        // The turn that a flush has ended is left to whatever that flush is for.
        let is_flushed = self.flush.is_some() && ends_with_audio(&event, duration);
        let is_turn_end = matches!(event, Event::TurnEnd { .. });
        let ends = self.item.turn.take(event) && (self.settings.detects_turns || !is_turn_end);
        let is_clearing = matches!(self.flush, Some(FlushReason::Clear));
        let end = end.filter(|_| ends && !is_flushed);
        if self.settings.detects_turns && (!is_clearing || end.is_some()) {
            self.item.announce(socket)?;
        }
        match end {
            Some(end) => self.item.complete(socket, end),
            None if is_clearing => Ok(()),
            None => self.item.send_delta(socket),
        }
    }

    fn finish_flush(&mut self, end: f64, socket: &Socket) -> Result<(), Refusal> {
        let (had_audio, has_speech) =
            (std::mem::take(&mut self.has_audio), self.item.turn.start.is_some());
        match self.flush.take() {
            Some(FlushReason::Commit(_)) if had_audio || has_speech => {
                self.item.complete(socket, end)
            }
            Some(FlushReason::Commit(event_id)) => {
                let mut event =
                    error(&self.server, &Code::BadMessage.because("there is no audio to commit"));
                event["error"]["code"] = "input_audio_buffer_commit_empty".into();
                event["error"]["event_id"] = event_id;
                send(socket, "error", event)
            }
            Some(FlushReason::Clear) => {
                self.item.discard(end);
                send(socket, "input_audio_buffer.cleared", json!({}))
            }
            Some(FlushReason::Restart) | None => {
                if has_speech {
                    self.item.complete(socket, end)?;
                }
                self.item.earlier_seconds += end;
                self.item.discard(0.0);
                Ok(())
            }
        }
    }
}

impl Protocol for RealtimeProtocol {
    type Transport = Socket;

    fn rules(&self) -> ProtocolRules {
        let rules = agent_rules(self.plan.endpointing(&self.server));
        ProtocolRules {
            stall: rules.stall.filter(|_| self.settings.detects_turns),
            reads_after_end: true,
            ..rules
        }
    }

    /// A wrong message gets an error, and the session goes on.
    async fn parse(
        &mut self,
        message: SocketMessage,
        socket: &Socket,
    ) -> Result<Vec<Input>, Refusal> {
        let message = match message {
            SocketMessage::Text(text) => serde_json::from_str::<Value>(&text).ok(),
            SocketMessage::Binary(_) => None,
        };
        let obeyed = match &message {
            Some(message) => self.obey(message, socket).await,
            None => Err(Code::BadMessage.because("each message must be text that holds JSON")),
        };
        obeyed.or_else(|refusal| {
            let event_id = message.unwrap_or_default()["event_id"].clone();
            self.report(socket, &refusal, event_id).map(|()| Vec::new())
        })
    }

    async fn next_packet(&mut self) -> Result<Option<Packet>, Refusal> {
        Ok(self.decoder.next_packet())
    }

    fn plan(&self) -> &StreamPlan {
        &self.plan
    }

    fn render(
        &mut self,
        output: Output,
        streams: &LiveStreams,
        socket: &Socket,
    ) -> Result<(), Refusal> {
        let is_left_over = |stream| self.item.turn.is_left_over(stream);
        match output {
            Output::Event { event, .. } => self.take(event, streams.duration(), socket),
            Output::Flushed => self.finish_flush(streams.duration(), socket),
            Output::CaughtUp
                if self.settings.detects_turns
                    && self.flush.is_none()
                    && streams.channels().iter().any(is_left_over) =>
            {
                self.item.complete(socket, streams.channels()[0].progress().heard)
            }
            Output::CaughtUp | Output::AudioTaken | Output::Stalled => Ok(()),
        }
    }
}
