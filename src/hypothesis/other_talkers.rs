//! Takes the words of all but the main speaker out of the best path.
//!
//! All that follows reads the path. So to endpoints, turns, partials and finals, those words are a pause.

use super::voice_state::OtherTalkers;
use super::{HypothesisWriter, Step, is_informative, words};
use crate::search::{Lattice, ROOT};
use crate::speakers::MainSpeaker;

impl HypothesisWriter {
    pub fn main_speaker(&self) -> Option<MainSpeaker> {
        Some(self.other_talkers()?.main)
    }

    pub(super) fn other_talkers(&self) -> Option<&OtherTalkers> {
        self.voices.as_ref()?.other_talkers.as_ref()
    }

    /// Puts the others' words back into the settled path, since the last of them is still to be judged.
    pub(super) fn restore_other_talkers(&mut self) {
        if self.other_talkers().is_some() {
            self.path.clear();
            self.lattice.extend_with_best_path(ROOT, is_informative, &mut self.path);
        }
    }

    /// Judges the new words of the whole settled path, and those of the `tentative` one after it.
    pub(super) fn judge_talkers(&mut self, step: &Step, tentative: &Lattice) {
        let Some(judged_until) = self.other_talkers().map(|talkers| talkers.judged_until) else {
            return;
        };
        let mut path = self.path.clone();
        tentative.extend_with_best_path(ROOT, is_informative, &mut path);
        let start = |word: &words::SpelledWord| {
            word.first_link.map_or(0, |link| self.sample_of(&path[link]))
        };
        let mut words = words::spell(&path, &self.formatter.resources);
        words.retain(|word| start(word) >= judged_until);
        // A word is whole once the next has begun.
        let begun = words.iter().take_while(|word| word.last_link_needed < self.path.len()).count();
        let settled = if step.is_last { words.len() } else { begun.saturating_sub(1) };
        let (voices, starts) = (self.voices_of(&words), Vec::from_iter(words.iter().map(start)));
        let oldest = path.first().map_or(u64::MAX, |link| self.sample_of(link));

        let Some(talkers) = self.voices.as_mut().and_then(|state| state.other_talkers.as_mut())
        else {
            return;
        };
        let is_main = talkers.main.judge(&voices, settled);
        talkers.left_out.retain(|start| (oldest..judged_until).contains(start));
        talkers.left_out.extend(starts.iter().zip(is_main).filter(|it| !it.1).map(|it| it.0));
        talkers.judged_until = match step.is_last {
            true => 0,
            false => starts[..settled].last().map_or(judged_until, |last| last + 1),
        };
    }

    /// Takes the others' words out of the path, from the link `first` on.
    pub(super) fn drop_other_talkers(&mut self, first: usize) {
        let Some(talkers) = self.other_talkers().filter(|talkers| talkers.has_words()) else {
            return;
        };
        let (mut kept, mut is_other) = (Vec::new(), false);
        // The links may go on with a word that has begun before them.
        if let Some(link) = self.path.get(first) {
            let own = self.path[..first]
                .iter()
                .rfind(|link| self.begins_word(link))
                .map(|it| self.sample_of(it));
            is_other =
                talkers.left_out.iter().rfind(|&&start| start < self.sample_of(link)).copied()
                    > own;
        }
        for link in &self.path[first..] {
            if self.begins_word(link) {
                is_other = talkers.left_out.binary_search(&self.sample_of(link)).is_ok();
            }
            kept.extend((!is_other).then_some(*link));
        }
        self.path.splice(first.., kept);
    }
}
