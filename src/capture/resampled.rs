//! Recordings as mono samples at 16 kHz, for sources that do not go through a stream's own resampler.

use std::ops::ControlFlow;

use super::{AudioFile, CheckedSamples, Resampler};
use crate::{Error, Result};

/// Gives each packet of the `file` to the `sink`, until the file ends or the sink breaks off.
pub(super) fn read_packets(
    mut file: AudioFile,
    mut sink: impl FnMut(Vec<f32>) -> ControlFlow<()>,
) -> Result<()> {
    let name = file.name().to_owned();
    let unusable = |problem: &str| Error::input(&name, problem);
    let mut resampler = Resampler::new(file.sample_rate()).map_err(|why| unusable(&why))?;
    let mut packet = Vec::new();
    while let Some(samples) = file.read()? {
        let samples = CheckedSamples::new(samples).map_err(unusable)?;
        resampler.push(samples, |resampled| packet.extend_from_slice(resampled));
        if !packet.is_empty() && sink(std::mem::take(&mut packet)).is_break() {
            return Ok(());
        }
    }
    resampler.flush(|resampled| packet.extend_from_slice(resampled));
    _ = sink(packet);
    Ok(())
}

/// Reads a whole file into memory.
pub(crate) fn read_samples(file: AudioFile) -> Result<Vec<f32>> {
    let mut samples = Vec::new();
    read_packets(file, |packet| {
        samples.extend(packet);
        ControlFlow::Continue(())
    })?;
    Ok(samples)
}

/// Returns a spoken sentence that is built into the binary, at 16 kHz.
pub(crate) fn sample() -> Result<Vec<f32>> {
    let flac = std::io::Cursor::new(&include_bytes!("../../samples/harbour.flac")[..]);
    read_samples(AudioFile::from_reader("the sample", flac)?)
}
