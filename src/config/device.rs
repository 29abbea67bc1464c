//! The choice of a device, and of whose work it does first.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Deserializer};

use crate::{Error, Result};

/// Where the features, the network and the search are computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first GPU if it is usable, otherwise the CPU.
    Auto,
    /// The CPU.
    Cpu,
    /// The NVIDIA GPU with this number.
    Cuda(usize),
}

/// Whose work a device does first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Priority {
    /// The work is done in the order of its arrival.
    #[default]
    Normal,
    /// The work takes turns in the gaps of normal work, and on its threads. So it never waits for a long
    /// step of background work, but normal work may wait for one of its own. It suits a few seconds of audio.
    Low,
    /// The work gets only the time that other work leaves, on a GPU and on Linux's CPUs. It uses the same
    /// copy of the weights. The first 30 s of each stream come first, and then the streams take equal turns.
    Background,
}

impl Priority {
    /// Returns which of a device's two sets of threads does such work.
    pub(crate) fn threads(self) -> usize {
        usize::from(self == Self::Background)
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => match other.strip_prefix("cuda:").map(str::parse) {
                Some(Ok(ordinal)) => Ok(Self::Cuda(ordinal)),
                _ => Err(Error::Config(format!(
                    "unknown device `{text}`, expected auto, cpu, cuda or cuda:N"
                ))),
            },
        }
    }
}

impl Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(ordinal) => write!(f, "cuda:{ordinal}"),
        }
    }
}

impl<'de> Deserialize<'de> for Device {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
