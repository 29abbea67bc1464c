//! Tells the language of each segment from its text, and holds short answers to it.
//!
//! The transducer is never told the language, and a word or two is too little for it to find out. So
//! "four" becomes "por", and "nine" becomes "nein".

use std::sync::Arc;

use whatlang::Detector;

use super::formatter::with_punctuation;
use super::{Segment, Word};
use crate::model::{Language, bare};
use crate::resources::{Phrases, Resources, fold};

/// A shorter segment says too little to change the stream's language.
const MIN_WORDS: usize = 3;
/// The bonus in nats of the language's usual answers, against a word that belongs to another language.
const FOREIGN_BONUS: f32 = 10.0;
/// The same against any other word whose confidence is under `DOUBTFUL`, if the language is configured.
const DOUBTFUL_BONUS: f32 = 4.0;
const DOUBTFUL: f32 = 0.7;

pub(crate) struct LanguageTracker {
    /// The languages that the model can write.
    known: Vec<&'static Language>,
    /// That of the configuration, or else that of the latest segment that was long enough to tell.
    current: Option<&'static Language>,
    is_configured: bool,
}

impl LanguageTracker {
    pub fn new(resources: &Resources) -> Self {
        let known = Vec::from_iter(
            resources.profile.languages().iter().filter_map(|code| Language::find(code)),
        );
        let current = resources.language;
        Self { known, current, is_configured: current.is_some() }
    }

    pub fn current(&self) -> Option<&'static str> {
        self.current.map(|language| language.code)
    }

    pub fn resume(&mut self, code: Option<&str>) {
        self.current = self.current.or(code.and_then(Language::find));
    }

    pub fn label(&mut self, segment: &mut Segment) {
        if self.known.len() < 2 {
            return;
        }
        let guess = (!self.is_configured).then(|| self.guess(segment)).flatten();
        if let Some((language, true)) = guess {
            self.current = Some(language);
        }
        segment.language =
            self.current.or(guess.map(|guess| guess.0)).map(|language| language.code.into());
    }

    /// Returns the likeliest language of the text, and whether it is sure.
    fn guess(&self, segment: &Segment) -> Option<(&'static Language, bool)> {
        let words = Vec::from_iter(segment.words.iter().take(40).map(|word| bare(&word.word)));
        let votes = |language: &'static Language| {
            (words.iter().filter(|word| language.has_word(word)).count(), language)
        };
        let mut ranking = Vec::from_iter(self.known.iter().copied().map(votes));
        ranking.sort_by_key(|&(votes, language)| (std::cmp::Reverse(votes), language.code != "en"));
        let (&(most, first), next) = (ranking.first()?, ranking.get(1).map_or(0, |it| it.0));
        if most >= next + 2 || (words.len() < MIN_WORDS && most > 0) {
            return Some((first, words.len() >= MIN_WORDS));
        }
        // Groups of letters decide between the languages that the commonest words leave open.
        let open = ranking
            .iter()
            .take_while(|it| it.0 == most || (it.0 + 1 == most && words.len() > 5))
            .map(|it| it.1);
        let found = Detector::with_allowlist(open.clone().filter_map(|it| it.trigrams).collect())
            .detect(&segment.text);
        let chosen = found
            .as_ref()
            .and_then(|found| open.clone().find(|it| it.trigrams == Some(found.lang())));
        let is_sure =
            words.len() >= 2 * MIN_WORDS && found.is_some_and(|found| found.is_reliable());
        // A few words are no evidence against English, which ranks first among equals.
        let is_english = !is_sure && first.code == "en";
        Some((chosen.filter(|_| !is_english).unwrap_or(first), is_sure))
    }

    /// If the short `segment` may be in the wrong language, returns the usual answers of the right one,
    /// as phrases to search it with again. A stream's own `phrases` are never wrong.
    pub fn answers_for(
        &self,
        segment: &Segment,
        phrases: Option<&Phrases>,
        resources: &Resources,
    ) -> Option<Arc<Phrases>> {
        let language = self.current.filter(|_| self.known.len() > 1)?;
        let is_own = |word: &str| {
            language.has_word(word)
                || word.contains(|c: char| c.is_numeric())
                || phrases.is_some_and(|it| it.has_word(word))
        };
        let strange = Vec::from_iter(
            segment.words.iter().map(|word| bare(&word.word)).filter(|word| !is_own(word)),
        );
        let is_foreign = |word: &String| {
            (language.code == "en" && !word.is_ascii())
                || self.known.iter().any(|other| other.has_word(word))
        };
        let bonus = match strange.iter().any(is_foreign) {
            true => FOREIGN_BONUS,
            false if self.is_configured && !strange.is_empty() && segment.confidence < DOUBTFUL => {
                DOUBTFUL_BONUS
            }
            false => return None,
        };
        Some(resources.answers(language, bonus))
    }

    /// Returns the `second` result for a short answer if it is one of the usual ones.
    pub fn choose(&self, first: Segment, mut second: Segment) -> Segment {
        if let Some(respelled) = self.with_other_vowels(&first) {
            return respelled;
        }
        let is_own =
            |word: &str| self.current.is_some_and(|language| language.has_word(&bare(word)));
        if second.words.len() > first.words.len()
            || !second.words.iter().all(|word| is_own(&word.word))
        {
            return first;
        }
        // The model's own probability counts the wrong language against it.
        second
            .words
            .iter_mut()
            .for_each(|word| word.confidence = word.confidence.max(first.confidence));
        for word in &mut second.words {
            (word.start, word.end) =
                (word.start.clamp(first.start, first.end), word.end.clamp(first.start, first.end));
        }
        Segment {
            start: first.start,
            end: first.end,
            confidence: second.confidence.max(first.confidence),
            ..second
        }
    }

    /// Respells a lone foreign word if just one usual answer has its consonants, as "nine" has those of
    /// "nein". The search can miss that answer, since a shorter one earns its bonus sooner.
    fn with_other_vowels(&self, segment: &Segment) -> Option<Segment> {
        let [word] = &segment.words[..] else { return None };
        self.known.iter().find(|language| language.has_word(&bare(&word.word)))?;
        let consonants = |word: &str| fold(word).replace(['a', 'e', 'i', 'o', 'u'], "");
        let (heard, answers) = (consonants(&word.word), self.current?.short_answers());
        let alike = answers.filter(|answer| heard.len() > 1 && consonants(answer) == heard);
        let [answer] = Vec::from_iter(alike)[..] else { return None };
        let written = with_punctuation(answer, &word.word, &word.word);
        Segment::of(vec![Word { word: written, ..word.clone() }])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::resources::toy;

    fn tracker(codes: &str) -> LanguageTracker {
        let known = codes.split(' ').filter_map(Language::find).collect();
        LanguageTracker { known, current: None, is_configured: false }
    }

    fn segment(text: &str) -> Segment {
        let word = |word: &str| Word::new(word.into(), 1.0, 2.0, 0.8);
        Segment::of(text.split(' ').map(word).collect()).unwrap()
    }

    #[test]
    fn a_sentence_tells_its_language_and_a_short_answer_keeps_it() {
        let mut tracker = tracker("da de en es fr nl pl pt ru sv uk");
        for (text, expected) in [
            ("Makes sense.", "en"),
            ("The bus is late, and we have a train to catch.", "en"),
            ("Nein.", "en"),
            ("Der Bus kommt zu spät, und wir müssen zum Zug.", "de"),
            ("Okay.", "de"),
            ("Le bus est en retard, et nous avons un train.", "fr"),
            ("Автобус запізнюється, і ми не встигнемо на потяг, але це не біда.", "uk"),
        ] {
            let mut segment = segment(text);
            tracker.label(&mut segment);
            assert_eq!(segment.language.as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn only_a_word_of_another_language_is_searched_again_and_only_a_usual_answer_replaces_it() {
        let mut tracker = tracker("de en es");
        tracker.resume(Some("en"));
        for (text, is_foreign) in [
            ("Por.", true),
            ("nein", true),
            ("Sí.", true),
            ("Four.", false),
            ("Boston.", false),
            ("No.", false),
        ] {
            assert_eq!(
                tracker.answers_for(&segment(text), None, &toy::open()).is_some(),
                is_foreign,
                "{text}"
            );
        }
        for (second, expected) in [("Four.", "Four."), ("Pour.", "Por."), ("Four one.", "Por.")] {
            assert_eq!(tracker.choose(segment("Por."), segment(second)).text, expected);
        }
        assert_eq!(tracker.choose(segment("Nein."), segment("No.")).text, "Nine.");
    }
}
