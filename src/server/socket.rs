//! A websocket whose sending side never waits.

use std::error::Error;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::WebSocketUpgrade;
use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, close_code};
use futures_util::stream::SplitStream;
use futures_util::{SinkExt, StreamExt};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::tungstenite;
use tokio_util::task::AbortOnDropHandle;

use super::access::KEY_PROTOCOL;
use super::messages::Notice;
use super::refusal::{Code, Refusal, json};
use super::transport::{Incoming, Transport};
use crate::config::ServeConfig;

/// The messages that may wait to be sent, beyond what the network holds. That is about an hour of
/// finals, which allows for a client that sends a whole recording before it reads.
const QUEUED_MESSAGES: usize = 1024;
/// The places in the queue that are reserved for the last message and the close frame.
const KEPT_FOR_CLOSING: usize = 2;
/// With more than this queued, a partial would be outdated before it was read.
const QUEUED_WITH_PARTIALS: usize = 16;
/// How long the client has to read the remaining messages and answer the close frame.
const CLOSING_TIME: Duration = Duration::from_secs(10);
/// A close frame has room for 123 bytes, and a character takes up to four.
const LONGEST_REASON: usize = 120;
const LINGER: Duration = Duration::from_secs(1);
/// The default buffer of 128 KB is too costly, since every connection has one and every read clears
/// it.
const READ_BUFFER_BYTES: usize = 8 << 10;

pub(super) struct Socket {
    incoming: SplitStream<WebSocket>,
    queue: mpsc::Sender<Message>,
    writer: AbortOnDropHandle<()>,
    has_failed: bool,
    max_message_bytes: usize,
}

pub(super) enum SocketMessage {
    Binary(Bytes),
    Text(Utf8Bytes),
}

/// Gives an upgrade the server's limits, and the subprotocol that carries a browser's key.
pub(super) fn with_limits(config: &ServeConfig, upgrade: WebSocketUpgrade) -> WebSocketUpgrade {
    let upgrade = upgrade.protocols([KEY_PROTOCOL]).read_buffer_size(READ_BUFFER_BYTES);
    upgrade.max_message_size(config.max_message_bytes).max_frame_size(config.max_message_bytes)
}

impl Transport for Socket {
    type Message = SocketMessage;
    const HAS_PINGS: bool = true;

    async fn receive(&mut self) -> Result<Incoming<SocketMessage>, Refusal> {
        loop {
            return Ok(match self.incoming.next().await {
                Some(Ok(Message::Binary(bytes))) => Incoming::Message(SocketMessage::Binary(bytes)),
                Some(Ok(Message::Text(text))) => Incoming::Message(SocketMessage::Text(text)),
                Some(Ok(Message::Pong(bytes))) => Incoming::Pong(bytes),
                // The library answers a ping or a close frame during the next read.
                Some(Ok(Message::Ping(_) | Message::Close(_))) => continue,
                Some(Err(error)) => {
                    self.has_failed = true;
                    match error.source().and_then(|cause| cause.downcast_ref()) {
                        Some(tungstenite::Error::Capacity(_)) => {
                            return Err(Refusal::too_large(self.max_message_bytes));
                        }
                        _ => Incoming::Gone,
                    }
                }
                None => Incoming::Gone,
            });
        }
    }

    fn ping(&self, payload: Bytes) -> Result<(), Refusal> {
        self.enqueue(Message::Ping(payload))
    }
}

impl Socket {
    pub fn new(socket: WebSocket, config: &ServeConfig) -> Self {
        let ((mut sink, incoming), (queue, mut queued)) =
            (socket.split(), mpsc::channel(QUEUED_MESSAGES));
        let writer = tokio::spawn(async move {
            while let Some(message) = queued.recv().await
                && sink.send(message).await.is_ok()
            {}
        });
        Self {
            incoming,
            queue,
            writer: AbortOnDropHandle::new(writer),
            has_failed: false,
            max_message_bytes: config.max_message_bytes,
        }
    }

    /// Fails if the queue is full.
    pub fn send(&self, text: Utf8Bytes) -> Result<(), Refusal> {
        self.enqueue(Message::Text(text))
    }

    /// Sends a message that the next one replaces, such as a partial. It is dropped if the client
    /// is behind.
    pub fn offer(&self, text: Utf8Bytes) {
        if QUEUED_MESSAGES - self.queue.capacity() < QUEUED_WITH_PARTIALS {
            self.send(text).ok();
        }
    }

    /// Sends `done` or the refusal, and closes. Returns whether the client has had it all.
    pub async fn close(self, ending: Result<(), Refusal>) -> bool {
        let (last, code) = match ending {
            Ok(()) => (json(&Notice::Done), close_code::NORMAL),
            Err(refusal) => (json(&refusal), refusal.code.close_code()),
        };
        self.close_with(Some(last), code, "").await
    }

    /// Sends any `last` message, and closes. Returns whether the client answered the close. A long
    /// `reason` is truncated.
    pub async fn close_with(mut self, last: Option<Utf8Bytes>, code: u16, reason: &str) -> bool {
        let reason = reason.char_indices().take_while(|&(at, _)| at < LONGEST_REASON);
        let reason = reason.map(|(_, character)| character).collect::<String>().into();
        let close = Message::Close(Some(CloseFrame { code, reason }));
        for message in last.map(Message::Text).into_iter().chain([close]) {
            self.queue.try_send(message).ok();
        }
        if self.has_failed {
            // Closing a connection with unread data resets it, which can lose what was just sent.
            sleep(LINGER).await;
            return false;
        }
        // Nothing more can be sent once the client's own close frame has been read, so the writer
        // goes first.
        drop(self.queue);
        timeout(LINGER, &mut self.writer).await.ok();
        let mut is_answered = false;
        // If the client closed first, the library sends the answer during this read.
        let read_to_end = async {
            while let Some(Ok(message)) = self.incoming.next().await {
                is_answered |= matches!(message, Message::Close(_));
            }
        };
        timeout(CLOSING_TIME, read_to_end).await.ok();
        is_answered
    }

    fn enqueue(&self, message: Message) -> Result<(), Refusal> {
        if self.queue.capacity() <= KEPT_FOR_CLOSING {
            return Err(
                Code::SlowReader.because("too many messages are unread; read while you send")
            );
        }
        // If the connection has gone, the receiving side finds out.
        self.queue.try_send(message).ok();
        Ok(())
    }
}
