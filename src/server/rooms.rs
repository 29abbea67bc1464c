//! Named rooms, in which viewers follow one speaker.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Duration;

use axum::extract::ws::Utf8Bytes;
use tokio::sync::broadcast::{self, error::RecvError};
use tokio::time::{Instant, interval_at};

use super::Server;
use super::protocol::{Code, Notice, Refusal, json};
use super::socket::{Incoming, Socket};

const LONGEST_NAME: usize = 64;
/// What a viewer is sent on arriving.
const RECENT_FINALS: usize = 20;
/// A viewer's task only moves these to its own queue, so it is never far behind.
const QUEUED_EVENTS: usize = 256;
/// Keeps proxies from closing a quiet connection, and shows when a viewer has gone.
const PING_INTERVAL: Duration = Duration::from_secs(20);

/// A room exists while it has a speaker or a viewer.
#[derive(Default)]
pub(super) struct Rooms(Mutex<HashMap<String, Weak<Room>>>);

struct Room(Mutex<State>);

struct State {
    /// With whether each is a partial.
    events: broadcast::Sender<(Utf8Bytes, bool)>,
    recent: VecDeque<Utf8Bytes>,
    partial: Option<Utf8Bytes>,
    /// The id of a stream. Another may take its place while it is not `present`.
    speaker: Option<u64>,
    present: bool,
}

/// A stream's part in a room.
pub(super) struct Speaker {
    room: Arc<Room>,
    id: u64,
}

impl Rooms {
    pub fn speak(&self, name: &str, id: u64) -> Result<Speaker, Refusal> {
        Ok(Speaker { room: self.enter(name)?, id })
    }

    fn enter(&self, name: &str) -> Result<Arc<Room>, Refusal> {
        let is_allowed = |sign: char| sign.is_alphanumeric() || "-_ ".contains(sign);
        if !(1..=LONGEST_NAME).contains(&name.trim().chars().count())
            || !name.chars().all(is_allowed)
        {
            return Err(Code::BadRequest.because(format_args!(
                "a room's name is 1 to {LONGEST_NAME} letters, digits, spaces, - or _"
            )));
        }
        let mut rooms = self.0.lock().expect("no holder panics");
        if rooms.len() == rooms.capacity() {
            rooms.retain(|_, room| room.strong_count() > 0);
        }
        let entry = rooms.entry(name.trim().to_lowercase()).or_default();
        let room = entry.upgrade().unwrap_or_else(Room::new);
        *entry = Arc::downgrade(&room);
        Ok(room)
    }
}

impl Room {
    fn new() -> Arc<Self> {
        let (events, recent) = (broadcast::Sender::new(QUEUED_EVENTS), VecDeque::new());
        Arc::new(Self(Mutex::new(State {
            events,
            recent,
            partial: None,
            speaker: None,
            present: false,
        })))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no holder panics")
    }
}

impl State {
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

    fn own_room(&self) -> Option<MutexGuard<'_, State>> {
        Some(self.room.lock()).filter(|state| state.speaker == Some(self.id))
    }
}

impl Drop for Speaker {
    fn drop(&mut self) {
        self.detach();
    }
}

/// One connection of `/v1/rooms/NAME`.
pub(super) async fn serve(server: Arc<Server>, mut socket: Socket, name: String) {
    if let Err(refusal) = view(&server, &mut socket, &name).await {
        server.refuse(socket, refusal).await;
    }
}

async fn view(server: &Server, socket: &mut Socket, name: &str) -> Result<(), Refusal> {
    let (_slot, room) = (server.admission.viewers.take()?, server.rooms.enter(name)?);
    let mut events = {
        let state = room.lock();
        let greeting = [Notice::ReadyToView, Notice::Speaker { present: state.present }];
        let caught_up = state.recent.iter().chain(&state.partial).cloned();
        greeting.iter().map(json).chain(caught_up).try_for_each(|text| socket.send(text))?;
        state.events.subscribe()
    };
    let mut pings = interval_at(Instant::now() + PING_INTERVAL, PING_INTERVAL);
    loop {
        tokio::select! {
            biased;
            event = events.recv() => match event {
                Ok((text, true)) => socket.offer(text),
                Ok((text, false)) => socket.send(text)?,
                Err(RecvError::Lagged(_) | RecvError::Closed) => {
                    return Err(Code::Overloaded.because("captions were missed; connect again"));
                }
            },
            () = server.viewers.stopping.cancelled() => return Err(Refusal::shutting_down()),
            _ = pings.tick() => socket.ping(Default::default())?,
            message = socket.receive() => match message {
                Incoming::Gone => return Ok(()),
                Incoming::Pong(_) => {}
                _ => return Err(Code::BadMessage.because("a viewer sends nothing; speak at /v1/stream")),
            },
        }
    }
}
