//! One machine's share of a job.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::corpus::{Item, by_source};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Shard {
    /// The shard's number, counted from 0.
    index: usize,
    count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Returns the indices of the shard's items, in order. Recordings are assigned round-robin,
    /// each with all its excerpts, so that none is decoded on two machines.
    pub(super) fn select(self, items: &[Item]) -> Vec<usize> {
        let recordings = by_source(items.iter()).into_iter().skip(self.index).step_by(self.count);
        let mut indices: Vec<_> = recordings.flatten().collect();
        indices.sort_unstable();
        indices
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('/').map(|(index, count)| (index.parse(), count.parse())) {
            Some((Ok(index), Ok(count))) if index < count => Ok(Self { index, count }),
            _ => Err("expected I/N with I from 0 to N - 1, such as 0/3, 1/3 and 2/3".into()),
        }
    }
}

/// Formats the shard for use in a file's name.
impl Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-of-{}", self.index, self.count)
    }
}
