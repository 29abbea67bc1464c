//! Wyoming's events. A connection carries one request after another, each up to its `audio-stop`.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

use super::link::{WyomingEvent, WyomingLink};
use crate::capture::{Encoding, RawFormat};
use crate::server::accounts::Account;
use crate::server::adapters::common::phrases;
use crate::server::audio::{Packet, RawDecoder};
use crate::server::connection::{self, Ending};
use crate::server::models::{ResourceNames, ServedModel};
use crate::server::protocol::{Input, Output, Protocol, ProtocolRules};
use crate::server::refusal::{Code, Refusal};
use crate::server::request::{RequestOptions, StreamPlan};
use crate::server::streams::LiveStreams;
use crate::server::{Server, ports};
use crate::{Event, Mode};

#[derive(Deserialize)]
struct TranscribeEvent {
    name: Option<String>,
    language: Option<String>,
    transcript_names: Option<Vec<String>>,
    transcript_terms: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct AudioChunk {
    rate: u32,
    width: usize,
    channels: usize,
}

struct WyomingProtocol {
    server: Arc<Server>,
    /// That of the latest request that has had audio.
    plan: Option<StreamPlan>,
    request: WyomingRequest,
    /// The request's finals so far, each with a space after it.
    text: String,
    /// Whether the streams are being finished for an `audio-stop`, which gets the text.
    is_stopping: bool,
}

#[derive(Default)]
struct WyomingRequest {
    has_begun: bool,
    options: RequestOptions,
    /// It is made when the request's first audio arrives.
    decoder: Option<RawDecoder>,
}

pub(in crate::server) async fn accept(server: Arc<Server>, listener: TcpListener) {
    let account = Account::anonymous();
    while let Some(connection) =
        server.streams.stopping.run_until_cancelled(ports::accept(&listener)).await
    {
        let streams = LiveStreams::new(&server, &account, None);
        server.streams.tasks.spawn(serve(server.clone(), connection, streams));
    }
}

async fn serve(server: Arc<Server>, connection: TcpStream, mut streams: LiveStreams) {
    let mut link = WyomingLink::new(connection, server.config.max_message_bytes);
    let mut protocol = WyomingProtocol {
        server: server.clone(),
        plan: None,
        request: WyomingRequest::default(),
        text: String::new(),
        is_stopping: false,
    };
    let ending = connection::run(&server, &mut protocol, &mut link, &mut streams).await;
    drop(streams);
    if let Ending::Refused(refusal) = ending {
        // Home Assistant skips this event, but notices the close.
        server.count(&refusal);
        link.send("error", &json!({"text": refusal.message, "code": refusal.code})).ok();
    }
    link.close().await;
}

impl Protocol for WyomingProtocol {
    type Transport = WyomingLink;

    fn rules(&self) -> ProtocolRules {
        ProtocolRules {
            idle_remedy: "send a ping to stay",
            pongs_keep_alive: false,
            stall: None,
            is_resumable: false,
            reads_after_end: false,
        }
    }

    async fn parse(
        &mut self,
        event: WyomingEvent,
        link: &WyomingLink,
    ) -> Result<Vec<Input>, Refusal> {
        let WyomingEvent { kind, data, payload } = event;
        match &kind[..] {
            "describe" => link.send("info", &info(&self.server))?,
            "ping" => link.send("pong", &json!({"text": data["text"]}))?,
            "audio-start" => self.request.has_begun = true,
            "transcribe" => {
                let options = self.read_options(parse(&kind, data)?);
                self.server.choose_model(&options.names).await?;
                self.request = WyomingRequest { has_begun: true, options, decoder: None };
                // Any audio before it belongs to a request that the client has given up.
                return Ok(vec![Input::Finish]);
            }
            "audio-chunk" => {
                self.decoder_for(parse(&kind, data)?).await?.feed(payload);
                return Ok(vec![Input::Audio]);
            }
            "audio-stop" => {
                (self.request, self.is_stopping) = (WyomingRequest::default(), true);
                return Ok(vec![Input::Finish]);
            }
            _ => {}
        }
        Ok(Vec::new())
    }

    async fn next_packet(&mut self) -> Result<Option<Packet>, Refusal> {
        Ok(self.request.decoder.as_mut().and_then(RawDecoder::next_packet))
    }

    fn plan(&self) -> &StreamPlan {
        self.plan.as_ref().expect("a request's first audio makes its plan")
    }

    fn is_in_request(&self) -> bool {
        self.request.has_begun
    }

    fn render(
        &mut self,
        output: Output,
        _: &LiveStreams,
        link: &WyomingLink,
    ) -> Result<(), Refusal> {
        match output {
            Output::Event { event: Event::Final(segment), .. } => {
                self.text.extend(segment.words.iter().flat_map(|word| [&word.word, " "]));
            }
            Output::AudioTaken if self.text.len() > self.server.config.max_message_bytes => {
                return Err(
                    Code::TooLarge.because("the transcript is too long; send audio-stop sooner")
                );
            }
            Output::Flushed => {
                let text = std::mem::take(&mut self.text);
                if std::mem::take(&mut self.is_stopping) {
                    let model = self
                        .plan
                        .as_ref()
                        .map_or(self.server.models.default(), |plan| &plan.choice.model);
                    link.send(
                        "transcript",
                        &json!({"text": text.trim_end(), "model": model.name}),
                    )?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl WyomingProtocol {
    fn read_options(&self, event: TranscribeEvent) -> RequestOptions {
        let TranscribeEvent { name, language, transcript_names, transcript_terms } = event;
        let (model, languages) = (name.unwrap_or_default(), Vec::from_iter(language));
        let names = ResourceNames { model, languages, ..ResourceNames::default() };
        let terms = [transcript_names, transcript_terms].into_iter().flatten().flatten();
        // The terms are only hints, and the most important come first, so any excess is dropped.
        let phrases = phrases(terms).take(self.server.config.max_phrases).collect();
        RequestOptions { names, phrases, ..RequestOptions::default() }
    }

    /// The first chunk of a request fixes its format and its options.
    async fn decoder_for(&mut self, chunk: AudioChunk) -> Result<&mut RawDecoder, Refusal> {
        let AudioChunk { rate: sample_rate, width, channels } = chunk;
        let format = RawFormat { encoding: Encoding::S16le, sample_rate, channels };
        let WyomingRequest { has_begun, options, decoder } = &mut self.request;
        if width != size_of::<i16>() || decoder.as_ref().is_some_and(|own| own.format != format) {
            return Err(Code::BadAudio.because("audio must have a width of 2, and keep its format"));
        }
        *has_begun = true;
        match decoder {
            Some(decoder) => Ok(decoder),
            none => {
                self.server.count_request("wyoming");
                // Nobody reads a partial, and a file's windows are a quarter of the work.
                self.plan = Some(options.validate(&self.server, Mode::File).await?);
                Ok(none.insert(RawDecoder::new(format, false)?))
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
    let model = |(name, served): (&str, &ServedModel)| {
        let mut model = artifact(name, name);
        model["languages"] = served.languages().into();
        model
    };
    let mut program = artifact("sayso", env!("CARGO_PKG_DESCRIPTION"));
    program["models"] = server.models.names().map(model).collect();
    json!({"asr": [program]})
}

fn parse<T: DeserializeOwned>(kind: &str, data: Value) -> Result<T, Refusal> {
    T::deserialize(data).map_err(|error| Code::BadMessage.because(format_args!("{kind}: {error}")))
}
