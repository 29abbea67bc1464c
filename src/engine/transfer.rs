//! A channel's state on its way into the actors or out of them. That is how an idle channel leaves
//! a GPU, and how a snapshot is taken and restored.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::channel::{Reply, ReplyTo};
use crate::acoustic::{Context, Fill};
use crate::features::Statistics;
use crate::search::transducer::{Beam, Beams};
use crate::search::{Frontier, Space};
use crate::units::ChannelId;

/// All that the actors hold for one channel.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ChannelState {
    pub statistics: Statistics,
    pub context: Context,
    pub frontier: Frontier,
    /// A transducer's, in place of the frontier.
    #[serde(default)]
    pub beam: Beam,
}

/// Each actor loads or saves its own part, before it works on the batch that this comes with.
pub(super) struct Transfer {
    pub channel: ChannelId,
    pub fill: Fill,
    pub space: Arc<Space>,
    pub state: Box<ChannelState>,
    pub way: Way,
}

pub(super) enum Way {
    In,
    /// The channel has no windows in flight, and its lane closes.
    Out(ReplyTo),
}

impl Transfer {
    /// For the last actor.
    pub fn finish(mut self, beams: &mut Beams) {
        match self.way {
            Way::In => beams.load(self.channel, self.state.beam),
            Way::Out(reply_to) => {
                self.state.beam = beams.save(self.channel);
                reply_to.send(Reply::Parked(self.state));
            }
        }
    }
}
