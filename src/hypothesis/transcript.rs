//! Results. Times are seconds from the start of the audio, and confidences are from 0 to 1.

use serde::Serialize;

/// Everything that was said in one recording.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Transcript {
    /// The length of the audio, in seconds.
    pub duration: f64,
    /// In order of time.
    pub segments: Vec<Segment>,
}

/// Speech between two pauses, of at most 30 s.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Segment {
    /// When its first word begins, in seconds from the start of the audio.
    pub start: f64,
    /// When its last word ends.
    pub end: f64,
    /// Its words, with a space between them.
    pub text: String,
    /// The mean of its words' confidences.
    pub confidence: f32,
    /// In order of time.
    pub words: Vec<Word>,
}

/// A word and when it was said.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Word {
    /// Its spelling.
    pub word: String,
    /// In seconds from the start of the audio.
    pub start: f64,
    /// In seconds from the start of the audio.
    pub end: f64,
    /// The probability that it is right.
    pub confidence: f32,
}

/// The best guess at the speech since the last final.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Partial {
    /// When its first word begins, in seconds from the start of the audio.
    pub start: f64,
    /// When its last word ends.
    pub end: f64,
    /// Empty if what seemed to be speech has turned out not to be.
    pub text: String,
    /// How many of its first words will not change.
    pub stable: usize,
}

/// News from a [`Stream`](crate::Stream).
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Replaces the partial before it.
    Partial(Partial),
    /// Replaces the partial before it, and is never revised.
    Final(Segment),
}

impl Transcript {
    /// All the words, with a space between them.
    pub fn text(&self) -> String {
        self.words().map(|word| &word.word[..]).collect::<Vec<_>>().join(" ")
    }

    /// The words of all the segments.
    pub fn words(&self) -> impl Iterator<Item = &Word> {
        self.segments.iter().flat_map(|segment| &segment.words)
    }
}

impl Segment {
    /// `None` if there are no words.
    pub(crate) fn of(mut words: Vec<Word>) -> Option<Self> {
        let rounded = |confidence: f32| (confidence * 1000.0).round() / 1000.0;
        let mean = words.iter().map(|word| word.confidence).sum::<f32>() / words.len() as f32;
        words.iter_mut().for_each(|word| word.confidence = rounded(word.confidence));
        Some(Self {
            start: words.first()?.start,
            end: words.last()?.end,
            text: words.iter().map(|word| &word.word[..]).collect::<Vec<_>>().join(" "),
            confidence: rounded(mean),
            words,
        })
    }
}
