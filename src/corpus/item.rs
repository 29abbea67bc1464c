//! One entry of a corpus: a recording or an excerpt of one, and what is known about it.

use std::ops::Range;
use std::path::PathBuf;

use super::source::AudioSource;
use crate::output;

/// A recording, or an excerpt of one, that gets its own transcript.
#[derive(Debug)]
pub(crate) struct Item {
    pub source: AudioSource,
    pub excerpt: Option<Excerpt>,
    /// The reference transcript.
    pub text: Option<String>,
    /// Phrases to listen for in this item alone.
    pub phrases: Vec<String>,
    /// Words of `text` whose misses are also counted separately.
    pub rare_words: Vec<String>,
    pub origin: Origin,
}

/// A part of a recording, with its times in seconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Excerpt {
    pub start: f64,
    /// `None` means the end of the recording.
    pub end: Option<f64>,
}

#[derive(Debug)]
pub(crate) enum Origin {
    File,
    Manifest { line: Box<str> },
    Kaldi(Box<KaldiUtterance>),
}

#[derive(Debug)]
pub(crate) struct KaldiUtterance {
    pub id: String,
    /// The Kaldi data folder that lists the utterance.
    pub folder: PathBuf,
    /// The recording's name in a CTM file. `channel` is its audio channel there.
    pub recording: String,
    pub channel: Option<String>,
}

impl Item {
    pub(super) fn new(source: AudioSource, origin: Origin) -> Self {
        Self { source, origin, excerpt: None, text: None, phrases: vec![], rare_words: vec![] }
    }

    /// Stands for a recording of which only the name is known.
    pub fn named(audio: &str) -> Self {
        Self::new(AudioSource::of_argument(audio.as_ref()), Origin::File)
    }

    /// Returns where the item begins in its recording, in seconds.
    pub fn offset(&self) -> f64 {
        self.excerpt.map_or(0.0, |excerpt| excerpt.start)
    }

    /// Returns the item's range of samples in a recording of `rate` samples a second.
    pub fn samples(&self, rate: u32) -> Range<u64> {
        let sample = |seconds: f64| (seconds * f64::from(rate)).round() as u64;
        sample(self.offset())..self.excerpt.and_then(|part| part.end).map_or(u64::MAX, sample)
    }

    pub fn utterance(&self) -> Option<&KaldiUtterance> {
        if let Origin::Kaldi(utterance) = &self.origin { Some(utterance) } else { None }
    }

    /// Returns the id of the item's recording for Kaldi's and NIST's tools.
    pub fn recording_id(&self) -> String {
        match self.utterance() {
            Some(utterance) => output::id(&utterance.recording),
            None => output::recording_id(&self.source.to_string()),
        }
    }

    /// Returns that id with the `label` of an audio channel.
    pub fn channel_id(&self, label: Option<&str>) -> String {
        self.recording_id()
            + &label.map(|label| format!("-{}", output::id(label))).unwrap_or_default()
    }

    /// Returns the item's name for messages and reports.
    pub fn title(&self) -> String {
        match (self.utterance(), self.excerpt) {
            (Some(utterance), _) => format!("{} ({})", utterance.id, self.source),
            (None, Some(Excerpt { start, .. })) => format!("{} from {start} s", self.source),
            (None, None) => self.source.to_string(),
        }
    }
}

impl Excerpt {
    pub(super) fn new(start: f64, end: Option<f64>) -> Result<Self, &'static str> {
        if !(0.0..f64::INFINITY).contains(&start) {
            return Err("it starts before 0; give seconds from the recording's start");
        }
        if end.is_some_and(|end| !(start..f64::INFINITY).contains(&end)) {
            return Err("it ends before it starts");
        }
        Ok(Self { start, end })
    }
}
