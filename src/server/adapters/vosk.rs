//! Vosk's websocket. Each frame of audio gets exactly one reply, and no other message is sent.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;

use axum::extract::ws::{Utf8Bytes, close_code};
use axum::extract::{Query, State, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::ser::{Formatter, Serializer};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::call::Call;
use super::decoder::{RawDecoder, RawFormat};
use super::{Wishes, phrases, rounded};
use crate::capture::Encoding;
use crate::hypothesis::joined;
use crate::server::admission::Slot;
use crate::server::protocol::{Code, Refusal};
use crate::server::routes::{Shared, limited};
use crate::server::socket::{Incoming, Socket};
use crate::server::{Server, access};
use crate::{Event, Mode, Segment, Word};

const FORMAT: RawFormat = RawFormat { encoding: Encoding::S16le, sample_rate: 8000, channels: 1 };
/// Asterisk insists on it.
const SUBPROTOCOL: &str = "ws";

/// Vosk's clients can be given nothing but a URL.
#[derive(Deserialize)]
pub(super) struct Key {
    #[serde(default)]
    key: String,
}

#[derive(Deserialize)]
struct Command {
    config: Option<Settings>,
    eof: Option<Value>,
    reset: Option<Value>,
}

#[derive(Deserialize)]
struct Settings {
    sample_rate: Option<f64>,
    /// Clients send a number or a boolean.
    words: Option<Value>,
    max_alternatives: Option<usize>,
    phrase_list: Option<Vec<String>>,
    model: Option<String>,
}

struct Recogniser {
    server: Arc<Server>,
    slot: Option<Slot>,
    wishes: Wishes,
    times_words: bool,
    decoder: RawDecoder,
    call: Call,
    partial: String,
    /// Each reply takes one.
    finals: VecDeque<Segment>,
}

pub(super) async fn connect(
    State(server): Shared,
    headers: HeaderMap,
    Query(Key { key }): Query<Key>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Refusal> {
    let admitted = match server.admit("vosk", &headers) {
        Err(refusal) if refusal.code != Code::Unauthorized => Err(refusal),
        Err(_) if !access::is_known(&server.config, key.as_bytes()) => {
            Err(Code::Unauthorized.because("the API key is missing or wrong; add ?key=KEY"))
        }
        _ => server.admission.new_stream(),
    };
    let mut recogniser = Recogniser {
        slot: Some(admitted.inspect_err(|refusal| server.count(refusal))?),
        wishes: Wishes::default(),
        times_words: true,
        decoder: RawDecoder::new(FORMAT, false)?,
        call: Call::default(),
        partial: String::new(),
        finals: VecDeque::new(),
        server: server.clone(),
    };
    let task = server.streams.tasks.token();
    Ok(limited(&server, upgrade).protocols([SUBPROTOCOL]).on_upgrade(async move |socket| {
        let mut socket = Socket::new(socket);
        let ending = recogniser.run(&mut socket).await;
        // The words up to a fault are still the client's.
        recogniser.settle().await.ok();
        let last = (ending.is_ok() || !recogniser.finals.is_empty()).then(|| recogniser.rest());
        drop(recogniser);
        match ending.inspect_err(|refusal| server.count(refusal)) {
            Ok(()) => socket.close_with(last, close_code::NORMAL, "").await,
            Err(Refusal { code, message }) => {
                socket.close_with(last, code.close_code(), &message).await
            }
        };
        drop(task);
    }))
}

impl Recogniser {
    async fn run(&mut self, socket: &mut Socket) -> Result<(), Refusal> {
        let (server, mut last_message, mut is_pinged) =
            (self.server.clone(), Instant::now(), false);
        loop {
            let message = tokio::select! {
                biased;
                () = server.streams.stopping.cancelled() => return Err(Refusal::shutting_down()),
                moved = self.call.progress() => {
                    moved?;
                    continue;
                }
                message = socket.receive() => message,
                () = sleep_until(last_message + server.config.idle_timeout()) => {
                    // Jitsi sends nothing for one who is muted, and does not connect again.
                    if std::mem::replace(&mut is_pinged, true) {
                        return Err(Refusal::idle(&server.config, "answer pings to stay"));
                    }
                    last_message = Instant::now();
                    socket.ping(Default::default())?;
                    continue;
                }
            };
            match message {
                Incoming::Binary(bytes) => socket.send(self.hear(&bytes).await?)?,
                Incoming::Text(text) => match serde_json::from_str(&text) {
                    Ok(Command { config: Some(settings), .. }) => self.configure(settings).await?,
                    Ok(Command { eof: Some(_), .. }) => return self.settle().await,
                    Ok(Command { reset: Some(_), .. }) => {
                        self.settle().await?;
                        socket.send(self.rest())?;
                    }
                    Ok(_) => {
                        return Err(Code::BadMessage.because("text must be config, eof or reset"));
                    }
                    Err(error) => return Err(Code::BadMessage.because(error)),
                },
                Incoming::Pong(_) => {}
                Incoming::TooLarge => return Err(Refusal::too_large(&server.config)),
                Incoming::Gone => return Ok(()),
            }
            (last_message, is_pinged) = (Instant::now(), false);
        }
    }

    /// As with Vosk, a new configuration starts a new stream, whose times begin at 0.
    async fn configure(&mut self, settings: Settings) -> Result<(), Refusal> {
        let Settings { sample_rate, words, max_alternatives, phrase_list, model } = settings;
        self.settle().await?;
        self.call = Call::default();
        if let Some(rate) = sample_rate {
            self.decoder =
                RawDecoder::new(RawFormat { sample_rate: rate as u32, ..FORMAT }, false)?;
        }
        if let Some(words) = words {
            self.times_words = words != false && words != 0;
        }
        if let Some(terms) = phrase_list {
            self.wishes.phrases = phrases(terms.iter().filter(|term| *term != "[unk]")).collect();
        }
        self.wishes.alternatives = max_alternatives.unwrap_or(self.wishes.alternatives);
        self.wishes.model = model.unwrap_or(self.wishes.model.clone());
        self.open().await
    }

    async fn open(&mut self) -> Result<(), Refusal> {
        let terms = self.wishes.grant(&self.server, Mode::Live).await?;
        self.call.open(&self.server, &terms, (self.decoder.format.sample_rate, 1), self.slot.take())
    }

    /// Returns the reply, without waiting for the engine unless that is far behind.
    async fn hear(&mut self, bytes: &[u8]) -> Result<Utf8Bytes, Refusal> {
        if !self.call.is_open() {
            self.open().await?;
        }
        self.call.hear(&self.decoder.decode(bytes).sides).await?;
        self.take_news();
        Ok(match self.finals.pop_front() {
            Some(segment) => self.result(&[segment]),
            None => spaced(&json!({"partial": self.partial})).into(),
        })
    }

    async fn settle(&mut self) -> Result<(), Refusal> {
        let settled = self.call.settle(None).await;
        self.take_news();
        settled
    }

    fn take_news(&mut self) {
        for news in self.call.news.drain(..) {
            match news.event {
                Event::Partial(partial) => self.partial = partial.text,
                Event::Final(segment) => {
                    self.partial.clear();
                    self.finals.push_back(segment);
                }
            }
        }
    }

    /// All the finals that wait, as one.
    fn rest(&mut self) -> Utf8Bytes {
        let finals = Vec::from(std::mem::take(&mut self.finals));
        self.result(&finals)
    }

    fn result(&self, segments: &[Segment]) -> Utf8Bytes {
        let words = segments.iter().flat_map(|segment| &segment.words);
        let mut result = json!({"text": joined(words.clone().map(|word| &word.word[..]))});
        if self.times_words && words.clone().next().is_some() {
            let word = |Word { word, start, end, confidence, .. }: &Word| match self
                .wishes
                .alternatives
            {
                0 => {
                    json!({"word": word, "start": start, "end": end, "conf": rounded(*confidence)})
                }
                _ => json!({"word": word, "start": start, "end": end}),
            };
            result["result"] = words.map(word).collect();
        }
        if self.wishes.alternatives > 0 {
            result = json!({"alternatives": alternatives(result, segments)});
        }
        // FreeSWITCH takes any message that has this word in quotes for a partial.
        spaced(&result).replace(r#""partial""#, r#""\u0070artial""#).into()
    }
}

/// The `best` text, and others that differ in the last segment.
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

/// With a space on each side of a colon, which some clients look for.
fn spaced(value: &Value) -> String {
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
