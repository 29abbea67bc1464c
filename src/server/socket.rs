//! A websocket whose sending side never waits.

use std::error::Error;
use std::future::pending;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::WebSocketUpgrade;
use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, close_code};
use futures_util::stream::SplitStream;
use futures_util::{SinkExt, StreamExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_tungstenite::tungstenite;
use tokio_util::task::AbortOnDropHandle;

use super::access::KEY_PROTOCOLS;
use super::messages::Notice;
use super::refusal::{Code, Refusal, json};
use super::spool::Spool;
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
/// Nothing can be sent once a client's close frame has been read. So after a message that a client may send just before
/// it closes, nothing is read ahead for this long.
const TIME_FOR_LAST_RESULTS: Duration = Duration::from_secs(5);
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
    spool: Spool<MessageKind>,
    /// What has ended the connection, if that has been read ahead. It comes after the spool's messages.
    ending: Option<Result<(), Refusal>>,
    /// See [`Self::pausing_after`].
    last_commands: &'static [&'static str],
    reads_ahead_from: Instant,
}

#[derive(Clone, Copy)]
enum MessageKind {
    Binary,
    Text,
    Pong,
}

pub(super) enum SocketMessage {
    Binary(Bytes),
    Text(Utf8Bytes),
}

/// Gives an upgrade the server's limits, the subprotocols that carry a browser's key, and `more`.
pub(super) fn with_limits(
    config: &ServeConfig,
    upgrade: WebSocketUpgrade,
    more: &[&'static str],
) -> WebSocketUpgrade {
    let upgrade =
        upgrade.protocols([more, &KEY_PROTOCOLS].concat()).read_buffer_size(READ_BUFFER_BYTES);
    upgrade.max_message_size(config.max_message_bytes).max_frame_size(config.max_message_bytes)
}

impl Transport for Socket {
    type Message = SocketMessage;
    const HAS_PINGS: bool = true;

    async fn receive(&mut self) -> Result<Incoming<SocketMessage>, Refusal> {
        let unreadable =
            |error| Code::Internal.because(format_args!("audio is lost in TMPDIR ({error})"));
        let message = match self.spool.pop().map_err(unreadable)? {
            None if self.ending.is_some() => {
                self.ending.replace(Ok(())).transpose().map(|_| None)?
            }
            None => self.read().await?,
            spooled => spooled,
        };
        Ok(match message {
            Some((MessageKind::Binary, bytes)) => Incoming::Message(SocketMessage::Binary(bytes)),
            Some((MessageKind::Text, bytes)) => Incoming::Message(SocketMessage::Text(
                bytes.try_into().map_err(|error| Code::Internal.because(error))?,
            )),
            Some((MessageKind::Pong, bytes)) => Incoming::Pong(bytes),
            None => Incoming::Gone,
        })
    }

    async fn read_ahead(&mut self) {
        while self.ending.is_none() && !self.spool.is_full() {
            if self.reads_ahead_from > Instant::now() {
                sleep_until(self.reads_ahead_from).await;
            }
            match self.read().await {
                // The library's buffer holds more than the message, and would stay as long as that does.
                Ok(Some((kind, bytes))) => self.spool.push(kind, Bytes::copy_from_slice(&bytes)),
                Ok(None) => return self.ending = Some(Ok(())),
                Err(refusal) => self.ending = Some(Err(refusal)),
            }
        }
        pending().await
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
            spool: Spool::new(config.max_upload_bytes),
            ending: None,
            last_commands: &[],
            reads_ahead_from: Instant::now(),
        }
    }

    /// A client may close straight after a text with one of these `commands` or an empty message, and
    /// still expect its results.
    pub fn pausing_after(self, commands: &'static [&'static str]) -> Self {
        Self { last_commands: commands, ..self }
    }

    /// Whether the client has so much to read that a partial would be outdated.
    pub fn is_behind(&self) -> bool {
        QUEUED_MESSAGES - self.queue.capacity() >= QUEUED_WITH_PARTIALS
    }

    /// Fails if the queue is full.
    pub fn send(&self, text: Utf8Bytes) -> Result<(), Refusal> {
        self.enqueue(Message::Text(text))
    }

    /// Sends a message that the next one replaces, such as a partial. It is dropped if the client
    /// is behind.
    pub fn offer(&self, text: Utf8Bytes) {
        if !self.is_behind() {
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

    /// Returns the next message from the network, or `None` if the client has gone.
    async fn read(&mut self) -> Result<Option<(MessageKind, Bytes)>, Refusal> {
        loop {
            let (kind, is_last, bytes) = match self.incoming.next().await {
                Some(Ok(Message::Binary(bytes))) => {
                    (MessageKind::Binary, bytes.is_empty() && !self.last_commands.is_empty(), bytes)
                }
                Some(Ok(Message::Text(text))) => (
                    MessageKind::Text,
                    self.last_commands.iter().any(|it| text.contains(it)),
                    text.into(),
                ),
                Some(Ok(Message::Pong(bytes))) => (MessageKind::Pong, false, bytes),
                // The library answers a ping or a close frame during the next read.
                Some(Ok(Message::Ping(_) | Message::Close(_))) => continue,
                Some(Err(error)) => {
                    self.has_failed = true;
                    return match error.source().and_then(|cause| cause.downcast_ref()) {
                        Some(tungstenite::Error::Capacity(_)) => {
                            Err(Refusal::too_large(self.max_message_bytes))
                        }
                        _ => Ok(None),
                    };
                }
                None => return Ok(None),
            };
            if is_last {
                self.reads_ahead_from = Instant::now() + TIME_FOR_LAST_RESULTS;
            }
            return Ok(Some((kind, bytes)));
        }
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
