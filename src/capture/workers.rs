//! The threads that share the work on a long block of samples, which changes no result.

use std::sync::LazyLock;

use rayon::{ThreadPool, ThreadPoolBuilder};

/// So many samples at once are worth sharing.
const MIN_SHARED_SAMPLES: usize = 1 << 17;

/// Rayon's global pool will not do, because a program may have all its threads waiting for transcripts.
static WORKERS: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    ThreadPoolBuilder::new().thread_name(|index| format!("sayso-capture-{index}")).build().ok()
});

/// Returns `None` if the `samples` are too few to share, or no threads could be started.
pub(super) fn workers_for(samples: &[f32]) -> Option<&'static ThreadPool> {
    (samples.len() >= MIN_SHARED_SAMPLES).then(|| WORKERS.as_ref()).flatten()
}
