//! The sizes of the windows that the encoder takes.

use serde::{Deserialize, Serialize};

use super::limits::within;
use crate::Result;

/// How a stream trades latency for work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Uses long windows and gives no partials, which takes the least work.
    File,
    /// Uses short windows, and gives a partial after each.
    Live,
}

/// How much the encoder sees in one step, in frames of 80 ms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WindowConfig {
    /// The number of saved frames that attention looks back on. A larger value takes more memory
    /// for each channel.
    pub left_frames: usize,
    /// The number of frames that each step commits. A smaller value gives partials more often, and
    /// takes more work.
    pub chunk_frames: usize,
    /// The number of provisional frames after the chunk, which the next step encodes again. Below
    /// 19, words begin to come out doubled.
    pub right_frames: usize,
    /// A live step commits only once this many frames are due, and otherwise just gives a partial.
    /// `None` means 1, or 25 in a transducer's live window, because a transducer loses speech with
    /// fewer.
    #[serde(default)]
    pub commit_frames: Option<usize>,
}

/// A window as a file gives it, which may leave keys out.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a window such as {chunk_frames: 2}")]
pub(super) struct WindowKeys {
    left_frames: Option<usize>,
    chunk_frames: Option<usize>,
    right_frames: Option<usize>,
    commit_frames: Option<usize>,
}

impl WindowKeys {
    pub fn over(self, default: WindowConfig) -> WindowConfig {
        WindowConfig {
            left_frames: self.left_frames.unwrap_or(default.left_frames),
            chunk_frames: self.chunk_frames.unwrap_or(default.chunk_frames),
            right_frames: self.right_frames.unwrap_or(default.right_frames),
            commit_frames: self.commit_frames.or(default.commit_frames),
        }
    }
}

impl WindowConfig {
    pub(crate) fn validate(&self, name: &str) -> Result<()> {
        within(format_args!("{name}.left_frames"), self.left_frames, 1..=500)?;
        within(format_args!("{name}.chunk_frames"), self.chunk_frames, 1..=750)?;
        within(format_args!("{name}.commit_frames"), self.commit_frames.unwrap_or(1), 1..=250)?;
        within(format_args!("{name}.right_frames"), self.right_frames, 1..=250)
    }

    /// The most frames that one step encodes.
    pub(crate) fn frames(&self) -> usize {
        self.chunk_frames + self.right_frames + self.commit_frames.map_or(0, |least| least - 1)
    }
}
