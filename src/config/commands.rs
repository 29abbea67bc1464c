//! The settings that only the commands read. The engine ignores them.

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
        }
    }
}

impl CommandConfig {
    pub fn validate(&self) -> Result<()> {
        self.job.validate()?;
        self.serve.validate()
    }
}
