//! The settings of the text stages.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use super::Replacements;
use super::limits::switch;
use crate::{Error, Result};

/// How recognised words are rewritten. By default they are not.
///
/// Start from [`TextOptions::default`], and change the fields that you need. Those that are `None`
/// follow `readable`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TextOptions {
    /// Text for people, with numerals, sentences and paragraphs, and without fillers. It reads best with
    /// the model `parakeet-tdt`, which [`Config::readable`](crate::Config::readable) chooses.
    pub readable: bool,
    /// Writes numbers, money, dates, times, addresses and titles as a transcriber would.
    pub numerals: Option<bool>,
    /// Leaves out "um", "uh" and stutters.
    pub no_fillers: Option<bool>,
    /// Ends sentences with a mark and begins them with a capital, and puts no full stop at other pauses.
    pub sentences: Option<bool>,
    /// Begins paragraphs at long pauses.
    pub paragraphs: Option<bool>,
    /// Turns "comma", "new line" and the like into punctuation.
    pub dictation: bool,
    /// What to hide. Names are never found.
    pub redact: Vec<Redaction>,
    /// The user's own substitutions.
    pub replace: Replacements,
}

/// A kind of content that can be hidden.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Redaction {
    /// Payment card numbers become `[card]`.
    Card,
    /// Phone numbers become `[phone]`.
    Phone,
    /// Any five or more digits that are not an amount become `[number]`. That covers cards and phones.
    Number,
    /// E-mail addresses become `[email]`.
    Email,
    /// Swear words become `****`.
    Profanity,
}

impl TextOptions {
    /// The options that [`Self::set`] knows.
    pub(crate) const NAMES: [&str; 8] = [
        "readable",
        "numerals",
        "no_fillers",
        "sentences",
        "paragraphs",
        "dictation",
        "redact",
        "replace",
    ];

    pub(crate) fn has_numerals(&self) -> bool {
        self.numerals.unwrap_or(self.readable)
    }

    pub(crate) fn drops_fillers(&self) -> bool {
        self.no_fillers.unwrap_or(self.readable)
    }

    pub(crate) fn has_sentences(&self) -> bool {
        self.sentences.unwrap_or(self.readable)
    }

    pub(crate) fn has_paragraphs(&self) -> bool {
        self.paragraphs.unwrap_or(self.readable)
    }

    /// Whether anything but redaction is asked for.
    pub(crate) fn has_style(&self) -> bool {
        self.has_numerals()
            || self.drops_fillers()
            || self.has_sentences()
            || self.has_paragraphs()
            || self.dictation
            || !self.replace.is_empty()
    }

    pub(crate) fn is_plain(&self) -> bool {
        !self.has_style() && self.redact.is_empty()
    }

    pub(crate) fn only_redaction(&self) -> Self {
        Self { redact: self.redact.clone(), ..Self::default() }
    }

    pub(crate) fn without_redaction(&self) -> Self {
        Self { redact: Vec::new(), ..self.clone() }
    }

    pub(crate) fn also_redact(&mut self, kinds: &[Redaction]) {
        self.redact.extend(kinds);
        self.redact.sort_unstable();
        self.redact.dedup();
    }

    /// Sets an option from a request. `redact` and `replace` add to what there is, so that a client
    /// cannot undo a server's redaction.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let wrong = |problem: &str| Error::Config(format!("{name}: {problem}"));
        let switch = || switch(name, value);
        match name {
            "readable" => self.readable = switch()?,
            "numerals" => self.numerals = Some(switch()?),
            "no_fillers" => self.no_fillers = Some(switch()?),
            "sentences" => self.sentences = Some(switch()?),
            "paragraphs" => self.paragraphs = Some(switch()?),
            "dictation" => self.dictation = switch()?,
            "redact" => self.also_redact(&Redaction::list(value)?),
            "replace" => {
                let more = Replacements::parse(value).map_err(|why| wrong(&why))?;
                self.replace = Replacements::new([self.replace.pairs(), more.pairs()].concat())?;
            }
            _ => return Err(wrong("there is no such option")),
        }
        Ok(())
    }
}

impl Redaction {
    const ALL: [Self; 5] = [Self::Card, Self::Phone, Self::Number, Self::Email, Self::Profanity];

    /// Reads kinds that are parted by commas, or `all`.
    pub(crate) fn list(text: &str) -> Result<Vec<Self>> {
        let kinds = text.split([',', ' ']).filter(|name| !name.is_empty()).map(|name| {
            if name.eq_ignore_ascii_case("all") {
                Ok(Self::ALL.into())
            } else {
                Ok(vec![name.parse()?])
            }
        });
        Ok(kinds.collect::<Result<Vec<_>>>()?.concat())
    }
}

impl FromStr for Redaction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().trim_end_matches('s') {
            "card" => Ok(Self::Card),
            "phone" => Ok(Self::Phone),
            "number" => Ok(Self::Number),
            "email" | "e-mail" => Ok(Self::Email),
            "profanity" => Ok(Self::Profanity),
            _ => Err(Error::Config(format!(
                "`{name}` cannot be redacted; the kinds are card, phone, number, email, profanity and all"
            ))),
        }
    }
}

impl<'de> Deserialize<'de> for Redaction {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?.parse().map_err(serde::de::Error::custom)
    }
}
