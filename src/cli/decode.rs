//! `sayso decode`

use std::path::PathBuf;

use super::labels::LabelOptions;
use super::options::{LatticeOption, ModeOption};
use super::status::Status;
use super::stdout::print;
use crate::config::Format;
use crate::stored::{self, StoredScores, StoredUtterance};
use crate::{Config, Error, Result, output};

/// The most score values that are held in memory at once, which is 1 GB of them.
const MAX_SCORE_VALUES: usize = 1 << 28;

#[derive(clap::Args)]
pub(super) struct DecodeArguments {
    /// An npz file or a Kaldi archive, with logits or log-probabilities as [frames, labels]
    scores: PathBuf,
    #[command(flatten)]
    mode: ModeOption,
    #[command(flatten)]
    lattices: LatticeOption,
    #[command(flatten)]
    labels: LabelOptions,
}

pub(super) fn run(config: &Config, arguments: &DecodeArguments) -> Result<Status> {
    if matches!(config.commands.format, Format::Srt | Format::Vtt) {
        return Err(Error::Config(
            "subtitles are for one recording; use --format text, json or ctm".into(),
        ));
    }
    arguments.lattices.check(std::slice::from_ref(&arguments.scores))?;
    let config = &arguments.lattices.config(config)?;
    let decoder = arguments.labels.decoder(config, arguments.mode.mode())?;
    let resources = decoder.resources();
    let mut archive = arguments.lattices.archive(resources)?;
    let (mut status, labels) = (Status::Success, resources.vocabulary.pieces.len());
    let mut matrices = stored::read(&arguments.scores, labels)?
        .filter_map(|scores| scores.map_err(|error| status.fail(&error)).ok());
    loop {
        let (mut group, mut values) = (Vec::new(), 0);
        while group.len() < decoder.lanes()
            && values < MAX_SCORE_VALUES
            && let Some(scores) = matrices.next()
        {
            values += scores.frames() * labels;
            group.push(scores);
        }
        if group.is_empty() {
            break;
        }
        let utterances: Vec<_> = group
            .iter()
            .map(|scores| StoredUtterance { scores, phrases: resources.phrases.clone() })
            .collect();
        for (StoredScores { key, .. }, transcript) in
            group.iter().zip(decoder.run(&decoder.plan(&utterances, group.len())?)?)
        {
            let (id, written) = (output::id(key), transcript.rewritten(&config.text));
            print(&match config.commands.format {
                Format::Text => format!("{id} {}\n", written.text().replace('\n', " ")),
                Format::Ctm => {
                    written.segments.iter().map(|segment| output::ctm(&id, segment)).collect()
                }
                format => output::render(format, key, &written, &config.layout),
            })?;
            archive
                .as_mut()
                .map(|archive| archive.add(&id, &transcript.segments, false))
                .transpose()?;
        }
    }
    drop(matrices);
    archive.map(output::LatticeArchive::finish).transpose()?;
    Ok(status)
}
