//! What every stage counts in. There are three clocks: samples, hops (one log-mel vector each) and
//! frames (one encoder output each).

use std::time::Duration;

/// The rate that all audio is resampled to.
pub(crate) const SAMPLE_RATE: u32 = 16_000;
/// 10 ms.
pub(crate) const SAMPLES_PER_HOP: usize = 160;
/// 25 ms: what one log-mel vector is taken from.
pub(crate) const ANALYSIS_SAMPLES: usize = 400;
/// 80 ms.
pub(crate) const HOPS_PER_FRAME: usize = 8;
pub(crate) const SAMPLES_PER_FRAME: usize = SAMPLES_PER_HOP * HOPS_PER_FRAME;

/// Centuries of samples. No count in a snapshot is larger, so none can overflow.
pub(crate) const LATEST_POSITION: u64 = 1 << 48;

/// A position at [`SAMPLE_RATE`] in seconds, rounded down to the millisecond.
pub(crate) fn seconds(samples: u64) -> f64 {
    (samples / u64::from(SAMPLE_RATE / 1000)) as f64 / 1000.0
}

pub(crate) fn duration_of(samples: u64) -> Duration {
    Duration::from_secs(samples) / SAMPLE_RATE
}

/// Never used twice, so that no state or result of one stream can reach another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ChannelId(pub u64);
