//! The two interfaces that a model on a device must have.
//!
//! Each keeps the state of its open channels, by their ids. `save` and `load` move a channel's state
//! to and from the host, which is how an idle channel leaves a GPU and how snapshots work. The state
//! has the same form on every device, so that a stream can move between them.

use half::bf16;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::acoustic::Fill;
use crate::batch::Batch;
use crate::model::Dimensions;
use crate::search::{Frontier, Outcome, SearchLane, Space};
use crate::support::units::ChannelId;

/// Turns windows of samples into a row of output for each frame.
pub(crate) trait Encoder: Send + 'static {
    type State: EncoderState;
    type Output: EncoderOutput;

    /// Encodes every window of the batch, and saves the committed frames of each lane that does not
    /// close. Every lane has at least one window.
    fn advance(&mut self, batch: &Batch) -> Result<Self::Output>;

    /// Returns a copy of the channel's state, which is empty for a channel that it has not seen.
    fn save(&mut self, channel: ChannelId, fill: Fill) -> Result<Self::State>;

    fn load(&mut self, channel: ChannelId, fill: Fill, state: Self::State) -> Result<()>;

    /// Frees the channel's state, if it has any.
    fn close(&mut self, channel: ChannelId);

    /// Its last channel has been closed, so it may give up its workspace.
    fn rest(&mut self) {}
}

/// A batch's rows. They may stay on the device, and may still be in the making.
pub(crate) trait EncoderOutput: Send + 'static {
    /// Calls `read` with the voice vectors of all the rows. Some lane must have asked for them.
    fn with_voices(&self, read: impl FnOnce(&[bf16])) -> Result<()>;
}

/// Searches an encoder's output for the likeliest labels.
pub(crate) trait Decoder: Send + 'static {
    type State: DecoderState;
    type Input: Send + 'static;

    /// Returns an outcome for each chunk of each lane, in order.
    fn advance(&mut self, lanes: &[SearchLane], input: &Self::Input) -> Result<Vec<Outcome>>;

    /// Returns a copy of the channel's state, which is empty between utterances.
    fn save(&mut self, channel: ChannelId) -> Result<Self::State>;

    fn load(&mut self, channel: ChannelId, space: &Space, state: Self::State) -> Result<()>;

    /// Frees the channel's state, if it has any.
    fn close(&mut self, channel: ChannelId);
}

pub(crate) trait EncoderState: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Whether a state that comes from a snapshot is safe to load.
    fn is_valid(&self, size: &Dimensions, fill: Fill) -> bool;
}

pub(crate) trait DecoderState: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The live tokens, and the links that lead to them from the settled part of the lattice.
    fn frontier(&mut self) -> &mut Frontier;

    /// Whether it is no larger than the limits of the space allow.
    fn fits(&self, space: &Space) -> bool;

    /// Whether a state that comes from a snapshot is safe to load. The kernels check no index.
    fn is_valid(&self, space: &Space) -> bool;
}
