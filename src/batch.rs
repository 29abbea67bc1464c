//! The unit of work that the compute stages take.
//!
//! A **channel** is one stream's saved state. Each stage keeps its own part of it, under the
//! channel's id. A **lane** is a channel's place in one batch. A server may hold 4,000 channels, of
//! which 500 have a window ready; those are the lanes of the next batch, and the rest cost nothing
//! but memory.

use crate::capture::Window;
use crate::search::{Chunk, SearchLane, Then};
use crate::units::ChannelId;

#[derive(Default)]
pub(crate) struct Batch {
    /// At most one for each channel.
    pub lanes: Vec<Lane>,
}

pub(crate) struct Lane {
    pub channel: ChannelId,
    /// The committed frames that the channel's attention looks back on.
    pub left_frames: usize,
    /// Whether each window's provisional frames are searched, to give a partial.
    pub partials: bool,
    /// Consecutive. All are encoded in one pass, so that one long file can fill a batch.
    pub windows: Vec<Window>,
    /// Whether the channel ends here, so that its state is freed rather than saved.
    pub closes: bool,
}

impl Batch {
    /// In the order of their rows in every tensor of the batch.
    pub fn windows(&self) -> impl Iterator<Item = &Window> {
        self.lanes.iter().flat_map(|lane| &lane.windows)
    }

    /// What the search needs to know of the batch.
    pub fn search_lanes(&self) -> Vec<SearchLane> {
        let mut row = 0;
        let search_lane = |lane: &Lane| {
            let chunk = |window: &Window| {
                let committed = row..row + window.signal.committed_frames;
                row += window.signal.frames();
                let then = match (window.is_last, lane.partials) {
                    (true, _) => Then::Finish,
                    (false, true) => Then::Peek { end_row: row },
                    (false, false) => Then::Wait,
                };
                Chunk { rows: committed, then }
            };
            let chunks = lane.windows.iter().map(chunk).collect();
            SearchLane { channel: lane.channel, chunks, closes: lane.closes }
        };
        self.lanes.iter().map(search_lane).collect()
    }

    pub fn closed_channels(&self) -> impl Iterator<Item = ChannelId> {
        self.lanes.iter().filter(|lane| lane.closes).map(|lane| lane.channel)
    }
}
