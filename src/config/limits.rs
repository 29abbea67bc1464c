//! The ranges that settings must keep to.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::{Error, Result};

/// The most phrases that one list may have.
pub(crate) const MAX_PHRASES: usize = 20_000;

pub(super) fn within<T: PartialOrd + Display>(
    key: impl Display,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let (low, high) = range.into_inner();
    Err(Error::Config(format!("{key} is {value}, but must be from {low} to {high}")))
}

pub(crate) fn check_min_confidence(min_confidence: f32) -> Result<()> {
    within("min_confidence", min_confidence, 0.0..=1.0)
}

pub(crate) fn check_nbest(nbest: usize) -> Result<()> {
    within("nbest", nbest, 0..=100)
}

/// Reads the value of a request's option that is on or off.
pub(super) fn switch(name: &str, value: &str) -> Result<bool> {
    match &value.to_ascii_lowercase()[..] {
        "true" | "1" | "" => Ok(true),
        "false" | "0" => Ok(false),
        _ => Err(Error::Config(format!("{name}: it must be true or false"))),
    }
}
