//! The messages of sayso's own websockets, other than the engine's events.

use serde::{Deserialize, Serialize};

use crate::Event;
use crate::capture::Encoding;

/// A client's text message.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum StreamCommand {
    /// Whatever it leaves out stays as it is.
    Configure {
        phrases: Option<Vec<String>>,
        endpoint_ms: Option<u32>,
        max_segment_ms: Option<u32>,
        turn_patience: Option<f32>,
    },
    Flush,
    End,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Notice<'a> {
    Ready {
        model: &'a str,
        sample_rate: u32,
        encoding: Encoding,
        received_bytes: u64,
        #[serde(skip_serializing_if = "Option::is_none")]
        token: Option<&'a str>,
        /// The time in its recording at which the stream's audio begins.
        offset: f64,
    },
    #[serde(rename = "ready")]
    ReadyToView,
    /// Whether a room has a speaker.
    Speaker {
        present: bool,
    },
    /// A room's talk has been deleted, or has expired.
    Cleared,
    Heartbeat,
    Warning {
        message: &'a str,
    },
    Done,
}

/// A partial, with the seconds of audio that it takes into account.
#[derive(Serialize)]
pub(super) struct TimedPartial<'a> {
    #[serde(flatten)]
    pub event: &'a Event,
    pub heard: f64,
}
