//! One websocket of `/v1/listen`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::ws::close_code;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::Digest;

use super::options::{DeepgramOptions, ONLY_AT_START, UNSUPPORTED, unsupported};
use super::results::RequestInfo;
use super::turns::{ResultSender, TurnTracker};
use crate::capture::RawFormat;
use crate::server::Server;
use crate::server::adapters::common::phrases;
use crate::server::audio::{ContainerDecoder, Packet, RawDecoder};
use crate::server::connection::{self, Ending};
use crate::server::protocol::{Input, Output, Protocol, ProtocolRules, StallRule};
use crate::server::refusal::{Code, Refusal, json};
use crate::server::socket::{Socket, SocketMessage};
use crate::server::streams::LiveStreams;
use crate::{Event, Mode, PhraseList, StreamOptions, StreamProgress};

/// Audio that is this much overdue has stopped, which ends the speech as silence would.
const OVERDUE: Duration = Duration::from_millis(1500);
const LONGEST_PACKET: Duration = Duration::from_secs(30);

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

/// A request that has been admitted, and waits for its websocket.
pub(super) struct DeepgramSession {
    protocol: DeepgramProtocol,
    streams: LiveStreams,
}

struct DeepgramProtocol {
    server: Arc<Server>,
    options: DeepgramOptions,
    info: RequestInfo,
    stream_options: StreamOptions,
    raw: Option<RawDecoder>,
    container: Option<ContainerDecoder>,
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

impl DeepgramSession {
    pub async fn new(server: &Arc<Server>, options: DeepgramOptions) -> Result<Self, Refusal> {
        let mut stream_options = options.stream_options(server, Mode::Live).await?;
        (stream_options.partial_words, stream_options.turns) = (true, Some(true));
        stream_options.extra_partials &= options.interim_results;
        let raw = options.raw_decoder()?;
        let mut streams = LiveStreams::new(server, Some(server.admission.new_stream()?));
        // Raw audio takes all its slots now, while a refusal can still be sent as an HTTP status.
        if let Some(RawFormat { sample_rate, channels, .. }) = raw.as_ref().map(|raw| raw.format) {
            streams.open(
                &stream_options,
                sample_rate,
                if options.multichannel { channels } else { 1 },
            )?;
        }
        let protocol = DeepgramProtocol {
            server: server.clone(),
            info: RequestInfo::new(server),
            container: None,
            turns: vec![TurnTracker::new(0, 1)],
            finalize: None,
            is_closed: false,
            options,
            stream_options,
            raw,
        };
        Ok(Self { protocol, streams })
    }

    pub fn request_id(&self) -> &str {
        &self.protocol.info.request_id
    }

    pub async fn serve(self, mut socket: Socket) {
        let Self { mut protocol, mut streams } = self;
        let server = protocol.server.clone();
        let ending = connection::run(&server, &mut protocol, &mut socket, &mut streams).await;
        let mut metadata = protocol.info.request_metadata(streams.duration(), protocol.turns.len());
        metadata["type"] = "Metadata".into();
        drop((protocol, streams));
        let Ending::Refused(refusal) = ending else {
            socket.close_with(Some(json(&metadata)), close_code::NORMAL, "").await;
            return;
        };
        server.count(&refusal);
        let Refusal { code, message } = refusal;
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
        let endpoint_ms = self.stream_options.endpoint_ms.unwrap_or(self.server.endpoint_ms);
        let silence_ms = endpoint_ms.max(self.options.utterance_end_ms.unwrap_or(0));
        let silence = Duration::from_millis(silence_ms.into()).max(OVERDUE);
        ProtocolRules {
            idle_remedy: "send KeepAlive to stay",
            pongs_keep_alive: false,
            stall: Some(StallRule {
                longest_packet: LONGEST_PACKET,
                silence,
                counts_any_message: false,
            }),
            is_resumable: false,
            reads_after_end: false,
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
                return self.feed(bytes).await.map(|()| vec![Input::Audio]);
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
                    Err(Refusal { code, message }) => {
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
        match (&mut self.raw, &mut self.container) {
            (Some(raw), _) => Ok(raw.next_packet()),
            (None, Some(container)) => container.next().await,
            (None, None) => Ok(None),
        }
    }

    fn stream_options(&self) -> &StreamOptions {
        &self.stream_options
    }

    fn end_audio(&mut self) -> bool {
        self.container.as_mut().map(ContainerDecoder::end).is_some()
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
    async fn feed(&mut self, bytes: Bytes) -> Result<(), Refusal> {
        self.info.digest.update(&bytes);
        match (&mut self.raw, &mut self.container) {
            (Some(raw), _) => raw.feed(bytes),
            (None, Some(container)) => container.feed(bytes).await?,
            (None, None) => {
                self.container = Some(ContainerDecoder::start(bytes, self.options.multichannel)?)
            }
        }
        Ok(())
    }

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
        let resources = self.server.resources.of_model(&self.options.request.model);
        let all = Vec::from_iter(phrases(keyterms).chain(self.options.keywords.clone()));
        self.stream_options.phrases = Some(self.server.phrase_list(&resources, &all).await?);
        Ok(self.stream_options.phrases.clone())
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
