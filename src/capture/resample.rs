//! Streaming conversion to 16 kHz, with no delay and no drift in the result.

use std::ops::RangeInclusive;

use rayon::prelude::*;
use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler as _, WindowFunction};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::CheckedSamples;
use super::workers::workers_for;
use crate::support::sealed;
use crate::support::units::{LATEST_POSITION, SAMPLE_RATE};

pub(super) const RATES: RangeInclusive<u32> = 4_000..=768_000;
/// The filter is one block long. 40 ms give a sharp cutoff and little latency.
const BLOCKS_PER_SECOND: u32 = 25;

/// Each thread that shares a long input takes this many blocks, and must first repeat the one before them.
const BLOCKS_PER_TASK: usize = 24;

pub(crate) enum Resampler {
    Unchanged,
    Filtered(Box<ResamplingFilter>),
}

pub(crate) struct ResamplingFilter {
    fft: Fft<f32>,
    output: Vec<f32>,
    output_rate: u32,
    /// There is one for each task of the longest input so far.
    helpers: Vec<Fft<f32>>,
    progress: FilterState,
}

#[derive(Default, Serialize, Deserialize)]
struct FilterState {
    rate: u32,
    /// Input that does not fill a block yet.
    #[serde(with = "sealed::plain")]
    block: Vec<f32>,
    /// The previous block of input. The filter's internal state depends on this alone, and is
    /// restored from it.
    #[serde(with = "sealed::plain")]
    block_before: Vec<f32>,
    /// Output samples of the filter's delay that have yet to be dropped.
    delay: usize,
    /// Samples in and out since the start. Both counts run on across flushes, so that the rounding
    /// at a flush does not add up.
    taken: u64,
    given: u64,
}

impl Resampler {
    pub fn new(rate: u32) -> Result<Self, String> {
        Self::between(rate, SAMPLE_RATE)
    }

    /// One whose `output_rate` is not 16 kHz cannot be saved.
    pub fn between(rate: u32, output_rate: u32) -> Result<Self, String> {
        if let Some(rate) = [rate, output_rate].into_iter().find(|rate| !RATES.contains(rate)) {
            let (low, high) = RATES.into_inner();
            return Err(format!("its sample rate is {rate} Hz; resample it to {low} to {high} Hz"));
        }
        if rate == output_rate {
            return Ok(Self::Unchanged);
        }
        let fft = new_filter(rate, output_rate)?;
        let progress = FilterState { rate, delay: fft.output_delay(), ..FilterState::default() };
        let output = vec![0.0; fft.output_frames_next()];
        Ok(Self::Filtered(Box::new(ResamplingFilter {
            fft,
            output,
            output_rate,
            helpers: Vec::new(),
            progress,
        })))
    }

    pub fn push(&mut self, samples: CheckedSamples, mut sink: impl FnMut(&[f32])) {
        let mut samples = samples.as_slice();
        let Self::Filtered(filter) = self else { return sink(samples) };
        let block_len = filter.fft.input_frames_next();
        while !samples.is_empty() {
            let FilterState { block, taken, delay, .. } = &mut filter.progress;
            if samples.len() >= block_len
                && block.is_empty()
                && *delay == 0
                && let Some(workers) = workers_for(samples)
            {
                let blocks;
                (blocks, samples) = samples.split_at(samples.len() / block_len * block_len);
                sink(&workers.install(|| filter.run_shared(blocks)));
                continue;
            }
            let (head, rest) = samples.split_at(samples.len().min(block_len - block.len()));
            block.extend_from_slice(head);
            *taken += head.len() as u64;
            if block.len() == block_len {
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
        filter.fft.reset();
        filter.progress.block.clear();
        filter.progress.block_before.clear();
        filter.progress.delay = filter.fft.output_delay();
    }

    pub fn rate(&self) -> u32 {
        if let Self::Filtered(filter) = self { filter.progress.rate } else { SAMPLE_RATE }
    }

    fn resume(progress: FilterState) -> Option<Self> {
        let Self::Filtered(mut filter) = Self::new(progress.rate).ok()? else { return None };
        let (block_len, output_len) = (filter.fft.input_frames_next(), filter.output.len());
        let due = progress.taken.checked_mul(SAMPLE_RATE.into())? / u64::from(progress.rate);
        let is_valid = progress.block.len() < block_len
            && CheckedSamples::new(&progress.block).is_ok()
            && CheckedSamples::new(&progress.block_before).is_ok()
            && progress.delay <= filter.fft.output_delay()
            && progress.taken <= LATEST_POSITION
            && due.checked_sub(progress.given)? <= 2 * output_len as u64;
        is_valid.then(|| {
            filter.progress = progress;
            filter.convolve_block_before();
            Self::Filtered(filter)
        })
    }
}

impl Serialize for Resampler {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Unchanged => out.serialize_none(),
            Self::Filtered(filter) => out.serialize_some(&filter.progress),
        }
    }
}

impl<'de> Deserialize<'de> for Resampler {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let resumed = Option::deserialize(input)?.map_or(Some(Self::Unchanged), Self::resume);
        resumed.ok_or_else(|| D::Error::custom("the filter's state is impossible"))
    }
}

impl ResamplingFilter {
    fn owed(&self) -> usize {
        let FilterState { rate, taken, given, .. } = self.progress;
        (taken * u64::from(self.output_rate) / u64::from(rate) - given) as usize
    }

    fn run(&mut self) -> &[f32] {
        std::mem::swap(&mut self.progress.block, &mut self.progress.block_before);
        self.progress.block.clear();
        self.convolve_block_before();

        let start = self.progress.delay.min(self.output.len());
        let len = self.owed().min(self.output.len() - start);
        self.progress.delay -= start;
        self.progress.given += len as u64;
        &self.output[start..start + len]
    }

    /// Runs the filter on whole `blocks`, on several threads. Its delay must have passed.
    fn run_shared(&mut self, blocks: &[f32]) -> Vec<f32> {
        let (block_len, output_len) = (self.fft.input_frames_next(), self.output.len());
        let (progress, task_len) = (&mut self.progress, BLOCKS_PER_TASK * block_len);
        let helper = || new_filter(progress.rate, self.output_rate).expect("one was made before");
        self.helpers.resize_with(blocks.len().div_ceil(task_len).max(self.helpers.len()), helper);

        let mut output = vec![0.0; blocks.len() / block_len * output_len];
        let parts = output.par_chunks_mut(BLOCKS_PER_TASK * output_len);
        parts.zip(&mut self.helpers).enumerate().for_each(|(task, (part, fft))| {
            let (earlier, own) = blocks.split_at(task * task_len);
            let before = earlier.rchunks(block_len).next().unwrap_or(&progress.block_before);
            convolve(fft, before, &mut part[..output_len]);
            for (block, output) in own.chunks(block_len).zip(part.chunks_mut(output_len)) {
                convolve(fft, block, output);
            }
        });
        progress.taken += blocks.len() as u64;
        progress.given += output.len() as u64;
        progress.block_before = blocks[blocks.len() - block_len..].into();
        self.convolve_block_before();
        output
    }

    /// Runs the filter on `block_before`, after padding that with zeros if it is short.
    fn convolve_block_before(&mut self) {
        self.progress.block_before.resize(self.fft.input_frames_next(), 0.0);
        convolve(&mut self.fft, &self.progress.block_before, &mut self.output);
    }
}

fn new_filter(rate: u32, output_rate: u32) -> Result<Fft<f32>, String> {
    let (block_len, window) = (rate / BLOCKS_PER_SECOND, WindowFunction::BlackmanHarris2);
    let [rate, output_rate, block_len] = [rate, output_rate, block_len].map(|it| it as usize);
    Fft::new_custom(rate, output_rate, block_len, 1, 1, window, FixedSync::Both)
        .map_err(|error| error.to_string())
}

fn convolve(fft: &mut Fft<f32>, block: &[f32], output: &mut [f32]) {
    let (output_len, sized) =
        (output.len(), "both buffers have the lengths that the filter asks for");
    let input = InterleavedSlice::new(block, 1, block.len()).expect(sized);
    let mut output = InterleavedSlice::new_mut(output, 1, output_len).expect(sized);
    fft.process_into_buffer(&input, &mut output, None).expect(sized);
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;
    use crate::testing::checked;

    fn tone(rate: u32, len: usize) -> Vec<f32> {
        (0..len).map(|i| (TAU * 440.0 * i as f64 / f64::from(rate)).sin() as f32).collect()
    }

    #[test]
    fn a_tone_keeps_its_length_and_phase() {
        for rate in [8_000, 11_025, 22_050, 44_100, 48_000, 96_000] {
            let mut resampler = Resampler::new(rate).unwrap();
            let mut output = Vec::new();
            for packet in tone(rate, 20 * rate as usize).chunks(777) {
                resampler.push(checked(packet), |samples| output.extend_from_slice(samples));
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
        (filter.progress.taken, filter.progress.given) = (44_100 * 100_000, 16_000 * 100_000);
        let mut len = 0;
        for _ in 0..441 {
            resampler.push(checked(&[0.1; 100]), |samples| len += samples.len());
            resampler.flush(|samples| len += samples.len());
        }
        assert_eq!(len, 16_000);
    }
}
