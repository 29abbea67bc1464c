//! What a channel sends to the actors, and what comes back.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

use ciborium::Value;
use crossbeam_channel::{Receiver, Sender, unbounded};
use futures_util::task::AtomicWaker;
use serde::Serialize;

use crate::acoustic::Fill;
use crate::features::Window;
use crate::search::{Outcome, PhraseTrie, Space};
use crate::support::units::ChannelId;

/// Consecutive windows of one channel. The jobs of a channel that meet in a batch become one lane.
pub(crate) struct Job {
    pub(super) link: Arc<ChannelLink>,
    pub(super) windows: Vec<Window>,
    /// For each window, the phrases to search it with.
    pub(super) phrases: Vec<Option<Arc<PhraseTrie>>>,
    /// Whether the stages free the channel's state afterwards.
    pub(super) closes: bool,
    pub(super) transfer: Option<Transfer>,
    /// Whether it waits for spare time.
    pub(super) is_spare: bool,
}

#[derive(Clone)]
pub(crate) struct ChannelOptions {
    pub space: Arc<Space>,
    /// The committed frames that attention looks back on.
    pub left_frames: usize,
    pub wants_partials: bool,
    /// Whether each outcome comes with the shortlists of its committed frames.
    pub wants_shortlists: bool,
    /// Whether each outcome comes with voice vectors.
    pub wants_voices: bool,
}

/// What the actors know of a channel throughout its life, and their way back to it.
pub(super) struct ChannelLink {
    pub id: ChannelId,
    pub space: Arc<Space>,
    /// The committed frames that its attention looks back on.
    pub left_frames: usize,
    /// Whether a window's provisional frames are searched, to give a partial.
    pub wants_partials: bool,
    pub wants_shortlists: bool,
    pub wants_voices: bool,
    /// It holds at most one reply for each window in flight, so a stream that is not read holds up
    /// no other.
    pub replies: Sender<Reply>,
    pub waker: AtomicWaker,
    /// Set when the channel is dropped, so that its queued windows are not encoded.
    pub is_abandoned: AtomicBool,
    /// Its count in the [queue for spare time](super::fair_queue), which only the batcher uses.
    pub spare_frames: AtomicU64,
}

pub(super) enum Reply {
    /// With the time at which it was ready.
    Searched(Outcome, Instant),
    Saved(ChannelState),
}

/// Moves a channel's state into the stages before its windows, or out of them before it closes.
pub(super) enum Transfer {
    In(Fill, ChannelState),
    Out(Fill),
}

/// All that the stages hold for one channel. Only the stage that saved a part knows its type.
pub(crate) struct ChannelState {
    pub(super) encoder: Box<dyn StageState>,
    pub(super) decoder: Box<dyn StageState>,
}

pub(super) trait StageState: Any + Send + Sync {
    fn to_value(&self) -> Value;
}

impl<T: Serialize + Any + Send + Sync> StageState for T {
    fn to_value(&self) -> Value {
        Value::serialized(self).expect("a stage's state is plain data")
    }
}

impl ChannelLink {
    /// Also returns where its replies come.
    pub fn open(options: ChannelOptions) -> (Arc<Self>, Receiver<Reply>) {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        let ChannelOptions { space, left_frames, wants_partials, wants_shortlists, wants_voices } =
            options;
        let (replies, receiver) = unbounded();
        let link = Self {
            id: ChannelId(OPENED.fetch_add(1, Relaxed)),
            space,
            left_frames,
            wants_partials,
            wants_shortlists,
            wants_voices,
            replies,
            waker: Default::default(),
            is_abandoned: false.into(),
            spare_frames: 0.into(),
        };
        (Arc::new(link), receiver)
    }

    pub fn reply(&self, reply: Reply) {
        // A stream may be dropped with windows in flight.
        self.replies.send(reply).ok();
        self.waker.wake();
    }
}

impl Job {
    pub(super) fn frames(&self) -> usize {
        self.windows.iter().map(|window| window.signal.frames()).sum()
    }

    /// Takes in the channel's next job. That one has no transfer, because a state moves only when
    /// nothing else of its channel is under way.
    pub(super) fn append(&mut self, next: Self) {
        self.windows.extend(next.windows);
        self.phrases.extend(next.phrases);
        self.closes = next.closes;
    }
}
