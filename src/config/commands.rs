//! The settings that only the commands read. The engine ignores them.

use std::path::PathBuf;

use super::{Format, JobConfig, ServeConfig, TrackChoice};
use crate::Result;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct CommandConfig {
    pub serve: ServeConfig,
    pub job: JobConfig,
    /// How the command line prints results.
    pub format: Format,
    /// All that `--format` has named, of which `format` is the first.
    pub asked_formats: Vec<Format>,
    pub track: Option<TrackChoice>,
    /// Whether live sources get a partial between steps while the device has time to spare.
    pub extra_partials: bool,
    /// Whether word errors are counted after numerals and spellings have been normalised.
    pub normalises: bool,
    /// The file that a YAML file names in `replace`, until it has been read.
    pub replace_file: Option<PathBuf>,
    pub names_model: IsNamed,
}

/// Whether the user gave a setting. Configurations with the same values are equal, whoever gave them.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct IsNamed(pub bool);

impl PartialEq for IsNamed {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Default for CommandConfig {
    fn default() -> Self {
        Self {
            serve: ServeConfig::default(),
            job: JobConfig::default(),
            format: Format::default(),
            asked_formats: Vec::new(),
            track: None,
            extra_partials: true,
            normalises: false,
            replace_file: None,
            names_model: IsNamed::default(),
        }
    }
}

impl CommandConfig {
    pub fn validate(&self) -> Result<()> {
        self.job.validate()?;
        self.serve.validate()
    }
}
