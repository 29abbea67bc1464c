//! All the rooms of a server, and how long each is kept.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::name::checked_name;
use super::room::Room;
use super::talk_file::TalkFile;
use crate::Result;
use crate::config::ServeConfig;
use crate::server::refusal::Refusal;
use crate::server::snapshots::SnapshotDir;

const FILE_PREFIX: &str = "sayso-room-";
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);
/// The rooms that nobody is in may together hold as much as this many full ones. Beyond that, those that
/// were used longest ago are dropped from memory.
const FULL_ROOMS_KEPT: usize = 16;
/// This is about what a room takes beside its messages.
const ROOM_BYTES: usize = 1024;

pub(in crate::server) struct Rooms {
    by_name: Mutex<HashMap<String, Arc<Room>>>,
    dir: Option<Arc<SnapshotDir>>,
    lifetime: Duration,
    max_bytes: usize,
}

impl Rooms {
    pub fn new(config: &ServeConfig) -> Result<Self> {
        let lifetime = Duration::from_millis(config.room_lifetime_ms);
        let open = |folder| SnapshotDir::open(folder, FILE_PREFIX, lifetime).map(Arc::new);
        let dir = config.snapshot_dir.as_deref().map(open).transpose()?;
        Ok(Self { by_name: Mutex::default(), dir, lifetime, max_bytes: config.max_room_bytes })
    }

    /// The room has not read its file yet, if it is new.
    pub fn enter(&self, name: &str) -> Result<Arc<Room>, Refusal> {
        let create = |name: &String| {
            let file = self.dir.as_ref().map(|dir| TalkFile::new(dir, name));
            Arc::new(Room::new(file, self.max_bytes))
        };
        Ok(self.lock().entry(checked_name(name)?).or_insert_with_key(create).clone())
    }

    pub async fn keep_maintaining(self: &Arc<Self>) -> Infallible {
        let upkeep = async {
            loop {
                tokio::time::sleep(UPKEEP_INTERVAL).await;
                let rooms = self.clone();
                tokio::task::spawn_blocking(move || rooms.maintain()).await.ok();
            }
        };
        let sweeping = async { Some(self.dir.as_ref()?.keep_sweeping().await) };
        tokio::select! {
            never = upkeep => never,
            Some(never) = sweeping => never,
        }
    }

    fn maintain(&self) {
        let (mut by_name, mut in_use, mut unused) = (self.lock(), Vec::new(), Vec::new());
        for (name, room) in by_name.iter() {
            let state = room.state.borrow();
            match Arc::strong_count(room) {
                1 => unused.push((Reverse(state.active_at), state.talk.bytes(), name.clone())),
                _ => in_use.push(room.clone()),
            }
        }
        unused.sort();
        let mut kept_bytes = 0;
        for (Reverse(active_at), bytes, name) in unused {
            let is_wanted = bytes > 0 && active_at.elapsed() <= self.lifetime;
            kept_bytes += if is_wanted { bytes + ROOM_BYTES } else { 0 };
            if !is_wanted || kept_bytes > FULL_ROOMS_KEPT * self.max_bytes {
                by_name.remove(&name);
            }
        }
        drop(by_name);
        in_use.iter().for_each(|room| room.maintain(self.lifetime));
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Arc<Room>>> {
        self.by_name.lock().expect("no holder panics")
    }
}
