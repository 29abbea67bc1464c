//! Tells a sender who is ahead of the clock from a speaker, and gives each its priority.
//!
//! A speaker's audio also comes in bursts, from buffers and from networks that stall. But it never adds
//! up to much more than the time that has passed.

use std::time::{Duration, Instant};

use crate::Priority;

/// A sender is ahead once it has sent this much more audio than could have been spoken, and as much is
/// waiting. That is more than a speaker's longest packet.
const AHEAD: Duration = Duration::from_secs(3);
/// Until that is known, a stream that begins with this much at once waits for the others.
const MAY_BE_AHEAD: Duration = Duration::from_millis(250);
/// A speaker may make up for a silence or a stall of up to this long.
const MOST_BEHIND: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Lead {
    /// When the audio so far would end, if it were spoken without a break.
    spoken_until: Option<Instant>,
    has_caught_up: bool,
}

impl Lead {
    /// Takes the `length` of the audio that has arrived `now`.
    pub fn hear(&mut self, length: Duration, now: Instant) {
        let earliest = now.checked_sub(MOST_BEHIND).unwrap_or(now);
        self.spoken_until = Some(self.spoken_until.unwrap_or(now).max(earliest) + length);
    }

    /// Returns the priority of the next window. So much audio is `waiting` beyond that, or none is due.
    pub fn priority(
        &mut self,
        present: Priority,
        waiting: Option<Duration>,
        now: Instant,
    ) -> Priority {
        let lead =
            self.spoken_until.map_or(Duration::ZERO, |time| time.saturating_duration_since(now));
        let Some(waiting) = waiting else {
            if present != Priority::Normal {
                // A sender that goes on in real time after a burst is a speaker from here on.
                (self.spoken_until, self.has_caught_up) = (Some(now), true);
            }
            return Priority::Normal;
        };
        if present == Priority::Background || lead.min(waiting) >= AHEAD {
            Priority::Background
        } else if lead >= AHEAD || (lead >= MAY_BE_AHEAD && !self.has_caught_up) {
            Priority::Low
        } else {
            Priority::Normal
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Priority::*;

    /// Each step has its time, the audio that arrives then, and the audio that waits, in seconds.
    fn priorities(steps: &[(f32, f32, Option<f32>)]) -> Vec<Priority> {
        let (start, mut lead, mut priority) = (Instant::now(), Lead::default(), Normal);
        let step = |&(time, length, waiting): &(f32, f32, Option<f32>)| {
            let now = start + Duration::from_secs_f32(time);
            lead.hear(Duration::from_secs_f32(length), now);
            priority = lead.priority(priority, waiting.map(Duration::from_secs_f32), now);
            priority
        };
        steps.iter().map(step).collect()
    }

    #[test]
    fn a_speaker_keeps_their_place_through_a_stall_and_an_overload() {
        let steps = [(0.0, 0.1, Some(0.0)), (12.0, 12.0, Some(9.0)), (13.0, 1.0, Some(9.0))];
        assert_eq!(priorities(&steps), [Normal; 3]);
    }

    #[test]
    fn a_sender_gives_way_until_all_its_audio_is_done() {
        let steps = [
            (0.0, 0.5, Some(0.0)),
            (0.1, 9.0, Some(8.0)),
            (60.0, 0.0, Some(1.0)),
            (61.0, 0.0, None),
            (62.0, 2.0, Some(1.5)),
            // A long silence earns no more than 30 s.
            (500.0, 40.0, Some(9.0)),
        ];
        assert_eq!(priorities(&steps), [Low, Background, Background, Normal, Normal, Background]);
    }
}
