//! The unit of work that the compute stages take.
//!
//! A **channel** is one stream's saved state. Each stage keeps its own part of it, under the
//! channel's id. A **lane** is a channel's place in one batch. A server may hold 4,000 channels, of
//! which 500 have a window ready; those are the lanes of the next batch, and the rest cost nothing
//! but memory.

use crate::features::Window;
use crate::support::units::ChannelId;

#[derive(Default)]
pub(crate) struct Batch {
    /// There is at most one lane for each channel.
    pub lanes: Vec<Lane>,
}

pub(crate) struct Lane {
    pub channel: ChannelId,
    /// How many committed frames the channel's attention has as left context.
    pub left_frames: usize,
    /// Consecutive windows of the channel. All are encoded in one pass, so that one long file can
    /// fill a batch.
    pub windows: Vec<Window>,
    /// Whether the channel ends here, so that its state is freed rather than saved.
    pub closes: bool,
    /// Whether its stream needs a voice vector for each frame.
    pub wants_voices: bool,
}

impl Batch {
    /// Returns the windows in the order of their rows in every tensor of the batch.
    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.lanes.iter().flat_map(|lane| &lane.windows)
    }

    /// If any lane wants voice vectors, all rows get them, since that is one small product.
    pub fn wants_voices(&self) -> bool {
        self.lanes.iter().any(|lane| lane.wants_voices)
    }
}
