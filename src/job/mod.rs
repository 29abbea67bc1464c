//! Batch jobs, which can be killed at any time and spread over machines.
//!
//! Each input has a record in the output folder, with its result and a fingerprint of all that the
//! result depends on. Everything else is written from the records, so a run needs to know nothing of
//! the runs before it or beside it.

mod fingerprint;
mod names;
mod outputs;
mod record;
mod results;
mod shard;
mod store;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use serde::Serialize;
use tracing::error;

use crate::config::{Channels, JobConfig, OutputFormat};
use crate::corpus::{AudioSource, Item, ItemResult, Lister, Progress, Transcriber};
use crate::output::{LatticeSpool, WordTable};
use crate::{Config, Engine, Error, Mode, Result};
use fingerprint::SettingsDigest;
use outputs::OutputFile;
use record::Record;
pub(crate) use results::Results;
pub(crate) use shard::Shard;
use store::{RecordKind, Store};
use writer::{OutputWriter, WriteError};

pub(crate) struct BatchJob {
    config: JobConfig,
    engine: Config,
    /// That of the job's file.
    folder: PathBuf,
    store: Store,
    settings: SettingsDigest,
    items: Vec<Item>,
    /// For each item: the path of its outputs within the output folder, without an extension.
    names: Vec<String>,
}

/// One run's share of a job.
pub(crate) struct JobPlan<'a> {
    job: &'a BatchJob,
    shard: Shard,
    overwrites: bool,
    pub tasks: Vec<BatchTask<'a>>,
}

pub(crate) struct BatchTask<'a> {
    pub item: &'a Item,
    pub name: &'a str,
    pub action: Action,
    /// Its place in the job.
    index: usize,
    /// From before the audio is read, so that a change during the run is seen by the next.
    fingerprint: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Transcribe,
    /// Outputs are missing, and can be written from the record.
    Write,
    Skip,
}

impl BatchJob {
    pub fn new(config: &Config, file: &Path) -> Result<Self> {
        let job = &config.commands.job;
        let folder = file.with_file_name("");
        let output = folder.join(&job.output.dir);
        let lister = Lister { folder: &folder, allows_commands: job.allow_commands };
        let items = lister.expand(&job.inputs, &output)?;
        if items.is_empty() {
            return Err(Error::Config(format!(
                "{}: it has no inputs; give files, folders, globs or lists, relative to it, in `inputs`",
                file.display()
            )));
        }
        let keeps_lattices = job.output.formats.contains(&OutputFormat::Lattice);
        Ok(Self {
            config: job.clone(),
            engine: Config { keeps_lattices, ..config.clone() },
            store: Store { folder: output },
            settings: SettingsDigest::new(config, &job.channels)?,
            names: names::assign(&items, &lister.real_folder()),
            folder,
            items,
        })
    }

    /// Changes nothing. With `force`, all is done again, over any files that are in the way.
    pub fn plan(&self, shard: Shard, force: bool) -> Result<JobPlan<'_>> {
        let task = |index: usize| {
            let mut task = self.task(index);
            if !force {
                task.action = self.action(&task)?;
            }
            Ok(task)
        };
        if !force {
            let mut unclaimed = results::files(&self.items)
                .filter(|file| self.store.has(file) && !self.store.has(&Store::claim_file(file)));
            unclaimed.try_for_each(|file| self.store.refuse_to_replace(file))?;
        }
        // The first error by the job's order, whichever thread meets it.
        let tasks: Vec<_> = shard.select(&self.items).into_par_iter().map(task).collect();
        let tasks = tasks.into_iter().collect::<Result<_>>()?;
        Ok(JobPlan { job: self, shard, overwrites: force, tasks })
    }

    pub fn is_missing(&self, item: &Item) -> bool {
        matches!(item.source, AudioSource::File(_)) && item.source.metadata(&self.folder).is_none()
    }

    fn task(&self, index: usize) -> BatchTask<'_> {
        let (item, name) = (&self.items[index], &self.names[index]);
        let fingerprint = self.settings.fingerprint(item, &self.folder);
        BatchTask { item, name, action: Action::Transcribe, index, fingerprint }
    }

    fn action(&self, task: &BatchTask) -> Result<Action> {
        let done = self.store.header(task.name, RecordKind::Done)?.unwrap_or_default();
        let is_current = done.fingerprint == task.fingerprint;
        let labels = match &self.config.channels {
            _ if is_current => &done.channels[..],
            Channels::Labelled(labels) => labels,
            _ => &[],
        };
        let mut action = if is_current { Action::Skip } else { Action::Transcribe };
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
        if is_current && self.store.has_current(task, RecordKind::Failed)? {
            return Ok(Action::Transcribe);
        }
        Ok(action)
    }
}

/// What a run did.
#[derive(Default, Serialize)]
pub(crate) struct Tally {
    pub inputs: usize,
    pub transcribed: usize,
    /// Their results were there already.
    pub skipped: usize,
    pub failed: usize,
}

impl JobPlan<'_> {
    pub fn run(&self, progress: &impl Progress) -> Result<(Tally, Results)> {
        let (job, failed) = (self.job, [AtomicUsize::new(0), AtomicUsize::new(0)]);
        let writer = OutputWriter::new(&job.store, self.shard, self.overwrites)?;
        let with = |action| Vec::from_iter(self.tasks.iter().filter(|task| task.action == action));
        let settle = |task: &BatchTask, written| {
            let problem = match written {
                Ok(()) => return Ok(()),
                Err(WriteError::Fatal(error)) => return Err(error),
                Err(WriteError::OfInput(problem)) => problem,
            };
            error!("{}: {problem}", task.item.title());
            failed[usize::from(task.action == Action::Write)].fetch_add(1, Relaxed);
            writer.save_failure(task, &problem)
        };

        with(Action::Write)
            .into_par_iter()
            .try_for_each(|task| settle(task, self.write_missing(&writer, task, &mut [])))?;
        let tasks = with(Action::Transcribe);
        if !tasks.is_empty() {
            let engine = Engine::new(&job.engine)?;
            let transcriber = Transcriber {
                engine: &engine,
                mode: Mode::File,
                folder: &job.folder,
                channels: &job.config.channels,
                lattice_words: job.engine.keeps_lattices.then(|| WordTable::of(engine.resources())),
                measures_fit: engine.profile().can_align(),
            };
            let items: Vec<_> = tasks.iter().map(|task| task.item).collect();
            transcriber.run(&items, progress, |index, result| {
                let result = result.map_err(|error| WriteError::OfInput(error.problem()));
                settle(
                    tasks[index],
                    result.and_then(|result| self.save(&writer, tasks[index], result)),
                )
            })?;
        }

        let [unheard, unwritten] = failed.map(AtomicUsize::into_inner);
        let tally = Tally {
            inputs: self.tasks.len(),
            transcribed: tasks.len() - unheard,
            skipped: self.tasks.len() - tasks.len() - unwritten,
            failed: unheard + unwritten,
        };
        Ok((tally, results::write(self, &writer).map_err(WriteError::into_fatal)?))
    }

    fn save(
        &self,
        writer: &OutputWriter,
        task: &BatchTask,
        mut result: ItemResult,
    ) -> Result<(), WriteError> {
        let mut lattices: Vec<_> =
            result.channels.iter_mut().filter_map(|channel| channel.lattices.take()).collect();
        if !self.overwrites && self.job.store.has_current(task, RecordKind::Done)? {
            return self.write_missing(writer, task, &mut lattices);
        }
        let record = Record::new(task.item, result);
        let outputs = OutputFile::all(&self.job.config.output.formats, &record.channels);
        writer.clear(task.name, &outputs)?;
        writer.save(task, &record, outputs.iter().map(|output| output.suffix.clone()).collect())?;
        outputs.iter().try_for_each(|output| {
            writer.write(&output.file(task.name), |out| {
                output.write(out, task.item, &record, &mut lattices)
            })
        })
    }

    fn write_missing(
        &self,
        writer: &OutputWriter,
        task: &BatchTask,
        lattices: &mut [LatticeSpool],
    ) -> Result<(), WriteError> {
        let store = &self.job.store;
        let record: Record = store.result(task.name, RecordKind::Done)?.1;
        let mut outputs = OutputFile::all(&self.job.config.output.formats, &record.channels);
        outputs.retain(|output| !store.has(&output.file(task.name)));
        let mut claimed = store.header(task.name, RecordKind::Done)?.unwrap_or_default().outputs;
        claimed.retain(|suffix| outputs.iter().all(|output| output.suffix != *suffix));
        claimed.extend(outputs.iter().map(|output| output.suffix.clone()));
        writer.save(task, &record, claimed)?;
        outputs.iter().try_for_each(|output| {
            writer.write(&output.file(task.name), |out| {
                output.write(out, task.item, &record, lattices)
            })
        })
    }
}
