//! Tells a sender who is ahead of the clock from a speaker, and gives each its priority.
//!
//! A speaker's audio also comes in bursts, from buffers and from networks that stall. But it never adds
//! up to much more than the time that has passed, and it goes on coming.

use std::time::{Duration, Instant};

use crate::Priority;

/// A stream is ahead once it has had this much more audio than could have been spoken. That is more than a
/// speaker's longest packet.
const AHEAD: Duration = Duration::from_secs(3);
/// Until that is known, a stream that begins with this much at once waits for the others.
const MAY_BE_AHEAD: Duration = Duration::from_millis(250);
/// With this much waiting a stream is all but full, so its client may be any length ahead.
const FULL: Duration = Duration::from_secs(8);
/// A speaker may make up for a silence or a stall of up to this long.
const MOST_BEHIND: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Lead {
    began_at: Option<Instant>,
    /// When the audio so far would end, if it were spoken without a break.
    spoken_until: Option<Instant>,
    /// It stays set until the stream has caught up, and is among the speakers again.
    has_yielded: bool,
}

/// What a stream has to do next.
#[derive(Clone, Copy)]
pub(super) enum NextStep {
    /// No window is due.
    None,
    /// So much audio waits beyond its window.
    Short { waiting: Duration },
    /// It would hold up every speaker, whatever the pace of its own audio.
    Long,
}

impl Lead {
    /// For a stream that has been without its client, who now sends what was said meanwhile.
    pub fn after_a_stall(now: Instant) -> Self {
        let earlier = now.checked_sub(MOST_BEHIND);
        Self { began_at: earlier, spoken_until: earlier, has_yielded: false }
    }

    /// Whether its delays come from giving way, and so are no sign of overload.
    pub fn has_yielded(&self) -> bool {
        self.has_yielded
    }

    /// Takes the `length` of the audio that has arrived `now`.
    pub fn hear(&mut self, length: Duration, now: Instant) {
        let (began_at, earliest) =
            (*self.began_at.get_or_insert(now), now.checked_sub(MOST_BEHIND));
        self.spoken_until =
            Some(self.spoken_until.max(earliest).unwrap_or(now).max(began_at) + length);
        self.has_yielded |= self.length(now) >= AHEAD;
    }

    /// Returns the priority of the `next` step.
    pub fn priority(&mut self, present: Priority, next: NextStep, now: Instant) -> Priority {
        let (lead, is_new) =
            (self.length(now), self.began_at.is_none_or(|time| now < time + AHEAD));
        let waiting = match next {
            NextStep::Short { waiting } => waiting,
            NextStep::Long => {
                self.has_yielded = true;
                return Priority::Background;
            }
            NextStep::None => {
                if present != Priority::Normal && self.has_yielded {
                    // A sender that goes on in real time after a burst is a speaker from here on.
                    self.spoken_until = self.spoken_until.min(Some(now));
                }
                self.has_yielded &= present == Priority::Background || self.length(now) >= AHEAD;
                return Priority::Normal;
            }
        };
        // A speaker keeps the lead of a burst, while that of a recording runs out.
        let is_burst = present == Priority::Low && self.has_yielded;
        match present {
            Priority::Background => present,
            _ if (lead >= AHEAD && waiting >= FULL) || (is_burst && lead < MAY_BE_AHEAD) => {
                Priority::Background
            }
            _ if is_burst || lead >= AHEAD || (is_new && lead >= MAY_BE_AHEAD) => Priority::Low,
            _ => Priority::Normal,
        }
    }

    fn length(&self, now: Instant) -> Duration {
        self.spoken_until.map_or(Duration::ZERO, |time| time.saturating_duration_since(now))
    }
}

#[cfg(test)]
mod tests {
    use Priority::*;

    use super::*;

    /// Each step has its time, the audio that arrives then, and the audio that waits, in seconds. Returns
    /// each one's priority, and whether its delay is excused.
    fn run(new: fn(Instant) -> Lead, steps: &[(f32, f32, Option<f32>)]) -> Vec<(Priority, bool)> {
        let start = Instant::now() + MOST_BEHIND;
        let (mut lead, mut priority) = (new(start), Normal);
        let step = |&(time, length, waiting): &(f32, f32, Option<f32>)| {
            let now = start + Duration::from_secs_f32(time);
            lead.hear(Duration::from_secs_f32(length), now);
            let next = waiting.map(|it| NextStep::Short { waiting: Duration::from_secs_f32(it) });
            priority = lead.priority(priority, next.unwrap_or(NextStep::None), now);
            (priority, lead.has_yielded())
        };
        steps.iter().map(step).collect()
    }

    fn fresh(_: Instant) -> Lead {
        Lead::default()
    }

    #[test]
    fn a_speaker_keeps_their_place_through_a_stall_an_overload_and_a_move_to_another_server() {
        let steps = [(0.0, 0.1, Some(0.0)), (12.0, 12.0, Some(9.0)), (13.0, 1.0, Some(9.0))];
        assert_eq!(run(fresh, &steps), [(Normal, false); 3]);
        assert_eq!(run(Lead::after_a_stall, &[(0.0, 20.0, Some(9.0))]), [(Normal, false)]);
    }

    #[test]
    fn a_speaker_who_begins_with_a_burst_never_waits_for_background_work() {
        let steps =
            [(0.0, 5.0, Some(4.5)), (6.0, 6.0, Some(2.0)), (9.0, 3.0, None), (9.5, 0.5, Some(0.0))];
        assert_eq!(
            run(fresh, &steps),
            [(Low, true), (Low, true), (Normal, false), (Normal, false)]
        );
        let recording = [(0.0, 5.0, Some(4.5)), (6.0, 0.0, Some(2.0))];
        assert_eq!(run(fresh, &recording), [(Low, true), (Background, true)]);
    }

    #[test]
    fn a_sender_gives_way_until_all_its_audio_is_done() {
        let (steps, expected): (Vec<_>, Vec<_>) = [
            ((0.0, 0.5, Some(0.0)), (Low, false)),
            ((0.1, 9.0, Some(8.5)), (Background, true)),
            ((60.0, 0.0, Some(1.0)), (Background, true)),
            ((61.0, 0.0, None), (Normal, true)),
            // Its state has waited for a long step before it could leave.
            ((65.0, 4.0, Some(3.5)), (Normal, true)),
            ((66.0, 1.0, None), (Normal, false)),
            // A long silence earns no more than 30 s.
            ((500.0, 40.0, Some(9.0)), (Background, true)),
        ]
        .into_iter()
        .unzip();
        assert_eq!(run(fresh, &steps), expected);
    }
}
