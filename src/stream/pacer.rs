//! Chooses the next window of a real-time stream, whose source must never be made to wait.
//!
//! Such a stream has one window in flight, and the others wait. If the engine falls behind the
//! speaker, they go as one larger window, which is less work for each frame. If the engine has time
//! to spare, it gets extra windows that only refresh the partial.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Event;
use crate::features::{FrontEnd, Window};
use crate::resources::Phrases;
use crate::search::is_same_list;
use crate::support::units::{SAMPLES_PER_FRAME, duration_of, seconds};

/// A shorter delay passes without changing the result.
const BEHIND: Duration = Duration::from_secs(1);
/// Overload is reported again if it returns after this long.
const EPISODE: Duration = Duration::from_secs(10);

/// A window that has not been sent yet.
pub(super) struct WaitingWindow {
    pub window: Window,
    pub phrases: Option<Arc<Phrases>>,
    /// When its last sample was spoken.
    pub due: Instant,
}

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

    /// Takes the first of the `waiting` windows. If it is late, those after it join it, up to
    /// `max_frames`.
    pub fn next_window(
        &mut self,
        waiting: &mut VecDeque<WaitingWindow>,
        max_frames: usize,
    ) -> Option<WaitingWindow> {
        let mut first = waiting.pop_front()?;
        let delay = first.due.elapsed();
        while let Some(next) = waiting.pop_front_if(|next| {
            let committed = first.window.signal.committed_frames;
            let fits = committed + next.window.signal.frames() <= max_frames;
            // Leaving out a window that commits nothing changes no final.
            !first.window.is_last
                && is_same_list(first.phrases.as_ref(), next.phrases.as_ref())
                && (committed == 0 || (delay > BEHIND && fits))
        }) {
            first.window.absorb(next.window);
        }
        if delay > BEHIND {
            self.report_overload(first.window.span.start, delay);
        }
        self.sent_to = first.window.span.end;
        Some(first)
    }

    /// Returns an extra window that only refreshes the partial, if one is due. There are two between
    /// steps, or one, if a step of every stream on the device would fit between them. Such a step of
    /// all the streams takes `round`.
    pub fn partial_only_window(&mut self, front_end: &FrontEnd, round: Duration) -> Option<Window> {
        let has_time = |parts: &usize| {
            round
                <= duration_of((front_end.window().chunk_frames / parts * SAMPLES_PER_FRAME) as u64)
        };
        let parts = [3, 2].into_iter().find(has_time).filter(|_| self.extra_partials)?;
        let window = front_end.partial_only_window(self.sent_to, parts)?;
        self.sent_to = window.span.end;
        Some(window)
    }

    fn report_overload(&mut self, position: u64, delay: Duration) {
        if self.last_behind.replace(Instant::now()).is_none_or(|last| last.elapsed() > EPISODE) {
            let delay = delay.as_millis() as f64 / 1000.0;
            self.overload = Some(Event::Overload { start: seconds(position), delay });
        }
    }
}
