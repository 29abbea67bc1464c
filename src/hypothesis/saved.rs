//! The writer's part of a snapshot.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::lapses::KnownWords;
use super::last_word::LastWord;
use super::text_stage::SavedTextStages;
use super::turns::TurnDetector;
use super::{Event, HypothesisWriter, Partial, VoiceState, is_informative};
use crate::resources::{Form, Phrases, Resources, Words};
use crate::search::{Frontier, Lattice, Link, ROOT};

#[derive(Serialize, Deserialize)]
pub(crate) struct SavedWriter {
    utterance: Option<Range<u64>>,
    lattice: Lattice,
    /// Each phrase list's first frame, and its index in [`SavedPhraseLists`].
    lists: Vec<(u32, Option<usize>)>,
    shown: Option<Partial>,
    events: VecDeque<Event>,
    #[serde(default)]
    text_stages: SavedTextStages,
    #[serde(default)]
    spoken_until: Option<u32>,
    #[serde(default)]
    sure_until: Option<f64>,
    #[serde(default)]
    known_words: KnownWords,
    #[serde(default)]
    last_word: Option<LastWord>,
    #[serde(default)]
    turns: TurnDetector,
    #[serde(default)]
    voices: Option<Box<VoiceState>>,
}

/// The phrase lists of a snapshot, each stored once. The search tells lists apart by their address,
/// so a list that was shared must be shared again after a restore.
#[derive(Default)]
pub(crate) struct SavedPhraseLists(Vec<Arc<Phrases>>);

impl SavedPhraseLists {
    pub fn place(&mut self, phrases: &Option<Arc<Phrases>>) -> Option<usize> {
        let phrases = phrases.as_ref()?;
        self.0.iter().position(|list| Arc::ptr_eq(list, phrases)).or_else(|| {
            self.0.push(phrases.clone());
            Some(self.0.len() - 1)
        })
    }

    pub fn forms(&self) -> Vec<Vec<Form>> {
        self.0.iter().map(|list| list.forms.clone()).collect()
    }

    pub fn restore(lists: Vec<Vec<Form>>, resources: &Resources) -> Option<Self> {
        lists
            .into_iter()
            .map(|forms| resources.restore_phrases(forms))
            .collect::<Option<_>>()
            .map(Self)
    }

    pub fn get(&self, place: Option<usize>) -> Option<Arc<Phrases>> {
        self.0.get(place?).cloned()
    }
}

impl HypothesisWriter {
    pub fn save(&self, lists: &mut SavedPhraseLists) -> SavedWriter {
        let place = |(frame, list): &(u32, _)| (*frame, lists.place(list));
        SavedWriter {
            utterance: self.utterance.clone(),
            lattice: self.lattice.clone(),
            lists: self.formatter.lists.iter().map(place).collect(),
            shown: self.shown.clone(),
            events: self.events.clone(),
            text_stages: self.text_stages.save(),
            spoken_until: self.spoken_until,
            sure_until: self.sure_until,
            known_words: self.known_words.clone(),
            last_word: self.last_word,
            turns: self.turns.clone(),
            voices: self.voices.clone(),
        }
    }

    /// Returns whether `saved` is valid.
    #[must_use]
    pub fn restore(&mut self, saved: SavedWriter, lists: &SavedPhraseLists) -> bool {
        let labels = self.formatter.resources.vocabulary.pieces.len();
        if !(saved.known_words.is_valid()
            && saved.voices.as_ref().is_none_or(|state| state.is_valid() && self.needs_voices())
            && saved.lattice.is_valid(labels)
            && self.has_words_for(&saved.lattice.links))
        {
            return false;
        }
        (self.utterance, self.shown, self.events) = (saved.utterance, saved.shown, saved.events);
        self.formatter.lists =
            saved.lists.into_iter().map(|(frame, place)| (frame, lists.get(place))).collect();
        (self.known_words, self.last_word, self.sure_until) =
            (saved.known_words, saved.last_word, saved.sure_until);
        (self.lattice, self.spoken_until, self.turns) =
            (saved.lattice, saved.spoken_until, saved.turns);
        self.lattice.extend_with_best_path(ROOT, is_informative, &mut self.path);
        self.voices = saved.voices.or(self.voices.take());
        self.text_stages.load(saved.text_stages)
    }

    /// Whether the writer's lattice belongs to the utterance that begins at the sample `start`, and
    /// ends no later than where the search's `frontier` begins.
    pub fn is_consistent_with(&self, start: Option<u64>, frontier: &Frontier) -> bool {
        let joint = frontier.history.links.first().map_or(frontier.frames, |link| link.frames);
        let own = self.utterance.as_ref().map(|samples| samples.start);
        (own.is_none() || own == start || frontier.frames == 0)
            && self.lattice.links.last().is_none_or(|last| own.is_some() && last.frames <= joint)
    }

    /// Whether there is a word for each output of `links`.
    pub fn has_words_for(&self, links: &[Link]) -> bool {
        let Words::Listed(names) = &self.formatter.resources.words else { return true };
        links.iter().all(|link| (link.output as usize) < names.len())
    }

    /// Returns the phrases that the latest window was searched with.
    pub fn latest_phrases(&self) -> Option<&Phrases> {
        self.formatter.lists.last()?.1.as_deref()
    }
}
