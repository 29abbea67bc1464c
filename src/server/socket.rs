//! A websocket whose sending side never waits, and whose receiving side can read ahead.
//!
//! The library refuses to send once it has read a close frame. But a client may close straight after its
//! last message, and still expect its results. So each direction has an instance of its own, and pings and
//! close frames are answered here.

use std::future::pending;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::ws::close_code;
use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use sync_wrapper::SyncWrapper;
use tokio::io::{self, Join, ReadHalf, Sink};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tokio_tungstenite::tungstenite::{self, Message, Utf8Bytes};
use tokio_util::task::AbortOnDropHandle;

use super::messages::Notice;
use super::refusal::{Code, Refusal, json};
use super::spool::Spool;
use super::transport::{Incoming, Transport};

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
/// A browser's script sees no pings, so it needs these to tell a quiet server from a lost one.
pub(super) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
const LINGER: Duration = Duration::from_secs(1);
/// The default buffer of 128 KB is too costly, since every connection has one and every read clears
/// it.
const READ_BUFFER_BYTES: usize = 8 << 10;

pub(super) struct Socket {
    incoming: SyncWrapper<WebSocketStream<Join<ReadHalf<TokioIo<Upgraded>>, Sink>>>,
    /// The writer closes it after a close frame or an error.
    queue: mpsc::Sender<Message>,
    _writer: AbortOnDropHandle<()>,
    heartbeats: Option<AbortOnDropHandle<()>>,
    max_message_bytes: usize,
    spool: Spool<MessageKind>,
    /// It comes after the spool's messages.
    ending: Option<SocketEnding>,
    /// Whether reading ahead has found the connection's end.
    is_gone: bool,
}

enum SocketEnding {
    Closed(Option<CloseFrame>),
    Broken,
    TooLarge,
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

impl Transport for Socket {
    type Message = SocketMessage;
    const HAS_PINGS: bool = true;

    async fn receive(&mut self) -> Result<Incoming<SocketMessage>, Refusal> {
        let unreadable =
            |error| Code::Internal.because(format_args!("audio is lost in TMPDIR ({error})"));
        let message = match self.spool.pop().map_err(unreadable)? {
            None => self.read().await,
            spooled => spooled,
        };
        Ok(match message {
            Some((MessageKind::Binary, bytes)) => Incoming::Message(SocketMessage::Binary(bytes)),
            Some((MessageKind::Text, bytes)) => Incoming::Message(SocketMessage::Text(
                bytes.try_into().map_err(|error| Code::Internal.because(error))?,
            )),
            Some((MessageKind::Pong, bytes)) => Incoming::Pong(bytes),
            None => match &self.ending {
                Some(SocketEnding::TooLarge) => {
                    return Err(Refusal::too_large(self.max_message_bytes));
                }
                Some(SocketEnding::Closed(frame)) => {
                    self.queue.try_send(Message::Close(frame.clone())).ok();
                    timeout(LINGER, self.queue.closed()).await.ok();
                    Incoming::Gone
                }
                Some(SocketEnding::Broken) | None => Incoming::Gone,
            },
        })
    }

    async fn read_ahead(&mut self) {
        while !self.spool.is_full()
            && let Some((kind, bytes)) = self.read().await
        {
            // The library's buffer holds more than the message, and would stay as long as that does.
            self.spool.push(kind, Bytes::copy_from_slice(&bytes));
        }
        match self.ending {
            Some(SocketEnding::Broken) if !self.is_gone => {}
            // Such a client waits for an answer, until it gives up and drops the connection.
            Some(SocketEnding::Closed(_)) if !self.is_gone => {
                io::copy(self.incoming.get_mut().get_mut(), &mut io::sink()).await.ok();
            }
            _ => pending().await,
        }
        self.is_gone = true;
    }

    fn ping(&self, payload: Bytes) -> Result<(), Refusal> {
        self.enqueue(Message::Ping(payload))
    }
}

impl Socket {
    /// Up to `max_waiting_bytes` of messages may be read ahead.
    pub async fn new(
        connection: TokioIo<Upgraded>,
        max_message_bytes: usize,
        max_waiting_bytes: u64,
    ) -> Self {
        let ((reading, writing), (queue, mut queued)) =
            (io::split(connection), mpsc::channel(QUEUED_MESSAGES));
        let config = WebSocketConfig::default()
            .max_message_size(Some(max_message_bytes))
            .max_frame_size(Some(max_message_bytes));
        let incoming = io::join(reading, io::sink());
        let incoming = WebSocketStream::from_raw_socket(
            incoming,
            Role::Server,
            Some(config.read_buffer_size(READ_BUFFER_BYTES)),
        );
        let writer = tokio::spawn(async move {
            let (outgoing, config) =
                (io::join(io::empty(), writing), Some(config.read_buffer_size(0)));
            let mut outgoing =
                WebSocketStream::from_raw_socket(outgoing, Role::Server, config).await;
            while let Some(message) = queued.recv().await {
                let is_last = matches!(message, Message::Close(_));
                if outgoing.send(message).await.is_err() || is_last {
                    break;
                }
            }
        });
        Self {
            _writer: AbortOnDropHandle::new(writer),
            heartbeats: None,
            incoming: SyncWrapper::new(incoming.await),
            queue,
            max_message_bytes,
            spool: Spool::new(max_waiting_bytes),
            ending: None,
            is_gone: false,
        }
    }

    /// Whether the client has so much to read that a partial would be outdated.
    pub fn is_behind(&self) -> bool {
        QUEUED_MESSAGES - self.queue.capacity() >= QUEUED_WITH_PARTIALS
    }

    /// Waits until all that is queued has been given to the network. It never returns if the connection breaks.
    pub fn drained(&self) -> impl Future<Output = ()> + use<> {
        let queue = self.queue.clone();
        async move {
            if queue.reserve_many(QUEUED_MESSAGES).await.is_err() {
                pending().await
            }
        }
    }

    /// Sends them until the socket is closed, except while other messages are waiting.
    pub fn send_heartbeats(&mut self) {
        let queue = self.queue.clone();
        self.heartbeats = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                sleep(HEARTBEAT_INTERVAL).await;
                if queue.capacity() == QUEUED_MESSAGES {
                    queue.try_send(Message::Text(json(&Notice::Heartbeat))).ok();
                }
            }
        })));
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
        self.heartbeats = None;
        let reason = reason.char_indices().take_while(|&(at, _)| at < LONGEST_REASON);
        let reason = reason.map(|(_, character)| character).collect::<String>().into();
        let close = Message::Close(Some(CloseFrame { code: code.into(), reason }));
        for message in last.map(Message::Text).into_iter().chain([close]) {
            self.queue.try_send(message).ok();
        }
        if let Some(SocketEnding::Broken | SocketEnding::TooLarge) = self.ending {
            // Closing a connection with unread data resets it, which can lose what was just sent.
            sleep(LINGER).await;
            return false;
        }
        let finish = async {
            while self.read().await.is_some() {}
            self.queue.closed().await;
            matches!(self.ending, Some(SocketEnding::Closed(_)))
        };
        timeout(CLOSING_TIME, finish).await.unwrap_or(false)
    }

    /// Returns the next message from the network, or `None` once there is an ending.
    async fn read(&mut self) -> Option<(MessageKind, Bytes)> {
        while self.ending.is_none() {
            match self.incoming.get_mut().next().await {
                Some(Ok(Message::Binary(bytes))) => return Some((MessageKind::Binary, bytes)),
                Some(Ok(Message::Text(text))) => return Some((MessageKind::Text, text.into())),
                Some(Ok(Message::Pong(bytes))) => return Some((MessageKind::Pong, bytes)),
                // A client that is so far behind with reading would not see the answer either.
                Some(Ok(Message::Ping(_))) if self.queue.capacity() < QUEUED_MESSAGES / 2 => {}
                Some(Ok(Message::Ping(bytes))) => _ = self.enqueue(Message::Pong(bytes)),
                Some(Ok(Message::Close(frame))) => self.ending = Some(SocketEnding::Closed(frame)),
                Some(Err(tungstenite::Error::Capacity(_))) => {
                    self.ending = Some(SocketEnding::TooLarge)
                }
                Some(Ok(Message::Frame(_)) | Err(_)) | None => {
                    self.ending = Some(SocketEnding::Broken)
                }
            }
        }
        None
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
