//! The output formats of the command line.

use std::path::Path;

use serde::{Deserialize, Deserializer};

/// How the command line prints a transcript.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    #[value(alias = "txt")]
    Text,
    Json,
    Srt,
    Vtt,
    Ctm,
    #[value(alias = "md")]
    Markdown,
    Tsv,
    Rttm,
}

impl Format {
    /// Returns the format that a file's extension names.
    pub fn of_path(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?.to_lowercase().replace("jsonl", "json");
        clap::ValueEnum::from_str(&extension, false).ok()
    }
}

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let unknown = |_| {
            serde::de::Error::unknown_variant(
                &text,
                &["text", "json", "srt", "vtt", "ctm", "markdown", "tsv", "rttm"],
            )
        };
        clap::ValueEnum::from_str(&text, true).map_err(unknown)
    }
}
