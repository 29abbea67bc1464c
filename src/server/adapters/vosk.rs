//! Vosk's websocket. Each frame of audio gets exactly one reply, and no other message is sent.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use axum::extract::ws::close_code;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::ser::{Formatter, Serializer};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::common::{QueryPairs, phrases, rounded};
use crate::capture::{Encoding, RawFormat};
use crate::hypothesis::joined;
use crate::server::access::Purpose;
use crate::server::audio::{Packet, RawDecoder};
use crate::server::connection::{self, Ending};
use crate::server::protocol::{Input, Output, Protocol, ProtocolRules};
use crate::server::refusal::{Code, Refusal};
use crate::server::request::{RequestOptions, StreamPlan, number};
use crate::server::socket::{Socket, SocketMessage};
use crate::server::state::ServerState;
use crate::server::streams::LiveStreams;
use crate::server::upgrade::SocketUpgrade;
use crate::server::{Server, access};
use crate::{Event, Mode, Segment, Word};

const FORMAT: RawFormat = RawFormat { encoding: Encoding::S16le, sample_rate: 8000, channels: 1 };
/// Asterisk connects only if the server accepts this subprotocol.
const SUBPROTOCOL: &str = "ws";

#[derive(Deserialize)]
struct VoskCommand {
    config: Option<VoskSettings>,
    eof: Option<Value>,
    reset: Option<Value>,
}

#[derive(Deserialize)]
struct VoskSettings {
    sample_rate: Option<f64>,
    /// Clients send a number or a boolean.
    words: Option<Value>,
    max_alternatives: Option<usize>,
    phrase_list: Option<Vec<String>>,
    model: Option<String>,
}

struct VoskProtocol {
    server: Arc<Server>,
    request: RequestOptions,
    plan: StreamPlan,
    times_words: bool,
    decoder: RawDecoder,
    partial: String,
    /// The finals that have not been sent yet. Each reply to audio carries at most one.
    finals: VecDeque<Segment>,
    /// Whether the flush in progress is for a `reset`, which gets a reply.
    is_resetting: bool,
    is_at_eof: bool,
}

/// The key and the options are in the query, because Vosk's clients can be given nothing but a URL.
pub(super) async fn connect(
    State(server): ServerState,
    headers: HeaderMap,
    Query(pairs): QueryPairs,
    upgrade: SocketUpgrade,
) -> Result<Response, Refusal> {
    let admitted = async {
        server.admit_keyless("vosk", &headers)?;
        let mut keys = access::offered_keys(&headers);
        keys.extend(value_of("key", &pairs).map(Vec::from));
        let caller = server.access.check_keys(&keys, Purpose::Transcribe, "add ?key=KEY")?;
        Ok((
            VoskProtocol::new(&server, &pairs).await?,
            LiveStreams::admit(&server, &caller.account)?,
        ))
    };
    let (mut protocol, mut streams) =
        admitted.await.inspect_err(|refusal| server.count(refusal))?;
    let shared = server.clone();
    Ok(upgrade.accept(&shared.config, &shared.streams, &[SUBPROTOCOL], async move |mut socket| {
        let ending = connection::run(&server, &mut protocol, &mut socket, &mut streams).await;
        drop(streams);
        if let Ending::Refused(refusal) = ending {
            server.count(&refusal);
            let last = (!protocol.finals.is_empty()).then(|| protocol.drain_finals());
            socket.close_with(last, refusal.code.close_code(), &refusal.explanation()).await;
        } else {
            socket.close_with(Some(protocol.drain_finals()), close_code::NORMAL, "").await;
        }
    }))
}

fn value_of<'a>(name: &str, pairs: &'a [(String, String)]) -> Option<&'a str> {
    pairs.iter().find(|pair| pair.0.eq_ignore_ascii_case(name)).map(|pair| &pair.1[..])
}

impl Protocol for VoskProtocol {
    type Transport = Socket;

    fn rules(&self) -> ProtocolRules {
        ProtocolRules {
            idle_remedy: "answer pings to stay",
            // Jitsi sends nothing while a participant is muted, and does not reconnect.
            pongs_keep_alive: true,
            stall: None,
            is_resumable: false,
            reads_after_end: false,
        }
    }

    async fn parse(&mut self, message: SocketMessage, _: &Socket) -> Result<Vec<Input>, Refusal> {
        let command = match message {
            _ if self.is_at_eof => return Ok(Vec::new()),
            SocketMessage::Binary(bytes) => {
                self.decoder.feed(bytes);
                return Ok(vec![Input::Audio]);
            }
            SocketMessage::Text(text) => {
                serde_json::from_str(&text).map_err(|error| Code::BadMessage.because(error))?
            }
        };
        let input = match command {
            // As with Vosk, a new configuration starts a new stream, whose times begin at 0.
            VoskCommand { config: Some(settings), .. } => {
                self.configure(settings).await.map(|()| Input::Finish)?
            }
            VoskCommand { eof: Some(_), .. } => Input::End,
            VoskCommand { reset: Some(_), .. } => Input::Flush { channel: None },
            _ => return Err(Code::BadMessage.because("text must be config, eof or reset")),
        };
        self.is_resetting = matches!(input, Input::Flush { .. });
        self.is_at_eof = matches!(input, Input::End);
        Ok(vec![input])
    }

    async fn next_packet(&mut self) -> Result<Option<Packet>, Refusal> {
        Ok(self.decoder.next_packet())
    }

    fn plan(&self) -> &StreamPlan {
        &self.plan
    }

    fn render(&mut self, output: Output, _: &LiveStreams, socket: &Socket) -> Result<(), Refusal> {
        match output {
            Output::Event { event: Event::Partial(partial), .. } => self.partial = partial.text,
            Output::Event { event: Event::Final(segment), .. } => {
                self.partial.clear();
                self.finals.push_back(segment);
            }
            // The reply does not wait for the engine, unless that is far behind.
            Output::AudioTaken => socket.send(match self.finals.pop_front() {
                Some(segment) => self.result(&[segment]),
                None => spaced_json(&json!({"partial": self.partial})).into(),
            })?,
            Output::Flushed if self.is_resetting => socket.send(self.drain_finals())?,
            _ => {}
        }
        Ok(())
    }
}

impl VoskProtocol {
    async fn new(server: &Arc<Server>, pairs: &[(String, String)]) -> Result<Self, Refusal> {
        let request = RequestOptions::from_pairs(pairs)?;
        let rate =
            value_of("sample_rate", pairs).map(|rate| number("sample_rate", rate)).transpose()?;
        let format = RawFormat { sample_rate: rate.unwrap_or(FORMAT.sample_rate), ..FORMAT };
        Ok(Self {
            server: server.clone(),
            plan: request.validate(server, Mode::Live).await?,
            request,
            times_words: true,
            decoder: RawDecoder::new(format, false)?,
            partial: String::new(),
            finals: VecDeque::new(),
            is_resetting: false,
            is_at_eof: false,
        })
    }

    async fn configure(&mut self, settings: VoskSettings) -> Result<(), Refusal> {
        let VoskSettings { sample_rate, words, max_alternatives, phrase_list, model } = settings;
        if let Some(rate) = sample_rate {
            self.decoder =
                RawDecoder::new(RawFormat { sample_rate: rate as u32, ..FORMAT }, false)?;
        }
        if let Some(words) = words {
            self.times_words = words != false && words != 0;
        }
        if let Some(terms) = phrase_list {
            self.request.phrases = phrases(terms.iter().filter(|term| *term != "[unk]")).collect();
        }
        self.request.alternatives = max_alternatives.unwrap_or(self.request.alternatives);
        model.into_iter().for_each(|model| self.request.names.model = model);
        self.plan = self.request.validate(&self.server, Mode::Live).await?;
        Ok(())
    }

    /// Takes all the finals that have not been sent, and joins them into one result.
    fn drain_finals(&mut self) -> Utf8Bytes {
        let finals = Vec::from(std::mem::take(&mut self.finals));
        self.result(&finals)
    }

    fn result(&self, segments: &[Segment]) -> Utf8Bytes {
        let words = segments.iter().flat_map(|segment| &segment.words);
        let mut result = json!({"text": joined(words.clone().map(|word| &word.word[..]))});
        if self.times_words && words.clone().next().is_some() {
            let word = |Word { word, start, end, confidence, .. }: &Word| match self
                .request
                .alternatives
            {
                0 => {
                    json!({"word": word, "start": start, "end": end, "conf": rounded(*confidence)})
                }
                _ => json!({"word": word, "start": start, "end": end}),
            };
            result["result"] = words.map(word).collect();
        }
        if self.request.alternatives > 0 {
            result = json!({"alternatives": alternatives(result, segments)});
        }
        if !self.request.names.model.is_empty() {
            result["model"] = self.plan.choice.model.name[..].into();
        }
        if let Some(speaker) = segments.first().and_then(|segment| segment.speaker.as_deref()) {
            result["speaker"] = speaker.into();
        }
        // FreeSWITCH takes any message that has this word in quotes for a partial.
        spaced_json(&result).replace(r#""partial""#, r#""\u0070artial""#).into()
    }
}

/// Returns the `best` text, and then others that differ from it in the last segment.
fn alternatives(mut best: Value, segments: &[Segment]) -> Vec<Value> {
    let (before, known) = match segments {
        [before @ .., last] => (before, &last.alternatives[..]),
        [] => (segments, &[][..]),
    };
    best["confidence"] = known.first().map_or(0.0, |own| rounded(own.score)).into();
    let before = before.iter().filter(|segment| !segment.no_match).map(|it| &it.text[..]);
    let others = known.iter().skip(1).map(|other| {
        let text = joined(before.clone().chain([&other.text[..]]));
        json!({"text": text, "confidence": rounded(other.score)})
    });
    [best].into_iter().chain(others).collect()
}

/// Writes JSON with a space on each side of every colon, since some clients search for that text.
fn spaced_json(value: &Value) -> String {
    struct Spaced;
    impl Formatter for Spaced {
        fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
            out.write_all(b" : ")
        }
    }
    let mut text = Vec::new();
    value.serialize(&mut Serializer::with_formatter(&mut text, Spaced)).expect("memory takes it");
    String::from_utf8(text).expect("JSON is UTF-8")
}
