//! Turns one stream's samples, at any rate, into the windows that the encoder takes.

use serde::{Deserialize, Serialize};

use super::Windower;
use crate::capture::{CheckedSamples, Gate, Resampler};
use crate::config::WindowConfig;

/// One channel's resampler, gate and windower, in that order.
#[derive(Serialize, Deserialize)]
pub(crate) struct FrontEnd {
    resampler: Resampler,
    gate: Gate,
    pub windower: Windower,
}

impl FrontEnd {
    /// Fails with the reason if the rate is not supported. With `partials`, a window is made after
    /// every chunk from the start of speech, even before there is enough audio for a full window.
    pub fn new(
        sample_rate: u32,
        endpoint_ms: u32,
        window: WindowConfig,
        partials: bool,
    ) -> Result<Self, String> {
        Ok(Self {
            resampler: Resampler::new(sample_rate)?,
            gate: Gate::new(endpoint_ms),
            windower: Windower::new(window, partials),
        })
    }

    pub fn push(&mut self, samples: CheckedSamples) {
        self.resampler.push(samples, |samples| self.gate.push(samples, &mut self.windower));
    }

    /// Ends the speech in progress, as an endpoint would.
    pub fn flush(&mut self) {
        self.resampler.flush(|samples| self.gate.push(samples, &mut self.windower));
        self.gate.flush(&mut self.windower);
    }

    pub fn set_endpoint(&mut self, endpoint_ms: u32) {
        self.gate.set_endpoint(endpoint_ms);
    }

    pub fn set_min_silence(&mut self, silence_ms: u32) {
        self.gate.set_min_silence(silence_ms);
    }

    pub fn endpoint_ms(&self) -> u32 {
        self.gate.endpoint_ms()
    }

    /// Whether the gate is passing sound on.
    pub fn has_sound(&self) -> bool {
        self.gate.is_open()
    }

    /// Returns the earliest sample at which the next stretch can begin, if it holds none now.
    pub fn next_stretch_from(&self) -> Option<u64> {
        self.windower.utterance().is_none().then(|| self.gate.undecided_from())
    }

    pub fn sample_rate(&self) -> u32 {
        self.resampler.rate()
    }

    pub fn window(&self) -> WindowConfig {
        self.windower.config
    }

    /// Checks the invariants of a front end that was restored from a snapshot. No window may have
    /// more than `max_frames`.
    pub fn is_valid(&self, max_frames: usize) -> bool {
        self.gate.is_valid()
            && self.windower.is_valid(max_frames)
            && self.has_sound() == self.windower.utterance().is_some()
    }

    /// The length of the audio so far in samples at 16 kHz. It is exact after a flush.
    pub fn position(&self) -> u64 {
        self.gate.position()
    }
}

/// Returns the windows of these utterances, without a gate. Every third utterance starts without
/// context.
#[cfg(test)]
pub(crate) fn ungated_windows(
    utterances: &[&[f32]],
    window: WindowConfig,
    live: bool,
) -> Vec<super::Window> {
    use crate::capture::SoundSink;
    let mut windower = Windower::new(window, live);
    for (index, samples) in utterances.iter().enumerate() {
        windower.begin(0, 0);
        windower.start_afresh(index % 3 == 2);
        windower.extend(samples);
        windower.end(0);
    }
    std::iter::from_fn(|| windower.next_window()).collect()
}
