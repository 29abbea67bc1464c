//! When a stream's segments and turns end.

use serde::{Deserialize, Serialize};

use super::limits::within;
use crate::Result;

/// When a stream's segments and turns end. A stream starts with the values of its
/// [options](crate::StreamOptions) or its [configuration](crate::Config), and can
/// [change them](crate::Stream::set_endpointing) while it runs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Endpointing {
    /// See [`Config::endpoint_ms`](crate::Config::endpoint_ms).
    pub endpoint_ms: u32,
    /// See [`Config::max_segment_ms`](crate::Config::max_segment_ms).
    pub max_segment_ms: u32,
    /// See [`Config::turn_patience`](crate::Config::turn_patience).
    pub turn_patience: f32,
}

impl Default for Endpointing {
    fn default() -> Self {
        Self { endpoint_ms: 500, max_segment_ms: 30_000, turn_patience: 0.5 }
    }
}

impl Endpointing {
    pub(crate) fn validate(&self) -> Result<()> {
        within("endpoint_ms", self.endpoint_ms, 100..=10_000)?;
        within("max_segment_ms", self.max_segment_ms, 1000..=30_000)?;
        within("turn_patience", self.turn_patience, 0.0..=1.0)
    }
}
