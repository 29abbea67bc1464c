//! `sayso batch`

use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::Serialize;

use super::options::require_text_or_json;
use super::progress::ProgressMeter;
use super::status::Status;
use super::stdout::{print, print_report};
use crate::config::Format;
use crate::job::{Action, BatchJob, JobPlan, Results, RunCounts, Shard};
use crate::{Config, Error, Result, output};

#[derive(clap::Args)]
pub(super) struct BatchArguments {
    /// A YAML file with `inputs`, `output`, and any other settings
    pub job: PathBuf,
    /// Do one of N shares, counted from 0. The last to finish writes the whole job's results.
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// List what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Do every input again, and replace files that are in the way
    #[arg(long)]
    force: bool,
}

#[derive(Serialize)]
struct BatchReport {
    #[serde(flatten)]
    counts: RunCounts,
    /// The length of the audio that this run decoded. `seconds` is how long that took.
    audio_seconds: f64,
    seconds: f64,
    #[serde(flatten)]
    results: Results,
}

/// One line of the JSON output of `--dry-run`.
#[derive(Serialize)]
struct PlannedTask<'a> {
    action: Action,
    audio: String,
    output: &'a str,
}

pub(super) fn run(config: &Config, arguments: &BatchArguments) -> Result<Status> {
    require_text_or_json(config, "batch")
        .map_err(|error| Error::Config(format!("{error}, and choose files in output.formats")))?;
    let job = BatchJob::new(config, &arguments.job)?;
    let plan = job.plan(arguments.shard.unwrap_or(Shard::WHOLE), arguments.force)?;
    if arguments.dry_run {
        return list(&job, &plan, config.commands.format);
    }

    let meter = ProgressMeter::default();
    let (counts, results) = plan.run(&meter)?;
    let (audio_seconds, time) = meter.finish();
    let status = if counts.failed == 0 { Status::Success } else { Status::Failure };
    let report = BatchReport { counts, audio_seconds, seconds: time.as_secs_f64(), results };
    print_report(config, &report)?;
    Ok(status)
}

fn list(job: &BatchJob, plan: &JobPlan, format: Format) -> Result<Status> {
    let (mut lines, mut status) = (String::new(), Status::Success);
    for task in &plan.tasks {
        let (action, output) = (task.action, task.name);
        if action == Action::Transcribe && job.is_missing(task.item) {
            status.fail(&Error::input(task.item.title(), "there is no such file; check the path"));
        }
        lines += &match (format, action) {
            (Format::Json, _) => output::json_line(&PlannedTask {
                action,
                audio: task.item.source.to_string(),
                output,
            }),
            (_, Action::Transcribe) => format!("transcribe {} -> {output}\n", task.item.title()),
            (_, Action::Write) => format!("write the missing outputs of {output}\n"),
            (_, Action::Skip) => continue,
        };
    }
    if format != Format::Json {
        let count = |action| plan.tasks.iter().filter(|task| task.action == action).count();
        let [transcribe, write, skip] =
            [Action::Transcribe, Action::Write, Action::Skip].map(count);
        let inputs = inputs(plan.tasks.len());
        lines += &format!("{inputs}: {transcribe} to transcribe, {write} to write, {skip} done\n");
    }
    print(&lines)?;
    Ok(status)
}

impl Display for BatchReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { counts, audio_seconds, seconds, results } = self;
        let RunCounts { transcribed, skipped, failed, .. } = counts;
        write!(f, "{}: {transcribed} transcribed, ", inputs(counts.inputs))?;
        writeln!(f, "{skipped} done before, {failed} failed")?;
        if *audio_seconds > 0.0 {
            let (audio, time, speed) = (
                format_duration(*audio_seconds),
                format_duration(*seconds),
                audio_seconds / seconds,
            );
            writeln!(f, "{audio} of audio in {time}, {speed:.1} times real time")?;
        }
        results.accuracy.iter().try_for_each(|summary| summary.fmt(f))?;
        if results.suspect > 0 {
            writeln!(f, "Suspect references: {}, whose fit is below min_fit", results.suspect)?;
        }
        results.report.iter().try_for_each(|path| writeln!(f, "Report: {}", path.display()))?;
        let note = if results.is_complete { "" } else { " (other shards have not finished)" };
        writeln!(f, "Results: {}{note}", results.path.display())
    }
}

fn inputs(count: usize) -> String {
    format!("{count} input{}", if count == 1 { "" } else { "s" })
}

fn format_duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.1} s"),
        ..7200.0 => format!("{:.1} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
