//! What a writer keeps about voices from one step to the next, and in a snapshot.

use serde::{Deserialize, Serialize};

use super::transcript::{Event, Segment, SegmentVoices};
use crate::Diarisation;
use crate::speakers::{
    MainSpeaker, SpeakerLabels, SpeakerTracker, Voice, VoiceFrames, VoiceSum, WordVoice,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct VoiceState {
    pub(super) frames: VoiceFrames,
    pub(super) other_talkers: Option<OtherTalkers>,
    pub(super) labeller: Option<Labeller>,
    /// When the next speaker begins, while the segment before them is being written.
    pub(super) next_speaker_at: Option<f64>,
    /// Whether the last final ended at such a change.
    follows_change: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Labeller {
    pub settings: Diarisation,
    pub labels: SpeakerLabels,
    pub method: LabellingMethod,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum LabellingMethod {
    /// Each final is labelled at once.
    Live(Box<SpeakerTracker>),
    /// The events wait for the end, each with its number of `words`.
    Whole { held: Vec<(Event, usize)>, words: Vec<WordVoice>, longest: Option<Box<VoiceSum>> },
}

impl VoiceState {
    /// Returns `None` if the `settings` need no voices. If it `waits_for_end`, all of the audio decides who is who.
    pub fn new(settings: Diarisation, known: &[Voice], waits_for_end: bool) -> Option<Self> {
        let method = match waits_for_end {
            true => LabellingMethod::Whole { held: Vec::new(), words: Vec::new(), longest: None },
            false => LabellingMethod::Live(Box::default()),
        };
        settings.needs_voices().then(|| Self {
            other_talkers: settings.main_speaker.then(OtherTalkers::default),
            labeller: settings.has_labels().then(|| Labeller {
                settings,
                labels: SpeakerLabels::new(known),
                method,
            }),
            ..Self::default()
        })
    }

    /// Returns the state for a second pass, which labels nothing itself.
    pub(super) fn for_second_pass(main_speaker: Option<MainSpeaker>) -> Self {
        Self { other_talkers: main_speaker.map(OtherTalkers::beside), ..Self::default() }
    }

    pub(super) fn is_valid(&self) -> bool {
        let is_valid = |Labeller { settings, method, .. }: &Labeller| {
            settings.validate().is_ok()
                && match method {
                    LabellingMethod::Live(tracker) => tracker.is_valid(),
                    LabellingMethod::Whole { held, words, .. } => {
                        held.iter().try_fold(0_usize, |sum, it| sum.checked_add(it.1))
                            == Some(words.len())
                    }
                }
        };
        self.labeller.as_ref().is_none_or(is_valid)
            && self.other_talkers.as_ref().is_none_or(OtherTalkers::is_valid)
    }

    /// Whether the segment that is being written is a part of longer speech, and so is no noise.
    pub(super) fn is_beside_change(&self) -> bool {
        self.follows_change || self.next_speaker_at.is_some()
    }

    /// Gives the `segment` the voices of its words.
    pub(super) fn attach_to(&mut self, segment: &mut Segment) {
        let words = self
            .frames
            .of_words(segment.words.iter().map(|word| (word.start..word.end, &word.word[..])));
        segment.voices = SegmentVoices { words, next_speaker_at: self.next_speaker_at };
    }

    /// Takes the news that the words before the `sample` have been written.
    pub(super) fn end_segment(&mut self, sample: u64) {
        self.follows_change = self.next_speaker_at.take().is_some();
        self.frames.forget_before(sample);
    }
}

/// A word is known by the sample of its first piece.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct OtherTalkers {
    pub main: MainSpeaker,
    /// The words of this search that begin before this sample have been judged for good.
    pub judged_until: u64,
    /// The others' words, in order. Those after `judged_until` are judged again in each step.
    pub left_out: Vec<u64>,
}

impl OtherTalkers {
    pub fn beside(main: MainSpeaker) -> Self {
        Self { main, ..Self::default() }
    }

    pub fn is_valid(&self) -> bool {
        self.main.is_valid()
    }

    pub fn has_words(&self) -> bool {
        !self.left_out.is_empty()
    }
}
