//! Compares a device's samples with the clock, since some lose samples and say nothing.
//!
//! ALSA's converting plugins over a sound server do. They wake their reader once for however many
//! periods have come, cpal reads one, and the rest pile up until they are overwritten.

use std::time::Duration;

const ROUND: Duration = Duration::from_secs(2);
/// In one round. Crystals differ by a thousandth of this.
const TOLERANCE: Duration = Duration::from_millis(100);

/// Samples come in bursts, and may wait to be read. So only the least lag of each round counts.
#[derive(Default)]
pub(super) struct Pace {
    heard: Duration,
    round_ends: Duration,
    /// Of the samples behind the clock in seconds, in this round and in the one before.
    least_lag: Option<f64>,
    earlier_lag: Option<f64>,
}

impl Pace {
    /// Takes more audio, and the time since the device was opened. Returns how much is missing.
    pub fn loss(&mut self, length: Duration, clock: Duration) -> Option<Duration> {
        self.heard += length;
        let lag = clock.as_secs_f64() - self.heard.as_secs_f64();
        let least = self.least_lag.map_or(lag, |least| least.min(lag));
        if self.least_lag.replace(least).is_none() {
            self.round_ends = clock + ROUND;
        }
        if clock < self.round_ends {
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

    /// Of a device that gives `share` of its samples, read at these times in ms.
    fn first_loss(share: f64, times: impl Iterator<Item = u64>) -> Option<(Duration, Duration)> {
        let (mut pace, mut before) = (Pace::default(), Duration::ZERO);
        times.map(Duration::from_millis).find_map(|clock| {
            let length = (clock - std::mem::replace(&mut before, clock)).mul_f64(share);
            Some((pace.loss(length, clock + Duration::from_millis(300))?, clock))
        })
    }

    #[test]
    fn a_slow_crystal_and_a_late_reader_are_no_loss_but_missing_samples_are() {
        let hour = (50..3_600_000).step_by(50);
        assert_eq!(first_loss(0.999, hour.clone().filter(|ms| ms % 60_000 < 52_000)), None);
        let (lost, clock) = first_loss(0.5, hour).unwrap();
        assert!(clock < 3 * ROUND && lost.abs_diff(clock / 2) < TOLERANCE, "{lost:?} {clock:?}");
    }
}
