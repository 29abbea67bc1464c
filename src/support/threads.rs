//! The priority of threads.

/// Gives this thread the lowest priority, and with it the threads that it starts. Only Linux has a
/// priority for each thread, so elsewhere this does nothing.
pub(crate) fn lower_priority() {
    #[cfg(target_os = "linux")]
    if let Err(error) = rustix::process::nice(19) {
        tracing::warn!(
            "background work may delay live streams, as its priority stays high ({error})"
        );
    }
}
