//! What the connection loop needs of a connection.

use std::future::pending;
use std::time::Duration;

use axum::body::Bytes;

use super::refusal::Refusal;

/// Pings keep proxies and clients from closing a quiet connection, some of which wait only 30 s.
pub(super) const PING_INTERVAL: Duration = Duration::from_secs(20);

/// The receiving side of a connection. Each protocol sends in its own way, which must never wait.
pub(super) trait Transport {
    type Message;
    /// Whether it has pings that clients answer by themselves.
    const HAS_PINGS: bool;

    /// Waits for the next message. The loop may drop the future, and that must lose no message.
    async fn receive(&mut self) -> Result<Incoming<Self::Message>, Refusal>;

    /// Keeps messages for [`Self::receive`], so that the pings behind them are answered. It returns only
    /// when it finds that the client has gone. The loop may drop this future too.
    async fn read_ahead(&mut self) {
        pending().await
    }

    /// Does nothing unless it [has pings](Self::HAS_PINGS).
    fn ping(&self, payload: Bytes) -> Result<(), Refusal>;
}

pub(super) enum Incoming<M> {
    Message(M),
    Pong(Bytes),
    /// The client has closed the connection, or it has broken.
    Gone,
}
