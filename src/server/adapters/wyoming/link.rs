//! Wyoming's framing over TCP. An event is a line of JSON, then a block of JSON, then audio.

use std::pin::Pin;
use std::time::Duration;

use axum::body::Bytes;
use futures_util::stream::{self, Stream, StreamExt};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedReadHalf;
use tokio::sync::mpsc;
use tokio::task::yield_now;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::server::refusal::{Code, Refusal};
use crate::server::transport::{Incoming, Transport};

/// The events that may wait to be sent, beyond what the network holds. Each answers a request.
const QUEUED_EVENTS: usize = 64;
/// How long the client has to read the last event.
const CLOSING_TIME: Duration = Duration::from_secs(10);
/// How long the client then has to stop sending.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct EventHeader {
    #[serde(rename = "type")]
    kind: String,
    data: Option<Map<String, Value>>,
    data_length: Option<usize>,
    payload_length: Option<usize>,
}

pub(super) struct WyomingEvent {
    pub kind: String,
    pub data: Value,
    pub payload: Bytes,
}

pub(super) struct WyomingLink {
    /// This is a `Stream` so that a half-read event is kept when the future of `receive` is
    /// dropped.
    incoming: Pin<Box<dyn Stream<Item = Result<WyomingEvent, Refusal>> + Send + Sync>>,
    queue: mpsc::Sender<String>,
    writer: AbortOnDropHandle<()>,
}

impl WyomingLink {
    pub fn new(connection: TcpStream, max_message_bytes: usize) -> Self {
        let ((reader, mut sink), (queue, mut queued)) =
            (connection.into_split(), mpsc::channel::<String>(QUEUED_EVENTS));
        let incoming = stream::unfold(BufReader::new(reader), move |mut reader| async move {
            Some((read_event(&mut reader, max_message_bytes).await.transpose()?, reader))
        });
        let writer = tokio::spawn(async move {
            while let Some(event) = queued.recv().await
                && sink.write_all(event.as_bytes()).await.is_ok()
            {}
        });
        Self { incoming: Box::pin(incoming.fuse()), queue, writer: AbortOnDropHandle::new(writer) }
    }

    /// Fails if the queue is full.
    pub fn send(&self, kind: &str, data: &Value) -> Result<(), Refusal> {
        let data = data.to_string();
        let event = format!("{}\n{data}", json!({"type": kind, "data_length": data.len()}));
        match self.queue.try_send(event) {
            Err(mpsc::error::TrySendError::Full(_)) => {
                Err(Code::SlowReader.because("too many events are unread; read while you send"))
            }
            // If the connection has gone, the receiving side finds out.
            _ => Ok(()),
        }
    }

    /// Sends what is queued, and closes.
    pub async fn close(self) {
        let Self { incoming, queue, writer } = self;
        drop(queue);
        timeout(CLOSING_TIME, writer).await.ok();
        // Closing with unread data would reset the connection, and lose the last event.
        timeout(LINGER, incoming.count()).await.ok();
    }
}

impl Transport for WyomingLink {
    type Message = WyomingEvent;
    /// Wyoming's `ping` is for clients to send, and Home Assistant would not answer one.
    const HAS_PINGS: bool = false;

    async fn receive(&mut self) -> Result<Incoming<WyomingEvent>, Refusal> {
        // One read can hold many requests, so the writer gets a turn before its queue fills.
        if self.queue.capacity() < QUEUED_EVENTS / 2 {
            yield_now().await;
        }
        Ok(self.incoming.next().await.transpose()?.map_or(Incoming::Gone, Incoming::Message))
    }

    fn ping(&self, _: Bytes) -> Result<(), Refusal> {
        Ok(())
    }
}

/// Returns `None` if the client has gone. No part of an event may be longer than `most` bytes.
async fn read_event(
    connection: &mut BufReader<OwnedReadHalf>,
    most: usize,
) -> Result<Option<WyomingEvent>, Refusal> {
    let mut line = Vec::new();
    let broken = |error| Code::BadMessage.because(format_args!("an event is broken ({error})"));
    match connection.take(most as u64).read_until(b'\n', &mut line).await {
        Ok(_) if line.ends_with(b"\n") => {}
        Ok(len) if len == most => return Err(Refusal::too_large(most)),
        _ => return Ok(None),
    }
    let header: EventHeader = serde_json::from_slice(&line).map_err(broken)?;
    let lengths = [header.data_length, header.payload_length].map(Option::unwrap_or_default);
    if lengths.iter().any(|&length| length > most) {
        return Err(Refusal::too_large(most));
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
    Ok(Some(WyomingEvent { kind: header.kind, data: data.into(), payload: payload.into() }))
}
