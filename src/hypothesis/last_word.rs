//! What one search leaves to the next, so that no word is written twice.

use serde::{Deserialize, Serialize};

/// The first piece of the last word that was written. Its positions are samples of the stream.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct LastWord {
    pub label: u16,
    pub at: u64,
    /// Where the present search has it, once that has settled.
    pub found_at: Option<u64>,
}

impl LastWord {
    pub fn for_next_search(self) -> Self {
        Self { found_at: None, ..self }
    }
}
