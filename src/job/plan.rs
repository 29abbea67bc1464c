//! Compares a job with the records in its output folder, to find the work that is left.

use std::collections::HashSet;
use std::iter::once;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::fingerprint::{SettingsDigest, style_digest};
use super::outputs::OutputFile;
use super::record::Subject;
use super::shard::Shard;
use super::store::{RecordKind, Store};
use super::task::{Action, BatchTask};
use super::{names, result_files};
use crate::config::{Channels, JobConfig, OutputFormat};
use crate::corpus::{AudioSource, Item, ListReader};
use crate::{Config, Error, Result};

pub(crate) struct BatchJob {
    pub(super) config: JobConfig,
    /// Of the text options it has only redaction, since the record keeps the result before any style.
    pub(super) engine: Config,
    /// It has them all.
    pub(super) styled: Config,
    style: String,
    /// The folder of the job's file, which the paths of inputs are relative to.
    pub(super) folder: PathBuf,
    pub(super) store: Store,
    settings: SettingsDigest,
    pub(super) items: Vec<Item>,
    /// For each item, the path of its outputs within the output folder, without an extension.
    names: Vec<String>,
    used_names: HashSet<String>,
    absolute_folder: PathBuf,
}

/// The tasks of one run, which are those of its shard.
pub(crate) struct JobPlan<'a> {
    pub(super) job: &'a BatchJob,
    pub(super) shard: Shard,
    pub(super) overwrites: bool,
    pub tasks: Vec<BatchTask<'a>>,
}

impl BatchJob {
    pub fn new(config: &Config, file: &Path) -> Result<Self> {
        let items = Self::inputs(config, file)?;
        if items.is_empty() {
            return Err(Error::Config(format!(
                "{}: it has no inputs; give files, folders, globs or lists, relative to it, in `inputs`",
                file.display()
            )));
        }
        Self::of(config, file, items)
    }

    pub(super) fn inputs(config: &Config, file: &Path) -> Result<Vec<Item>> {
        let (job, folder) = (&config.commands.job, file.with_file_name(""));
        let reader = ListReader { folder: &folder, allows_commands: job.allow_commands };
        reader.expand(&job.inputs, &folder.join(&job.output.dir))
    }

    pub(super) fn of(config: &Config, file: &Path, items: Vec<Item>) -> Result<Self> {
        let (job, folder) = (&config.commands.job, file.with_file_name(""));
        let absolute_folder =
            ListReader { folder: &folder, allows_commands: false }.absolute_folder();
        let keeps_lattices = job.output.formats.contains(&OutputFormat::Lattice);
        let names = names::assign(&items, &absolute_folder);
        Ok(Self {
            config: job.clone(),
            engine: Config {
                text: config.text.only_redaction(),
                ..config.with_lattices(keeps_lattices)?
            },
            styled: config.clone(),
            style: style_digest(config),
            store: Store { folder: folder.join(&job.output.dir) },
            settings: SettingsDigest::new(config, &job.channels)?,
            used_names: names.iter().cloned().collect(),
            names,
            folder,
            absolute_folder,
            items,
        })
    }

    /// Leaves items out, without changing the names of the others.
    pub(super) fn retain(&mut self, is_kept: impl Fn(&Item) -> bool) {
        let all = std::mem::take(&mut self.items).into_iter().zip(std::mem::take(&mut self.names));
        (self.items, self.names) = all.filter(|(item, _)| is_kept(item)).unzip();
    }

    /// Returns the names under which an earlier run has stored the `item`, and which no item has now.
    pub(super) fn stale_names(&self, item: &Item) -> Result<Vec<String>> {
        let mut stale = Vec::new();
        for base in names::possible(item, &self.absolute_folder) {
            for (place, name) in
                once(base.clone()).chain((2..).map(|it| format!("{base}-{it}"))).enumerate()
            {
                if self.used_names.contains(&name) {
                    continue;
                }
                if self.store.header(&name, RecordKind::Done)?.is_some() {
                    let (_, subject): (_, Subject) = self.store.result(&name, RecordKind::Done)?;
                    stale.extend((subject == Subject::of(item)).then_some(name));
                } else if place > 0 {
                    break;
                }
            }
        }
        Ok(stale)
    }

    pub(super) fn has_failed(&self, task: &BatchTask) -> Result<bool> {
        self.store.has_current(task, RecordKind::Failed)
    }

    /// Decides what to do for each item of the shard, without changing any file. With `force`,
    /// every item is transcribed again, and existing files are overwritten.
    pub fn plan(&self, shard: Shard, force: bool) -> Result<JobPlan<'_>> {
        let task = |index: usize| {
            let mut task = self.task(index);
            if !force {
                task.action = self.action(&task)?;
            }
            Ok(task)
        };
        if !force {
            let mut unclaimed = result_files::names(&self.items)
                .filter(|file| self.store.has(file) && !self.store.has(&Store::claim_file(file)));
            unclaimed.try_for_each(|file| self.store.refuse_to_replace(file))?;
        }
        // All results are collected first, so that the error reported is the first in the job's
        // order, whichever thread meets it.
        let tasks: Vec<_> = shard.select(&self.items).into_par_iter().map(task).collect();
        let tasks = tasks.into_iter().collect::<Result<_>>()?;
        Ok(JobPlan { job: self, shard, overwrites: force, tasks })
    }

    pub fn is_missing(&self, item: &Item) -> bool {
        matches!(item.source, AudioSource::File(_)) && item.source.metadata(&self.folder).is_none()
    }

    pub(super) fn task(&self, index: usize) -> BatchTask<'_> {
        let (item, name) = (&self.items[index], &self.names[index]);
        let fingerprint = self.settings.fingerprint(item, &self.folder);
        BatchTask { item, name, action: Action::Transcribe, index, fingerprint, style: &self.style }
    }

    fn action(&self, task: &BatchTask) -> Result<Action> {
        let done = self.store.header(task.name, RecordKind::Done)?.unwrap_or_default();
        let is_current = done.fingerprint == task.fingerprint
            && done.redacted.iter().all(|kind| self.engine.text.redact.contains(kind));
        let labels = match &self.config.channels {
            _ if is_current => &done.channels[..],
            Channels::Labelled(labels) => labels,
            _ => &[],
        };
        let mut action = match is_current {
            true if done.style == task.style => Action::Skip,
            true => Action::Write,
            false => Action::Transcribe,
        };
        for output in OutputFile::all(&self.config.output.formats, labels) {
            let file = output.file(task.name);
            if !done.outputs.contains(&output.suffix) {
                self.store.refuse_to_replace(&file)?;
            } else if self.store.has(&file) {
                continue;
            }
            if action != Action::Transcribe {
                action = if output.needs_audio() { Action::Transcribe } else { Action::Write };
            }
        }
        if is_current && self.has_failed(task)? {
            return Ok(Action::Transcribe);
        }
        Ok(action)
    }
}
