//! Turns one stream's samples, at any rate, into the windows that the encoder takes.

use serde::{Deserialize, Serialize};

use super::Window;
use super::windower::Windower;
use crate::capture::{Gate, Resampler};
use crate::config::WindowConfig;

/// After this many quiet hops the speaker has paused.
const PAUSE_HOPS: usize = 30;

/// One channel's resampler, voice gate and windower, in that order.
#[derive(Serialize, Deserialize)]
pub(crate) struct FrontEnd {
    resampler: Resampler,
    gate: Gate,
    windower: Windower,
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

    /// Takes mono samples that have passed [`check`](crate::capture::check).
    pub fn push(&mut self, samples: &[f32]) {
        self.resampler.push(samples, |samples| self.gate.push(samples, &mut self.windower));
    }

    /// Ends the speech in progress, as an endpoint would.
    pub fn flush(&mut self) {
        self.resampler.flush(|samples| self.gate.push(samples, &mut self.windower));
        self.gate.flush(&mut self.windower);
    }

    pub fn next_window(&mut self) -> Option<Window> {
        self.windower.next_window()
    }

    /// See [`Windower::partial_only_window`]. There is none once the speaker has paused, because it
    /// could then only delay the final.
    pub fn partial_only_window(&self, after: u64, parts: usize) -> Option<Window> {
        self.gate.quiet_hops().filter(|&hops| hops < PAUSE_HOPS)?;
        self.windower.partial_only_window(after, parts)
    }

    pub fn is_in_utterance(&self) -> bool {
        self.windower.is_open()
    }

    /// See [`Windower::utterance`].
    pub fn utterance(&self) -> Option<(u64, usize)> {
        self.windower.utterance()
    }

    pub fn sample_rate(&self) -> u32 {
        self.resampler.rate()
    }

    pub fn window(&self) -> WindowConfig {
        self.windower.config
    }

    /// Returns the number of frames that all the windows so far have committed.
    pub fn committed_frames(&self) -> u64 {
        self.windower.committed_frames()
    }

    /// Checks the invariants of a front end that was restored from a snapshot.
    pub fn is_valid(&self) -> bool {
        self.gate.is_valid()
            && self.windower.is_valid()
            && self.gate.quiet_hops().is_some() == self.windower.is_open()
    }

    /// The length of the audio so far in samples at 16 kHz. It is exact after a flush.
    pub fn position(&self) -> u64 {
        self.gate.position()
    }
}

/// Returns the windows of these utterances, without a voice gate. Every third utterance starts
/// without context.
#[cfg(test)]
pub(crate) fn ungated_windows(
    utterances: &[&[f32]],
    window: WindowConfig,
    live: bool,
) -> Vec<Window> {
    use crate::capture::UtteranceSink;
    let mut windower = Windower::new(window, live);
    for (index, samples) in utterances.iter().enumerate() {
        windower.begin(0);
        windower.start_afresh(index % 3 == 2);
        windower.extend(samples);
        windower.end();
    }
    std::iter::from_fn(|| windower.next_window()).collect()
}
