//! What one viewer has had of a room, and what it needs next.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::room::{Room, RoomState};
use super::talk::TalkPosition;
use crate::server::messages::Notice;
use crate::server::refusal::json;

pub(super) struct Subscription {
    state: watch::Receiver<RoomState>,
    position: TalkPosition,
    /// These three follow the fields of the room's state.
    clearings: u64,
    presence_changes: u64,
    partial: Option<Utf8Bytes>,
    _room: Arc<Room>,
}

impl Subscription {
    /// Without a `position`, the viewer gets only what is said from now on.
    pub fn new(room: Arc<Room>, position: Option<TalkPosition>) -> Self {
        let state = room.state.subscribe();
        let now = state.borrow();
        let position = position.unwrap_or_else(|| now.talk.end());
        let (clearings, presence_changes) = (now.clearings, now.presence_changes);
        drop(now);
        Self { state, position, clearings, presence_changes, partial: None, _room: room }
    }

    /// Tells whether there is a speaker, as far as this viewer has been told.
    pub fn presence(&self) -> Utf8Bytes {
        json(&Notice::Speaker { present: self.presence_changes % 2 == 1 })
    }

    /// Returns the next message, if there is one. A speaker comes before their finals and leaves after them,
    /// and a partial comes only when the viewer has all else.
    pub fn next(&mut self) -> Option<Utf8Bytes> {
        let state = self.state.borrow_and_update();
        if std::mem::replace(&mut self.clearings, state.clearings) != state.clearings {
            return Some(json(&Notice::Cleared));
        }
        let has_come_or_gone = self.presence_changes < state.presence_changes;
        let has_come = has_come_or_gone && self.presence_changes.is_multiple_of(2);
        if !has_come && let Some(text) = state.talk.next(&mut self.position) {
            return Some(text);
        }
        if has_come_or_gone {
            drop(state);
            self.presence_changes += 1;
            return Some(self.presence());
        }
        let last = std::mem::replace(&mut self.partial, state.partial.clone());
        self.partial.clone().filter(|_| self.partial != last)
    }

    /// Waits until [`Self::next`] may have more.
    pub async fn changed(&mut self) {
        self.state.changed().await.expect("the subscription keeps the room");
    }
}
