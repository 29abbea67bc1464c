//! The voice vectors and the levels of a stream's latest frames, until their words are final.

use std::collections::VecDeque;
use std::ops::Range;

use half::bf16;
use serde::{Deserialize, Serialize};

use super::{VoiceSum, WordVoice};
use crate::model::VOICE_WIDTH;
use crate::support::sealed;
use crate::support::units::{SAMPLES_PER_FRAME, sample_at};

const FRAME: u64 = SAMPLES_PER_FRAME as u64;
/// A word's sound may go on for so many frames after its last piece.
const TAIL_FRAMES: u64 = 2;
/// A frame that has less than this share of its word's peak power is taken for silence.
const SILENT_SHARE: f32 = 0.01;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct VoiceFrames(VecDeque<VoiceFrame>);

#[derive(Clone, Serialize, Deserialize)]
struct VoiceFrame {
    /// The sample of the stream at which it begins.
    start: u64,
    power: f32,
    #[serde(with = "sealed::array")]
    vector: [bf16; VOICE_WIDTH],
}

impl VoiceFrames {
    /// Takes consecutive frames from the sample `start` on. They replace any that an earlier window had.
    pub fn add(&mut self, start: u64, vectors: &[bf16], powers: &[f32]) {
        self.0.truncate(self.index_of(start));
        let frames =
            vectors.as_chunks().0.iter().zip(powers).zip((start..).step_by(SAMPLES_PER_FRAME));
        self.0.extend(frames.map(|((&vector, &power), start)| VoiceFrame { start, power, vector }));
    }

    pub fn forget_before(&mut self, sample: u64) {
        self.0.drain(..self.index_of(sample));
    }

    /// Takes words in their order, each with its times in seconds and its text.
    pub fn of_words<'a>(
        &self,
        words: impl Iterator<Item = (Range<f64>, &'a str)>,
    ) -> Vec<WordVoice> {
        let (mut words, mut voices) = (words.peekable(), Vec::new());
        while let Some((times, text)) = words.next() {
            let (start, next) =
                (sample_at(times.start), words.peek().map(|next| sample_at(next.0.start)));
            let end = sample_at(times.end)
                .saturating_add(TAIL_FRAMES * FRAME)
                .min(next.unwrap_or(u64::MAX));
            let first = self.index_of(start);
            let frames =
                self.0.range(first..self.index_of(end.max(start.saturating_add(FRAME))).max(first));
            let peak = frames.clone().map(|frame| frame.power).fold(1e-12, f32::max);
            let mut sum = VoiceSum::default();
            for frame in frames.filter(|frame| frame.power >= SILENT_SHARE * peak) {
                sum += &VoiceSum { values: frame.vector.map(bf16::to_f32), frames: 1.0 };
            }
            let ends_sentence = text.ends_with(['.', '?', '!']);
            voices.push(WordVoice {
                start: times.start,
                sum,
                level_db: 10.0 * peak.log10(),
                ends_sentence,
            });
        }
        voices
    }

    /// Returns the number of frames that lie mostly before the `sample`.
    fn index_of(&self, sample: u64) -> usize {
        self.0.partition_point(|frame| frame.start.saturating_add(FRAME / 2) <= sample)
    }
}
