//! One stream's line to the actors and back. Nothing here blocks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Instant;

use crossbeam_channel::Receiver;

use super::job::{ChannelLink, ChannelOptions, ChannelState, Job, Reply, Transfer};
use super::{Pipeline, Stages};
use crate::acoustic::Fill;
use crate::features::Window;
use crate::search::{Outcome, PhraseTrie};
use crate::{Priority, Result};

/// Dropping it frees its state in the stages, and cancels its windows that are not in a batch yet.
pub(crate) struct Channel {
    route: Route,
    /// The route that it takes once its state has left the stages.
    next_route: Option<Route>,
    link: Arc<ChannelLink>,
    replies: Receiver<Reply>,
    /// As of the windows that were sent.
    committed_frames: u64,
    /// The number of its latest job in the backlog.
    last_job: u64,
    state: StateLocation,
}

/// Where the jobs of one model and one priority go.
#[derive(Clone)]
pub(crate) struct Route {
    pub pipeline: Arc<Pipeline>,
    pub stages: Arc<dyn Stages>,
    pub priority: Priority,
}

enum StateLocation {
    Stages,
    /// It has been asked for, and has not arrived yet.
    Leaving,
    /// The channel is parked. Its state goes back to the stages with its next window.
    Here(ChannelState),
    Freed,
}

impl Channel {
    pub fn open(route: Route, options: ChannelOptions) -> Self {
        let (link, replies) = ChannelLink::open(options);
        route.pipeline.open_channels.fetch_add(1, Relaxed);
        Self {
            route,
            next_route: None,
            link,
            replies,
            committed_frames: 0,
            last_job: 0,
            state: StateLocation::Stages,
        }
    }

    /// Opens another channel on the same stages, with no past and no partials.
    pub fn sibling(&self) -> Self {
        let ChannelLink { ref space, left_frames, wants_voices, .. } = *self.link;
        let options = ChannelOptions {
            space: space.clone(),
            left_frames,
            wants_partials: false,
            wants_shortlists: false,
            wants_voices,
        };
        Self::open(self.route.clone(), options)
    }

    /// Returns the levels that go with the voice vectors of a `window`, if it wants those.
    pub fn powers_of(&self, window: &Window) -> Vec<f32> {
        if self.link.wants_voices { window.powers() } else { Vec::new() }
    }

    pub fn pipeline(&self) -> &Pipeline {
        &self.route.pipeline
    }

    pub fn stages(&self) -> &dyn Stages {
        &*self.route.stages
    }

    pub fn priority(&self) -> Priority {
        self.route.priority
    }

    /// Sends its later jobs by another `route` of the same model and device. No window may be in flight.
    /// If the route has other stages, the state first [leaves](Self::is_leaving) the present ones.
    pub fn move_to(&mut self, route: Route) {
        if !Arc::ptr_eq(&route.stages, &self.route.stages) {
            self.park();
        }
        if self.is_leaving() { self.next_route = Some(route) } else { self.take_route(route) }
    }

    fn take_route(&mut self, route: Route) {
        self.route.pipeline.open_channels.fetch_sub(1, Relaxed);
        route.pipeline.open_channels.fetch_add(1, Relaxed);
        (self.route, self.last_job) = (route, 0);
    }

    /// Makes a new channel go on from a saved state.
    pub fn resume(&mut self, state: ChannelState, committed_frames: u64) {
        (self.state, self.committed_frames) = (StateLocation::Here(state), committed_frames);
    }

    /// Sends windows, each of which will get an outcome. If the channel `closes`, its state is freed
    /// after them. Nothing may be sent while the state [is leaving](Self::is_leaving).
    pub fn send(&mut self, windows: Vec<Window>, phrases: Option<&Arc<PhraseTrie>>, closes: bool) {
        let next = if closes { StateLocation::Freed } else { StateLocation::Stages };
        let transfer = match std::mem::replace(&mut self.state, next) {
            StateLocation::Here(state) if !windows.is_empty() => {
                Some(Transfer::In(self.fill(), state))
            }
            _ => None,
        };
        self.committed_frames +=
            windows.iter().map(|window| window.signal.committed_frames as u64).sum::<u64>();
        let phrases = vec![phrases.cloned(); windows.len()];
        let (link, is_spare) = (self.link.clone(), self.route.priority != Priority::Normal);
        self.send_job(Job { link, windows, phrases, closes, transfer, is_spare });
    }

    /// Asks the stages for the state, unless it is elsewhere already. No window may be in flight.
    pub fn park(&mut self) {
        if matches!(self.state, StateLocation::Stages) {
            self.state = StateLocation::Leaving;
            let (link, transfer) = (self.link.clone(), Some(Transfer::Out(self.fill())));
            let (windows, phrases) = (Vec::new(), Vec::new());
            self.send_job(Job { link, windows, phrases, closes: true, transfer, is_spare: false });
        }
    }

    pub fn is_leaving(&self) -> bool {
        matches!(self.state, StateLocation::Leaving)
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.state, StateLocation::Freed)
    }

    pub fn parked_state(&self) -> Option<&ChannelState> {
        if let StateLocation::Here(state) = &self.state { Some(state) } else { None }
    }

    /// Returns the next outcome and the time at which it was ready, if it has come.
    pub fn receive(&mut self) -> Result<Option<(Outcome, Instant)>> {
        loop {
            match self.replies.try_recv() {
                Ok(Reply::Searched(outcome, ready_at)) => return Ok(Some((outcome, ready_at))),
                Ok(Reply::Saved(state)) => {
                    self.state = StateLocation::Here(state);
                    self.next_route.take().into_iter().for_each(|route| self.take_route(route));
                }
                Err(_) => return self.route.stages.failure().check().map(|()| None),
            }
        }
    }

    /// Is ready when [`Self::receive`] has something to do.
    pub fn poll_reply(&self, context: &Context) -> Poll<()> {
        self.link.waker.register(context.waker());
        let has_nothing = self.replies.is_empty() && self.route.stages.failure().check().is_ok();
        if has_nothing { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Whether the queue is short enough for this channel to send more.
    pub fn has_room(&self) -> bool {
        self.route.pipeline.backlog.has_room(self.last_job)
    }

    pub fn poll_room(&self, context: &Context) -> Poll<()> {
        self.route.pipeline.backlog.poll_room(self.last_job, context)
    }

    fn fill(&self) -> Fill {
        Fill { left_frames: self.link.left_frames, committed_frames: self.committed_frames }
    }

    fn send_job(&mut self, job: Job) {
        self.last_job = self.route.pipeline.send(&self.route.stages, job);
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.link.is_abandoned.store(true, Relaxed);
        if matches!(self.state, StateLocation::Stages) {
            self.send(Vec::new(), None, true);
        }
        self.route.pipeline.open_channels.fetch_sub(1, Relaxed);
    }
}
