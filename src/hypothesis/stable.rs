//! The start of a partial that can no longer change, kept as text so that a step's work does not
//! grow with the segment.

use super::words::SpelledWord;

#[derive(Default)]
pub(super) struct StablePrefix {
    /// The number of links at the start of the path that the text covers.
    pub links: usize,
    pub words: usize,
    pub start_frame: Option<u32>,
    /// The stable words, each with a space after it.
    text: String,
}

impl StablePrefix {
    pub fn followed_by(&self, rest: &[SpelledWord]) -> String {
        let len = self.text.len() + rest.iter().map(|word| word.text.len() + 1).sum::<usize>();
        let mut text = String::with_capacity(len) + &self.text;
        rest.iter().for_each(|word| text.extend([&word.text, " "]));
        text.pop();
        text
    }

    /// Adds words from `rest`, which is spelled from the links after the prefix. Only its first
    /// `stable` words can no longer change.
    pub fn extend(&mut self, rest: &[SpelledWord], stable: usize) {
        let cut = (1..=stable).rev().find_map(|count| Some((count, rest.get(count)?.first_link?)));
        let Some((count, links)) = cut else { return };
        self.start_frame.get_or_insert(rest[0].frames.start);
        rest[..count].iter().for_each(|word| self.text.extend([&word.text, " "]));
        (self.links, self.words) = (self.links + links, self.words + count);
    }
}
