//! `sayso eval`

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;

use super::decode::{LabelOptions, read_all};
use super::options::{ModeOption, require_text_or_json};
use super::{Status, print};
use crate::config::Format;
use crate::eval::Summary;
use crate::eval::manifest::{self, Item};
use crate::language::Phrase;
use crate::stored::Utterance;
use crate::{Config, Engine, Error, Result, Transcript, output};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// JSON Lines with `audio_filepath`, relative to the manifest, and `text`
    manifest: PathBuf,
    #[command(flatten)]
    mode: ModeOption,
    /// Search these stored scores, whose keys are the files' stems, and run no network
    #[arg(long, value_name = "FILE")]
    scores: Option<PathBuf>,
    #[command(flatten)]
    labels: LabelOptions,
}

pub(super) fn run(config: &Config, arguments: &Arguments) -> Result<Status> {
    require_text_or_json(config, "eval")?;
    let items = manifest::read(&arguments.manifest)?;
    if let Some(Item { line, .. }) = items.iter().find(|item| item.text.is_none()) {
        let place = format!("{}:{line}", arguments.manifest.display());
        return Err(Error::input(place, "it has no `text` to compare with; add one"));
    }

    let (mut status, mut summary) = (Status::Success, Summary::default());
    if let Some(path) = &arguments.scores {
        let transcripts = decode(config, arguments, path, &items)?;
        items
            .iter()
            .zip(&transcripts)
            .for_each(|(item, transcript)| summary.add(item, Some(transcript)));
    } else {
        let (engine, progress) = (Engine::new(config)?, ProgressBar::new(items.len() as u64));
        let feed = |item: &Item| engine.feed(item.open()?, arguments.mode.mode(), &item.phrases);
        engine.transcribe_each(&items, feed, |item, result| {
            summary.add(
                item,
                result.map_err(|error| progress.suspend(|| status.fail(&error))).ok().as_ref(),
            );
            progress.inc(1);
            Ok(())
        })?;
        progress.finish_and_clear();
    }
    print(&if config.format == Format::Json {
        output::json_line(&summary)
    } else {
        summary.to_string()
    })?;
    Ok(status)
}

fn decode(
    config: &Config,
    arguments: &Arguments,
    path: &Path,
    items: &[Item],
) -> Result<Vec<Transcript>> {
    let (mut decoder, language) = arguments.labels.decoder(config, arguments.mode.mode())?;
    let stored = read_all(path, &language)?;
    let by_key: HashMap<&str, _> = stored.iter().map(|scores| (&scores.key[..], scores)).collect();
    let utterance = |item: &Item| {
        let key = item.audio_filepath.file_stem().unwrap_or_default().to_string_lossy();
        let scores = by_key
            .get(&key[..])
            .ok_or_else(|| Error::input(path.display(), format!("it has no scores for {key}")))?;
        Ok(Utterance {
            scores,
            phrases: language.with_phrases(&key, Phrase::parse_all(&key, &item.phrases)?)?,
        })
    };
    let mut transcripts = Vec::new();
    for items in items.chunks(decoder.lanes()) {
        let utterances: Vec<_> = items.iter().map(utterance).collect::<Result<_>>()?;
        transcripts.extend(decoder.run(&decoder.plan(&utterances, items.len())?)?);
    }
    Ok(transcripts)
}
