//! Tasks that are stopped together.

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

#[derive(Clone, Default)]
pub(super) struct TaskGroup {
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
}

impl TaskGroup {
    /// Tells the tasks to stop, and waits for them.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
