//! The units that every stage counts time in. There are three: samples, hops (one log-mel vector
//! each) and frames (one encoder output each).

use std::time::Duration;

/// The rate that all audio is resampled to.
pub(crate) const SAMPLE_RATE: u32 = 16_000;
/// A hop lasts 10 ms.
pub(crate) const SAMPLES_PER_HOP: usize = 160;
/// Each log-mel vector is computed from 25 ms of audio.
pub(crate) const ANALYSIS_SAMPLES: usize = 400;
/// A frame lasts 80 ms.
pub(crate) const HOPS_PER_FRAME: usize = 8;
pub(crate) const SAMPLES_PER_FRAME: usize = SAMPLES_PER_HOP * HOPS_PER_FRAME;

/// This is centuries of samples. A snapshot with a larger count is refused, so that no count can
/// overflow.
pub(crate) const LATEST_POSITION: u64 = 1 << 48;

/// A position at [`SAMPLE_RATE`] in seconds, rounded down to the millisecond.
pub(crate) fn seconds(samples: u64) -> f64 {
    (samples / u64::from(SAMPLE_RATE / 1000)) as f64 / 1000.0
}

pub(crate) fn sample_at(seconds: f64) -> u64 {
    (seconds * f64::from(SAMPLE_RATE)).round() as u64
}

pub(crate) fn samples_in_ms(milliseconds: u32) -> u64 {
    u64::from(milliseconds) * u64::from(SAMPLE_RATE / 1000)
}

pub(crate) const fn samples_in_frames(frames: usize) -> u64 {
    (frames * SAMPLES_PER_FRAME) as u64
}

pub(crate) fn duration_of(samples: u64) -> Duration {
    Duration::from_secs(samples) / SAMPLE_RATE
}

/// A channel's id is never reused, so that no state or result of one stream can reach another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ChannelId(pub u64);
