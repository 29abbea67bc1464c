//! The options that all commands share.

use std::path::PathBuf;

use crate::config::Format;
use crate::{Config, Device, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub(super) struct Options {
    /// A YAML file of settings, which these options override
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A model on the Hugging Face hub, or a folder [default: nvidia/parakeet-ctc-0.6b]
    #[arg(long, global = true, value_name = "NAME|FOLDER")]
    model: Option<String>,
    /// Where to compute [default: auto]
    #[arg(long, global = true, value_name = "auto|cpu|cuda[:N]")]
    device: Option<Device>,
    /// Threads for the network on the CPU [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// How to print results [default: text]
    #[arg(long, global = true, ignore_case = true)]
    format: Option<Format>,
}

impl Options {
    pub fn config(self) -> Result<Config> {
        let file = self.config.map(Config::from_file).transpose()?.unwrap_or_default();
        let config = Config {
            model: self.model.unwrap_or(file.model),
            device: self.device.unwrap_or(file.device),
            threads: self.threads.unwrap_or(file.threads),
            format: self.format.unwrap_or(file.format),
            ..file
        };
        config.validate()?;
        Ok(config)
    }
}

#[derive(clap::Args)]
pub(super) struct ModeOption {
    /// Take the live path, with its short windows and partials, as fast as it goes
    #[arg(long)]
    stream: bool,
}

impl ModeOption {
    pub fn mode(&self) -> crate::Mode {
        if self.stream { crate::Mode::Live } else { crate::Mode::File }
    }
}

/// For commands that print a report and no transcript.
pub(super) fn require_text_or_json(config: &Config, command: &str) -> Result<()> {
    match config.format {
        Format::Text | Format::Json => Ok(()),
        _ => Err(crate::Error::Config(format!(
            "{command} prints a report; use --format text or json"
        ))),
    }
}
