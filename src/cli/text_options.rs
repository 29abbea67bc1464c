//! The options for the text and its layout.

use std::path::PathBuf;

use console::Term;
use tracing::info;

use crate::config::Format;
use crate::{Config, Redaction, Replacements, Result};

/// Declares the flags. A switch that `--readable` turns on can be turned off again, as in `--numerals=false`.
macro_rules! text_flags {
    (switches { $($(#[$help:meta])* $switch:ident,)* } $($other:tt)*) => {
        #[derive(clap::Args)]
        #[command(next_help_heading = "Text")]
        pub(super) struct TextFlags {
            $(
                $(#[$help])*
                #[arg(long, global = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
                #[arg(value_name = "false", hide_possible_values = true, ignore_case = true)]
                $switch: Option<bool>,
            )*
            $($other)*
        }
    };
}

text_flags! {
    switches {
        /// Write text for people to read, with numerals, sentences, paragraphs and no fillers. It takes parakeet-tdt unless a model is named
        readable,
        /// Write numbers, money, dates, times, addresses and titles as a transcriber would
        numerals,
        /// Leave out "um", "uh" and stutters
        no_fillers,
        /// Begin each sentence with a capital, and put full stops only where sentences end
        sentences,
        /// Begin paragraphs at long pauses
        paragraphs,
        /// Put its time before each paragraph of text and Markdown
        timestamps,
        /// Turn "comma", "full stop", "new line" and the like into punctuation
        dictation,
        /// Give each word its time in WebVTT
        #[arg(help_heading = "Subtitles")]
        word_times,
    }
    /// Hide what is private: a list of card, phone, number, email and profanity, or all. It does not hide names
    #[arg(long, global = true, value_name = "KINDS")]
    redact: Vec<String>,
    /// Your own substitutions, with `heard => written` on each line
    #[arg(long, global = true, value_name = "FILE")]
    replace: Option<PathBuf>,
    /// The most characters in a line of a subtitle [default: 42]
    #[arg(long, global = true, value_name = "N", help_heading = "Subtitles")]
    line_length: Option<usize>,
    /// The most lines in a subtitle [default: 2]
    #[arg(long, global = true, value_name = "N", help_heading = "Subtitles")]
    lines: Option<usize>,
    /// The least time that a subtitle stays, unless the next is due [default: 833]
    #[arg(long, global = true, value_name = "MS", help_heading = "Subtitles")]
    min_cue_ms: Option<u32>,
    /// The most time that a subtitle stays [default: 7000]
    #[arg(long, global = true, value_name = "MS", help_heading = "Subtitles")]
    max_cue_ms: Option<u32>,
    /// How many characters viewers read in a second. Fewer keep subtitles on for longer [default: 20]
    #[arg(long, global = true, value_name = "N", help_heading = "Subtitles")]
    reading_speed: Option<f32>,
}

impl TextFlags {
    /// `--redact` adds to what the configuration hides, and the others replace its settings.
    pub fn apply(self, Config { text, layout, .. }: &mut Config) -> Result<()> {
        text.readable = self.readable.unwrap_or(text.readable);
        text.numerals = self.numerals.or(text.numerals);
        text.no_fillers = self.no_fillers.or(text.no_fillers);
        text.sentences = self.sentences.or(text.sentences);
        text.paragraphs = self.paragraphs.or(text.paragraphs);
        text.dictation = self.dictation.unwrap_or(text.dictation);
        for kinds in self.redact {
            // An unset variable in a script must not turn redaction off.
            text.also_redact(&if kinds.trim().is_empty() {
                vec![kinds.parse()?]
            } else {
                Redaction::list(&kinds)?
            });
        }
        text.also_redact(&[]);
        if let Some(file) = self.replace {
            text.replace = Replacements::from_file(file)?;
        }
        layout.timestamps = self.timestamps.unwrap_or(layout.timestamps);
        layout.word_times = self.word_times.unwrap_or(layout.word_times);
        layout.line_length = self.line_length.unwrap_or(layout.line_length);
        layout.lines = self.lines.unwrap_or(layout.lines);
        layout.min_cue_ms = self.min_cue_ms.unwrap_or(layout.min_cue_ms);
        layout.max_cue_ms = self.max_cue_ms.unwrap_or(layout.max_cue_ms);
        layout.reading_speed = self.reading_speed.unwrap_or(layout.reading_speed);
        Ok(())
    }
}

/// Tells a person who is about to get the default model's bare words that there is more.
pub(super) fn mention_readable(config: &Config) {
    let is_default = !config.commands.names_model.0
        && config.text.is_plain()
        && config.grammar.is_none()
        && !config.stream_diarisation().needs_voices();
    if is_default && config.commands.format == Format::Text && Term::stdout().is_term() {
        info!("add --readable for punctuation, capitals and numerals");
    }
}
