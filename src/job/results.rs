//! Writes the files for the whole job, from the records, in the order of the inputs.

use std::fs;
use std::path::PathBuf;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::plan::{BatchJob, JobPlan};
use super::result_files::{self, PREDICTIONS, REPORT, RESULTS, is_from_manifest};
use super::shard::Shard;
use super::store::{RecordKind, Store};
use super::task::BatchTask;
use super::writer::{OutputWriter, WriteError};
use crate::corpus::{MANIFEST_KEYS, Origin};
use crate::eval::{Recognised, Summary};
use crate::{Result, output};

/// Keys of a manifest's line that have these names are not copied to the results.
const RESULT_KEYS: [&str; 10] = [
    "audio",
    "utterance",
    "channels",
    "segments",
    "warnings",
    "error",
    "output",
    "reference",
    "fit",
    "suspect",
];
const RECORDS_AT_ONCE: usize = 64;

#[derive(Serialize)]
pub(crate) struct Results {
    #[serde(rename = "results")]
    pub path: PathBuf,
    /// Whether these are the whole job's results. If other shards have not finished, they cover
    /// only this shard.
    #[serde(rename = "complete")]
    pub is_complete: bool,
    /// The word errors over the items that have a reference.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accuracy: Option<Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<PathBuf>,
    /// The number of references that do not fit their audio.
    pub suspect: usize,
}

/// The few fields of a record that have to be parsed to write the job's results.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Gist {
    text: String,
    fit: Option<f32>,
    error: Option<String>,
    segments: Vec<SegmentGist>,
}

#[derive(Deserialize)]
struct SegmentGist {
    #[serde(default)]
    no_match: bool,
}

/// What one item adds to the job's results, predictions and report.
struct ItemLines {
    result: String,
    prediction: Option<String>,
    hypothesis: Option<Recognised>,
    is_suspect: bool,
}

/// Writes the whole job's files if every record is in place. Otherwise it writes only the results
/// of this shard.
pub(super) fn write(plan: &JobPlan, writer: &OutputWriter) -> Result<Results, WriteError> {
    let (job, _lock) = (plan.job, writer.lock_results());
    let Some(others) = finished_by_other_shards(plan)? else {
        let file = format!("results.{}.jsonl", plan.shard);
        return gather(job, writer, &Vec::from_iter(&plan.tasks), &file);
    };
    let mut tasks: Vec<_> = plan.tasks.iter().chain(&others).collect();
    tasks.sort_by_key(|task| task.index);
    result_files::names(&job.items)
        .try_for_each(|file| writer.write(&Store::claim_file(file), |_| Ok(())))?;
    let results = gather(job, writer, &tasks, RESULTS)?;

    for entry in fs::read_dir(&job.store.folder).into_iter().flatten().flatten() {
        let file = entry.file_name().to_string_lossy().into_owned();
        let share = file.strip_prefix("results.").and_then(|rest| rest.strip_suffix(".jsonl"));
        if share.is_some_and(|share| share.replace("-of-", "/").parse::<Shard>().is_ok()) {
            writer.remove(&file)?;
        }
    }
    Ok(results)
}

/// Returns the other shards' tasks, or `None` if any of them has no record yet.
fn finished_by_other_shards<'a>(plan: &JobPlan<'a>) -> Result<Option<Vec<BatchTask<'a>>>> {
    let (job, store) = (plan.job, &plan.job.store);
    let is_own = |index: &usize| plan.tasks.binary_search_by_key(index, |task| task.index).is_ok();
    let finished = |index| {
        let task = job.task(index);
        let has_record = store.has_current(&task, RecordKind::Done)?
            || store.has_current(&task, RecordKind::Failed)?;
        Ok(has_record.then_some(task))
    };
    (0..job.items.len()).into_par_iter().filter(|index| !is_own(index)).map(finished).collect()
}

fn gather(
    job: &BatchJob,
    writer: &OutputWriter,
    tasks: &[&BatchTask],
    file: &str,
) -> Result<Results, WriteError> {
    let is_complete = file == RESULTS;
    let has_manifest = tasks.iter().any(|task| is_from_manifest(task.item));
    let mut results = writer.begin(file)?;
    let mut predictions =
        (is_complete && has_manifest).then(|| writer.begin(PREDICTIONS)).transpose()?;
    let (mut accuracy, mut suspect) = (None::<Summary>, 0);
    for tasks in tasks.chunks(RECORDS_AT_ONCE) {
        let read = tasks.par_iter().map(|task| ItemLines::read(job, task));
        for (task, lines) in tasks.iter().zip(read.collect::<Result<Vec<_>>>()?) {
            results.add(&lines.result)?;
            suspect += usize::from(lines.is_suspect);
            if let Some((draft, line)) = predictions.as_mut().zip(lines.prediction) {
                draft.add(&line)?;
            }
            if task.item.text.is_some() {
                accuracy.get_or_insert_with(|| Summary::new(&job.styled)).add(
                    task.index,
                    task.item,
                    lines.hypothesis,
                );
            }
        }
    }

    predictions.map(|draft| draft.finish()).transpose()?;
    let mut report = None;
    if let Some(summary) = accuracy.as_ref().filter(|_| is_complete) {
        writer.write(REPORT, |out| out.write_all(summary.html().as_bytes()))?;
        report = Some(job.store.folder.join(REPORT));
    }
    results.finish()?;
    Ok(Results { path: job.store.folder.join(file), is_complete, accuracy, report, suspect })
}

impl ItemLines {
    fn read(job: &BatchJob, task: &BatchTask) -> Result<Self> {
        let store = &job.store;
        let kind = if store.has_current(task, RecordKind::Failed)? {
            RecordKind::Failed
        } else {
            RecordKind::Done
        };
        let (record, parsed): (_, Gist) = store.result(task.name, kind)?;

        let mut line: Option<Map<String, Value>> = match &task.item.origin {
            Origin::Manifest { line } => serde_json::from_str(line).ok(),
            _ => None,
        };
        let mut extra = line.clone().unwrap_or_default();
        extra.retain(|key, _| !MANIFEST_KEYS.iter().chain(&RESULT_KEYS).any(|own| own == key));
        extra.extend(task.item.text.clone().map(|text| ("reference".into(), text.into())));
        let is_suspect = parsed.fit.map(|fit| fit < job.config.min_fit);
        extra.extend(is_suspect.map(|verdict| ("suspect".into(), verdict.into())));
        extra.insert("output".into(), task.name.into());
        if let Some(line) = &mut line {
            line.insert("pred_text".into(), parsed.text.clone().into());
            line.extend(parsed.error.clone().map(|error| ("error".into(), error.into())));
        }

        // The new fields are spliced into the record's text. Records are most of the job's text, so
        // parsing and writing them again would be slow.
        let fields = record.trim_end().strip_suffix('}').unwrap_or_default();
        let has_no_match = parsed.segments.iter().any(|segment| segment.no_match);
        Ok(Self {
            result: format!("{fields},{}", &output::json_line(&extra)[1..]),
            prediction: line.as_ref().map(output::json_line),
            is_suspect: is_suspect == Some(true),
            hypothesis: parsed
                .error
                .is_none()
                .then_some(Recognised { text: parsed.text, has_no_match }),
        })
    }
}
