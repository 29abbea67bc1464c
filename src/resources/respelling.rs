//! Maps the model's spelling of a phrase back to the user's.

use rustc_hash::FxHashMap;

use super::fold;

/// The keys are the spoken forms, and every run of words that a longer form begins with.
#[derive(Default)]
pub(crate) struct Respellings(FxHashMap<String, Respelling>);

#[derive(Default)]
struct Respelling {
    written: Option<String>,
    continues: bool,
}

#[derive(Default)]
pub(crate) struct Match<'a> {
    /// The longest match, as its number of words and its written form.
    pub found: Option<(usize, &'a str)>,
    /// Whether more words could make a longer match.
    pub is_open: bool,
}

impl Respellings {
    /// If a spoken form is added twice, its first written form is kept.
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
