//! A stream's or an upload's handle for publishing to a room.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::room::{Room, RoomState};
use super::talk::{RecordingId, TalkChange};
use crate::Segment;
use crate::server::refusal::{Code, Refusal};

pub(in crate::server) struct Speaker {
    room: Arc<Room>,
    id: u64,
    recording: RecordingId,
}

impl Speaker {
    pub fn new(room: Arc<Room>, recording: RecordingId) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { room, id: NEXT_ID.fetch_add(1, Ordering::Relaxed), recording }
    }

    /// Fails if somebody else is speaking. An earlier stream of the same recording gives way, since its client
    /// has left it.
    pub fn check_room(&self) -> Result<(), Refusal> {
        self.check(&self.room.state.borrow())
    }

    pub fn attach(&self) -> Result<(), Refusal> {
        let mut checked = Ok(());
        self.room.state.send_if_modified(|state| {
            checked = self.check(state);
            if checked.is_ok() {
                (state.speaker, state.is_attached) =
                    (Some((self.id, self.recording.clone())), true);
            }
            state.update_presence()
        });
        checked
    }

    pub fn detach(&self) {
        self.room.state.send_if_modified(|state| {
            state.is_attached &= !self.is_speaker_of(state);
            state.update_presence()
        });
    }

    /// Returns the room's finals of this recording after the `time`, in order.
    pub fn finals_after(&self, time: f64) -> Vec<Utf8Bytes> {
        self.room.refresh();
        let state = self.room.state.borrow();
        let finals = state.talk.finals_after(&self.recording, time);
        let mut finals = Vec::from_iter(finals.map(|(_, text)| text.clone()));
        finals.reverse();
        finals
    }

    pub fn publish_partial(&self, text: &Utf8Bytes) {
        self.room.state.send_if_modified(|state| {
            self.is_speaker_of(state).then(|| state.partial = Some(text.clone())).is_some()
        });
    }

    /// Returns the numbered message, unless the room has another speaker, or has that stretch of the recording
    /// from another stream already.
    pub fn publish_final(&self, segment: &Segment) -> Option<Utf8Bytes> {
        self.room.change(&self.recording, |state| {
            let last = state.talk.finals_after(&self.recording, f64::MIN).next();
            let is_repeated =
                last.is_some_and(|(end, _)| segment.start.midpoint(segment.end) < end);
            (self.is_speaker_of(state) && !is_repeated).then(|| TalkChange::Final(segment.clone()))
        })
    }

    fn check(&self, state: &RoomState) -> Result<(), Refusal> {
        let is_other = |(_, recording): &(_, _)| *recording != self.recording;
        if state.is_attached && state.speaker.as_ref().is_some_and(is_other) {
            return Err(Code::RoomTaken.because("the room has a speaker already; choose another"));
        }
        Ok(())
    }

    fn is_speaker_of(&self, state: &RoomState) -> bool {
        state.speaker.as_ref().is_some_and(|(id, _)| *id == self.id)
    }
}

impl Drop for Speaker {
    fn drop(&mut self) {
        self.detach();
    }
}
