//! One websocket of `/v1/listen`.

use std::sync::Arc;

use axum::extract::ws::close_code;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::Digest;

use super::audio::DeepgramAudio;
use super::options::{DeepgramOptions, ONLY_AT_START, UNSUPPORTED, plan_of, unsupported};
use super::results::RequestInfo;
use super::turns::{ResultSender, TurnTracker};
use crate::server::Server;
use crate::server::adapters::common::{agent_rules, phrases};
use crate::server::audio::Packet;
use crate::server::connection::{self, Ending};
use crate::server::protocol::{Input, Output, Protocol, ProtocolRules};
use crate::server::refusal::{Code, Refusal, json};
use crate::server::request::StreamPlan;
use crate::server::socket::{Socket, SocketMessage};
use crate::server::streams::LiveStreams;
use crate::{Event, Mode, PhraseList, StreamProgress};

#[derive(Deserialize)]
#[serde(tag = "type")]
enum DeepgramCommand {
    KeepAlive,
    Finalize {
        channel: Option<usize>,
    },
    CloseStream,
    Configure {
        keyterms: Option<Vec<String>>,
        features: Option<Map<String, Value>>,
    },
    #[serde(other)]
    Unknown,
}

pub(super) struct DeepgramProtocol {
    server: Arc<Server>,
    options: DeepgramOptions,
    info: RequestInfo,
    plan: StreamPlan,
    audio: DeepgramAudio,
    /// There is one for each audio channel.
    turns: Vec<TurnTracker>,
    finalize: Option<PendingFinalize>,
    is_closed: bool,
}

/// Events wait here during a `Finalize`, because only the last final of each channel is marked
/// `from_finalize`.
struct PendingFinalize {
    channel: Option<usize>,
    events: Vec<(usize, Event, StreamProgress)>,
}

impl DeepgramProtocol {
    pub async fn new(
        server: &Arc<Server>,
        options: DeepgramOptions,
        streams: &mut LiveStreams,
    ) -> Result<Self, Refusal> {
        let mut plan = plan_of(server, &options.request, Mode::Live).await?;
        plan.options.extra_partials &= options.interim_results;
        Ok(Self {
            server: server.clone(),
            info: RequestInfo::new(&plan.choice.model.name),
            audio: DeepgramAudio::new(&options, &plan, streams)?,
            turns: vec![TurnTracker::new(0, 1)],
            finalize: None,
            is_closed: false,
            options,
            plan,
        })
    }

    pub fn request_id(&self) -> &str {
        &self.info.request_id
    }

    pub async fn serve(mut self, mut socket: Socket, mut streams: LiveStreams) {
        let server = self.server.clone();
        let ending = connection::run(&server, &mut self, &mut socket, &mut streams).await;
        let mut metadata = self.info.request_metadata(streams.duration(), self.turns.len());
        metadata["type"] = "Metadata".into();
        drop((self, streams));
        let Ending::Refused(refusal) = ending else {
            socket.close_with(Some(json(&metadata)), close_code::NORMAL, "").await;
            return;
        };
        server.count(&refusal);
        let (code, message) = (refusal.code, refusal.explanation());
        let (close, reason) = match code {
            Code::Idle => (close_code::ERROR, "NET-0001"),
            Code::BadAudio => (close_code::POLICY, "DATA-0000"),
            _ => (code.close_code(), &message[..]),
        };
        let error = json!({"type": "Error", "variant": code, "description": message});
        socket.close_with(Some(json(&error)), close, reason).await;
    }
}

impl Protocol for DeepgramProtocol {
    type Transport = Socket;

    fn rules(&self) -> ProtocolRules {
        let mut endpointing = self.plan.endpointing(&self.server);
        endpointing.endpoint_ms =
            endpointing.endpoint_ms.max(self.options.utterance_end_ms.unwrap_or(0));
        ProtocolRules {
            idle_remedy: "send KeepAlive to stay",
            pongs_keep_alive: false,
            ..agent_rules(endpointing)
        }
    }

    async fn parse(
        &mut self,
        message: SocketMessage,
        socket: &Socket,
    ) -> Result<Vec<Input>, Refusal> {
        let command = match message {
            _ if self.is_closed => return Ok(Vec::new()),
            // This is the older way to close.
            SocketMessage::Binary(bytes) if bytes.is_empty() => DeepgramCommand::CloseStream,
            SocketMessage::Binary(bytes) => {
                self.info.digest.update(&bytes);
                return self.audio.feed(bytes).await.map(|()| vec![Input::Audio]);
            }
            SocketMessage::Text(text) => {
                serde_json::from_str(&text).map_err(|error| Code::BadMessage.because(error))?
            }
        };
        Ok(match command {
            DeepgramCommand::KeepAlive | DeepgramCommand::Unknown => Vec::new(),
            DeepgramCommand::Finalize { channel } => {
                let channel = channel.filter(|&channel| channel < self.turns.len());
                self.finalize = Some(PendingFinalize { channel, events: Vec::new() });
                vec![Input::Flush { channel }]
            }
            DeepgramCommand::CloseStream => {
                self.is_closed = true;
                self.end_audio();
                vec![Input::Audio, Input::End]
            }
            DeepgramCommand::Configure { keyterms, features } => {
                let configured =
                    self.configure(keyterms.as_deref(), features.unwrap_or_default()).await;
                let mut answer = match &configured {
                    Ok(_) => json!({"type": "ConfigureSuccess", "keyterms": keyterms}),
                    Err(Refusal { code, message, .. }) => {
                        json!({"type": "ConfigureFailure", "code": code, "description": message})
                    }
                };
                answer["request_id"] = self.info.request_id[..].into();
                socket.send(json(&answer))?;
                configured.into_iter().flatten().map(Input::Phrases).collect()
            }
        })
    }

    async fn next_packet(&mut self) -> Result<Option<Packet>, Refusal> {
        self.audio.next_packet().await
    }

    fn plan(&self) -> &StreamPlan {
        &self.plan
    }

    fn end_audio(&mut self) -> bool {
        self.audio.end()
    }

    fn render(
        &mut self,
        output: Output,
        streams: &LiveStreams,
        socket: &Socket,
    ) -> Result<(), Refusal> {
        let channels = streams.channels();
        if channels.len() > self.turns.len() {
            self.turns =
                (0..channels.len()).map(|index| TurnTracker::new(index, channels.len())).collect();
        }
        let out = ResultSender { options: &self.options, info: &self.info, socket };
        match (output, &mut self.finalize) {
            (Output::Event { channel, event }, Some(finalize)) => {
                finalize.events.push((channel, event, channels[channel].progress()));
                Ok(())
            }
            (Output::Event { channel, event }, None) => {
                self.turns[channel].take(&out, event, channels[channel].progress(), false)
            }
            (Output::CaughtUp, None) => {
                self.turns.iter_mut().zip(channels).try_for_each(|(turns, stream)| {
                    let is_silent = stream.is_settled() && !stream.is_in_utterance();
                    let heard = if is_silent { stream.duration() } else { stream.progress().heard };
                    // A turn that sounds unfinished is still open, however long the pause has been.
                    if stream.progress().is_in_turn {
                        Ok(())
                    } else {
                        turns.end_utterance(&out, heard)
                    }
                })
            }
            (Output::Flushed, finalize) => finalize
                .take()
                .map_or(Ok(()), |it| it.send(&out, &mut self.turns, streams.duration())),
            (Output::Stalled, _) => {
                self.turns.iter_mut().try_for_each(|turns| turns.end_utterance(&out, f64::INFINITY))
            }
            (Output::CaughtUp | Output::AudioTaken, _) => Ok(()),
        }
    }
}

impl DeepgramProtocol {
    /// Returns the new phrases, if the message has any.
    async fn configure(
        &mut self,
        keyterms: Option<&[String]>,
        features: Map<String, Value>,
    ) -> Result<Option<PhraseList>, Refusal> {
        let is_on = |name: &&&str| features.get(**name).is_some_and(|value| value != false);
        if let Some(name) = UNSUPPORTED.iter().find(is_on) {
            return Err(unsupported(name));
        }
        if let Some(name) = ONLY_AT_START.iter().find(is_on) {
            return Err(Code::BadRequest
                .because(format_args!("{name} cannot change in a stream; put it in the query")));
        }
        let Some(keyterms) = keyterms else { return Ok(None) };
        let all = Vec::from_iter(phrases(keyterms).chain(self.options.keywords.clone()));
        self.plan.options.phrases =
            Some(self.server.phrase_list(&self.plan.choice.resources, &all).await?);
        Ok(self.plan.options.phrases.clone())
    }
}

impl PendingFinalize {
    /// Each finalised channel gets one result that is marked `from_finalize`. If it has no final,
    /// that is an empty result which lasts until `end`, in seconds.
    fn send(
        mut self,
        out: &ResultSender,
        turns: &mut [TurnTracker],
        end: f64,
    ) -> Result<(), Refusal> {
        for (channel, turns) in turns.iter_mut().enumerate() {
            let is_finalised = self.channel.is_none_or(|only| only == channel);
            let own = Vec::from_iter(self.events.extract_if(.., |event| event.0 == channel));
            let marked = own
                .iter()
                .rposition(|(_, event, _)| is_finalised && matches!(event, Event::Final(_)));
            for (index, (_, event, progress)) in own.into_iter().enumerate() {
                turns.take(out, event, progress, marked == Some(index))?;
            }
            if is_finalised && marked.is_none() {
                turns.send_final(out, &[], end, false, true)?;
            }
        }
        Ok(())
    }
}
