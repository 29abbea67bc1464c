//! From a recording or a stream of samples to the windows that the encoder takes.
//!
//! Everything here is a function of the samples alone, never of how they were cut into packets or
//! of when they arrived. That is what makes results repeatable.

mod container;
mod file;
mod gate;
mod level;
mod resample;
mod voice;
mod wav;
mod window;

pub(crate) use file::AudioFile;
pub(crate) use window::Window;

use crate::config::WindowConfig;
use gate::Gate;
use resample::Resampler;
use window::Windower;

/// Floating-point audio is sometimes scaled like 16-bit integers, which is harmless. Far beyond
/// that, its power would overflow.
const LOUDEST_SAMPLE: f32 = 1e5;

/// One channel's resampler, voice gate and windower, in that order.
pub(crate) struct Capture {
    resampler: Resampler,
    gate: Gate,
    windower: Windower,
}

impl Capture {
    /// With `partials`, windows come every chunk from the start of speech, before one is full.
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

    /// Takes mono samples that have passed [`check`].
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

    /// The length of the audio so far in samples at 16 kHz. It is exact after a flush.
    pub fn position(&self) -> u64 {
        self.gate.position()
    }
}

/// Refuses samples that would make every later feature of the channel NaN.
pub(crate) fn check(samples: &[f32]) -> Result<(), &'static str> {
    if samples.iter().fold(true, |all, sample| all & (sample.abs() <= LOUDEST_SAMPLE)) {
        return Ok(());
    }
    Err(
        "it holds samples that are NaN, infinite or far beyond full scale; export it as 16-bit audio",
    )
}

/// Reads a whole file as mono samples at 16 kHz.
pub(crate) fn read_samples(mut file: AudioFile) -> crate::Result<Vec<f32>> {
    let mut resampler = Resampler::new(file.sample_rate())
        .map_err(|problem| crate::Error::input(file.name(), problem))?;
    let mut samples = Vec::new();
    while let Some(packet) = file.read()? {
        resampler.push(packet, |resampled| samples.extend_from_slice(resampled));
    }
    resampler.flush(|resampled| samples.extend_from_slice(resampled));
    Ok(samples)
}

/// The windows of utterances that have passed no voice gate. Every third starts afresh.
#[cfg(test)]
pub(crate) fn ungated_windows(
    utterances: &[&[f32]],
    window: WindowConfig,
    live: bool,
) -> Vec<Window> {
    use gate::Utterances;
    let mut windower = Windower::new(window, live);
    for (index, samples) in utterances.iter().enumerate() {
        windower.begin(0);
        windower.start_afresh(index % 3 == 2);
        windower.extend(samples);
        windower.end();
    }
    std::iter::from_fn(|| windower.next_window()).collect()
}

#[cfg(test)]
mod tests;
