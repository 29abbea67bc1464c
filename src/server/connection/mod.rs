//! The one loop that runs every live connection, whatever its protocol.
//!
//! A [`Protocol`] only parses messages into [`Input`]s and renders [`Output`]s. The loop gives the
//! audio to the streams as they have room, keeps reading their results, and decides when a client is
//! idle, when its audio has stalled, and how it ends when the server stops.

mod deadlines;
mod last_finals;

use std::collections::VecDeque;
use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use tokio::task::coop::consume_budget;
use tokio::time::{Instant, sleep_until};

use super::Server;
use super::audio::Packet;
use super::protocol::{Input, Output, Protocol, ProtocolRules};
use super::refusal::{Code, Refusal};
use super::streams::LiveStreams;
use super::transport::{Incoming, Transport};

/// How a connection's loop ends.
pub(super) enum Ending {
    /// The client has had all its results.
    Done,
    /// The client has had the finals of its audio so far, unless it does not read.
    Refused(Refusal),
    /// The connection has broken. The streams are as they were.
    Lost,
    /// The server is stopping, and the protocol has saved the streams.
    Suspended,
}

struct Connection<'a, P: Protocol> {
    server: &'a Server,
    protocol: &'a mut P,
    transport: &'a mut P::Transport,
    streams: &'a mut LiveStreams,
    rules: ProtocolRules,
    /// The inputs of the last message that have not been handled yet. The next message is not read
    /// until this is empty.
    inputs: VecDeque<Input>,
    /// What happens once the streams have settled. No input is taken before that.
    awaited: Option<Awaited>,
    last_activity: Instant,
    /// When the last audio message had all been given to the streams, and the length of its audio.
    last_audio: (Instant, Duration),
    /// The number of the latest ping, which is its payload. Pongs for earlier pings prove nothing.
    pings: u64,
    probe: Probe,
    /// Whether a ping has asked an idle client if it is still there.
    is_idle: bool,
    /// Once the server is stopping, when it gives up waiting for more audio.
    stops_reading_at: Option<Instant>,
}

#[derive(Clone, Copy)]
enum Awaited {
    Flush,
    Finish,
    Stall,
}

/// When audio stops coming, either the client has stopped or the network has. Only the first is an
/// endpoint, and a ping tells them apart: its answer comes after all that was sent before it.
#[derive(Clone, Copy, PartialEq)]
enum Probe {
    Due,
    Sent(Instant),
    Answered,
}

/// Runs a connection until it ends. The caller then drops the streams or keeps them, and closes.
pub(super) async fn run<P: Protocol>(
    server: &Server,
    protocol: &mut P,
    transport: &mut P::Transport,
    streams: &mut LiveStreams,
) -> Ending {
    let mut connection = Connection {
        server,
        rules: protocol.rules(),
        protocol,
        transport,
        streams,
        inputs: VecDeque::new(),
        awaited: None,
        last_activity: Instant::now(),
        last_audio: (Instant::now(), Duration::MAX),
        pings: 0,
        probe: Probe::Due,
        is_idle: false,
        stops_reading_at: None,
    };
    let work = async {
        match connection.run_until_ended().await {
            Ok(ending) => ending,
            Err(refusal) if refusal.code == Code::SlowReader => Ending::Refused(refusal),
            Err(refusal) => Ending::Refused(connection.finish_after(refusal).await),
        }
    };
    let ending = server.out_of_time.run_until_cancelled(work).await;
    ending.unwrap_or_else(|| {
        let transcribed_until = Some(streams.last_final_end());
        Ending::Refused(Refusal { transcribed_until, ..Refusal::shutting_down() })
    })
}

/// Returns the next message if the loop `is_reading`, and otherwise only that the client has gone. If it
/// `reads_after_gone`, that too waits for the messages before it.
async fn next_incoming<T: Transport>(
    transport: &mut T,
    is_reading: bool,
    reads_after_gone: bool,
) -> Result<Incoming<T::Message>, Refusal> {
    if is_reading {
        return transport.receive().await;
    }
    transport.read_ahead().await;
    if reads_after_gone { pending().await } else { Ok(Incoming::Gone) }
}

impl<P: Protocol> Connection<'_, P> {
    async fn run_until_ended(&mut self) -> Result<Ending, Refusal> {
        let mut stopping = pin!(self.server.streams.stopping.cancelled());
        let mut timer = pin!(sleep_until(Instant::now()));
        loop {
            self.render_events()?;
            if self.finish_waiting()? || self.take_input().await? {
                consume_budget().await;
                continue;
            }
            if self.is_done() {
                return Ok(Ending::Done);
            }
            timer.as_mut().reset(self.next_deadline());
            let (is_reading, reads_after_gone) = (self.is_reading(), self.protocol.has_audience());
            let ending = tokio::select! {
                biased;
                () = &mut stopping, if self.stops_reading_at.is_none() => self.begin_to_stop().await?,
                () = self.streams.progress() => None,
                incoming = next_incoming(self.transport, is_reading, reads_after_gone) => self.receive(incoming?).await?,
                () = &mut timer => self.check_time()?,
            };
            if let Some(ending) = ending {
                return Ok(ending);
            }
        }
    }

    fn render(&mut self, output: Output) -> Result<(), Refusal> {
        self.protocol.render(output, self.streams, self.transport)
    }

    fn render_events(&mut self) -> Result<(), Refusal> {
        while let Some((channel, event)) = self.streams.next_event()? {
            self.render(Output::Event { channel, event })?;
        }
        self.render(Output::CaughtUp)
    }

    fn is_reading(&self) -> bool {
        let wants_more = self.rules.reads_after_end || !self.streams.has_ended();
        wants_more && self.inputs.is_empty() && self.awaited.is_none()
    }

    fn is_done(&self) -> bool {
        // Without pings the server cannot tell when it has read all that the client sent, so it
        // lets a request in progress finish.
        let may_close = self.stops_reading_at.is_some()
            && !P::Transport::HAS_PINGS
            && !self.protocol.is_in_request();
        (self.streams.has_ended() && self.streams.is_settled()) || (may_close && self.is_reading())
    }

    async fn receive(
        &mut self,
        incoming: Incoming<<P::Transport as Transport>::Message>,
    ) -> Result<Option<Ending>, Refusal> {
        match incoming {
            Incoming::Gone => return Ok(Some(Ending::Lost)),
            Incoming::Pong(payload) if payload[..] == self.pings.to_le_bytes() => {
                self.handle_pong()?
            }
            Incoming::Pong(_) => self.note_activity(),
            Incoming::Message(message) => {
                self.inputs = self.protocol.parse(message, self.transport).await?.into();
                if self.inputs.iter().any(|input| matches!(input, Input::Audio)) {
                    (self.last_audio.1, self.probe) = (Duration::ZERO, Probe::Due);
                } else if self.rules.stall.is_some_and(|stall| stall.counts_any_message) {
                    self.last_audio.0 = Instant::now();
                }
                self.note_activity();
            }
        }
        Ok(None)
    }

    fn note_activity(&mut self) {
        (self.last_activity, self.is_idle) = (Instant::now(), false);
    }

    /// Does the next thing that the last message asks for, if it can be done now, and returns whether
    /// it could. Audio is taken one packet at a time.
    async fn take_input(&mut self) -> Result<bool, Refusal> {
        let can_take = |input: &mut Input| {
            self.awaited.is_none() && (self.streams.has_room() || !matches!(input, Input::Audio))
        };
        let Some(input) = self.inputs.pop_front_if(can_take) else { return Ok(false) };
        match input {
            Input::Audio => match self.protocol.next_packet().await? {
                Some(packet) => {
                    self.inputs.push_front(Input::Audio);
                    let length = self.push(packet).await?;
                    self.last_audio.1 += length;
                }
                None => {
                    self.last_audio.0 = Instant::now();
                    self.render(Output::AudioTaken)?;
                }
            },
            Input::Phrases(list) => self.streams.use_phrases(&list)?,
            Input::Endpointing(endpointing) => {
                self.streams.set_endpointing(endpointing)?;
                self.rules = self.protocol.rules();
            }
            Input::Flush { channel } => {
                self.streams.flush(channel)?;
                self.awaited = Some(Awaited::Flush);
            }
            Input::Finish => {
                self.streams.end_request()?;
                self.rules = self.protocol.rules();
                self.awaited = Some(Awaited::Finish);
            }
            Input::End => self.streams.end()?,
        }
        self.note_activity();
        Ok(true)
    }

    /// Opens the streams with the first packet, which tells its format. Returns how long the audio is.
    async fn push(
        &mut self,
        Packet { sample_rate, channels }: Packet,
    ) -> Result<Duration, Refusal> {
        if !self.streams.is_open() {
            self.streams.open(self.protocol.plan(), sample_rate, channels.len())?;
        }
        self.streams.push(&channels).await
    }

    /// Returns whether something was awaited, and has now happened.
    fn finish_waiting(&mut self) -> Result<bool, Refusal> {
        let Some(awaited) = self.awaited.take_if(|_| self.streams.is_settled()) else {
            return Ok(false);
        };
        match awaited {
            Awaited::Stall => self.render(Output::Stalled)?,
            Awaited::Flush | Awaited::Finish => {
                self.render(Output::Flushed)?;
                self.note_activity();
            }
        }
        if matches!(awaited, Awaited::Finish) {
            self.streams.close();
        }
        Ok(true)
    }
}
