//! From a recording or a stream of samples to the windows that the encoder takes.
//!
//! Everything here is a function of the samples alone, never of how they were cut into packets or
//! of when they arrived. That is what makes results repeatable.

mod container;
mod downmix;
mod file;
mod gate;
mod level;
#[cfg(feature = "mic")]
pub(crate) mod microphone;
mod pcm;
mod recall;
mod resample;
mod signal;
mod voice;
mod wav;
mod window;

pub(crate) use downmix::Downmix;
pub(crate) use file::AudioFile;
pub(crate) use pcm::{Encoding, PcmDecoder};
pub(crate) use recall::Recall;
pub(crate) use signal::Signal;
pub(crate) use window::Window;

use serde::{Deserialize, Serialize};

use crate::config::WindowConfig;
use gate::Gate;
use resample::Resampler;
use window::Windower;

/// Floating-point audio is sometimes scaled like 16-bit integers, which is harmless. Far beyond
/// that, its power would overflow.
const LOUDEST_SAMPLE: f32 = 1e5;

const PAUSE_HOPS: usize = 30;

/// One channel's resampler, voice gate and windower, in that order.
#[derive(Serialize, Deserialize)]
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

    /// See [`Windower::glance`]. There is none once the speaker has paused, when it could only
    /// delay the final.
    pub fn glance(&self, after: u64, parts: usize) -> Option<Window> {
        self.gate.quiet_hops().filter(|&hops| hops < PAUSE_HOPS)?;
        self.windower.glance(after, parts)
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

    /// Of all the windows so far.
    pub fn committed_frames(&self) -> u64 {
        self.windower.committed_frames()
    }

    /// For one that comes from a snapshot.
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
    let name = file.name().to_owned();
    let unusable = |problem: &str| crate::Error::input(&name, problem);
    let mut resampler = Resampler::new(file.sample_rate()).map_err(|why| unusable(&why))?;
    let mut samples = Vec::new();
    while let Some(packet) = file.read()? {
        check(packet).map_err(unusable)?;
        resampler.push(packet, |resampled| samples.extend_from_slice(resampled));
    }
    resampler.flush(|resampled| samples.extend_from_slice(resampled));
    Ok(samples)
}

/// A sentence that is inside the binary, at 16 kHz.
pub(crate) fn sample() -> crate::Result<Vec<f32>> {
    let flac = std::io::Cursor::new(&include_bytes!("../../samples/harbour.flac")[..]);
    read_samples(AudioFile::new("the sample".into(), Box::new(flac))?)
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
