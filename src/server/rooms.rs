//! Named rooms, in which viewers follow one speaker.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use tokio::sync::broadcast;
use tokio_tungstenite::tungstenite::Utf8Bytes;

use super::messages::Notice;
use super::refusal::{Code, Refusal, json};

const LONGEST_NAME: usize = 64;
/// How many of the latest finals a new viewer is sent.
const RECENT_FINALS: usize = 20;
/// A viewer's task only moves these to its own queue, so it is never far behind.
const QUEUED_EVENTS: usize = 256;

/// A room exists while it has a speaker or a viewer.
#[derive(Default)]
pub(super) struct Rooms(Mutex<HashMap<String, Weak<Room>>>);

struct Room(Mutex<RoomState>);

struct RoomState {
    /// Each message comes with whether it is a partial.
    events: broadcast::Sender<(Utf8Bytes, bool)>,
    recent: VecDeque<Utf8Bytes>,
    partial: Option<Utf8Bytes>,
    /// The id of the speaker's stream. Another stream may take its place while it is not `present`.
    speaker: Option<u64>,
    present: bool,
}

/// A stream's handle for publishing to a room.
pub(super) struct Speaker {
    room: Arc<Room>,
    id: u64,
}

/// A viewer's handle for following a room.
pub(super) struct Subscription {
    /// The messages that bring a new viewer up to date.
    pub greeting: Vec<Utf8Bytes>,
    /// All later messages, each with whether it is a partial.
    pub events: broadcast::Receiver<(Utf8Bytes, bool)>,
    _room: Arc<Room>,
}

impl Rooms {
    pub fn subscribe(&self, name: &str) -> Result<Subscription, Refusal> {
        let room = self.enter(name)?;
        let state = room.lock();
        let notices = [Notice::ReadyToView, Notice::Speaker { present: state.present }];
        let recent = state.recent.iter().chain(&state.partial).cloned();
        let greeting = notices.iter().map(json).chain(recent).collect();
        Ok(Subscription { greeting, events: state.events.subscribe(), _room: room.clone() })
    }

    pub fn join_as_speaker(&self, name: &str, id: u64) -> Result<Speaker, Refusal> {
        Ok(Speaker { room: self.enter(name)?, id })
    }

    fn enter(&self, name: &str) -> Result<Arc<Room>, Refusal> {
        let name = checked_name(name)?;
        let mut rooms = self.0.lock().expect("no holder panics");
        if rooms.len() == rooms.capacity() {
            rooms.retain(|_, room| room.strong_count() > 0);
        }
        let entry = rooms.entry(name).or_default();
        let room = entry.upgrade().unwrap_or_else(Room::new);
        *entry = Arc::downgrade(&room);
        Ok(room)
    }
}

/// Returns the one form that all spellings of a name share.
pub(super) fn checked_name(name: &str) -> Result<String, Refusal> {
    let is_allowed = |character: char| character.is_alphanumeric() || "-_ ".contains(character);
    if !(1..=LONGEST_NAME).contains(&name.trim().chars().count()) || !name.chars().all(is_allowed) {
        return Err(Code::BadRequest.because(format_args!(
            "a room's name is 1 to {LONGEST_NAME} letters, digits, spaces, - or _"
        )));
    }
    Ok(name.trim().to_lowercase())
}

impl Room {
    fn new() -> Arc<Self> {
        let (events, recent) = (broadcast::Sender::new(QUEUED_EVENTS), VecDeque::new());
        Arc::new(Self(Mutex::new(RoomState {
            events,
            recent,
            partial: None,
            speaker: None,
            present: false,
        })))
    }

    fn lock(&self) -> MutexGuard<'_, RoomState> {
        self.0.lock().expect("no holder panics")
    }
}

impl RoomState {
    fn set_present(&mut self, present: bool) {
        if std::mem::replace(&mut self.present, present) != present {
            self.partial = None;
            self.events.send((json(&Notice::Speaker { present }), false)).ok();
        }
    }
}

impl Speaker {
    pub fn attach(&self) -> Result<(), Refusal> {
        let mut state = self.room.lock();
        if state.present && state.speaker != Some(self.id) {
            return Err(Code::RoomTaken.because("the room has a speaker already; choose another"));
        }
        state.speaker = Some(self.id);
        state.set_present(true);
        Ok(())
    }

    pub fn detach(&self) {
        if let Some(mut state) = self.own_room() {
            state.set_present(false);
        }
    }

    pub fn publish(&self, text: &Utf8Bytes, is_final: bool) {
        let Some(mut state) = self.own_room() else { return };
        state.partial = (!is_final).then(|| text.clone());
        if is_final {
            if state.recent.len() == RECENT_FINALS {
                state.recent.pop_front();
            }
            state.recent.push_back(text.clone());
        }
        state.events.send((text.clone(), !is_final)).ok();
    }

    fn own_room(&self) -> Option<MutexGuard<'_, RoomState>> {
        Some(self.room.lock()).filter(|state| state.speaker == Some(self.id))
    }
}

impl Drop for Speaker {
    fn drop(&mut self) {
        self.detach();
    }
}
