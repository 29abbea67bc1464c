//! Streaming conversion to 16 kHz, with no delay and no drift in the result.

use std::ops::RangeInclusive;

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler as _, WindowFunction};

use crate::units::SAMPLE_RATE;

const RATES: RangeInclusive<u32> = 4_000..=768_000;
/// The filter is one block long. 40 ms give a sharp cutoff and little latency.
const BLOCKS_PER_SECOND: u32 = 25;

pub(super) enum Resampler {
    Unchanged,
    Filtered(Box<Filter>),
}

pub(super) struct Filter {
    fft: Fft<f32>,
    rate: u32,
    /// Input that does not fill a block yet.
    block: Vec<f32>,
    output: Vec<f32>,
    /// Output samples of the filter's delay that have yet to be dropped.
    delay: usize,
    /// Samples in and out since the start. Both counts run on across flushes, so that the rounding
    /// at a flush does not add up.
    taken: u64,
    given: u64,
}

impl Resampler {
    pub fn new(rate: u32) -> Result<Self, String> {
        if !RATES.contains(&rate) {
            let (low, high) = RATES.into_inner();
            return Err(format!("its sample rate is {rate} Hz; resample it to {low} to {high} Hz"));
        }
        if rate == SAMPLE_RATE {
            return Ok(Self::Unchanged);
        }
        let fft = Fft::new_custom(
            rate as usize,
            SAMPLE_RATE as usize,
            (rate / BLOCKS_PER_SECOND) as usize,
            1,
            1,
            WindowFunction::BlackmanHarris2,
            FixedSync::Both,
        )
        .map_err(|error| error.to_string())?;
        Ok(Self::Filtered(Box::new(Filter {
            rate,
            block: Vec::new(),
            output: vec![0.0; fft.output_frames_next()],
            delay: fft.output_delay(),
            taken: 0,
            given: 0,
            fft,
        })))
    }

    pub fn push(&mut self, mut samples: &[f32], mut sink: impl FnMut(&[f32])) {
        let Self::Filtered(filter) = self else { return sink(samples) };
        let block_len = filter.fft.input_frames_next();
        while !samples.is_empty() {
            let (head, rest) = samples.split_at(samples.len().min(block_len - filter.block.len()));
            filter.block.extend_from_slice(head);
            filter.taken += head.len() as u64;
            if filter.block.len() == block_len {
                sink(filter.run());
            }
            samples = rest;
        }
    }

    /// Gives out what the filter still holds. More samples may follow.
    pub fn flush(&mut self, mut sink: impl FnMut(&[f32])) {
        let Self::Filtered(filter) = self else { return };
        while filter.owed() > 0 {
            sink(filter.run());
        }
        filter.block.clear();
        filter.fft.reset();
        filter.delay = filter.fft.output_delay();
    }
}

impl Filter {
    fn owed(&self) -> usize {
        (self.taken * u64::from(SAMPLE_RATE) / u64::from(self.rate) - self.given) as usize
    }

    /// Filters one block, padded with zeros if it is short.
    fn run(&mut self) -> &[f32] {
        let (block_len, output_len) = (self.fft.input_frames_next(), self.output.len());
        self.block.resize(block_len, 0.0);
        let sized = "both buffers have the lengths that the filter asks for";
        let input = InterleavedSlice::new(&self.block, 1, block_len).expect(sized);
        let mut output = InterleavedSlice::new_mut(&mut self.output, 1, output_len).expect(sized);
        self.fft.process_into_buffer(&input, &mut output, None).expect(sized);
        self.block.clear();

        let start = self.delay.min(output_len);
        let len = self.owed().min(output_len - start);
        self.delay -= start;
        self.given += len as u64;
        &self.output[start..start + len]
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    fn tone(rate: u32, len: usize) -> Vec<f32> {
        (0..len).map(|i| (TAU * 440.0 * i as f64 / f64::from(rate)).sin() as f32).collect()
    }

    #[test]
    fn a_tone_keeps_its_length_and_phase() {
        for rate in [8_000, 11_025, 22_050, 44_100, 48_000, 96_000] {
            let mut resampler = Resampler::new(rate).unwrap();
            let mut output = Vec::new();
            for packet in tone(rate, 20 * rate as usize).chunks(777) {
                resampler.push(packet, |samples| output.extend_from_slice(samples));
            }
            resampler.flush(|samples| output.extend_from_slice(samples));

            assert_eq!(output.len(), 320_000, "{rate} Hz");
            let errors = output.iter().zip(tone(SAMPLE_RATE, 319_000)).skip(1000);
            let worst = errors.map(|(got, want)| (got - want).abs()).fold(0.0, f32::max);
            // One sample at 16 kHz is 0.17 radians of this tone.
            assert!(worst < 0.17, "{rate} Hz is off by {worst}");
        }
    }

    #[test]
    fn flushes_do_not_add_up_to_a_drift_even_past_2_to_the_32_samples() {
        let mut resampler = Resampler::new(44_100).unwrap();
        let Resampler::Filtered(filter) = &mut resampler else { unreachable!() };
        (filter.taken, filter.given) = (44_100 * 100_000, 16_000 * 100_000);
        let mut len = 0;
        for _ in 0..441 {
            resampler.push(&[0.1; 100], |samples| len += samples.len());
            resampler.flush(|samples| len += samples.len());
        }
        assert_eq!(len, 16_000);
    }
}
