//! One websocket of `/v1/listen`.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::ws::close_code;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use sha2::Digest;
use tokio::time::{Instant, sleep_until};

use super::options::{Options, UNSUPPORTED, unsupported};
use super::results::Receipt;
use super::turns::{Out, Turns};
use crate::server::Server;
use crate::server::adapters::call::{Call, News};
use crate::server::adapters::decoder::{ContainerDecoder, Packet, RawDecoder, RawFormat};
use crate::server::adapters::{Terms, phrases};
use crate::server::admission::Slot;
use crate::server::protocol::{Code, Refusal, json};
use crate::server::socket::{Incoming, Socket};
use crate::{Event, Mode};

/// Audio that is this much overdue has stopped, which ends the speech as silence would.
const OVERDUE: Duration = Duration::from_millis(1500);
/// A client's next message is expected after as long as its last one was, up to this.
const LONGEST_MESSAGE: Duration = Duration::from_secs(30);

#[derive(Deserialize)]
#[serde(tag = "type")]
enum Command {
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

pub(super) struct Listener {
    server: Arc<Server>,
    options: Options,
    pub receipt: Receipt,
    terms: Terms,
    /// Until the call opens.
    slot: Option<Slot>,
    raw: Option<RawDecoder>,
    container: Option<ContainerDecoder>,
    call: Call,
    /// For each side.
    turns: Vec<Turns>,
    audio_stops_at: Option<Instant>,
}

impl Listener {
    pub async fn new(server: &Arc<Server>, options: Options) -> Result<Self, Refusal> {
        let mut terms = options.wishes.grant(server, Mode::Live).await?;
        terms.setup.times_partials = true;
        let mut listener = Self {
            raw: options.raw_decoder()?,
            slot: Some(server.admission.new_stream()?),
            receipt: Receipt::new(server),
            server: server.clone(),
            container: None,
            call: Call::default(),
            turns: vec![Turns::new(0, 1)],
            audio_stops_at: None,
            options,
            terms,
        };
        // Raw audio takes all its slots now, while a refusal can still be a status.
        if let Some(RawFormat { sample_rate, channels, .. }) =
            listener.raw.as_ref().map(|raw| raw.format)
        {
            listener.open(sample_rate, if listener.options.multichannel { channels } else { 1 })?;
        }
        Ok(listener)
    }

    pub async fn serve(mut self, mut socket: Socket) {
        let ending = self.run(&mut socket).await;
        // The words up to a fault are still the client's.
        let ending = ending.and(self.finish(&socket).await);
        let duration = self.call.sides.first().map_or(0.0, |side| side.live.stream.duration());
        let mut metadata = self.receipt.whole(duration, self.turns.len());
        metadata["type"] = "Metadata".into();
        let ending = ending.inspect_err(|refusal| self.server.count(refusal));
        drop(self);
        let Err(Refusal { code, message }) = ending else {
            socket.close_with(Some(json(&metadata)), close_code::NORMAL, "").await;
            return;
        };
        let (close, reason) = match code {
            Code::Idle => (close_code::ERROR, "NET-0001"),
            Code::BadAudio => (close_code::POLICY, "DATA-0000"),
            _ => (code.close_code(), &message[..]),
        };
        let error = json!({"type": "Error", "variant": code, "description": message});
        socket.close_with(Some(json(&error)), close, reason).await;
    }

    async fn run(&mut self, socket: &mut Socket) -> Result<(), Refusal> {
        let (server, mut last_message) = (self.server.clone(), Instant::now());
        loop {
            self.tell(socket)?;
            let (idle_at, stops_at) =
                (last_message + server.config.idle_timeout(), self.audio_stops_at);
            tokio::select! {
                biased;
                () = server.streams.stopping.cancelled() => return Err(Refusal::shutting_down()),
                moved = self.call.progress() => moved?,
                message = socket.receive() => {
                    if !self.take(message, socket).await? {
                        return Ok(());
                    }
                    last_message = Instant::now();
                }
                () = sleep_until(stops_at.unwrap_or(idle_at)), if stops_at.is_some() => {
                    self.pause(socket).await?;
                }
                () = sleep_until(idle_at) => {
                    return Err(Refusal::idle(&server.config, "send KeepAlive to stay"));
                }
            }
        }
    }

    /// Returns whether more is to come.
    async fn take(&mut self, message: Incoming, socket: &Socket) -> Result<bool, Refusal> {
        let text = match message {
            // The older way to close.
            Incoming::Binary(bytes) if bytes.is_empty() => return Ok(false),
            Incoming::Binary(bytes) => return self.hear(bytes).await.map(|()| true),
            Incoming::Text(text) => text,
            Incoming::Pong(_) => return Ok(true),
            Incoming::TooLarge => return Err(Refusal::too_large(&self.server.config)),
            Incoming::Gone => return Ok(false),
        };
        match serde_json::from_str(&text).map_err(|error| Code::BadMessage.because(error))? {
            Command::KeepAlive | Command::Unknown => {}
            Command::Finalize { channel } => self.finalize(channel, socket).await?,
            Command::CloseStream => return Ok(false),
            Command::Configure { keyterms, features } => {
                let configured = self.configure(keyterms.as_deref(), features.unwrap_or_default());
                let mut answer = match configured.await {
                    Ok(()) => json!({"type": "ConfigureSuccess", "keyterms": keyterms}),
                    Err(Refusal { code, message }) => {
                        json!({"type": "ConfigureFailure", "code": code, "description": message})
                    }
                };
                answer["request_id"] = self.receipt.request_id[..].into();
                socket.send(json(&answer))?;
            }
        }
        Ok(true)
    }

    async fn hear(&mut self, bytes: Bytes) -> Result<(), Refusal> {
        self.receipt.digest.update(&bytes);
        let length = match (&mut self.raw, &mut self.container) {
            (Some(raw), _) => {
                let packet = raw.decode(&bytes);
                self.play(packet).await?
            }
            (None, Some(container)) => {
                container.feed(bytes).await?;
                self.play_container().await?
            }
            (None, None) => {
                self.container = Some(ContainerDecoder::start(bytes, self.options.multichannel)?);
                self.play_container().await?
            }
        };
        let silence = self.terms.setup.endpoint_ms.max(self.options.utterance_end_ms.unwrap_or(0));
        let patience = Duration::from_millis(silence.into()).max(OVERDUE);
        self.audio_stops_at = Some(Instant::now() + length.min(LONGEST_MESSAGE) + patience);
        Ok(())
    }

    /// Returns how long the audio is, as [`Self::play`] does.
    async fn play_container(&mut self) -> Result<Duration, Refusal> {
        let mut length = Duration::ZERO;
        while let Some(container) = &mut self.container
            && let Some(packet) = container.next().await?
        {
            length += self.play(packet).await?;
        }
        Ok(length)
    }

    async fn play(&mut self, Packet { sample_rate, sides }: Packet) -> Result<Duration, Refusal> {
        if !self.call.is_open() {
            self.open(sample_rate, sides.len())?;
        }
        self.call.hear(&sides).await?;
        Ok(Duration::from_secs(sides[0].len() as u64) / sample_rate)
    }

    fn open(&mut self, sample_rate: u32, sides: usize) -> Result<(), Refusal> {
        self.call.open(&self.server, &self.terms, (sample_rate, sides), self.slot.take())?;
        self.turns = (0..sides).map(|side| Turns::new(side, sides)).collect();
        for side in &mut self.call.sides {
            side.live.wants_extra_partials &= self.options.interim_results;
        }
        Ok(())
    }

    async fn configure(
        &mut self,
        keyterms: Option<&[String]>,
        features: Map<String, Value>,
    ) -> Result<(), Refusal> {
        if let Some(name) =
            UNSUPPORTED.iter().find(|&&name| features.get(name).is_some_and(|value| value != false))
        {
            return Err(unsupported(name));
        }
        let Some(keyterms) = keyterms else { return Ok(()) };
        let (language, all) = (
            &self.terms.setup.language,
            Vec::from_iter(phrases(keyterms).chain(self.options.keywords.clone())),
        );
        self.terms.phrases = self.server.phrases(language, &all, &mut Vec::new()).await?;
        for side in &mut self.call.sides {
            side.live.stream.phrases = self.terms.phrases.clone();
        }
        Ok(())
    }

    /// Each side that is meant gets one result with the mark, if need be an empty one.
    async fn finalize(&mut self, only: Option<usize>, socket: &Socket) -> Result<(), Refusal> {
        let only = only.filter(|&side| side < self.turns.len());
        self.call.settle(only).await?;
        let out = Out { options: &self.options, receipt: &self.receipt, socket };
        for (side, turns) in self.turns.iter_mut().enumerate() {
            if only.is_some_and(|only| only != side) {
                continue;
            }
            let is_final = |news: &News| matches!(news.event, Event::Final(_));
            let (own, others): (Vec<_>, _) =
                self.call.news.drain(..).partition(|it| it.side == side);
            self.call.news = others.into();
            let marked = own.iter().rposition(is_final);
            for (index, News { event, answered, .. }) in own.into_iter().enumerate() {
                turns.take(&out, event, answered, marked == Some(index))?;
            }
            if marked.is_none() {
                let end = self.call.sides.get(side).map_or(0.0, |it| it.live.stream.duration());
                turns.fix(&out, &[], end, false, true)?;
            }
        }
        Ok(())
    }

    async fn pause(&mut self, socket: &Socket) -> Result<(), Refusal> {
        self.audio_stops_at = None;
        self.call.settle(None).await?;
        self.tell(socket)?;
        let out = Out { options: &self.options, receipt: &self.receipt, socket };
        self.turns.iter_mut().try_for_each(|turns| turns.end_utterance(&out, f64::INFINITY))
    }

    async fn finish(&mut self, socket: &Socket) -> Result<(), Refusal> {
        self.container.iter_mut().for_each(ContainerDecoder::end);
        let played = self.play_container().await;
        self.call.settle(None).await?;
        self.tell(socket).and(played.map(drop))
    }

    fn tell(&mut self, socket: &Socket) -> Result<(), Refusal> {
        let out = Out { options: &self.options, receipt: &self.receipt, socket };
        while let Some(News { side, event, answered }) = self.call.news.pop_front() {
            self.turns[side].take(&out, event, answered, false)?;
        }
        for (turns, side) in self.turns.iter_mut().zip(&self.call.sides) {
            let is_silent = side.live.is_settled() && !side.live.is_in_utterance();
            let heard =
                if is_silent { side.live.stream.duration() } else { side.live.answered.seconds };
            turns.pass_time(&out, heard, is_silent)?;
        }
        Ok(())
    }
}
