//! The settings that make a file a batch job.

use std::path::PathBuf;
use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::Format;
use super::limits::within;
use crate::{Error, Result};

/// What `sayso batch` reads and writes. Other commands that read lists of recordings use
/// `allow_commands` too.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct JobConfig {
    pub inputs: Vec<String>,
    pub output: OutputConfig,
    pub channels: Channels,
    /// Whether a `wav.scp` may run commands.
    pub allow_commands: bool,
    /// A reference that fits its audio less well than this is reported as suspect.
    pub min_fit: f32,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "{dir: FOLDER, formats: [...]}")]
pub(crate) struct OutputConfig {
    /// The output folder, relative to the job's file.
    pub dir: PathBuf,
    #[serde(deserialize_with = "one_or_many")]
    pub formats: Vec<OutputFormat>,
}

/// A kind of file that is written for each input.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum OutputFormat {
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
    #[value(alias = "lattices")]
    Lattice,
}

/// How the audio channels of a recording are transcribed.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Channels {
    #[default]
    Mix,
    /// Each channel is transcribed separately, and labelled with its number.
    Split,
    /// Each channel is transcribed separately, and gets one of these labels.
    Labelled(Vec<String>),
}

impl Default for JobConfig {
    fn default() -> Self {
        Self {
            inputs: Vec::new(),
            output: OutputConfig::default(),
            channels: Channels::default(),
            allow_commands: false,
            min_fit: 0.6,
        }
    }
}

impl JobConfig {
    pub(super) fn validate(&self) -> Result<()> {
        within("min_fit", self.min_fit, 0.0..=1.0)?;
        self.channels.validate()
    }
}

impl Default for OutputConfig {
    fn default() -> Self {
        Self { dir: "out".into(), formats: Vec::new() }
    }
}

impl Channels {
    /// Returns the labels for a recording with `count` audio channels. A mix has none, and nor has a mono
    /// recording among labelled ones.
    pub fn labels(&self, count: usize) -> Result<Vec<String>, String> {
        match self {
            Self::Mix => Ok(Vec::new()),
            Self::Split => Ok((1..=count).map(|number| number.to_string()).collect()),
            Self::Labelled(labels) if labels.len() == count => Ok(labels.clone()),
            Self::Labelled(_) if count == 1 => Ok(Vec::new()),
            Self::Labelled(labels) => Err(format!(
                "`channels` has {} labels, but it has {count}; use `channels: split` for any number",
                labels.len()
            )),
        }
    }

    /// Checks that the labels are distinct and plain, because they become parts of file names.
    fn validate(&self) -> Result<()> {
        let Self::Labelled(labels) = self else { return Ok(()) };
        let is_plain = |label: &String| {
            (1..=40).contains(&label.len())
                && label.chars().all(|sign| sign.is_alphanumeric() || " -_".contains(sign))
        };
        let mut distinct: Vec<_> =
            labels.iter().map(|label| label.to_lowercase().replace(' ', "_")).collect();
        distinct.sort();
        distinct.dedup();
        if labels.is_empty() || distinct.len() < labels.len() || !labels.iter().all(is_plain) {
            let rule = "a different label for each, of up to 40 letters, digits, spaces, - or _";
            return Err(Error::Config(format!("channels must be mix, split, or {rule}")));
        }
        Ok(())
    }
}

impl FromStr for Channels {
    type Err = Error;

    /// The labels are parted by commas.
    fn from_str(text: &str) -> Result<Self> {
        let channels = match &text.to_lowercase()[..] {
            "mix" => Self::Mix,
            "split" => Self::Split,
            _ if !text.contains(',') => Self::Labelled(Vec::new()),
            _ => Self::Labelled(text.split(',').map(|label| label.trim().into()).collect()),
        };
        channels.validate().map(|()| channels)
    }
}

impl From<Format> for OutputFormat {
    fn from(format: Format) -> Self {
        match format {
            Format::Text => Self::Text,
            Format::Json => Self::Json,
            Format::Srt => Self::Srt,
            Format::Vtt => Self::Vtt,
            Format::Ctm => Self::Ctm,
            Format::Markdown => Self::Markdown,
            Format::Tsv => Self::Tsv,
            Format::Rttm => Self::Rttm,
        }
    }
}

impl<'de> Deserialize<'de> for Channels {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match OneOrMany::<String>::deserialize(input)? {
            OneOrMany::One(word) if word.eq_ignore_ascii_case("mix") => Ok(Self::Mix),
            OneOrMany::One(word) if word.eq_ignore_ascii_case("split") => Ok(Self::Split),
            OneOrMany::One(word) => Err(D::Error::custom(format!(
                "unknown channels `{word}`, expected mix, split, or a list of labels"
            ))),
            OneOrMany::Many(labels) => Ok(Self::Labelled(labels)),
        }
    }
}

impl<'de> Deserialize<'de> for OutputFormat {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        const NAMES: &[&str] = &["text", "json", "srt", "vtt", "ctm", "markdown", "tsv", "lattice"];
        let name = String::deserialize(input)?;
        clap::ValueEnum::from_str(&name, true).map_err(|_| D::Error::unknown_variant(&name, NAMES))
    }
}

pub(super) fn one_or_many<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    Ok(match OneOrMany::deserialize(input)? {
        OneOrMany::One(one) => vec![one],
        OneOrMany::Many(many) => many,
    })
}

/// One value, or a list of them. Unlike an untagged enum, this reports what is wrong with an
/// element.
pub(super) enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
        struct Visitor<T>(std::marker::PhantomData<T>);

        impl<'de, T: Deserialize<'de>> serde::de::Visitor<'de> for Visitor<T> {
            type Value = OneOrMany<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a text or a list")
            }

            fn visit_unit<E: serde::de::Error>(self) -> Result<Self::Value, E> {
                Ok(OneOrMany::Many(Vec::new()))
            }

            /// A number is accepted as text, because a folder may be named after a year.
            fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<Self::Value, E> {
                self.visit_str(&number.to_string())
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Self::Value, E> {
                T::deserialize(StrDeserializer::new(text)).map(OneOrMany::One)
            }

            fn visit_seq<A: serde::de::SeqAccess<'de>>(
                self,
                list: A,
            ) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(OneOrMany::Many)
            }
        }
        input.deserialize_any(Visitor(std::marker::PhantomData))
    }
}
