//! The options and helpers that are shared by the commands that read stored scores.

use std::path::{Path, PathBuf};

use crate::model::{Source, Vocabulary};
use crate::resources::Resources;
use crate::stored::{self, StoredDecoder, StoredScores};
use crate::{Config, Labels, Mode, Result};

// This must come last among a command's arguments, because clap applies its heading to all that
// follow.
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
    pub fn decoder(&self, config: &Config, mode: Mode) -> Result<StoredDecoder> {
        StoredDecoder::for_labels(config, self.vocabulary(config)?, self.frame_ms, mode)
    }

    fn vocabulary(&self, config: &Config) -> Result<Vocabulary> {
        match &self.tokens {
            Some(path) => Ok(Labels::from_file(path, self.blank)?.0),
            None => {
                let (vocabulary, profile) = Source::find(&config.model)?.describe()?;
                profile.require_frame_scores("stored scores").map(|()| vocabulary)
            }
        }
    }
}

pub(super) fn read_all(path: &Path, resources: &Resources) -> Result<Vec<StoredScores>> {
    stored::read(path, resources.vocabulary.pieces.len())?.collect()
}
