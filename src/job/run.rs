//! Carries out a plan: transcribes its items, and writes their records and outputs.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;
use serde::Serialize;
use tracing::error;

use super::outputs::OutputFile;
use super::plan::JobPlan;
use super::record::{Record, StyledRecord};
use super::results::{self, Results};
use super::store::RecordKind;
use super::task::{Action, BatchTask};
use super::writer::{OutputWriter, WriteError};
use crate::capture::ReadOptions;
use crate::corpus::{ItemResult, Progress, Transcriber};
use crate::output::{LatticeSpool, WordTable};
use crate::text::rewrite_segments;
use crate::{Engine, Mode, Result};

/// The numbers of inputs that a run has transcribed, skipped and failed on.
#[derive(Default, Serialize)]
pub(crate) struct RunCounts {
    pub inputs: usize,
    pub transcribed: usize,
    /// The inputs whose results were there already.
    pub skipped: usize,
    pub failed: usize,
}

impl JobPlan<'_> {
    /// It opens the `engine` if there is work for one, and leaves it there for later runs.
    pub fn run(
        &self,
        engine: &mut Option<Engine>,
        progress: &impl Progress,
    ) -> Result<(RunCounts, Results)> {
        let (job, failed) = (self.job, [AtomicUsize::new(0), AtomicUsize::new(0)]);
        let writer = OutputWriter::new(&job.store, self.shard, self.overwrites)?;
        let with = |action| Vec::from_iter(self.tasks.iter().filter(|task| task.action == action));
        let handle_outcome = |task: &BatchTask, written| {
            let problem = match written {
                Ok(()) => return Ok(()),
                Err(WriteError::Fatal(error)) => return Err(error),
                Err(WriteError::Input(problem)) => problem,
            };
            error!("{}: {problem}", task.item.title());
            failed[usize::from(task.action == Action::Write)].fetch_add(1, Relaxed);
            writer.save_failure(task, &problem)
        };

        with(Action::Write).into_par_iter().try_for_each(|task| {
            handle_outcome(task, self.write_missing(&writer, task, &mut []))
        })?;
        let tasks = with(Action::Transcribe);
        if !tasks.is_empty() {
            let engine = match engine {
                Some(engine) => engine,
                None => engine.insert(Engine::new(&job.engine)?),
            };
            let transcriber = Transcriber {
                engine,
                options: ReadOptions::of(&job.engine),
                mode: Mode::File,
                folder: &job.folder,
                channels: &job.config.channels,
                lattice_words: job.engine.keeps_lattices.then(|| WordTable::of(engine.resources())),
                measures_fit: engine.profile().can_align(),
            };
            let items: Vec<_> = tasks.iter().map(|task| task.item).collect();
            transcriber.run(&items, progress, |index, result| {
                let result = result.map_err(|error| WriteError::Input(error.problem()));
                handle_outcome(
                    tasks[index],
                    result.and_then(|result| self.save(&writer, tasks[index], result)),
                )
            })?;
        }

        let [failed_to_transcribe, failed_to_write] = failed.map(AtomicUsize::into_inner);
        let counts = RunCounts {
            inputs: self.tasks.len(),
            transcribed: tasks.len() - failed_to_transcribe,
            skipped: self.tasks.len() - tasks.len() - failed_to_write,
            failed: failed_to_transcribe + failed_to_write,
        };
        Ok((counts, results::write(self, &writer).map_err(WriteError::into_fatal)?))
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
        let styled = StyledRecord::new(Record::new(task.item, result), &self.job.styled);
        let outputs = OutputFile::all(&self.job.config.output.formats, &styled.record.channels);
        self.job.stale_names(task.item)?.iter().try_for_each(|name| writer.forget(name))?;
        writer.clear(task.name, &outputs)?;
        writer.save(task, &styled, outputs.iter().map(|output| output.suffix.clone()).collect())?;
        self.write_outputs(writer, task, &styled.record, &outputs, &mut lattices)
    }

    /// Writes the outputs that the item lacks, or has in another style, from its record.
    fn write_missing(
        &self,
        writer: &OutputWriter,
        task: &BatchTask,
        lattices: &mut [LatticeSpool],
    ) -> Result<(), WriteError> {
        let (store, redaction) = (&self.job.store, &self.job.engine.text);
        let header = store.header(task.name, RecordKind::Done)?.unwrap_or_default();
        let (mut unstyled, mut claimed): (Record, _) = (store.unstyled(task.name)?, header.outputs);
        if header.redacted != redaction.redact {
            unstyled = unstyled.rewritten(|segments| rewrite_segments(segments, redaction, None));
        }
        let styled = StyledRecord::new(unstyled, &self.job.styled);
        let mut outputs = OutputFile::all(&self.job.config.output.formats, &styled.record.channels);
        if header.style != task.style {
            let is_kept =
                |suffix: &String| outputs.iter().any(|it| it.needs_audio() && it.suffix == *suffix);
            let mut outdated = claimed.extract_if(.., |suffix| !is_kept(suffix));
            outdated.try_for_each(|suffix| writer.remove(&[task.name, &suffix].concat()))?;
        }
        outputs.retain(|output| !store.has(&output.file(task.name)));
        claimed.retain(|suffix| outputs.iter().all(|output| output.suffix != *suffix));
        claimed.extend(outputs.iter().map(|output| output.suffix.clone()));
        writer.save(task, &styled, claimed)?;
        self.write_outputs(writer, task, &styled.record, &outputs, lattices)
    }

    fn write_outputs(
        &self,
        writer: &OutputWriter,
        task: &BatchTask,
        record: &Record,
        outputs: &[OutputFile],
        lattices: &mut [LatticeSpool],
    ) -> Result<(), WriteError> {
        outputs.iter().try_for_each(|output| {
            writer.write(&output.file(task.name), |out| {
                output.write(out, task.item, record, &self.job.styled, lattices)
            })
        })
    }
}
