//! `sayso batch`

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use serde::Serialize;
use tracing::subscriber::{NoSubscriber, with_default};
use tracing::{info, warn};

use super::options::require_text_or_json;
use super::progress::ProgressMeter;
use super::status::Status;
use super::stdout::{print, print_report};
use crate::capture::is_named_like_audio;
use crate::config::Format;
use crate::job::{Action, BatchJob, InputWatcher, JobPlan, Results, RunCounts, Shard};
use crate::{Config, Engine, Error, Result, output};

const WATCH_EVERY: Duration = Duration::from_secs(1);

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
    /// Go on until Ctrl-C, and take each new file once it has stopped growing
    #[arg(long, conflicts_with_all = ["shard", "dry_run", "force"])]
    watch: bool,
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
    if arguments.watch {
        return watch(config, &arguments.job);
    }
    let job = BatchJob::new(config, &arguments.job)?;
    let plan = job.plan(arguments.shard.unwrap_or(Shard::WHOLE), arguments.force)?;
    if arguments.dry_run {
        return list(&job, &plan, config.commands.format);
    }
    carry_out(config, &plan, &mut None)
}

/// Refuses a recording in the place of the job's file.
pub(super) fn check_job_path(job: &Path) -> Result<()> {
    if !(is_named_like_audio(job) || job.is_dir()) {
        return Ok(());
    }
    let job = job.display();
    Err(Error::Config(format!(
        "{job}: batch takes a job's YAML file; for audio, use `sayso transcribe {job}`"
    )))
}

/// It ends only with an error that every input would meet. A job can be killed at any time.
fn watch(config: &Config, file: &Path) -> Result<Status> {
    if config.commands.job.inputs.is_empty() {
        BatchJob::new(config, file)?;
    }
    let (mut watcher, mut engine, mut last_problem) =
        (InputWatcher::default(), None, String::new());
    // The first look reports what is odd about the inputs, and later ones would only repeat that.
    let mut polled = watcher.poll(config, file);
    info!("watching the inputs of {}; Ctrl-C stops", file.display());
    loop {
        match polled {
            Ok(None) => {}
            Ok(Some(job)) => {
                let mut plan = job.plan(Shard::WHOLE, false)?;
                watcher.take_up(&mut plan)?;
                carry_out(config, &plan, &mut engine)?;
            }
            // A list may be half written.
            Err(error @ Error::Input { .. }) => {
                if std::mem::replace(&mut last_problem, error.to_string()) != last_problem {
                    warn!("{error}");
                }
            }
            Err(fatal) => return Err(fatal),
        }
        thread::sleep(WATCH_EVERY);
        polled = with_default(NoSubscriber::new(), || watcher.poll(config, file));
    }
}

fn carry_out(config: &Config, plan: &JobPlan, engine: &mut Option<Engine>) -> Result<Status> {
    let meter = ProgressMeter::default();
    let (counts, results) = plan.run(engine, &meter)?;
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
