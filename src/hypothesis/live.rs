//! What the reader of a live source is told: its text, and what has befallen its audio.

use serde::Serialize;

use super::Event;

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum LiveEvent {
    /// Audio that was lost.
    #[cfg(feature = "mic")]
    Gap { start: f64, end: f64, reason: String },
    /// From `start`, steps are larger, as results are `delay` seconds late.
    Overload { start: f64, delay: f64 },
    #[serde(untagged)]
    Text(Event),
}
