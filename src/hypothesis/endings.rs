//! Looks up how often an English sentence ends with a word.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

/// How often a sentence ends after some words.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum EndRate {
    /// In under 5% of cases, as after "for".
    Rarely,
    /// In under 14%, as after "little".
    Seldom,
    Often,
}

/// Its keys are words, and pairs that differ from their last word. It leaves out other words that often
/// end a sentence, and all rare ones.
static TABLE: LazyLock<FxHashMap<&str, EndRate>> = LazyLock::new(|| {
    let mut table = FxHashMap::default();
    for (class, keys) in include_str!("endings.txt").lines().filter_map(|it| it.split_once(' ')) {
        let ending = match class {
            "rarely" => EndRate::Rarely,
            "seldom" => EndRate::Seldom,
            "often" => EndRate::Often,
            _ => continue,
        };
        table.extend(keys.split(' ').map(|key| (key, ending)));
    }
    table
});

impl EndRate {
    /// The words must be in lower case, without punctuation.
    pub fn after(before: &str, last: &str) -> Self {
        let pair = TABLE.get(&format!("{before}_{last}")[..]);
        pair.or_else(|| TABLE.get(last)).copied().unwrap_or(Self::Often)
    }
}
