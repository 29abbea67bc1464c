//! Wyoming, for Home Assistant. An event is a line of JSON, then a block of JSON, then audio.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::call::Call;
use super::decoder::{RawDecoder, RawFormat};
use super::{Wishes, phrases};
use crate::capture::Encoding;
use crate::server::Server;
use crate::server::protocol::{Code, Refusal};
use crate::{Event, Mode};

/// After an error such as running out of files.
const RETRY: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct Header {
    #[serde(rename = "type")]
    kind: String,
    data: Option<Map<String, Value>>,
    data_length: Option<usize>,
    payload_length: Option<usize>,
}

struct Message {
    kind: String,
    data: Value,
    payload: Vec<u8>,
}

#[derive(Deserialize)]
struct Transcribe {
    name: Option<String>,
    language: Option<String>,
    transcript_names: Option<Vec<String>>,
    transcript_terms: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Audio {
    rate: u32,
    width: usize,
    channels: usize,
}

/// One request, up to its `audio-stop`.
#[derive(Default)]
struct Request {
    has_begun: bool,
    wishes: Wishes,
    decoder: Option<RawDecoder>,
    call: Call,
    /// Each final so far, with a space after it.
    text: String,
}

pub(in crate::server) async fn accept(server: Arc<Server>, listener: TcpListener) {
    while let Some(accepted) = server.streams.stopping.run_until_cancelled(listener.accept()).await
    {
        match accepted {
            Ok((connection, _)) => {
                _ = server.streams.tasks.spawn(serve(server.clone(), connection))
            }
            Err(error) => {
                warn!("a Wyoming connection cannot be accepted ({error})");
                sleep(RETRY).await;
            }
        }
    }
}

async fn serve(server: Arc<Server>, connection: TcpStream) {
    let mut connection = BufReader::new(connection);
    if let Err(refusal) = converse(&server, &mut connection).await {
        // Home Assistant skips this event, but notices the close.
        server.count(&refusal);
        let error = json!({"text": refusal.message, "code": refusal.code});
        if send(&server, &mut connection, "error", &error).await.is_ok() {
            // Closing with unread data would reset the connection, and lose the event.
            connection.shutdown().await.ok();
            timeout(RETRY, tokio::io::copy(&mut connection, &mut tokio::io::sink())).await.ok();
        }
    }
}

async fn converse(
    server: &Arc<Server>,
    connection: &mut BufReader<TcpStream>,
) -> Result<(), Refusal> {
    let mut request = Request::default();
    loop {
        // A request that has begun may end, even if the server is stopping.
        let message = tokio::select! {
            () = server.streams.stopping.cancelled(), if !request.has_begun => return Ok(()),
            message = timeout(server.config.idle_timeout(), receive(server, connection)) => message,
        };
        let message =
            message.map_err(|_| Refusal::idle(&server.config, "send a ping to stay"))??;
        let Some(Message { kind, data, payload }) = message else { return Ok(()) };
        match &kind[..] {
            "describe" => send(server, connection, "info", &info(server)).await?,
            "ping" => send(server, connection, "pong", &json!({"text": data["text"]})).await?,
            "transcribe" => request.wish(server, parse(&kind, data)?)?,
            "audio-chunk" => request.hear(server, parse(&kind, data)?, &payload).await?,
            "audio-stop" => {
                let text = std::mem::take(&mut request).finish().await?;
                send(server, connection, "transcript", &json!({"text": text})).await?;
            }
            _ => {}
        }
        request.has_begun |= ["transcribe", "audio-start", "audio-chunk"].contains(&&kind[..]);
    }
}

impl Request {
    fn wish(&mut self, server: &Server, transcribe: Transcribe) -> Result<(), Refusal> {
        let Transcribe { name, language, transcript_names, transcript_terms } = transcribe;
        server.check_language(&language.unwrap_or_default())?;
        let terms = [transcript_names, transcript_terms].into_iter().flatten().flatten();
        // They are hints, the most important first.
        let phrases = phrases(terms).take(server.config.max_phrases).collect();
        let wishes = Wishes { model: name.unwrap_or_default(), phrases, ..Wishes::default() };
        *self = Self { wishes, ..Self::default() };
        Ok(())
    }

    async fn hear(
        &mut self,
        server: &Arc<Server>,
        audio: Audio,
        bytes: &[u8],
    ) -> Result<(), Refusal> {
        let Audio { rate: sample_rate, width, channels } = audio;
        let format = RawFormat { encoding: Encoding::S16le, sample_rate, channels };
        if width != size_of::<i16>() || self.decoder.as_ref().is_some_and(|it| it.format != format)
        {
            return Err(Code::BadAudio.because("audio must have a width of 2, and keep its format"));
        }
        let decoder = match &mut self.decoder {
            Some(decoder) => decoder,
            None => {
                server.count_request("wyoming");
                // Nobody reads a partial, and a file's windows are a quarter of the work.
                let terms = self.wishes.grant(server, Mode::File).await?;
                self.call.open(server, &terms, (sample_rate, 1), None)?;
                self.decoder.insert(RawDecoder::new(format, false)?)
            }
        };
        self.call.hear(&decoder.decode(bytes).sides).await?;
        self.take_news();
        if self.text.len() > server.config.max_message_bytes {
            return Err(
                Code::TooLarge.because("the transcript is too long; send audio-stop sooner")
            );
        }
        Ok(())
    }

    async fn finish(mut self) -> Result<String, Refusal> {
        self.call.settle(None).await?;
        self.take_news();
        self.text.pop();
        Ok(self.text)
    }

    fn take_news(&mut self) {
        for news in self.call.news.drain(..) {
            if let Event::Final(segment) = news.event {
                self.text.extend(segment.words.iter().flat_map(|word| [&word.word, " "]));
            }
        }
    }
}

fn info(server: &Server) -> Value {
    let artifact = |name: &str, description: &str| {
        json!({
            "name": name, "description": description, "version": env!("CARGO_PKG_VERSION"),
            "installed": true, "attribution": {"name": "sayso", "url": ""},
        })
    };
    let model = |name: &String| {
        let mut model = artifact(name, name);
        model["languages"] = server.languages().into();
        model
    };
    let mut program = artifact("sayso", env!("CARGO_PKG_DESCRIPTION"));
    program["models"] = server.resources.models().map(model).collect();
    json!({"asr": [program]})
}

/// `None` if the client has gone.
async fn receive(
    server: &Server,
    connection: &mut BufReader<TcpStream>,
) -> Result<Option<Message>, Refusal> {
    let (most, mut line) = (server.config.max_message_bytes, Vec::new());
    let broken = |error| Code::BadMessage.because(format_args!("an event is broken ({error})"));
    match connection.take(most as u64).read_until(b'\n', &mut line).await {
        Ok(_) if line.ends_with(b"\n") => {}
        Ok(len) if len == most => return Err(Refusal::too_large(&server.config)),
        _ => return Ok(None),
    }
    let header: Header = serde_json::from_slice(&line).map_err(broken)?;
    let lengths = [header.data_length, header.payload_length].map(Option::unwrap_or_default);
    if lengths.iter().any(|&length| length > most) {
        return Err(Refusal::too_large(&server.config));
    }
    let [mut block, mut payload] = lengths.map(|length| vec![0; length]);
    for part in [&mut block, &mut payload] {
        if connection.read_exact(part).await.is_err() {
            return Ok(None);
        }
    }
    let mut data = header.data.unwrap_or_default();
    if !block.is_empty() {
        data.append(&mut serde_json::from_slice(&block).map_err(broken)?);
    }
    Ok(Some(Message { kind: header.kind, data: data.into(), payload }))
}

fn parse<T: DeserializeOwned>(kind: &str, data: Value) -> Result<T, Refusal> {
    T::deserialize(data).map_err(|error| Code::BadMessage.because(format_args!("{kind}: {error}")))
}

async fn send(
    server: &Server,
    connection: &mut BufReader<TcpStream>,
    kind: &str,
    data: &Value,
) -> Result<(), Refusal> {
    let data = data.to_string();
    let event = format!("{}\n{data}", json!({"type": kind, "data_length": data.len()}));
    let sent = timeout(server.config.idle_timeout(), connection.write_all(event.as_bytes())).await;
    sent.map_err(io::Error::from).flatten().map_err(|error| Code::SlowReader.because(error))
}
