//! The percentiles by which delays are reported.

use std::fmt::{self, Display};

use serde::Serialize;

/// Percentiles of a delay, in milliseconds.
#[derive(Serialize)]
pub(super) struct Percentiles {
    p50: f64,
    p90: f64,
    p99: f64,
}

impl Percentiles {
    pub fn of(mut seconds: Vec<f64>) -> Option<Self> {
        seconds.sort_by(f64::total_cmp);
        let at = |percent: usize| {
            Some((seconds.get(seconds.len() * percent / 100)? * 1e4).round() / 10.0)
        };
        Some(Self { p50: at(50)?, p90: at(90)?, p99: at(99)? })
    }
}

impl Display for Percentiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { p50, p90, p99 } = self;
        write!(f, "p50 {p50:6.1} ms, p90 {p90:6.1} ms, p99 {p99:6.1} ms")
    }
}
