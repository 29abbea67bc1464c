//! Fits a stream's results into a recording that other streams have begun.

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

    /// Returns the number in a label such as `S2`. A known voice has none.
    pub(crate) fn speaker_number(&self) -> Option<u32> {
        self.speaker.as_deref()?.strip_prefix('S')?.parse().ok()
    }

    /// A new stream does not know the earlier voices, so its labels must not be theirs.
    pub(crate) fn renumber_speaker(&mut self, earlier_labels: u32) {
        if let Some(number) = self.speaker_number().filter(|_| earlier_labels > 0) {
            self.set_speaker(&format!("S{}", number.saturating_add(earlier_labels)));
        }
    }

    pub(crate) fn set_speaker(&mut self, name: &str) {
        fn label(words: &mut [Word], name: &str) {
            for word in words {
                word.speaker = word.speaker.take().map(|_| name.into());
                label(word.spoken.as_deref_mut().unwrap_or_default(), name);
            }
        }
        self.speaker = Some(name.into());
        label(&mut self.words, name);
        label(&mut self.omitted, name);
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
