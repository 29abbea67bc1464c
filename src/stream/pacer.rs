//! Keeps the clock of a real-time stream, whose source must never be made to wait.
//!
//! Such a stream has one window in flight. If the engine falls behind the speaker, the next window is
//! larger, which is less work for each frame. If the engine has time to spare, it gets extra windows
//! that only refresh the partial.

use std::time::{Duration, Instant};

use crate::Event;
use crate::features::Utterance;
use crate::support::units::{duration_of, samples_in_frames, seconds};

/// A shorter delay passes without changing the result.
const BEHIND: Duration = Duration::from_secs(1);
/// Overload is reported again if it returns after this long.
const EPISODE: Duration = Duration::from_secs(10);

pub(super) struct Pacer {
    /// When the latest sample was spoken. A source that runs ahead of the clock has this in the
    /// future, so that its backlog is not taken for overload.
    due: Instant,
    extra_partials: bool,
    /// The sample at which the last window ended.
    sent_to: u64,
    last_behind: Option<Instant>,
    /// It waits here until the stream takes it.
    overload: Option<Event>,
}

impl Pacer {
    /// The stream has had `position` samples so far.
    pub fn new(position: u64, extra_partials: bool) -> Self {
        Self {
            due: Instant::now(),
            extra_partials,
            sent_to: position,
            last_behind: None,
            overload: None,
        }
    }

    /// Takes the length of the audio that has just arrived.
    pub fn hear(&mut self, length: Duration) {
        self.due = Instant::now().max(self.due + length);
    }

    /// When the audio that lies so many samples before the latest was spoken.
    pub fn due_before(&self, samples: u64) -> Instant {
        self.due.checked_sub(duration_of(samples)).unwrap_or(self.due)
    }

    pub fn take_overload(&mut self) -> Option<Event> {
        self.overload.take()
    }

    pub fn has_overload(&self) -> bool {
        self.overload.is_some()
    }

    /// Notes a window that ends at the sample `end`, when the stream has reached `now`. Returns whether
    /// it is so late that the stream should take a larger step.
    pub fn is_behind(&mut self, end: u64, now: u64) -> bool {
        let delay = self.due_before(now.saturating_sub(end)).elapsed();
        if delay > BEHIND {
            self.report_overload(end, delay);
        }
        delay > BEHIND
    }

    pub fn note_sent(&mut self, end: u64) {
        self.sent_to = self.sent_to.max(end);
    }

    /// Returns the end of an extra window that only refreshes the partial, if one is due. There are two
    /// between steps, or one, if a step of every stream on the device would fit between them. Such a
    /// step of all the streams takes `round`. While it `awaits_turn`, every frame gets one if that takes
    /// no more than half of the device's time.
    pub fn extra_partial(
        &self,
        utterance: &Utterance,
        chunk_frames: usize,
        round: Duration,
        awaits_turn: bool,
    ) -> Option<u64> {
        let has_time =
            |parts: &usize| round <= duration_of(samples_in_frames(chunk_frames / parts));
        let every_frame = awaits_turn && 2 * round <= duration_of(samples_in_frames(1));
        let parts = every_frame.then_some(chunk_frames).or([3, 2].into_iter().find(has_time));
        let parts = parts.filter(|_| self.extra_partials)?;
        let before_step =
            |part| utterance.next_end().checked_sub(samples_in_frames(chunk_frames * part / parts));
        let is_new = |&end: &u64| {
            end > self.sent_to.max(utterance.committed_until()).max(utterance.search_start())
        };
        (1..parts)
            .filter_map(before_step)
            .take_while(is_new)
            .find(|&end| utterance.has_samples_for(end))
    }

    fn report_overload(&mut self, position: u64, delay: Duration) {
        if self.last_behind.replace(Instant::now()).is_none_or(|last| last.elapsed() > EPISODE) {
            let delay = delay.as_millis() as f64 / 1000.0;
            self.overload = Some(Event::Overload { start: seconds(position), delay });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;
    use crate::features::FrontEnd;
    use crate::support::units::SAMPLES_PER_HOP;

    /// Returns a `w` for each regular window of a clip, and a `p` for each extra one.
    fn windows(round: Duration, awaits_turn: bool) -> String {
        let config = Config::default().live_window;
        let mut front_end = FrontEnd::new(16_000, 500, config, true).unwrap();
        let (mut pacer, mut kinds) = (Pacer::new(0, true), String::new());
        for hop in crate::testing::clip("samples/harbour.flac").chunks(SAMPLES_PER_HOP) {
            front_end.push(crate::testing::checked(hop));
            if let Some(window) = front_end.windower.next_window() {
                pacer.note_sent(window.span.end);
                kinds.push('w');
            } else if let Some(utterance) = front_end.windower.utterance()
                && let Some(end) =
                    pacer.extra_partial(utterance, config.chunk_frames, round, awaits_turn)
            {
                assert!(end <= front_end.position());
                pacer.note_sent(end);
                kinds.push('p');
            }
        }
        kinds
    }

    #[test]
    fn extra_partials_come_as_often_as_the_device_has_time_for() {
        for (round_ms, awaits_turn, extras) in
            [(0, false, 2), (40, true, 6), (41, true, 2), (200, true, 1), (300, true, 0)]
        {
            let (kinds, between) =
                (windows(Duration::from_millis(round_ms), awaits_turn), "p".repeat(extras));
            assert!(
                kinds.contains(&format!("w{between}").repeat(8))
                    && !kinds.contains(&format!("w{between}p")),
                "{kinds}"
            );
        }
    }
}
