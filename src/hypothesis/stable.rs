//! The start of a partial that can no longer change, kept as text so that a step's work does not
//! grow with the segment.

use super::words::Spelled;

#[derive(Default)]
pub(super) struct Stable {
    /// Of the path, which the text stands for.
    pub links: usize,
    pub words: usize,
    pub start_frame: Option<u32>,
    /// With a space after each word.
    text: String,
}

impl Stable {
    pub fn followed_by(&self, rest: &[Spelled]) -> String {
        let len = self.text.len() + rest.iter().map(|word| word.text.len() + 1).sum::<usize>();
        let mut text = String::with_capacity(len) + &self.text;
        rest.iter().for_each(|word| text.extend([&word.text, " "]));
        text.pop();
        text
    }

    /// `rest` is spelled from the links after its own, and the first `stable` cannot change.
    pub fn extend(&mut self, rest: &[Spelled], stable: usize) {
        let cut = (1..=stable).rev().find_map(|count| Some((count, rest.get(count)?.first_link?)));
        let Some((count, links)) = cut else { return };
        self.start_frame.get_or_insert(rest[0].frames.start);
        rest[..count].iter().for_each(|word| self.text.extend([&word.text, " "]));
        (self.links, self.words) = (self.links + links, self.words + count);
    }
}
