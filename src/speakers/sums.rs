//! Sums of voice vectors, and how alike two of them are.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::model::VOICE_WIDTH;
use crate::support::sealed;

/// In a sum of so many frames, the sounds that were said weigh as much as the voice that said them.
const FRAMES_OF_NOISE: f32 = 4.0;

/// The voice vectors of some frames, added up.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct VoiceSum {
    #[serde(with = "sealed::array")]
    pub(super) values: [f32; VOICE_WIDTH],
    pub(super) frames: f32,
}

/// The direction of a [`VoiceSum`].
#[derive(Clone, Copy)]
pub(super) struct Direction([f32; VOICE_WIDTH]);

impl Default for VoiceSum {
    fn default() -> Self {
        Self { values: [0.0; VOICE_WIDTH], frames: 0.0 }
    }
}

impl VoiceSum {
    pub fn frames(&self) -> f32 {
        self.frames
    }

    /// Estimates the cosine that the two voices would have with endless speech from both. It is near 1 for
    /// one person, and near 0 for two who have nothing in common.
    pub(super) fn similarity(&self, other: &Self) -> f32 {
        self.voice().dot(&other.voice())
    }

    /// It has a length of 1, or of 0 if the sum is empty.
    pub(super) fn direction(&self) -> Direction {
        self.with_length(1.0)
    }

    /// Returns a direction that is the longer the fewer frames it comes from. That makes up for their noise,
    /// which lowers every cosine with them.
    pub(super) fn voice(&self) -> Direction {
        self.with_length((1.0 + FRAMES_OF_NOISE / self.frames.max(FRAMES_OF_NOISE)).sqrt())
    }

    /// Lets its frames count as no more than so many, so that later ones can still move it.
    pub(super) fn limit_to(&mut self, frames: f32) {
        let share = (frames / self.frames).min(1.0);
        self.values.iter_mut().chain([&mut self.frames]).for_each(|value| *value *= share);
    }

    pub(super) fn length(&self) -> f32 {
        let own = Direction(self.values);
        own.dot(&own).sqrt()
    }

    fn with_length(&self, length: f32) -> Direction {
        let scale = length / self.length().max(1e-6);
        Direction(self.values.map(|value| value * scale))
    }
}

impl Direction {
    pub fn dot(&self, other: &Self) -> f32 {
        // Separate sums let the compiler use vector instructions.
        let mut sums = [0.0; 8];
        for (own, other) in self.0.as_chunks::<8>().0.iter().zip(other.0.as_chunks::<8>().0) {
            (0..8).for_each(|lane| sums[lane] += own[lane] * other[lane]);
        }
        sums.iter().sum()
    }
}

impl AddAssign<&Self> for VoiceSum {
    fn add_assign(&mut self, other: &Self) {
        self.values.iter_mut().zip(&other.values).for_each(|(own, other)| *own += other);
        self.frames += other.frames;
    }
}

impl<'a> Sum<&'a Self> for VoiceSum {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total += part);
        total
    }
}
