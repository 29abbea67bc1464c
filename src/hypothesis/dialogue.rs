//! Results by their speakers.

use serde::{Deserialize, Serialize};

use super::{Segment, Transcript, Word};

/// How much one speaker has said.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TalkTime {
    /// Their label or their name.
    pub speaker: String,
    /// The length of their segments together.
    pub seconds: f64,
    /// The number of their words.
    pub words: usize,
}

impl TalkTime {
    /// Lists the speakers in the order in which they first speak.
    pub(crate) fn of<'a>(segments: impl IntoIterator<Item = &'a Segment>) -> Vec<Self> {
        let (mut all, mut places) = (Vec::new(), rustc_hash::FxHashMap::default());
        for segment in segments {
            let Some(speaker) = &segment.speaker else { continue };
            let place = *places.entry(speaker).or_insert_with(|| {
                all.push(Self { speaker: speaker.clone(), seconds: 0.0, words: 0 });
                all.len() - 1
            });
            all[place].seconds += segment.end - segment.start;
            all[place].words += segment.words.len();
        }
        all.iter_mut().for_each(|own| own.seconds = (own.seconds * 1000.0).round() / 1000.0);
        all
    }
}

impl Transcript {
    /// Lists [the speakers](Segment::speaker), in the order in which they first speak.
    pub fn speakers(&self) -> Vec<TalkTime> {
        TalkTime::of(&self.segments)
    }

    /// Gives a `speaker` another `name`. If somebody else has that already, the two become one.
    pub fn rename_speaker(&mut self, speaker: &str, name: &str) {
        for segment in &mut self.segments {
            segment.rename_speaker(|own| (own == speaker).then(|| name.into()));
        }
    }
}

impl Segment {
    /// Replaces its speaker, if that has a `new_name`.
    pub(crate) fn rename_speaker(&mut self, new_name: impl FnOnce(&str) -> Option<String>) {
        fn assign(words: &mut [Word], name: &str) {
            for word in words {
                word.speaker = Some(name.into());
                assign(word.spoken.as_deref_mut().unwrap_or_default(), name);
            }
        }
        let Some(name) = self.speaker.as_deref().and_then(new_name) else { return };
        assign(&mut self.words, &name);
        assign(&mut self.omitted, &name);
        self.speaker = Some(name);
    }

    /// Cuts it wherever its words change their speaker. The parts have no alternatives but their own text.
    pub(crate) fn by_speaker(mut self) -> Vec<Self> {
        let is_same = |a: &Word, b: &Word| a.speaker == b.speaker;
        if self.words.chunk_by(is_same).count() <= 1 {
            self.speaker = self.words.first().and_then(|word| word.speaker.clone());
            return vec![self];
        }
        let mut parts =
            Vec::from_iter(self.words.chunk_by(is_same).filter_map(|it| Self::of(it.into())));
        for part in parts.iter_mut().rev() {
            part.language.clone_from(&self.language);
            part.omitted.extend(self.omitted.extract_if(.., |word| word.start >= part.start));
            part.alternatives.extend(self.alternatives.first().cloned());
            part.alternatives.iter_mut().for_each(|best| best.text.clone_from(&part.text));
        }
        parts[0].omitted.splice(..0, self.omitted);
        parts
    }
}
