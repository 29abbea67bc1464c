//! The settings that a stream can change while it runs, and the audio that each change applies to.
//!
//! A stream may be given audio long before it cuts the windows. A change must still apply from the
//! same sample on, or the finals would depend on how fast the audio came.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::Endpointing;
use crate::resources::Phrases;

#[derive(Clone)]
pub(super) struct StreamSettings {
    pub phrases: Option<Arc<Phrases>>,
    pub endpointing: Endpointing,
}

pub(super) struct SettingsQueue {
    current: StreamSettings,
    /// Each applies from the sample that it comes with.
    changes: VecDeque<(u64, StreamSettings)>,
}

impl SettingsQueue {
    pub fn new(current: StreamSettings) -> Self {
        Self { current, changes: VecDeque::new() }
    }

    /// The settings of the latest window.
    pub fn current(&self) -> &StreamSettings {
        &self.current
    }

    /// The settings for the audio that is still to come.
    pub fn latest(&self) -> &StreamSettings {
        self.changes.back().map_or(&self.current, |change| &change.1)
    }

    pub fn change(&mut self, position: u64, change: impl FnOnce(&mut StreamSettings)) {
        let mut settings = self.latest().clone();
        change(&mut settings);
        self.changes.pop_back_if(|last| last.0 >= position);
        self.changes.push_back((position, settings));
    }

    /// Applies the changes up to this sample, and returns the result.
    pub fn advance_to(&mut self, position: u64) -> &StreamSettings {
        while let Some((_, settings)) = self.changes.pop_front_if(|change| change.0 <= position) {
            self.current = settings;
        }
        &self.current
    }
}
