//! The first error of an engine's stages, which ends all further work on them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::sync::SetOnce;

use crate::{Error, Result};

/// Other engines on the same actors are not affected by it.
#[derive(Default)]
pub(crate) struct Failure(SetOnce<Error>);

impl Failure {
    pub fn check(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }

    /// Returns only once there is a failure.
    pub async fn wait(&self) -> Error {
        self.0.wait().await.clone()
    }

    /// Runs the work of a `stage` unless there has been a failure, and records its error or panic.
    pub(super) fn guard<T>(&self, stage: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check()?;
        let crashed =
            |_| Err(Error::Device(format!("the {stage} actor has crashed; please report this")));
        // After a panic, nothing that the work has touched is used again.
        let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(crashed);
        result.inspect_err(|error| _ = self.0.set(error.clone()))
    }
}
