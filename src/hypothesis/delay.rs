//! Moves results to a later time, for audio that is part of a longer recording.

use super::{Event, Segment, Word};

/// Returns the `time` so many `seconds` later, to the millisecond. Without a delay it is unchanged.
pub(crate) fn delayed(time: f64, seconds: f64) -> f64 {
    if seconds == 0.0 { time } else { ((time + seconds) * 1000.0).round() / 1000.0 }
}

fn delay_all<const N: usize>(times: [&mut f64; N], seconds: f64) {
    times.into_iter().for_each(|time| *time = delayed(*time, seconds));
}

fn delay_words(words: &mut [Word], seconds: f64) {
    for word in words {
        delay_all([&mut word.start, &mut word.end], seconds);
        delay_words(word.spoken.as_deref_mut().unwrap_or_default(), seconds);
    }
}

impl Segment {
    pub(crate) fn delay(&mut self, seconds: f64) {
        delay_all([&mut self.start, &mut self.end], seconds);
        delay_words(&mut self.words, seconds);
        delay_words(&mut self.omitted, seconds);
    }
}

impl Event {
    pub(crate) fn delay(&mut self, seconds: f64) {
        match self {
            Self::Partial(partial) => {
                delay_all([&mut partial.start, &mut partial.end], seconds);
                delay_words(&mut partial.words, seconds);
            }
            Self::Final(segment) => segment.delay(seconds),
            Self::Gap { start, end, .. } => delay_all([start, end], seconds),
            Self::Overload { start, .. } => delay_all([start], seconds),
            Self::TurnStart { start, heard } => delay_all([start, heard], seconds),
            Self::TurnEnd { start, end, heard } => delay_all([start, end, heard], seconds),
        }
    }
}
