//! The output formats of the command line.

use serde::{Deserialize, Deserializer};

/// How the command line prints a transcript.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
    Srt,
    Vtt,
    Ctm,
}

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let unknown =
            |_| serde::de::Error::unknown_variant(&text, &["text", "json", "srt", "vtt", "ctm"]);
        clap::ValueEnum::from_str(&text, true).map_err(unknown)
    }
}
