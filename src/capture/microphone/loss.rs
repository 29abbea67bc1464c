//! Compares a device's samples with the clock, since some lose samples and say nothing.
//!
//! ALSA's converting plugins over a sound server do. They wake their reader once for however many
//! periods have come, cpal reads one, and the rest pile up until they are overwritten.

use std::time::Duration;

const INTERVAL: Duration = Duration::from_secs(2);
/// How much the lag may grow in one interval. The drift between two crystals is a thousandth of
/// this.
const TOLERANCE: Duration = Duration::from_millis(100);

/// Samples come in bursts, and may wait to be read. So only the least lag of each interval counts.
#[derive(Default)]
pub(super) struct LossDetector {
    received: Duration,
    interval_ends: Duration,
    /// The least lag of the samples behind the clock, in seconds, in this interval and in the one
    /// before.
    least_lag: Option<f64>,
    earlier_lag: Option<f64>,
}

impl LossDetector {
    /// Takes more audio, and the time since the device was opened. Returns how much is missing.
    pub fn loss(&mut self, length: Duration, clock: Duration) -> Option<Duration> {
        self.received += length;
        let lag = clock.as_secs_f64() - self.received.as_secs_f64();
        let least = self.least_lag.map_or(lag, |least| least.min(lag));
        if self.least_lag.replace(least).is_none() {
            self.interval_ends = clock + INTERVAL;
        }
        if clock < self.interval_ends {
            return None;
        }
        self.least_lag = None;
        let earlier = self.earlier_lag.replace(least)?;
        (least - earlier > TOLERANCE.as_secs_f64()).then(|| Duration::from_secs_f64(lag - earlier))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the first loss of a device that gives a `share` of its samples, and is read at these
    /// `times` in ms.
    fn first_loss(share: f64, times: impl Iterator<Item = u64>) -> Option<(Duration, Duration)> {
        let (mut detector, mut before) = (LossDetector::default(), Duration::ZERO);
        times.map(Duration::from_millis).find_map(|clock| {
            let length = (clock - std::mem::replace(&mut before, clock)).mul_f64(share);
            Some((detector.loss(length, clock + Duration::from_millis(300))?, clock))
        })
    }

    #[test]
    fn a_slow_crystal_and_a_late_reader_are_no_loss_but_missing_samples_are() {
        let hour = (50..3_600_000).step_by(50);
        assert_eq!(first_loss(0.999, hour.clone().filter(|ms| ms % 60_000 < 52_000)), None);
        let (lost, clock) = first_loss(0.5, hour).unwrap();
        assert!(clock < 3 * INTERVAL && lost.abs_diff(clock / 2) < TOLERANCE, "{lost:?} {clock:?}");
    }
}
