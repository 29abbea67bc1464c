//! Results. Times are seconds from the start of the audio, and confidences are from 0 to 1.
//!
//! Their serialised form is at once that of the JSON output, of the websocket, and of what is stored.

use serde::{Deserialize, Serialize};

use super::WordLattice;
use crate::speakers::WordVoice;

/// Everything that was said in one recording.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transcript {
    /// The length of the audio, in seconds.
    pub duration: f64,
    /// They are in order of time.
    pub segments: Vec<Segment>,
}

/// Speech between two pauses, of at most 30 s. The [text options](crate::TextOptions) join segments
/// when a number goes on from one to the next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Segment {
    /// If the recording's audio channels were [transcribed separately](Transcript::of_channels), the label of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub channel: Option<String>,
    /// When its first word begins, in seconds from the start of the audio.
    pub start: f64,
    /// When its last word ends.
    pub end: f64,
    /// Its words, with a space between them, or the line breaks that [they begin](Word::begins).
    pub text: String,
    /// The mean of its words' confidences.
    pub confidence: f32,
    /// They are in order of time.
    pub words: Vec<Word>,
    /// With [`Config::nbest`](crate::Config::nbest), the best distinct texts, its own first.
    pub alternatives: Vec<Alternative>,
    /// Whether this is speech that the grammar does not allow. It then has no words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub no_match: bool,
    /// With a multilingual model, the code of its language, such as `de`. That is the configured one, or is
    /// found from its text. A segment that is too short to tell has that of those before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// With [`Diarisation::speakers`](crate::Diarisation::speakers), who says all of it. That is the name of a
    /// [known voice](crate::Voice), or `S1`, `S2` and so on, in the order in which people first speak.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// The words that the [text options](crate::TextOptions) have left out, such as "um".
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<Word>,
    #[serde(skip)]
    pub(crate) lattice: Option<Box<WordLattice>>,
    #[serde(skip)]
    pub(crate) voices: SegmentVoices,
}

/// What a final carries until it has been given its speakers.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct SegmentVoices {
    pub words: Vec<WordVoice>,
    /// If it ends because somebody else speaks, when they begin.
    pub next_speaker_at: Option<f64>,
}

/// A text that a segment may have.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alternative {
    /// Its words, with a space between them.
    pub text: String,
    /// Its log probability in nats, relative to the likeliest label of every frame. Higher is
    /// better.
    pub score: f32,
}

/// A word and when it was said.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    /// The [speaker of its segment](Segment::speaker).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<String>,
    /// In an alignment, whether the audio lacks it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unspoken: bool,
    /// If the [text options](crate::TextOptions) have rewritten it, the words that the model wrote. Where one
    /// word has become several, the first has it and the others have none. Nothing redacted is kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spoken: Option<Vec<Word>>,
    /// The line or the paragraph that it is the first word of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub begins: Option<TextBreak>,
}

/// A break before a word.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TextBreak {
    /// The speaker has said "new line".
    Line,
    /// There was a long pause, or the speaker has said "new paragraph".
    Paragraph,
}

/// The best guess at the speech since the last final.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Partial {
    /// When its first word begins, in seconds from the start of the audio.
    pub start: f64,
    /// When its last word ends.
    pub end: f64,
    /// Its words, with a space between them. It is empty if what seemed to be speech has turned out
    /// not to be.
    pub text: String,
    /// How many of its first words will not change.
    pub stable: usize,
    /// Its words with their times, if the stream [asks for them](crate::StreamOptions::partial_words).
    /// Their confidence is 0, and they are not serialised.
    #[serde(skip)]
    pub words: Vec<Word>,
}

/// A result or a notice from a [`Stream`](crate::Stream).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Replaces the partial before it.
    Partial(Partial),
    /// Replaces the partial before it, and is never revised.
    Final(Segment),
    /// Audio was lost, as the stream was [told](crate::Stream::skip).
    #[non_exhaustive]
    Gap {
        /// In seconds from the start of the audio.
        start: f64,
        /// In seconds from the start of the audio.
        end: f64,
        /// Why it was lost.
        reason: String,
    },
    /// A [real-time](crate::StreamOptions::real_time) stream has fallen behind, and takes larger steps.
    #[non_exhaustive]
    Overload {
        /// When it fell behind, in seconds from the start of the audio.
        start: f64,
        /// How late its results are, in seconds.
        delay: f64,
    },
    /// With [`Config::turns`](crate::Config::turns), somebody has begun to speak. It comes before the
    /// turn's first words.
    #[non_exhaustive]
    TurnStart {
        /// When the first word begins, in seconds from the start of the audio.
        start: f64,
        /// The seconds of audio that it took to tell.
        heard: f64,
    },
    /// The speaker has finished, or [another](Segment::speaker) has taken over. It follows the turn's last final, and every turn has one, even if its
    /// words have come to nothing.
    #[non_exhaustive]
    TurnEnd {
        /// When the turn's first word begins, in seconds from the start of the audio.
        start: f64,
        /// When its last word ends.
        end: f64,
        /// The seconds of audio that it took to tell.
        heard: f64,
    },
}

impl Transcript {
    /// Puts finals together, for example to make subtitles of a live stream.
    pub fn new(duration: f64, segments: Vec<Segment>) -> Self {
        Self { duration, segments }
    }

    /// All the words, with a space between them, or the line breaks that [they begin](Word::begins).
    pub fn text(&self) -> String {
        Word::text_of(self.words())
    }

    /// The words of all the segments.
    pub fn words(&self) -> impl Iterator<Item = &Word> + Clone {
        self.segments.iter().flat_map(|segment| &segment.words)
    }
}

impl Word {
    pub(crate) fn new(word: String, start: f64, end: f64, confidence: f32) -> Self {
        Self {
            word,
            start,
            end,
            confidence,
            speaker: None,
            unspoken: false,
            spoken: None,
            begins: None,
        }
    }

    /// Returns what parts it from the word before.
    pub(crate) fn separator(&self) -> &'static str {
        match self.begins {
            None => " ",
            Some(TextBreak::Line) => "\n",
            Some(TextBreak::Paragraph) => "\n\n",
        }
    }

    pub(crate) fn text_of<'a>(words: impl IntoIterator<Item = &'a Self>) -> String {
        words.into_iter().flat_map(|word| [word.separator(), &word.word]).skip(1).collect()
    }
}

impl Partial {
    /// It withdraws the partial before it at this time.
    pub(crate) fn empty(now: f64) -> Self {
        Self { start: now, end: now, text: String::new(), stable: 0, words: Vec::new() }
    }
}

impl Segment {
    pub(crate) fn no_match(start: f64, end: f64) -> Self {
        let (words, alternatives) = (Vec::new(), Vec::new());
        Self {
            channel: None,
            start,
            end,
            text: String::new(),
            confidence: 0.0,
            words,
            alternatives,
            no_match: true,
            speaker: None,
            language: None,
            omitted: Vec::new(),
            lattice: None,
            voices: SegmentVoices::default(),
        }
    }

    /// Returns `None` if there are no words.
    pub(crate) fn of(mut words: Vec<Word>) -> Option<Self> {
        let rounded = |confidence: f32| (confidence * 1e4).round() / 1e4;
        let mean = words.iter().map(|word| word.confidence).sum::<f32>() / words.len() as f32;
        words.iter_mut().for_each(|word| word.confidence = rounded(word.confidence));
        Some(Self {
            channel: None,
            start: words.first()?.start,
            end: words.last()?.end,
            text: Word::text_of(&words),
            confidence: rounded(mean),
            speaker: words[0].speaker.clone(),
            words,
            alternatives: Vec::new(),
            no_match: false,
            language: None,
            omitted: Vec::new(),
            lattice: None,
            voices: SegmentVoices::default(),
        })
    }
}
