//! One stream's line to the actors and back.

use std::sync::Arc;
use std::task::{Context, Poll};

use crossbeam_channel::{Receiver, Select, Sender, select_biased, unbounded};
use futures_util::task::AtomicWaker;

use super::pipeline::{Job, Pipeline, Turn};
use super::ticket::Ticket;
use super::transfer::{ChannelState, Transfer, Way};
use crate::Result;
use crate::acoustic::Fill;
use crate::batch::Lane;
use crate::capture::Window;
use crate::search::{Outcome, PhraseTrie, Space};
use crate::units::ChannelId;

pub(super) struct Channel {
    id: ChannelId,
    pub pipeline: Arc<Pipeline>,
    space: Arc<Space>,
    /// As of the windows that were sent.
    fill: Fill,
    wants_partials: bool,
    pub wants_shortlists: bool,
    reply_to: ReplyTo,
    /// One for each window in flight at most, so a stream that is not read holds up nobody.
    replies: Receiver<Reply>,
    place: Place,
}

/// Where the channel's state is.
enum Place {
    Actors,
    /// On its way here.
    Leaving,
    Here(Box<ChannelState>),
    Freed,
}

pub(super) enum Reply {
    Searched(Outcome),
    Parked(Box<ChannelState>),
}

#[derive(Clone)]
pub(super) struct ReplyTo {
    sender: Sender<Reply>,
    waker: Arc<AtomicWaker>,
}

impl ReplyTo {
    pub fn send(&self, reply: Reply) {
        // A stream may be dropped with windows in flight.
        self.sender.send(reply).ok();
        self.waker.wake();
    }
}

impl Channel {
    pub fn new(
        pipeline: Arc<Pipeline>,
        space: Arc<Space>,
        left_frames: usize,
        wants_partials: bool,
    ) -> Self {
        let (sender, replies) = unbounded();
        Self {
            id: pipeline.new_channel(),
            pipeline,
            space,
            fill: Fill { left_frames, committed_frames: 0 },
            wants_partials,
            wants_shortlists: false,
            reply_to: ReplyTo { sender, waker: Arc::default() },
            replies,
            place: Place::Actors,
        }
    }

    /// Makes a new channel go on from `state`.
    pub fn resume(&mut self, state: Box<ChannelState>, committed_frames: u64) {
        (self.place, self.fill.committed_frames) = (Place::Here(state), committed_frames);
    }

    /// Each window gets an outcome. If the channel `closes`, its state is then freed. It must not be
    /// leaving.
    pub fn send(
        &mut self,
        windows: Vec<Window>,
        phrases: Option<&Arc<PhraseTrie>>,
        closes: bool,
        turn: Turn,
    ) -> Result<()> {
        let next = if closes { Place::Freed } else { Place::Actors };
        let transfer = match std::mem::replace(&mut self.place, next) {
            Place::Here(state) if !windows.is_empty() => Some(self.transfer(state, Way::In)),
            _ => None,
        };
        self.fill.committed_frames +=
            windows.iter().map(|window| window.signal.committed_frames as u64).sum::<u64>();
        let ticket = |_| Ticket {
            space: self.space.clone(),
            phrases: phrases.cloned(),
            wants_partial: self.wants_partials,
            wants_shortlists: self.wants_shortlists,
            reply_to: self.reply_to.clone(),
        };
        let tags = windows.iter().map(ticket).collect();
        self.pipeline.send(self.job(windows, tags, closes, transfer), turn)
    }

    /// Asks the actors for the state, which then stays here until the next window. No window may
    /// be in flight.
    pub fn park(&mut self) -> Result<()> {
        if !matches!(self.place, Place::Actors) {
            return Ok(());
        }
        self.place = Place::Leaving;
        let transfer = self.transfer(Box::default(), Way::Out(self.reply_to.clone()));
        self.pipeline.send(self.job(Vec::new(), Vec::new(), true, Some(transfer)), Turn::AtOnce)
    }

    pub fn is_leaving(&self) -> bool {
        matches!(self.place, Place::Leaving)
    }

    pub fn parked(&self) -> Option<&ChannelState> {
        if let Place::Here(state) = &self.place { Some(state) } else { None }
    }

    /// Takes one reply, and returns it if it is an outcome. To `wait`, a reply must be on its way.
    pub fn receive(&mut self, wait: bool) -> Result<Option<Outcome>> {
        let actors = &self.pipeline.actors;
        let reply = if wait {
            select_biased! {
                recv(self.replies) -> reply => reply.ok(),
                recv(actors.stopped) -> _ => None,
            }
        } else {
            select_biased! {
                recv(self.replies) -> reply => reply.ok(),
                recv(actors.stopped) -> _ => None,
                default => return Ok(None),
            }
        };
        match reply.ok_or_else(|| actors.failure())? {
            Reply::Searched(outcome) => return Ok(Some(outcome)),
            Reply::Parked(state) => self.place = Place::Here(state),
        }
        Ok(None)
    }

    /// Makes `select` ready when [`Self::receive`] has something to do.
    pub fn watch<'a>(&'a self, select: &mut Select<'a>) {
        select.recv(&self.replies);
        select.recv(&self.pipeline.actors.stopped);
    }

    /// As [`Self::watch`], for an async task. It does not wake if the engine fails.
    pub fn poll_reply(&self, context: &Context) -> Poll<()> {
        self.reply_to.waker.register(context.waker());
        if self.replies.is_empty() { Poll::Pending } else { Poll::Ready(()) }
    }

    fn transfer(&self, state: Box<ChannelState>, way: Way) -> Transfer {
        Transfer { channel: self.id, fill: self.fill, space: self.space.clone(), state, way }
    }

    fn job(
        &self,
        windows: Vec<Window>,
        tags: Vec<Ticket>,
        closes: bool,
        transfer: Option<Transfer>,
    ) -> Job {
        let lane = Lane { channel: self.id, left_frames: self.fill.left_frames, windows, closes };
        Job { lane, tags, group: Arc::as_ptr(&self.space).addr(), transfer, seat: None }
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        if matches!(self.place, Place::Actors) {
            // An engine that has failed holds no state to free.
            self.send(Vec::new(), None, true, Turn::AtOnce).ok();
        }
    }
}
