//! Lets many searches share the launches of a back end.
//!
//! Each search is written as if it were alone, and awaits its tasks. A launch takes whatever the
//! searches need next, so one that has no gap to probe does not wait for those that have.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use super::Task;
use crate::Result;

#[derive(Default)]
pub(super) struct Launches {
    next: RefCell<Vec<Task>>,
    /// The tasks of the last launch, until their searches take them.
    finished: RefCell<Vec<Option<Task>>>,
}

impl Launches {
    /// Returns the `tasks`, each run to its last frame.
    pub async fn run_all(&self, tasks: Vec<Task>) -> Vec<Task> {
        if tasks.iter().all(|task| task.next_row().is_none()) {
            return tasks;
        }
        let first = self.next.borrow().len();
        let places = first..first + tasks.len();
        self.next.borrow_mut().extend(tasks);
        // `drive` polls each search once between two launches.
        let mut has_waited = false;
        poll_fn(|_| match std::mem::replace(&mut has_waited, true) {
            true => Poll::Ready(()),
            false => Poll::Pending,
        })
        .await;
        self.finished.borrow_mut()[places].iter_mut().filter_map(Option::take).collect()
    }

    pub async fn run(&self, task: Task) -> Task {
        self.run_all(vec![task]).await.remove(0)
    }

    /// Takes the `searches` to their ends. They must await nothing but these launches.
    pub fn drive(
        &self,
        searches: impl Iterator<Item = impl Future<Output = ()>>,
        mut back_end: impl FnMut(&mut [Task]) -> Result<()>,
    ) -> Result<()> {
        let mut searches = Vec::from_iter(searches.map(Box::pin));
        let context = &mut Context::from_waker(Waker::noop());
        loop {
            searches.retain_mut(|search| Pin::new(search).poll(context).is_pending());
            if searches.is_empty() {
                return Ok(());
            }
            let mut tasks = self.next.take();
            back_end(&mut tasks)?;
            self.finished.replace(tasks.into_iter().map(Some).collect());
        }
    }
}
