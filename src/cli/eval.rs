//! `sayso eval`

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tracing::error;

use super::labels::{LabelOptions, read_all};
use super::options::{ModeOption, check_output_path, require_text_or_json};
use super::progress::ProgressMeter;
use super::status::Status;
use super::stdout::{keep_running_on_broken_pipe, print_report};
use crate::capture::ReadOptions;
use crate::corpus::{self, Item, Transcriber};
use crate::eval::{Recognised, SpeakerTurn, Summary};
use crate::resources::Phrase;
use crate::stored::StoredUtterance;
use crate::{Config, Engine, Error, Mode, Result, output};

#[derive(clap::Args)]
pub(super) struct EvalArguments {
    /// JSON Lines with `audio_filepath`, relative to the manifest, and `text`, or `turns` for --speakers; or a Kaldi wav.scp
    manifest: PathBuf,
    /// Write the aligned differences and the commonest confusions to this HTML file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Count no errors for the style of English numerals, contractions, titles and spellings
    #[arg(long, alias = "normalize")]
    normalise: bool,
    #[command(flatten)]
    mode: ModeOption,
    /// Search these stored scores, whose keys are the files' stems, and run no network
    #[arg(long, value_name = "FILE")]
    pub scores: Option<PathBuf>,
    #[command(flatten)]
    labels: LabelOptions,
}

pub(super) fn run(config: &Config, arguments: &EvalArguments) -> Result<Status> {
    require_text_or_json(config, "eval")?;
    let config = &mut config.clone();
    config.commands.normalises |= arguments.normalise;
    if let Some(report) = &arguments.report {
        check_output_path(report, arguments.scores.iter().chain([&arguments.manifest]))?;
        keep_running_on_broken_pipe();
    }
    let items = corpus::read(&arguments.manifest, config.commands.job.allow_commands)?;
    let has_labels = config.stream_diarisation().has_labels();
    let turns = |item| if has_labels { SpeakerTurn::of(item) } else { Ok(None) };
    let turns: Vec<_> = items.iter().map(turns).collect::<Result<_>>()?;
    if let Some((item, _)) =
        items.iter().zip(&turns).find(|(item, turns)| item.text.is_none() && turns.is_none())
    {
        let problem = format!(
            "{} has no `text` to compare with; add one, or score its `turns` with --speakers",
            item.title()
        );
        return Err(Error::input(arguments.manifest.display(), problem));
    }

    let summary = match &arguments.scores {
        Some(path) => decode(config, arguments, path, &items)?,
        None => transcribe(config, arguments.mode.mode(), &items, &turns)?,
    };
    print_report(config, &summary)?;
    if let Some(path) = &arguments.report {
        std::fs::write(path, summary.html()).map_err(|error| Error::unwritable(path, error))?;
    }
    Ok(if summary.failed == 0 { Status::Success } else { Status::Failure })
}

fn transcribe(
    config: &Config,
    mode: Mode,
    items: &[Item],
    turns: &[Option<Vec<SpeakerTurn>>],
) -> Result<Summary> {
    let (engine, summary) = (&Engine::new(config)?, Mutex::new(Summary::new(config)));
    let transcriber =
        Transcriber { options: ReadOptions::of(config), ..Transcriber::new(engine, mode) };
    transcriber.run(&Vec::from_iter(items), &ProgressMeter::default(), |index, result| {
        let item = &items[index];
        let result = result.inspect_err(|error| error!("{}: {}", item.title(), error.problem()));
        let segments = result.as_ref().ok().map(|result| &result.channels[0].segments[..]);
        let mut summary = summary.lock().unwrap_or_else(PoisonError::into_inner);
        summary.add(index, item, segments.map(Recognised::of));
        turns[index]
            .iter()
            .for_each(|turns| summary.add_speakers(turns, segments.unwrap_or_default()));
        Ok(())
    })?;
    Ok(summary.into_inner().unwrap_or_else(PoisonError::into_inner))
}

fn decode(
    config: &Config,
    arguments: &EvalArguments,
    path: &Path,
    items: &[Item],
) -> Result<Summary> {
    let decoder = arguments.labels.decoder(config, arguments.mode.mode())?;
    let resources = decoder.resources();
    let stored = read_all(path, resources)?;
    let by_key: HashMap<_, _> =
        stored.iter().map(|scores| (output::id(&scores.key), scores)).collect();
    let utterance = |item: &Item| {
        let key = item.utterance().map_or_else(|| item.recording_id(), |it| it.id.clone());
        let scores = by_key
            .get(&key)
            .ok_or_else(|| Error::input(path.display(), format!("it has no scores for {key}")))?;
        Ok(StoredUtterance {
            scores,
            phrases: resources.with_phrases(&key, Phrase::parse_all(&key, &item.phrases)?)?,
        })
    };
    let mut transcripts = Vec::new();
    for items in items.chunks(decoder.lanes()) {
        let utterances: Vec<_> = items.iter().map(utterance).collect::<Result<_>>()?;
        transcripts.extend(decoder.run(&decoder.plan(&utterances, items.len())?)?);
    }
    let mut summary = Summary::new(config);
    for (index, (item, transcript)) in items.iter().zip(transcripts).enumerate() {
        summary.add(
            index,
            item,
            Some(Recognised::of(&transcript.rewritten(&config.text).segments)),
        );
    }
    Ok(summary)
}
