//! Watches a job's inputs, and finds the files that have stopped growing.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use super::plan::{BatchJob, JobPlan};
use super::task::Action;
use crate::corpus::{AudioSource, Item};
use crate::support::digest::{self, FileStamp};
use crate::{Config, Result};

/// A file is complete once it has not changed for this long.
const SETTLED_AFTER: Duration = Duration::from_secs(3);

/// The files that have been seen, by polling, since a folder on a network sends no notifications.
#[derive(Default)]
pub(crate) struct InputWatcher(HashMap<AudioSource, SeenFile>);

struct SeenFile {
    stamp: Option<FileStamp>,
    since: Instant,
    /// The number of its items, when a run last had it as it is now.
    handled_items: usize,
}

impl InputWatcher {
    /// Returns the job of all the files that are complete, if any of those is new or has changed.
    pub fn poll(&mut self, config: &Config, file: &Path) -> Result<Option<BatchJob>> {
        let items = BatchJob::inputs(config, file)?;
        let (folder, mut before, mut counts) =
            (file.with_file_name(""), std::mem::take(&mut self.0), HashMap::new());
        for Item { source, .. } in &items {
            *counts.entry(source).or_insert(0) += 1;
            self.0.entry(source.clone()).or_insert_with(|| {
                let stamp = source.metadata(&folder).map(|metadata| digest::stamp(&metadata));
                let unchanged = before.remove(source).filter(|seen| seen.stamp == stamp);
                unchanged.unwrap_or(SeenFile { stamp, since: Instant::now(), handled_items: 0 })
            });
        }
        let now = Instant::now();
        // A recorder may create its file long before it writes to it.
        let is_complete = |seen: &SeenFile| {
            now - seen.since >= SETTLED_AFTER && seen.stamp.is_none_or(|it| it.0 > 0)
        };
        if !self
            .0
            .iter()
            .any(|(source, seen)| is_complete(seen) && seen.handled_items != counts[source])
        {
            return Ok(None);
        }
        let mut job = BatchJob::of(config, file, items)?;
        job.retain(|item| is_complete(&self.0[&item.source]));
        Ok(Some(job))
    }

    /// Keeps the `plan` from trying again what has failed and not changed since, and notes all as handled.
    pub fn take_up(&mut self, plan: &mut JobPlan) -> Result<()> {
        let mut counts = HashMap::new();
        for task in &mut plan.tasks {
            *counts.entry(&task.item.source).or_insert(0) += 1;
            if self.0[&task.item.source].handled_items > 0 && plan.job.has_failed(task)? {
                task.action = Action::Skip;
            }
        }
        for (source, count) in counts {
            self.0.get_mut(source).expect("it has been seen").handled_items = count;
        }
        Ok(())
    }
}
