//! One room: its talk, who speaks in it, and keeping that in step with its file.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio_tungstenite::tungstenite::Utf8Bytes;
use tracing::warn;

use super::talk::{RecordingId, Talk, TalkChange, TalkMessage};
use super::talk_file::{FileNews, LockedTalk, TalkFile};
use crate::server::refusal::{Code, Refusal, json};

/// A replica that has the speaker touches the file every second. After this long without that, it has none.
const HEARD_ELSEWHERE: Duration = Duration::from_secs(4);

pub(in crate::server) struct Room {
    /// Each viewer has a receiver.
    pub(super) state: watch::Sender<RoomState>,
    /// Whoever changes the talk holds this, also where there is no file. A viewer needs it only on arrival.
    file: Mutex<Option<TalkFile>>,
    is_failing: AtomicBool,
    max_bytes: usize,
}

pub(super) struct RoomState {
    pub talk: Talk,
    /// How often the talk has been deleted or has expired.
    pub clearings: u64,
    pub partial: Option<Utf8Bytes>,
    /// The last speaker on this replica. Another may take its place unless it `is_attached`.
    pub speaker: Option<(u64, RecordingId)>,
    pub is_attached: bool,
    /// How often a speaker has come or gone. It is odd while there is one, on any replica.
    pub presence_changes: u64,
    heard_elsewhere_at: Option<Instant>,
    /// When it last had a speaker or a change.
    pub active_at: Instant,
}

impl Room {
    pub(super) fn new(file: Option<TalkFile>, max_bytes: usize) -> Self {
        let state = RoomState {
            talk: Talk::new(max_bytes),
            clearings: 0,
            partial: None,
            speaker: None,
            is_attached: false,
            presence_changes: 0,
            heard_elsewhere_at: None,
            active_at: Instant::now(),
        };
        let (state, is_failing) = (watch::Sender::new(state), AtomicBool::new(false));
        Self { state, file: Mutex::new(file), is_failing, max_bytes }
    }

    pub fn has_speaker(&self) -> bool {
        self.state.borrow().presence_changes % 2 == 1
    }

    /// Counts only those on this replica.
    pub fn viewers(&self) -> usize {
        self.state.receiver_count()
    }

    /// Reads what other replicas have added to the talk.
    pub fn refresh(&self) {
        self.with_file(false, |_| ());
    }

    /// Adds the change that `make` returns, if any, and returns its message. A file that cannot be written
    /// is logged, and the talk goes on in memory.
    pub(super) fn change(
        &self,
        recording: &RecordingId,
        make: impl FnOnce(&RoomState) -> Option<TalkChange>,
    ) -> Option<Utf8Bytes> {
        let has_had_speaker = self.state.borrow().speaker.is_some();
        self.with_file(has_had_speaker, |mut file| {
            let state = self.state.borrow();
            let message = state.talk.numbered(recording, make(&state)?);
            drop(state);
            let text = json(&message);
            // No viewer gets a number that a restart could give to another message.
            file.iter_mut().for_each(|file| self.report(file.append(&text)));
            self.state.send_modify(|state| {
                state.partial.take_if(|_| matches!(message.change, TalkChange::Final(_)));
                state.talk.add(message, text.clone());
                state.active_at = Instant::now();
            });
            if let Some(file) = file.filter(|file| file.length() > 2 * self.max_bytes as u64) {
                let texts = self.state.borrow().talk.texts();
                self.report(file.replace(&texts));
            }
            Some(text)
        })
    }

    pub(super) fn delete_talk(&self) -> Result<(), Refusal> {
        self.with_file(false, |file| {
            file.map_or(Ok(()), LockedTalk::remove).map_err(|error| {
                Code::Internal.because(format_args!("the room's file cannot be removed ({error})"))
            })?;
            self.state.send_modify(|state| state.clear(self.max_bytes));
            Ok(())
        })
    }

    /// Is called every second while the room is in use. It forgets a talk that has had its `lifetime`.
    pub(super) fn maintain(&self, lifetime: Duration) {
        self.with_file(false, |file| {
            let is_attached = self.state.borrow().is_attached;
            if is_attached && let Some(mut file) = file {
                self.report(file.touch());
            }
            self.state.send_if_modified(|state| {
                if is_attached {
                    state.active_at = Instant::now();
                }
                let has_expired = state.active_at.elapsed() > lifetime && state.talk.bytes() > 0;
                if has_expired {
                    state.clear(self.max_bytes);
                }
                state.update_presence() || has_expired
            });
        });
    }

    /// Brings the talk up to date with its file, and does the `work` under the file's lock.
    fn with_file<T>(&self, creates: bool, work: impl FnOnce(Option<LockedTalk>) -> T) -> T {
        if let Ok(file) = self.file.try_lock()
            && file.is_none()
        {
            return work(None);
        }
        tokio::task::block_in_place(|| {
            let mut file = self.file.lock().expect("no holder panics");
            let locked = file.as_mut().map(|file| file.lock(creates)).transpose();
            let locked = locked.unwrap_or_else(|error| {
                self.report(Err(error));
                None
            });
            work(locked.map(|(file, news)| {
                self.take_in(news);
                file
            }))
        })
    }

    fn take_in(&self, FileNews { is_gone, is_in_use, lines }: FileNews) {
        let parse = |line: String| Some((serde_json::from_str::<TalkMessage>(&line).ok()?, line));
        let messages = Vec::from_iter(lines.into_iter().filter_map(parse));
        self.state.send_if_modified(|state| {
            let is_changed = is_gone || !messages.is_empty();
            if is_gone {
                state.clear(self.max_bytes);
            }
            for (message, line) in messages {
                if !state.talk.owns(&message) {
                    state.clear(self.max_bytes);
                }
                state.talk.add(message, line.into());
                state.active_at = Instant::now();
            }
            if is_in_use {
                (state.heard_elsewhere_at, state.active_at) =
                    (Some(Instant::now()), Instant::now());
            }
            state.update_presence() || is_changed
        });
    }

    /// Logs only the first of a run of failures.
    fn report(&self, result: io::Result<()>) {
        if !self.is_failing.swap(result.is_err(), Ordering::Relaxed)
            && let Err(error) = result
        {
            warn!("a room's talk is only in memory ({error}); check serve.snapshot_dir");
        }
    }
}

impl RoomState {
    /// Returns whether a speaker has come or gone.
    pub fn update_presence(&mut self) -> bool {
        self.heard_elsewhere_at
            .take_if(|time| self.is_attached || time.elapsed() > HEARD_ELSEWHERE);
        let is_present = self.is_attached || self.heard_elsewhere_at.is_some();
        let has_changed = is_present != (self.presence_changes % 2 == 1);
        if has_changed {
            self.presence_changes += 1;
            (self.partial, self.active_at) = (None, Instant::now());
        }
        has_changed
    }

    fn clear(&mut self, max_bytes: usize) {
        self.clearings += u64::from(self.talk.bytes() > 0);
        self.talk = Talk::new(max_bytes);
    }
}
