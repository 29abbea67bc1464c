//! The settings of subtitles and paragraphs.

use serde::Serialize;

use super::limits::within;
use crate::{Error, Result};

/// How a transcript is laid out. Start from [`LayoutOptions::default`], and change the fields that you need.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LayoutOptions {
    /// The most characters in a line of a subtitle. A longer word gets a line of its own.
    pub line_length: usize,
    /// The most lines in a subtitle.
    pub lines: usize,
    /// A subtitle stays for at least this long, unless the next one is due.
    pub min_cue_ms: u32,
    /// A subtitle has no more words than are said in this time.
    pub max_cue_ms: u32,
    /// The characters a second that viewers can read. A subtitle stays on in the silence after it for as
    /// long as that takes, but no word is left out for it.
    pub reading_speed: f32,
    /// Whether WebVTT has a time before each word, with which players highlight it.
    pub word_times: bool,
    /// Whether each paragraph of text and Markdown begins with its time.
    pub timestamps: bool,
}

impl Default for LayoutOptions {
    fn default() -> Self {
        Self {
            line_length: 42,
            lines: 2,
            min_cue_ms: 833,
            max_cue_ms: 7000,
            reading_speed: 20.0,
            word_times: false,
            timestamps: false,
        }
    }
}

impl LayoutOptions {
    /// Sets an option from a request. Other names are ignored.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<()> {
        fn parse<T: std::str::FromStr>(name: &str, value: &str) -> Result<T> {
            value
                .to_lowercase()
                .parse()
                .map_err(|_| Error::Config(format!("{name} cannot be {value}")))
        }
        match name {
            "line_length" => self.line_length = parse(name, value)?,
            "lines" => self.lines = parse(name, value)?,
            "min_cue_ms" => self.min_cue_ms = parse(name, value)?,
            "max_cue_ms" => self.max_cue_ms = parse(name, value)?,
            "reading_speed" => self.reading_speed = parse(name, value)?,
            "word_times" => self.word_times = parse(name, value)?,
            "timestamps" => self.timestamps = parse(name, value)?,
            _ => {}
        }
        self.validate()
    }

    pub(crate) fn validate(&self) -> Result<()> {
        within("line_length", self.line_length, 1..=200)?;
        within("lines", self.lines, 1..=4)?;
        within("max_cue_ms", self.max_cue_ms, 1000..=30_000)?;
        within("min_cue_ms", self.min_cue_ms, 0..=self.max_cue_ms)?;
        within("reading_speed", self.reading_speed, 5.0..=100.0)
    }
}
