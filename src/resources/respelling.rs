//! From the model's spelling back to the user's.

use rustc_hash::FxHashMap;

use super::fold;

/// By spoken form, and by each run of words that a longer one begins with.
#[derive(Default)]
pub(crate) struct Respellings(FxHashMap<String, Respelling>);

#[derive(Default)]
struct Respelling {
    written: Option<String>,
    continues: bool,
}

#[derive(Default)]
pub(crate) struct Match<'a> {
    /// The longest: how many words it takes, and how it is written.
    pub found: Option<(usize, &'a str)>,
    /// Whether more words could make a longer one.
    pub is_open: bool,
}

impl Respellings {
    /// The first way to write a spoken form stands.
    pub(super) fn add(&mut self, spoken: &str, written: &str) {
        for (space, _) in spoken.match_indices(' ') {
            self.0.entry(spoken[..space].into()).or_default().continues = true;
        }
        self.0.entry(spoken.into()).or_default().written.get_or_insert_with(|| written.into());
    }

    /// Matches the start of `words`.
    pub fn find<'w>(&self, words: impl Iterator<Item = &'w str>) -> Match<'_> {
        let (mut spoken, mut found) = (String::new(), None);
        for (word, count) in words.zip(1..) {
            spoken += &fold(word);
            let entry = self.0.get(&spoken);
            found = entry.and_then(|entry| Some((count, entry.written.as_deref()?))).or(found);
            if !entry.is_some_and(|entry| entry.continues) {
                return Match { found, is_open: false };
            }
            spoken.push(' ');
        }
        Match { found, is_open: true }
    }
}
