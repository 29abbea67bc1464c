//! One websocket of `/v2/listen`, the protocol of Deepgram's Flux.

use std::sync::Arc;

use axum::extract::ws::close_code;
use serde::Deserialize;
use serde_json::{Value, json};

use super::audio::DeepgramAudio;
use super::options::{DeepgramOptions, plan_of};
use super::thresholds::TurnThresholds;
use super::turn_info::TurnReporter;
use crate::Mode;
use crate::server::Server;
use crate::server::adapters::common::{agent_rules, phrases};
use crate::server::audio::Packet;
use crate::server::connection::{self, Ending};
use crate::server::protocol::{Input, Output, Protocol, ProtocolRules};
use crate::server::refusal::{Code, Refusal, json};
use crate::server::request::{RequestOptions, StreamPlan};
use crate::server::socket::{Socket, SocketMessage};
use crate::server::streams::LiveStreams;

#[derive(Deserialize)]
#[serde(tag = "type")]
enum FluxCommand {
    CloseStream,
    ForceEndTurn,
    Configure(Value),
    #[serde(other)]
    Unknown,
}

#[derive(Deserialize)]
struct FluxChanges {
    thresholds: Option<TurnThresholds>,
    keyterms: Option<Keyterms>,
    language_hints: Option<Vec<String>>,
    numerals: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "keyterms must be a text or a list of texts")]
enum Keyterms {
    One(String),
    Several(Vec<String>),
}

pub(super) struct FluxProtocol {
    server: Arc<Server>,
    request: RequestOptions,
    keyterms: Vec<String>,
    /// The phrases of the query's `keywords`, which stay when the keyterms change.
    keywords: Vec<String>,
    plan: StreamPlan,
    audio: DeepgramAudio,
    reporter: TurnReporter,
    is_closed: bool,
}

impl FluxProtocol {
    pub async fn new(
        server: &Arc<Server>,
        pairs: &[(String, String)],
        request_id: String,
        streams: &mut LiveStreams,
    ) -> Result<Self, Refusal> {
        let (mut options, thresholds) =
            (DeepgramOptions::parse(server, pairs)?, TurnThresholds::from_pairs(pairs)?);
        if options.request.turn_patience.is_some() {
            return Err(Code::BadRequest
                .because("this protocol has eot_threshold in place of turn_patience"));
        }
        options.multichannel = false;
        thresholds.apply(&mut options.request, server.endpointing.endpoint_ms);
        let plan = plan_of(server, &options.request, Mode::Live).await?;
        let keyterms = pairs.iter().filter(|pair| pair.0.eq_ignore_ascii_case("keyterm"));
        Ok(Self {
            server: server.clone(),
            audio: DeepgramAudio::new(&options, &plan, streams)?,
            request: options.request,
            keywords: options.keywords,
            keyterms: keyterms.map(|pair| pair.1.clone()).collect(),
            reporter: TurnReporter::new(request_id, thresholds),
            is_closed: false,
            plan,
        })
    }

    pub async fn serve(mut self, mut socket: Socket, mut streams: LiveStreams) {
        let server = self.server.clone();
        let connected = json!({"model": self.plan.choice.model.name});
        socket.send(json(&self.reporter.numbered("Connected", connected))).ok();
        let ending = connection::run(&server, &mut self, &mut socket, &mut streams).await;
        drop(streams);
        let Ending::Refused(refusal) = ending else {
            socket.close_with(None, close_code::NORMAL, "").await;
            return;
        };
        let error = self.reporter.numbered("Error", describe(&server, &refusal));
        socket.close_with(Some(json(&error)), refusal.code.close_code(), &refusal.message).await;
    }

    /// Changes nothing unless all of it can be done.
    async fn configure(&mut self, changes: &Value) -> Result<(), Refusal> {
        let changes =
            FluxChanges::deserialize(changes).map_err(|error| Code::BadMessage.because(error))?;
        let thresholds =
            self.reporter.thresholds.changed(changes.thresholds.unwrap_or_default())?;
        let keyterms = match changes.keyterms {
            Some(Keyterms::One(term)) => vec![term],
            Some(Keyterms::Several(terms)) => terms,
            None => self.keyterms.clone(),
        };
        let mut request = RequestOptions {
            phrases: phrases(&keyterms).chain(self.keywords.clone()).collect(),
            ..self.request.clone()
        };
        changes.language_hints.into_iter().for_each(|hints| request.names.languages = hints);
        changes.numerals.map_or(Ok(()), |is_on| request.set("numerals", &is_on.to_string()))?;
        thresholds.apply(&mut request, self.server.endpointing.endpoint_ms);
        let plan = plan_of(&self.server, &request, Mode::Live).await?;
        if !Arc::ptr_eq(&plan.choice.resources, &self.plan.choice.resources)
            || plan.options.text != self.plan.options.text
        {
            return Err(Code::BadRequest.because(
                "language_hints and numerals cannot change in a stream; put them in the query",
            ));
        }
        (self.request, self.keyterms, self.plan, self.reporter.thresholds) =
            (request, keyterms, plan, thresholds);
        Ok(())
    }
}

impl Protocol for FluxProtocol {
    type Transport = Socket;

    fn rules(&self) -> ProtocolRules {
        agent_rules(self.plan.endpointing(&self.server))
    }

    async fn parse(
        &mut self,
        message: SocketMessage,
        socket: &Socket,
    ) -> Result<Vec<Input>, Refusal> {
        let command = match message {
            _ if self.is_closed => return Ok(Vec::new()),
            SocketMessage::Binary(bytes) if bytes.is_empty() => return Ok(Vec::new()),
            SocketMessage::Binary(bytes) => {
                return self.audio.feed(bytes).await.map(|()| vec![Input::Audio]);
            }
            SocketMessage::Text(text) => {
                serde_json::from_str(&text).map_err(|error| Code::BadMessage.because(error))?
            }
        };
        Ok(match command {
            FluxCommand::Unknown => Vec::new(),
            FluxCommand::ForceEndTurn => {
                self.reporter.is_forced = true;
                vec![Input::Flush { channel: None }]
            }
            FluxCommand::CloseStream => {
                self.is_closed = true;
                self.audio.end();
                vec![Input::Audio, Input::End]
            }
            FluxCommand::Configure(changes) => {
                let (kind, answer) = match self.configure(&changes).await {
                    Ok(()) => (
                        "ConfigureSuccess",
                        json!({"thresholds": self.reporter.thresholds, "keyterms": self.keyterms}),
                    ),
                    Err(refusal) => ("ConfigureFailure", describe(&self.server, &refusal)),
                };
                socket.send(json(&self.reporter.numbered(kind, answer)))?;
                self.plan.changes(&self.server)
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
        self.reporter.is_forced &= !matches!(output, Output::Flushed);
        match (output, streams.channels()) {
            (Output::Event { event, .. }, [stream]) => self.reporter.take(event, stream, socket),
            (Output::CaughtUp, [stream]) => self.reporter.end_left_over(stream, socket),
            _ => Ok(()),
        }
    }
}

fn describe(server: &Server, refusal: &Refusal) -> Value {
    server.count(refusal);
    json!({"code": refusal.code.name().to_uppercase(), "description": refusal.explanation()})
}
