//! The choice of an audio track.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum TrackChoice {
    /// It counts a recording's audio tracks from 1.
    Number(usize),
    Language(String),
}

impl FromStr for TrackChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let language = text.split(['-', '_']).next().unwrap_or_default();
        let is_code =
            matches!(language.len(), 2 | 3) && language.bytes().all(|it| it.is_ascii_alphabetic());
        match text.parse() {
            Ok(number @ 1..) => Ok(Self::Number(number)),
            _ if is_code => Ok(Self::Language(text.to_lowercase())),
            _ => Err("expected a number from 1 on, or a language such as de or deu"),
        }
    }
}

impl Display for TrackChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Language(code) => code.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for TrackChoice {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = match serde_yaml::Value::deserialize(input)? {
            serde_yaml::Value::String(text) => text,
            serde_yaml::Value::Number(number) => number.to_string(),
            _ => String::new(),
        };
        text.parse().map_err(D::Error::custom)
    }
}
