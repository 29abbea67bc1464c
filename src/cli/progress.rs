//! Shows the progress through a set of recordings, as a bar on a terminal, and otherwise as a log
//! line each minute.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use tracing::info;

use crate::corpus::Progress;

const LINE_EVERY: Duration = Duration::from_secs(60);

/// The process's only progress bar. It is global because the log has to hide it while it writes.
static BAR: OnceLock<ProgressBar> = OnceLock::new();

#[derive(Default)]
pub(super) struct ProgressMeter(Mutex<Option<ProgressState>>);

struct ProgressState {
    started: Instant,
    next_line: Duration,
    bytes: u64,
    total_bytes: u64,
    audio_seconds: f64,
}

/// Takes the bar off the screen while `write` runs.
pub(super) fn suspend<T>(write: impl FnOnce() -> T) -> T {
    match BAR.get().filter(|bar| !bar.is_finished()) {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

impl ProgressMeter {
    /// Removes the bar, and returns the seconds of audio processed and the time since work began.
    pub fn finish(&self) -> (f64, Duration) {
        BAR.get().inspect(|bar| bar.finish_and_clear());
        let counts = self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
        counts.map(|counts| (counts.audio_seconds, counts.started.elapsed())).unwrap_or_default()
    }
}

impl Drop for ProgressMeter {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Progress for ProgressMeter {
    fn begin(&self, total_bytes: u64) {
        let style =
            ProgressStyle::with_template("{wide_bar} {msg}").expect("the template is valid");
        BAR.get_or_init(|| ProgressBar::new(total_bytes).with_style(style));
        let started = Instant::now();
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(ProgressState {
            started,
            next_line: LINE_EVERY,
            bytes: 0,
            total_bytes,
            audio_seconds: 0.0,
        });
    }

    fn advance(&self, bytes: u64, audio_seconds: f64) {
        let mut counts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((counts, bar)) = counts.as_mut().zip(BAR.get()) else { return };
        counts.bytes += bytes;
        counts.audio_seconds += audio_seconds;
        if !bar.is_hidden() {
            bar.set_position(counts.bytes);
            bar.set_message(counts.describe());
        } else if counts.started.elapsed() >= counts.next_line {
            counts.next_line = counts.started.elapsed() + LINE_EVERY;
            info!("{}", counts.describe());
        }
    }
}

impl ProgressState {
    fn describe(&self) -> String {
        let elapsed = self.started.elapsed().as_secs_f64();
        let share = self.bytes as f64 / self.total_bytes.max(1) as f64;
        let percent = (100.0 * share).floor();
        // At first the readers only fill the engine's queue, so an early estimate would be wrong.
        match Duration::try_from_secs_f64(elapsed * (1.0 - share) / share) {
            Ok(left) if elapsed >= 2.0 => {
                let speed = self.audio_seconds / elapsed;
                format!("{percent}%, {speed:.0} times real time, {} left", HumanDuration(left))
            }
            _ => format!("{percent}%"),
        }
    }
}
