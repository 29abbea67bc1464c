//! Gives finals their speakers as they leave the second pass, and finds where a live segment changes its speaker.

use super::transcript::SegmentVoices;
use super::voice_state::{Labeller, LabellingMethod};
use super::words::SpelledWord;
use super::{Event, HypothesisWriter, Segment};
use crate::speakers::{VoiceSum, WordVoice, find_speakers};

/// A live segment is cut at a change of speaker once each side has so many frames of speech. A shorter
/// turn is parted from the rest when the segment ends.
const MIN_TURN_FRAMES: f32 = 12.0;

impl HypothesisWriter {
    /// Queues an event that nothing will revise. Finals get their speakers here, and may be cut or held for that.
    pub fn deliver(&mut self, mut event: Event) {
        let SegmentVoices { words: voices, next_speaker_at } = match &mut event {
            Event::Final(segment) => std::mem::take(&mut segment.voices),
            _ => SegmentVoices::default(),
        };
        let labeller = self.voices.as_mut().and_then(|state| state.labeller.as_mut());
        let Some(Labeller { settings, labels, method }) = labeller else { return self.push(event) };
        match (method, event) {
            (LabellingMethod::Whole { held, words, .. }, event) => {
                held.push((event, voices.len()));
                words.extend(voices);
            }
            (LabellingMethod::Live(tracker), Event::Final(segment)) => {
                let path = tracker.take(&voices, *settings.bounds().end());
                for part in labelled(segment, &labels.of_path(tracker.speakers(), &path)) {
                    self.events_of_turn(|turns, heard| turns.note_speaker(&part, heard));
                    self.push(Event::Final(part));
                }
                if let Some(start) = next_speaker_at {
                    self.events_of_turn(|turns, heard| turns.hand_over(start, heard));
                }
            }
            (_, event) => self.push(event),
        }
    }

    /// Labels the finals that have waited for the end of the audio, and queues them.
    pub(super) fn deliver_held(&mut self) {
        let labeller = self.voices.as_mut().and_then(|state| state.labeller.as_mut());
        let Some(Labeller {
            settings,
            labels,
            method: LabellingMethod::Whole { held, words, longest },
        }) = labeller
        else {
            return;
        };
        let (speakers, path) = find_speakers(&std::mem::take(words), settings.bounds());
        *longest =
            speakers.iter().copied().max_by(|a, b| a.frames().total_cmp(&b.frames())).map(Box::new);
        let (all, mut first) = (labels.of_path(&speakers, &path), 0);
        for (event, count) in std::mem::take(held) {
            match event {
                Event::Final(segment) => {
                    self.events.extend(
                        labelled(segment, &all[first..][..count]).into_iter().map(Event::Final),
                    );
                }
                event => self.events.push_back(event),
            }
            first += count;
        }
    }

    /// Once a file has ended, returns the voice of the one who has said the most.
    pub fn longest_voice(&self) -> Option<VoiceSum> {
        match &self.voices.as_ref()?.labeller.as_ref()?.method {
            LabellingMethod::Whole { longest, .. } => longest.as_deref().copied(),
            LabellingMethod::Live(_) => None,
        }
    }

    /// Returns the node of the lattice at which a live stream's settled words change their speaker.
    pub(super) fn cut_at_speaker_change(&mut self, has_news: bool) -> Option<u32> {
        let Labeller { settings, method, .. } =
            self.voices.as_ref().filter(|_| has_news)?.labeller.as_ref()?;
        if !matches!(method, LabellingMethod::Live(_)) || self.formatter.resources.has_grammar() {
            return None;
        }
        let (mut words, _) = self.formatter.respell(self.formatter.spell(&self.path), 0);
        // The last word may not be whole yet.
        words.pop();
        let voices = self.voices_of(&words);
        // The stream's speakers play no part. They lag by whatever the second pass holds, which depends on timing.
        let (_, path) = find_speakers(&voices, 1..=*settings.bounds().end());
        let is_long = |words: &[WordVoice]| {
            words.iter().map(WordVoice::frames).sum::<f32>() >= MIN_TURN_FRAMES
        };
        let is_change = |&at: &usize| {
            let turn = path[at..].iter().take_while(|&&speaker| speaker == path[at]).count();
            path[at] != path[at - 1] && is_long(&voices[..at]) && is_long(&voices[at..at + turn])
        };
        let (at, node) =
            (1..words.len()).filter(is_change).find_map(|at| Some((at, words[at].from_node?)))?;
        self.voices.as_mut()?.next_speaker_at = Some(voices[at].start);
        Some(node)
    }

    pub(super) fn voices_of(&self, words: &[SpelledWord]) -> Vec<WordVoice> {
        let timed = words
            .iter()
            .map(|word| (self.time(word.frames.start)..self.time(word.frames.end), &word.text[..]));
        self.voices.as_ref().map_or(Vec::new(), |state| state.frames.of_words(timed))
    }
}

/// Gives each word its label, and cuts the `segment` where they change. If a second pass has written a short
/// answer with more words than the first, the others have the last label.
fn labelled(mut segment: Segment, labels: &[String]) -> Vec<Segment> {
    for (index, word) in segment.words.iter_mut().enumerate() {
        word.speaker = labels.get(index).or(labels.last()).cloned();
    }
    segment.by_speaker()
}
