//! `sayso decode`, and the options of the commands that can take stored scores.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::options::{LatticeOption, ModeOption};
use super::{Status, print};
use crate::config::Format;
use crate::hypothesis::Style;
use crate::language::Language;
use crate::model::{Source, Vocabulary};
use crate::stored::{self, Decoder, Scores, Utterance};
use crate::units::SAMPLE_RATE;
use crate::{Config, Error, Mode, Result, output};

/// Of the scores that are held at once: 1 GB.
const MOST_VALUES: usize = 1 << 28;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// An npz file or a Kaldi archive, with logits or log-probabilities as [frames, labels]
    scores: PathBuf,
    #[command(flatten)]
    labels: LabelOptions,
    #[command(flatten)]
    mode: ModeOption,
    #[command(flatten)]
    lattices: LatticeOption,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Stored scores")]
pub(super) struct LabelOptions {
    /// The labels: tokenizer.json, vocab.json or tokens.txt [default: those of the model]
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,
    /// The blank's column [default: that of `<blk>` or `<pad>`, or else the last]
    #[arg(long, value_name = "N", requires = "tokens")]
    blank: Option<u32>,
    /// The length of a frame
    #[arg(long, value_name = "MS", default_value_t = 80, value_parser = clap::value_parser!(u16).range(1..=1000))]
    frame_ms: u16,
}

impl LabelOptions {
    pub fn decoder(&self, config: &Config, mode: Mode) -> Result<(Decoder, Arc<Language>)> {
        let language = Arc::new(Language::new(config, self.vocabulary(config)?)?);
        let samples_per_frame = u64::from(self.frame_ms) * u64::from(SAMPLE_RATE / 1000);
        let style = Style { samples_per_frame, cuts: false, ..Style::new(config, mode) };
        Ok((Decoder::new(config, language.clone(), style)?, language))
    }

    fn vocabulary(&self, config: &Config) -> Result<Vocabulary> {
        match &self.tokens {
            Some(path) => stored::read_vocabulary(path, self.blank),
            None => Source::find(&config.model)?.vocabulary()?.for_ctc("stored scores"),
        }
    }
}

pub(super) fn read_all(path: &Path, language: &Language) -> Result<Vec<Scores>> {
    stored::read(path, language.vocabulary.pieces.len())?.collect()
}

pub(super) fn run(config: &Config, arguments: &Arguments) -> Result<Status> {
    if matches!(config.format, Format::Srt | Format::Vtt) {
        return Err(Error::Config(
            "subtitles are for one recording; use --format text, json or ctm".into(),
        ));
    }
    let config = &arguments.lattices.config(config);
    let (mut decoder, language) = arguments.labels.decoder(config, arguments.mode.mode())?;
    let mut archive = arguments.lattices.archive(&language)?;
    let (mut status, labels) = (Status::Success, language.vocabulary.pieces.len());
    let mut matrices = stored::read(&arguments.scores, labels)?
        .filter_map(|scores| scores.map_err(|error| status.fail(&error)).ok());
    loop {
        let (mut group, mut values) = (Vec::new(), 0);
        while group.len() < decoder.lanes()
            && values < MOST_VALUES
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
            .map(|scores| Utterance { scores, phrases: language.phrases.clone() })
            .collect();
        for (Scores { key, .. }, transcript) in
            group.iter().zip(decoder.run(&decoder.plan(&utterances, group.len())?)?)
        {
            let id = output::id(key);
            print(&match config.format {
                Format::Text => format!("{id} {}\n", transcript.text()),
                Format::Ctm => {
                    transcript.segments.iter().map(|segment| output::ctm(&id, segment)).collect()
                }
                format => output::render(format, key, &transcript),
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
