//! `sayso eval`

use std::path::PathBuf;

use indicatif::ProgressBar;
use serde::Serialize;

use super::options::ModeOption;
use super::{Status, print};
use crate::config::Format;
use crate::eval::Errors;
use crate::eval::manifest::{self, Item};
use crate::{Config, Engine, Error, Result, output};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// JSON Lines with `audio_filepath`, relative to the manifest, and `text`
    manifest: PathBuf,
    #[command(flatten)]
    mode: ModeOption,
}

#[derive(Default, Serialize)]
struct Summary {
    wer: f64,
    #[serde(flatten)]
    errors: Errors,
    files: usize,
    /// Their words count as deleted.
    failed: usize,
}

pub(super) fn run(config: &Config, Arguments { manifest, mode }: &Arguments) -> Result<Status> {
    super::options::require_text_or_json(config, "eval")?;
    let items = manifest::read(manifest)?;
    if let Some(Item { line, .. }) = items.iter().find(|item| item.text.is_none()) {
        let place = format!("{}:{line}", manifest.display());
        return Err(Error::input(place, "it has no `text` to compare with; add one"));
    }

    let engine = Engine::new(config)?;
    let progress = ProgressBar::new(items.len() as u64);
    let (mut status, mut summary) =
        (Status::Success, Summary { files: items.len(), ..Summary::default() });
    let feed = |item: &Item| engine.feed(item.open()?, mode.mode());
    engine.transcribe_each(&items, feed, |item, result| {
        let text = result.map(|transcript| transcript.text()).unwrap_or_else(|error| {
            progress.suspend(|| status.fail(&error));
            summary.failed += 1;
            String::new()
        });
        summary.errors += Errors::between(item.text.as_deref().unwrap_or_default(), &text);
        progress.inc(1);
        Ok(())
    })?;
    progress.finish_and_clear();

    summary.wer = summary.errors.rate();
    print(&match (config.format, summary.failed) {
        (Format::Json, _) => output::json_line(&summary),
        (_, 0) => format!("{}\n", summary.errors),
        (_, failed) => format!("{}; {failed} of {} files failed\n", summary.errors, summary.files),
    })?;
    Ok(status)
}
