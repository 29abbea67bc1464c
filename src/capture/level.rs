//! Decides whether a channel's earlier audio should be the context of a new stretch of sound.
//!
//! Context usually helps: it tells the model the voice, the line and the language of a short answer.
//! But features are normalised by the context, so speech at quite another level is lost. That happens
//! when only line noise came before it, and when a distant speaker follows a near one.

use serde::{Deserialize, Serialize};

/// A level must last this many hops to count, which a click does not.
const SUSTAIN_HOPS: usize = 8;
/// This ratio of powers is 15 dB.
const MUCH_LOUDER: f32 = 31.6;
/// This ratio of powers is -20 dB.
const MUCH_QUIETER: f32 = 0.01;
/// This is 25 dB. Quieter sound that stands less far over the floor is likely noise, which would
/// come out as words if it were normalised by itself.
const CLEAR_OVER_FLOOR: f32 = 316.0;
/// This is 30 dB.
const LEVEL_OVER_SILENCE: f32 = 1000.0;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Levels {
    recent: [f32; SUSTAIN_HOPS],
    /// The highest sustained level of the stretch in progress, and of its context.
    peak: f32,
    context_peak: f32,
    is_clear: bool,
}

impl Levels {
    /// Takes the power of a hop of the stretch.
    pub fn add_hop(&mut self, power: f32, floor: f32) {
        self.recent.rotate_left(1);
        self.recent[SUSTAIN_HOPS - 1] = power;
        self.peak = self.peak.max(self.recent.into_iter().fold(power, f32::min));
        self.is_clear |= self.peak > CLEAR_OVER_FLOOR * floor;
    }

    /// Whether the noise `floor` is so far below the stretch's level that a pause is real silence.
    pub fn stands_over(&self, floor: f32) -> bool {
        self.peak > LEVEL_OVER_SILENCE * floor
    }

    pub fn differs_from_context(&self) -> bool {
        self.peak > MUCH_LOUDER * self.context_peak
            || (self.is_clear && self.peak < MUCH_QUIETER * self.context_peak)
    }

    pub fn end_stretch(&mut self) {
        let kept = if self.differs_from_context() { 0.0 } else { self.context_peak };
        *self = Self { context_peak: self.peak.max(kept), ..Self::default() };
    }
}
