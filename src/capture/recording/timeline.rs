//! Puts decoded audio where a player has it: after a late start, around holes in the timestamps, and
//! without what an edit list has trimmed. All times here are in seconds.

use std::collections::VecDeque;
use std::ops::Range;

/// Timestamps jitter, so they count only when they differ from the samples by more than this, as in ffmpeg.
const JITTER: f64 = 0.1;
/// Timestamps that go back by more than this have started anew, and no audio overlaps.
const MAX_OVERLAP: f64 = 2.0;
/// A few bytes could otherwise stand for years of silence.
const MAX_SILENCE: f64 = 24.0 * 3600.0;
/// A smaller difference is an error of rounding.
const ROUNDING: f64 = 0.001;

/// A span of a track's own time, and when it is played.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct TrackEdit {
    pub at: f64,
    pub track: Range<f64>,
}

/// What is played next.
#[derive(Debug, PartialEq)]
pub(super) enum Played {
    /// So many samples of silence.
    Silence(u64),
    /// These samples of the latest packet.
    Samples(Range<usize>),
}

#[derive(Default)]
pub(super) struct Timeline {
    edits: Vec<TrackEdit>,
    /// When the present file begins, of several that are joined.
    file_start: f64,
    /// The track's time of the next sample, by the count of those before it.
    expected: Option<f64>,
    /// What is added to timestamps since they have jumped.
    shift: f64,
    silence: f64,
    pub length: f64,
    pub queue: VecDeque<Played>,
    /// Whether the timestamps have skipped ahead within a file.
    pub has_hole: bool,
    /// Whether a hole has been left out, since there was too much silence.
    pub has_closed_hole: bool,
}

impl TrackEdit {
    pub fn whole(at: f64) -> Self {
        Self { at, track: 0.0..f64::INFINITY }
    }
}

impl Timeline {
    /// The `edits` must be in the order of the track.
    pub fn begin_file(&mut self, edits: Vec<TrackEdit>) {
        (self.edits, self.file_start, self.expected, self.shift) = (edits, self.length, None, 0.0);
    }

    /// Queues what is played of a packet of `len` samples.
    pub fn place(&mut self, timestamp: Option<f64>, len: usize, rate: u32) {
        let rate = f64::from(rate.max(1));
        let start = self.start_of(timestamp);
        let end = *self.expected.insert(start + len as f64 / rate);
        let first = self.edits.partition_point(|edit| edit.track.end <= start);
        for edit in self.edits[first..].iter().take_while(|edit| edit.track.start < end) {
            let mut from = start.max(edit.track.start);
            let hole = self.file_start + edit.at + (from - edit.track.start) - self.length;
            if hole < -ROUNDING {
                from -= hole;
            } else if hole > ROUNDING && self.silence + hole > MAX_SILENCE {
                (self.file_start, self.has_closed_hole) = (self.file_start - hole, true);
            } else if hole > ROUNDING {
                let samples = (hole * rate).round();
                (self.silence, self.length) = (self.silence + hole, self.length + samples / rate);
                self.queue.push_back(Played::Silence(samples as u64));
            }
            let index = |time: f64| (((time - start) * rate).round() as usize).min(len);
            let samples = index(from)..index(edit.track.end);
            if !samples.is_empty() {
                self.length += samples.len() as f64 / rate;
                self.queue.push_back(Played::Samples(samples));
            }
        }
    }

    fn start_of(&mut self, timestamp: Option<f64>) -> f64 {
        match (timestamp.map(|time| time + self.shift), self.expected) {
            (Some(time), Some(expected)) if time < expected - MAX_OVERLAP => {
                self.shift += expected - time;
                expected
            }
            (Some(time), Some(expected)) if (time - expected).abs() <= JITTER => expected,
            (Some(time), Some(expected)) => {
                self.has_hole |= time > expected;
                time
            }
            (time, expected) => time.or(expected).unwrap_or(0.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Played::*;
    use super::*;

    /// Each packet has one second, of 100 samples.
    fn played(edits: Vec<TrackEdit>, timestamps: &[f64]) -> Timeline {
        let mut timeline = Timeline::default();
        timeline.begin_file(edits);
        timestamps.iter().for_each(|&time| timeline.place(Some(time), 100, 100));
        timeline
    }

    #[test]
    fn holes_are_filled_overlaps_dropped_and_jitter_and_restarts_ignored() {
        let timeline = played(vec![TrackEdit::whole(0.0)], &[0.5, 1.55, 3.0, 3.75, 0.0, 1.0]);
        let whole = || Samples(0..100);
        let expected = [
            Silence(50),
            whole(),
            whole(),
            Silence(50),
            whole(),
            Samples(25..100),
            whole(),
            whole(),
        ];
        assert_eq!(timeline.queue, expected);
    }

    #[test]
    fn only_what_the_edits_name_is_played() {
        let edits =
            vec![TrackEdit { at: 2.0, track: 1.25..1.5 }, TrackEdit { at: 2.25, track: 1.75..2.5 }];
        let expected = [Silence(200), Samples(25..50), Samples(75..100), Samples(0..50)];
        assert_eq!(played(edits, &[0.0, 1.0, 2.0, 3.0]).queue, expected);
    }

    #[test]
    fn a_hole_of_years_is_left_out() {
        let timeline = played(vec![TrackEdit::whole(0.0)], &[0.0, 1e8, 1e8 + 1.0]);
        assert!(timeline.has_closed_hole && timeline.length == 3.0);
    }
}
