//! What the connection loop needs of a connection.

use axum::body::Bytes;

use super::refusal::Refusal;

/// The receiving side of a connection. Each protocol sends in its own way, which must never wait.
pub(super) trait Transport {
    type Message;
    /// Whether it has pings that clients answer by themselves.
    const HAS_PINGS: bool;

    /// Waits for the next message. The loop may drop the future, and that must lose no message.
    async fn receive(&mut self) -> Result<Incoming<Self::Message>, Refusal>;

    /// Does nothing unless it [has pings](Self::HAS_PINGS).
    fn ping(&self, payload: Bytes) -> Result<(), Refusal>;
}

pub(super) enum Incoming<M> {
    Message(M),
    Pong(Bytes),
    /// The client has closed the connection, or it has broken.
    Gone,
}
