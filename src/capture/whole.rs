//! Whole recordings in memory, for benchmarks and for warming up.

use super::{AudioFile, Resampler, check};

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

/// Returns a spoken sentence that is built into the binary, at 16 kHz.
pub(crate) fn sample() -> crate::Result<Vec<f32>> {
    let flac = std::io::Cursor::new(&include_bytes!("../../samples/harbour.flac")[..]);
    read_samples(AudioFile::from_reader("the sample", flac)?)
}
