//! An item's stored result, which is the object that `--format json` prints with a few more fields.

use serde::{Deserialize, Serialize};

use crate::corpus::{Excerpt, Item, ItemResult};
use crate::text::rewrite_segments;
use crate::{Config, Redaction, Segment, TalkTime, Transcript, Word};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Record {
    #[serde(flatten)]
    subject: Subject,
    duration: f64,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fit: Option<f32>,
    /// The labels of the audio channels, if they were transcribed separately.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub channels: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub speakers: Vec<TalkTime>,
    /// The segments of all audio channels, in order of time.
    pub segments: Vec<Segment>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

/// A result in the job's style, with what it takes to give it another.
pub(super) struct StyledRecord {
    pub record: Record,
    /// The result before its style, if that has changed any words.
    pub unstyled: Option<Record>,
    pub redacted: Vec<Redaction>,
}

/// The record of an item that failed. It has no `text`, so that nobody mistakes it for silence.
#[derive(Serialize)]
pub(super) struct FailureRecord<'a> {
    #[serde(flatten)]
    subject: Subject,
    error: &'a str,
}

/// The fields that say which audio a record is about.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Subject {
    audio: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    utterance: Option<String>,
    /// Where an excerpt begins in its recording, in seconds. The record's times are relative to
    /// this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    offset: Option<f64>,
}

impl Record {
    pub fn new(item: &Item, result: ItemResult) -> Self {
        let channels = result.channels.iter().filter_map(|channel| channel.label.clone()).collect();
        let segments =
            Segment::merge(result.channels.into_iter().map(|it| (it.label, it.segments)));
        let ItemResult { duration, warnings, fit, .. } = result;
        Self {
            subject: Subject::of(item),
            duration,
            text: String::new(),
            fit,
            channels,
            speakers: Vec::new(),
            segments,
            warnings,
        }
        .summarised()
    }

    /// Returns it with what `rewrite` makes of each audio channel's segments.
    pub fn rewritten(mut self, rewrite: impl Fn(Vec<Segment>) -> Vec<Segment>) -> Self {
        self.segments = Segment::rewrite_channels(self.segments, rewrite);
        self.summarised()
    }

    /// Returns the item that it is about, as far as it tells.
    pub fn item(&self) -> Item {
        let excerpt =
            self.subject.offset.map(|start| Excerpt { start, end: Some(start + self.duration) });
        Item { excerpt, ..Item::named(&self.subject.audio) }
    }

    fn summarised(mut self) -> Self {
        self.text = Word::text_of(self.segments.iter().flat_map(|segment| &segment.words));
        self.speakers = TalkTime::of(&self.segments);
        self
    }

    /// Returns the transcript of one audio channel, or of their mix, with times from the start of
    /// the whole recording.
    pub fn in_recording(&self, channel: Option<&str>) -> Transcript {
        let offset = self.subject.offset.unwrap_or(0.0);
        let own = self.segments.iter().filter(|segment| segment.channel.as_deref() == channel);
        let mut segments: Vec<_> = own.cloned().collect();
        for segment in &mut segments {
            let words = segment.words.iter_mut().flat_map(|word| [&mut word.start, &mut word.end]);
            words.chain([&mut segment.start, &mut segment.end]).for_each(|time| *time += offset);
        }
        Transcript { duration: offset + self.duration, segments }
    }
}

impl StyledRecord {
    /// Takes a result that has had the configuration's redaction, and nothing else.
    pub fn new(unstyled: Record, config: &Config) -> Self {
        let (style, redacted) = (config.text.without_redaction(), config.text.redact.clone());
        if style.is_plain() {
            return Self { record: unstyled, unstyled: None, redacted };
        }
        let record =
            unstyled.clone().rewritten(|segments| rewrite_segments(segments, &style, None));
        Self { record, unstyled: Some(unstyled), redacted }
    }
}

impl<'a> FailureRecord<'a> {
    pub fn new(item: &Item, error: &'a str) -> Self {
        Self { subject: Subject::of(item), error }
    }
}

impl Subject {
    pub fn of(item: &Item) -> Self {
        Self {
            audio: item.source.to_string(),
            utterance: item.utterance().map(|utterance| utterance.id.clone()),
            offset: item.excerpt.map(|excerpt| excerpt.start),
        }
    }
}
