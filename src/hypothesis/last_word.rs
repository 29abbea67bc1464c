//! What one search leaves to the next, so that no word is written twice.

use serde::{Deserialize, Serialize};

use crate::support::units::samples_in_frames;

/// A word that is encoded again may come this much earlier.
const EARLIER: u64 = samples_in_frames(2);
/// It may come this much after the endpoint, since its time was taken near a window's edge.
const LATER: u64 = samples_in_frames(7);

/// The last word that was written. Its positions are samples of the stream.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct LastWord {
    #[serde(default)]
    stem: Stem,
    /// That of the word before it.
    #[serde(default)]
    previous: Option<Stem>,
    at: u64,
    /// Where the present search has it, once that has settled.
    pub found_at: Option<u64>,
}

/// A word's first letters in lower case. Its capital, its ending and its punctuation often change when
/// it is encoded again.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Stem([char; 4]);

impl Stem {
    pub fn of(word: &str) -> Self {
        let mut letters = word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase);
        Self(std::array::from_fn(|_| letters.next().unwrap_or(' ')))
    }
}

impl LastWord {
    /// Each of the `words` has the sample at which it begins.
    pub fn of(words: &[(Stem, u64)]) -> Option<Self> {
        let (&(stem, at), earlier) = words.split_last()?;
        Some(Self { stem, previous: earlier.last().map(|word| word.0), at, found_at: Some(at) })
    }

    pub fn for_next_search(self) -> Self {
        Self { found_at: None, ..self }
    }

    /// Returns where it begins among the `words` of a search that has `resumed_at` an endpoint.
    ///
    /// Beyond the endpoint the speaker may have said it again. So it counts there only if it follows the
    /// same word as before, and does so nowhere earlier. The pair may then reach far into the pause.
    pub fn find_in(&self, words: &[(Stem, u64)], resumed_at: u64) -> Option<u64> {
        let times = self.at.saturating_sub(EARLIER)..resumed_at.saturating_add(LATER);
        let same = words.iter().enumerate().filter(|(_, it)| it.0 == self.stem);
        let ranked = same.filter_map(|(index, &(_, at))| {
            let previous = index.checked_sub(1).map(|index| words[index]);
            let is_early = at < resumed_at;
            // The search may have begun in the middle of a word that was said several times.
            let before = previous.map(|it| it.0).or(is_early.then_some(self.stem));
            let fits = before.is_some() && before == self.previous;
            let is_near = times.contains(&at)
                || (self.previous != Some(self.stem)
                    && previous.is_some_and(|it| it.1 >= resumed_at && times.contains(&it.1)));
            (is_near && (fits || is_early)).then_some((fits, is_early, at))
        });
        self.found_at.or(ranked.max().map(|it| it.2))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words begin at these frames.
    fn timed(text: &str, frames: &[usize]) -> Vec<(Stem, u64)> {
        text.split(' ').map(Stem::of).zip(frames.iter().map(|&it| samples_in_frames(it))).collect()
    }

    #[test]
    fn the_last_word_is_found_again_though_it_has_moved_and_a_repeated_one_is_new() {
        for (written, again, frames, expected) in [
            (
                "on before the",
                "the kettle on Before the guests",
                &[13, 15, 17, 19, 22, 35][..],
                Some(22),
            ),
            ("on before the", "Before the guests", &[22, 30, 33], Some(30)),
            ("on before the", "before the before the guests", &[12, 15, 22, 30, 33], Some(15)),
            ("on before the", "Before the guests", &[30, 33, 35], None),
            ("put it on.", "it On, before", &[12, 16, 30], Some(16)),
            ("five five five", "five five five", &[12, 15, 23], Some(15)),
            ("call five five", "five five", &[15, 23], Some(15)),
            ("I said no", "said so no", &[12, 15, 23], None),
        ] {
            let last = LastWord::of(&timed(written, &[10, 12, 15])).unwrap().for_next_search();
            let found = last.find_in(&timed(again, frames), samples_in_frames(19));
            assert_eq!(found, expected.map(samples_in_frames), "{again}");
        }
    }
}
