//! Turns a path into words, spelled as the user's phrases and grammar have them.

use std::sync::Arc;

use super::words::{self, SpelledWord};
use crate::model::{ConfidenceSource, join_bytes};
use crate::resources::{Phrases, Resources, Respellings, Words};
use crate::search::{COST_PER_NAT, Cost, Link, is_same_list};

/// A word whose pieces cost this much has a probability of under three quarters.
const MIN_DOUBTFUL_COST: Cost = (0.3 * COST_PER_NAT) as Cost;

pub(super) struct WordFormatter {
    pub resources: Arc<Resources>,
    /// Each phrase list since the last final, with the frame of the utterance from which it
    /// applied.
    pub lists: Vec<(u32, Option<Arc<Phrases>>)>,
}

impl WordFormatter {
    pub fn new(resources: Arc<Resources>) -> Self {
        Self { resources, lists: Vec::new() }
    }

    pub fn use_phrases(&mut self, frame: u32, phrases: &Option<Arc<Phrases>>) {
        self.lists.retain(|list| list.0 < frame);
        let current = self.lists.last().and_then(|list| list.1.as_ref());
        if !is_same_list(current, phrases.as_ref()) {
            self.lists.push((frame, phrases.clone()));
        }
    }

    pub fn forget_before(&mut self, frame: u32) {
        self.lists.drain(..self.lists.partition_point(|list| list.0 <= frame).saturating_sub(1));
    }

    /// Returns the words of a path in the model's spelling, or the graph's.
    pub fn spell(&self, path: &[Link]) -> Vec<SpelledWord> {
        match &self.resources.words {
            Words::Listed(names) => words::from_output_labels(path, &self.resources, names),
            _ => words::spell(path, &self.resources),
        }
    }

    /// Returns the words in the user's spelling. Also returns how many of them can no longer
    /// change, given that the first `settled` of `spelled` cannot.
    pub fn respell(
        &self,
        mut spelled: Vec<SpelledWord>,
        settled: usize,
    ) -> (Vec<SpelledWord>, usize) {
        spelled.iter_mut().for_each(|word| join_bytes(&mut word.text));
        if self.lists.is_empty() && !matches!(self.resources.words, Words::Grammar { .. }) {
            return (spelled, settled);
        }
        let (mut written, mut stable, mut index) = (Vec::new(), 0, 0);
        while index < spelled.len() {
            let (frame, was_stable) = (spelled[index].frames.start, stable == written.len());
            let find = |table, end: usize| {
                Respellings::find(
                    table,
                    spelled[index.min(end)..end].iter().map(|word| &word.text[..]),
                )
            };
            let is_decided =
                index < settled && !self.tables(frame).any(|table| find(table, settled).is_open);
            let exact = self.tables(frame).find_map(|table| find(table, spelled.len()).found);
            match exact.or_else(|| Some((1, self.sound_alike(&spelled[index])?))) {
                Some((count, text)) => {
                    let spoken = &spelled[index..index + count];
                    let text = match self.resources.profile.is_punctuated() {
                        true => &with_punctuation(text, &spoken[0].text, &spoken[count - 1].text),
                        false => text,
                    };
                    written.extend(share_times(spoken, text));
                    index += count;
                }
                None => {
                    written.push(std::mem::take(&mut spelled[index]));
                    index += 1;
                }
            }
            if was_stable && is_decided {
                stable = written.len();
            }
        }
        (written, stable)
    }

    /// Returns the phrase that a transducer has misspelled, if it was not sure of this `word`. Its beam
    /// is too narrow to find a spelling that is far from its own.
    fn sound_alike(&self, word: &SpelledWord) -> Option<&str> {
        let is_doubtful = self.resources.profile.confidence == ConfidenceSource::Pieces
            && word.acoustic_cost >= MIN_DOUBTFUL_COST;
        self.phrases_at(word.frames.start).filter(|_| is_doubtful)?.sound_alike(&word.text)
    }

    fn phrases_at(&self, frame: u32) -> Option<&Phrases> {
        self.lists.iter().rfind(|list| list.0 <= frame)?.1.as_deref()
    }

    /// Returns the respellings that apply to a word that begins at `frame`.
    fn tables(&self, frame: u32) -> impl Iterator<Item = &Respellings> {
        let grammar = match &self.resources.words {
            Words::Grammar { respellings, .. } => Some(respellings),
            _ => None,
        };
        self.phrases_at(frame).map(|phrases| &phrases.respellings).into_iter().chain(grammar)
    }
}

/// Returns the words of `text` with the times of `spoken`. If their numbers differ, each word gets
/// an equal share of the time.
fn share_times(spoken: &[SpelledWord], text: &str) -> impl Iterator<Item = SpelledWord> {
    let (start, end, count) =
        (spoken[0].frames.start, spoken[spoken.len() - 1].frames.end, text.split(' ').count());
    let least = spoken.iter().map(|word| word.confidence).fold(1.0, f32::min);
    text.split(' ').map(String::from).enumerate().map(move |(index, text)| {
        let share = |index: usize| start + (end - start) * index as u32 / count as u32;
        let (frames, confidence) = match count == spoken.len() {
            true => (spoken[index].frames.clone(), spoken[index].confidence),
            false => (share(index)..share(index + 1), least),
        };
        let (from_node, first_link) =
            if index == 0 { (spoken[0].from_node, spoken[0].first_link) } else { (None, None) };
        SpelledWord { text, frames, confidence, from_node, first_link, ..SpelledWord::default() }
    })
}

/// Returns `text` with the punctuation that the model put before the `first` word and after the
/// `last`. It also takes the model's capital, if it has none of its own.
pub(super) fn with_punctuation(text: &str, first: &str, last: &str) -> String {
    let is_mark = |character: char| !character.is_alphanumeric() && character != '\'';
    let (bare, end) = (first.trim_start_matches(is_mark), last.trim_end_matches(is_mark).len());
    let (opening, closing) = (&first[..first.len() - bare.len()], &last[end..]);
    let closing =
        closing.strip_prefix(&text[text.trim_end_matches(is_mark).len()..]).unwrap_or(closing);
    let mut letters = text.chars();
    let takes_capital = bare.starts_with(char::is_uppercase) && !text.contains(char::is_uppercase);
    let capital =
        takes_capital.then(|| letters.next()).flatten().into_iter().flat_map(char::to_uppercase);
    format!("{opening}{}{}{closing}", String::from_iter(capital), letters.as_str())
}
