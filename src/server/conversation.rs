//! One connection of `/v1/stream`, from `ready` to its end.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use tokio::time::{Instant, sleep_until};
use tracing::{Instrument, debug};

use super::Server;
use super::protocol::{Code, Command, Notice, Refusal, StreamQuery, json};
use super::resume::{self, Claim, next_claim};
use super::served::Served;
use super::session::Session;
use super::socket::{Incoming, Socket};

/// A long message is captured in parts, as the engine has room for them.
const BYTES_AT_ONCE: usize = 16 << 10;
/// A client's next packet is expected after as long as its last one was, up to this.
const LONGEST_PACKET: Duration = Duration::from_secs(2);
/// A resumable stream that has not answered a ping for this long has lost its connection.
const PONG_TIMEOUT: Duration = Duration::from_secs(10);
/// When the server stops, it reads on for this long at most, to get what was sent before.
const LAST_CALL: Duration = Duration::from_secs(5);

/// How a connection's part in a stream ends.
enum Parting {
    Done,
    Refused(Refusal),
    Lost,
    /// Another connection has the token.
    Claimed(Claim),
    /// The stream is in the snapshot folder.
    Suspended,
}

struct Conversation<'a> {
    session: &'a mut Session,
    socket: &'a mut Socket,
    /// The rest of the last audio message.
    unheard: Bytes,
    last_message: Instant,
    last_packet_length: Duration,
    probe: Probe,
    pings: u64,
    /// Set once the server is stopping.
    last_call: Option<Instant>,
}

/// When audio stops coming, either the client has stopped or the network has. Only the first is an
/// endpoint, and a ping tells them apart: its answer comes after all that was sent before it.
#[derive(PartialEq)]
enum Probe {
    Due,
    Sent(Instant),
    Answered,
}

pub(super) async fn serve(server: Arc<Server>, socket: Socket, query: StreamQuery) {
    let finals = if query.resume.is_some() { query.finals } else { 0 };
    let session = match &query.resume {
        Some(_) if server.is_stopping() && server.snapshots.is_some() => Err(Refusal::suspended()),
        _ if server.is_stopping() => Err(Refusal::shutting_down()),
        Some(token) => resume::claim(&server, token).await,
        None => Session::open(&server, query),
    };
    match session {
        Ok(session) => {
            let span = session.served.span.clone();
            attend(session, socket, finals).instrument(span).await;
        }
        Err(refusal) => server.refuse(socket, refusal).await,
    }
}

async fn attend(mut session: Session, mut socket: Socket, finals: u64) {
    let server = session.served.server.clone();
    if let Err(refusal) = session.greet(&socket, finals) {
        tokio::join!(server.refuse(socket, refusal), resume::wait_for_client(session));
        return;
    }
    match Conversation::new(&mut session, &mut socket).run().await.unwrap_or_else(Parting::Refused)
    {
        Parting::Done => close_when_done(session, socket).await,
        Parting::Refused(refusal) if refusal.code == Code::SlowReader => {
            tokio::join!(server.refuse(socket, refusal), resume::wait_for_client(session));
        }
        Parting::Refused(refusal) => {
            // The words up to the fault are still the client's.
            session.finish(Some(&socket)).await.ok();
            drop(session);
            server.refuse(socket, refusal).await;
        }
        Parting::Lost => {
            debug!("the connection is lost");
            drop(socket);
            resume::wait_for_client(session).await;
        }
        Parting::Claimed(claim) => {
            drop(socket);
            resume::hand_over(session, claim).await;
        }
        Parting::Suspended => {
            drop(session);
            server.refuse(socket, Refusal::suspended()).await;
        }
    }
}

/// A resumable stream stays until it is certain that the client has its last finals.
async fn close_when_done(mut session: Session, socket: Socket) {
    if session.claims.is_none() {
        drop(session);
        socket.close(Ok(())).await;
        return;
    }
    tokio::select! {
        is_received = socket.close(Ok(())) => if !is_received {
            resume::wait_for_client(session).await;
        },
        claim = next_claim(&mut session.claims) => resume::hand_over(session, claim).await,
    }
}

impl<'a> Conversation<'a> {
    fn new(session: &'a mut Session, socket: &'a mut Socket) -> Self {
        Self {
            session,
            socket,
            unheard: Bytes::new(),
            last_message: Instant::now(),
            last_packet_length: LONGEST_PACKET,
            probe: Probe::Due,
            pings: 0,
            last_call: None,
        }
    }

    async fn run(mut self) -> Result<Parting, Refusal> {
        let mut stopping =
            pin!(self.session.served.server.streams.stopping.clone().cancelled_owned());
        let mut timer = pin!(sleep_until(Instant::now()));
        loop {
            self.session.deliver(Some(self.socket))?;
            if self.hear_some()? {
                tokio::task::coop::consume_budget().await;
                continue;
            }
            if self.session.record.has_ended && self.session.served.live.is_settled() {
                return Ok(Parting::Done);
            }
            timer.as_mut().reset(self.next_deadline());
            let parting = tokio::select! {
                biased;
                claim = next_claim(&mut self.session.claims) => Some(Parting::Claimed(claim)),
                () = &mut stopping, if self.last_call.is_none() => self.begin_to_stop().await?,
                () = self.session.served.live.progress() => None,
                message = self.socket.receive(), if self.unheard.is_empty() => self.take(message).await?,
                () = &mut timer => self.check_time()?,
            };
            if let Some(parting) = parting {
                return Ok(parting);
            }
        }
    }

    /// Returns whether there was audio, and room for it.
    fn hear_some(&mut self) -> Result<bool, Refusal> {
        if self.unheard.is_empty() || !self.session.served.live.wants_audio() {
            return Ok(false);
        }
        let part = self.unheard.split_to(self.unheard.len().min(BYTES_AT_ONCE));
        self.last_packet_length += self.session.hear(&part)?;
        self.last_message = Instant::now();
        Ok(true)
    }

    async fn take(&mut self, message: Incoming) -> Result<Option<Parting>, Refusal> {
        let has_ended = self.session.record.has_ended;
        match message {
            Incoming::Binary(bytes) if bytes.is_empty() => self.last_message = Instant::now(),
            Incoming::Binary(_) if has_ended => {
                return Err(Code::BadMessage.because("audio came after `end`; open another stream"));
            }
            Incoming::Binary(bytes) => {
                (self.unheard, self.last_packet_length, self.probe) =
                    (bytes, Duration::ZERO, Probe::Due);
            }
            Incoming::Text(text) => self.obey(&text).await?,
            Incoming::Pong(payload) if payload[..] != self.pings.to_le_bytes() || has_ended => {}
            Incoming::Pong(_) if self.last_call.is_some() => return Err(Refusal::shutting_down()),
            Incoming::Pong(_) if self.probe != Probe::Due => {
                self.probe = Probe::Answered;
                if self.session.served.live.is_in_utterance() {
                    self.session.served.live.flush();
                }
            }
            Incoming::Pong(_) => {}
            Incoming::TooLarge => {
                return Err(Refusal::too_large(&self.session.served.server.config));
            }
            Incoming::Gone => return Ok(Some(Parting::Lost)),
        }
        Ok(None)
    }

    async fn obey(&mut self, text: &str) -> Result<(), Refusal> {
        let command = serde_json::from_str(text).map_err(|error| {
            Code::BadMessage.because(format_args!(
                r#"{error}; send audio as binary, and text like {{"type": "end"}}"#
            ))
        })?;
        match command {
            Command::Configure { phrases } => {
                for message in &self.session.served.set_phrases(&phrases).await? {
                    self.socket.send(json(&Notice::Warning { message }))?;
                }
            }
            Command::Flush => self.session.served.live.flush(),
            Command::End => {
                self.session.served.live.flush();
                self.session.record.has_ended = true;
            }
        }
        self.last_message = Instant::now();
        Ok(())
    }

    async fn begin_to_stop(&mut self) -> Result<Option<Parting>, Refusal> {
        if !self.session.record.has_ended && resume::suspend(self.session).await {
            return Ok(Some(Parting::Suspended));
        }
        self.last_call = Some(Instant::now() + LAST_CALL);
        self.ping().map(|()| None)
    }

    fn ping(&mut self) -> Result<(), Refusal> {
        (self.pings, self.probe) = (self.pings + 1, Probe::Sent(Instant::now()));
        self.socket.ping(self.pings.to_le_bytes().to_vec().into())
    }

    /// When the client will have been silent for too long, and when the probe's next step is due.
    /// Neither holds while it is the server that is not reading.
    fn deadlines(&self) -> [Option<Instant>; 2] {
        let Session { served: Served { server, .. }, record, claims, .. } = &*self.session;
        if record.has_ended || !self.unheard.is_empty() {
            return [None; 2];
        }
        let probe = match self.probe {
            _ if self.last_call.is_some() => None,
            Probe::Due => Some(
                self.last_message + self.last_packet_length.min(LONGEST_PACKET) + server.endpoint,
            ),
            Probe::Sent(time) => claims.as_ref().map(|_| time + PONG_TIMEOUT),
            Probe::Answered => None,
        };
        [Some(self.last_message + server.config.idle_timeout()), probe]
    }

    fn last_call(&self) -> Option<Instant> {
        self.last_call.filter(|_| !self.session.record.has_ended)
    }

    fn next_deadline(&self) -> Instant {
        let times =
            self.deadlines().into_iter().chain([self.last_call(), self.session.served.park_at]);
        times.flatten().min().unwrap_or_else(|| Instant::now() + PONG_TIMEOUT)
    }

    fn check_time(&mut self) -> Result<Option<Parting>, Refusal> {
        let has_passed = |time: Option<Instant>| time.is_some_and(|time| time <= Instant::now());
        let [is_idle, is_probe_due] = self.deadlines().map(has_passed);
        if has_passed(self.last_call()) {
            return Err(Refusal::shutting_down());
        }
        if is_idle {
            let remedy = "send an empty binary message to stay";
            return Err(Refusal::idle(&self.session.served.server.config, remedy));
        }
        match self.probe {
            Probe::Due if is_probe_due => self.ping().map(|()| None),
            _ => Ok(is_probe_due.then_some(Parting::Lost)),
        }
    }
}
