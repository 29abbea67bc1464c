//! The settings for telling speakers apart.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::limits::{switch, within};
use crate::{Error, Result};

/// The most speakers that one stream tells apart.
pub(crate) const MAX_SPEAKERS: usize = 20;

/// Whether and how a stream tells its speakers apart. By default it does not.
///
/// Start from [`Diarisation::default`], and change the fields that you need. A number of speakers, or a
/// bound on it, turns `speakers` on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Diarisation {
    /// Gives words and segments [their speaker](crate::Segment::speaker). In [`Mode::File`](crate::Mode::File)
    /// the finals then come only once the audio has ended, since all of it decides who is who.
    pub speakers: bool,
    /// The number of speakers, from 1 to 20, if it is known. A live stream takes it as the most.
    pub num_speakers: Option<usize>,
    /// The fewest speakers that a file has. A live stream ignores it.
    pub min_speakers: Option<usize>,
    /// The most speakers that there are. The default is 20.
    pub max_speakers: Option<usize>,
    /// Leaves out the words of everybody but the main speaker, who is the first to speak until somebody
    /// is far louder.
    pub main_speaker: bool,
}

impl Diarisation {
    /// The options that [`Self::set`] knows.
    pub(crate) const NAMES: [&str; 5] =
        ["speakers", "num_speakers", "min_speakers", "max_speakers", "main_speaker"];

    pub(crate) fn has_labels(&self) -> bool {
        self.speakers || self.num_speakers.or(self.min_speakers).or(self.max_speakers).is_some()
    }

    pub(crate) fn needs_voices(&self) -> bool {
        self.has_labels() || self.main_speaker
    }

    pub(crate) fn bounds(&self) -> RangeInclusive<usize> {
        let Self { num_speakers, min_speakers, max_speakers, .. } = *self;
        num_speakers.or(min_speakers).unwrap_or(1)
            ..=num_speakers.or(max_speakers).unwrap_or(MAX_SPEAKERS)
    }

    /// Returns it without labels.
    pub(crate) fn unlabelled(self) -> Self {
        Self { main_speaker: self.main_speaker, ..Self::default() }
    }

    /// Sets an option from a request.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let number = || {
            let wrong =
                |_| Error::Config(format!("{name}: it must be a number from 1 to {MAX_SPEAKERS}"));
            value.trim().parse().map(Some).map_err(wrong)
        };
        match name {
            "speakers" if switch(name, value)? => self.speakers = true,
            "speakers" => *self = self.unlabelled(),
            "num_speakers" => self.num_speakers = number()?,
            "min_speakers" => (self.num_speakers, self.min_speakers) = (None, number()?),
            "max_speakers" => (self.num_speakers, self.max_speakers) = (None, number()?),
            "main_speaker" => self.main_speaker = switch(name, value)?,
            _ => return Err(Error::Config(format!("{name}: there is no such option"))),
        }
        Ok(())
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let numbers = [self.num_speakers, self.min_speakers, self.max_speakers];
        for (name, number) in Self::NAMES[1..].iter().zip(numbers) {
            within(name, number.unwrap_or(1), 1..=MAX_SPEAKERS)?;
        }
        if self.bounds().is_empty() {
            return Err(Error::Config("min_speakers is more than max_speakers; swap them".into()));
        }
        Ok(())
    }
}
