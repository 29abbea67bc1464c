//! What the commands that take stored scores share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::hypothesis::Style;
use crate::language::Language;
use crate::model::{Source, Vocabulary};
use crate::stored::{self, Decoder, Scores};
use crate::units::SAMPLE_RATE;
use crate::{Config, Mode, Result};

// It comes last among a command's arguments, since its heading goes on to the end.
#[derive(clap::Args)]
#[command(next_help_heading = "Stored scores")]
pub(super) struct LabelOptions {
    /// The labels: tokenizer.json, vocab.json or tokens.txt [default: those of the model]
    #[arg(long, value_name = "FILE", requires = "scores")]
    tokens: Option<PathBuf>,
    /// The blank's column [default: that of `<blk>` or `<pad>`, or else the last]
    #[arg(long, value_name = "N", requires = "tokens")]
    blank: Option<u32>,
    /// The length of a frame
    #[arg(long, value_name = "MS", requires = "scores", default_value_t = 80, value_parser = clap::value_parser!(u16).range(1..=1000))]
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
