//! Log-mel features, normalised by running statistics. The CUDA twin is `kernels/features.cu`.

use std::sync::Arc;

use rayon::prelude::*;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};
use serde::{Deserialize, Serialize};

use super::{FFT_LEN, MelFilters, Signal, hann_window};
use crate::support::units::{ANALYSIS_SAMPLES, SAMPLES_PER_HOP};

/// Keeps the logarithm of silence finite.
pub(crate) const LOG_GUARD: f32 = 1.0 / (1 << 24) as f32;
/// Keeps the division by the standard deviation finite when a bin is constant.
pub(crate) const DEVIATION_GUARD: f32 = 1e-5;
/// The past counts in the statistics as at most this many hops, which is 30 s.
pub(crate) const PAST_HOPS: usize = 3000;
/// The hops that one thread transforms at a time. A live window has a few such runs.
const HOPS_PER_TASK: usize = 64;

/// A channel's saved state: the moments of each bin over its committed hops.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Statistics {
    pub hops: f64,
    /// Each bin's sum and sum of squares. It is empty until a frame is committed.
    pub sums: Vec<[f64; 2]>,
}

impl Statistics {
    pub fn is_valid(&self, bins: usize, committed_frames: u64) -> bool {
        self.sums.len() == if committed_frames == 0 { 0 } else { bins }
            && (0.0..=2.0 * PAST_HOPS as f64).contains(&self.hops)
            && self.sums.as_flattened().iter().all(|sum| sum.is_finite())
    }

    fn add(&mut self, log_mel: &[f32], bins: usize) {
        self.sums.resize(bins, [0.0; 2]);
        for hop in log_mel.chunks_exact(bins) {
            self.hops += 1.0;
            for ([sum, squares], &value) in self.sums.iter_mut().zip(hop) {
                *sum += f64::from(value);
                *squares += f64::from(value).powi(2);
            }
        }
    }

    /// Scales the statistics down to the weight of [`PAST_HOPS`]. A sliding window would need every
    /// hop to be kept.
    fn decay(&mut self) {
        let keep = (PAST_HOPS as f64 / self.hops).min(1.0);
        self.hops *= keep;
        self.sums.as_flattened_mut().iter_mut().for_each(|sum| *sum *= keep);
    }

    fn normalise(&self, log_mel: &mut [f32]) {
        let mean_and_gain = |&[sum, squares]: &[f64; 2]| {
            let mean = sum / self.hops;
            let variance = (squares - sum * mean).max(0.0) / (self.hops - 1.0);
            (mean as f32, 1.0 / (variance.sqrt() as f32 + DEVIATION_GUARD))
        };
        let bins: Vec<_> = self.sums.iter().map(mean_and_gain).collect();
        for hop in log_mel.chunks_exact_mut(bins.len()) {
            for (value, (mean, gain)) in hop.iter_mut().zip(&bins) {
                *value = (*value - mean) * gain;
            }
        }
    }
}

pub(crate) struct FeatureExtractor {
    fft: Arc<dyn Fft<f32>>,
    window: [f32; ANALYSIS_SAMPLES],
    filters: MelFilters,
}

impl FeatureExtractor {
    pub fn new(mel_bins: usize) -> Self {
        Self {
            fft: FftPlanner::new().plan_fft_forward(FFT_LEN),
            window: hann_window(),
            filters: MelFilters::new(mel_bins),
        }
    }

    /// Returns `[hops, mel bins]`, normalised by the statistics of the window and the channel's
    /// `past`. It adds the committed hops to `past`.
    pub fn extract(&self, signal: &Signal, past: &mut Statistics) -> Vec<f32> {
        let (bins, mut features) = (self.filters.bins(), self.log_mel(signal));
        let (committed, provisional) = features.split_at(signal.committed_end_hop() * bins);
        let mut statistics =
            if signal.starts_afresh { Statistics::default() } else { past.clone() };
        statistics.add(&committed[signal.lead_hops() * bins..], bins);
        if signal.committed_frames > 0 {
            past.clone_from(&statistics);
            past.decay();
        }
        statistics.add(provisional, bins);
        statistics.normalise(&mut features);
        features
    }

    /// Runs on the threads of the current pool.
    fn log_mel(&self, signal: &Signal) -> Vec<f32> {
        let bins = self.filters.bins();
        let mut features = vec![0.0; signal.hops() * bins];
        features.par_chunks_mut(HOPS_PER_TASK * bins).enumerate().for_each(|(task, hops)| {
            let mut scratch = vec![Complex32::ZERO; self.fft.get_inplace_scratch_len()];
            for (hop, out) in (task * HOPS_PER_TASK..).zip(hops.chunks_exact_mut(bins)) {
                let samples = &signal.samples[hop * SAMPLES_PER_HOP..][..ANALYSIS_SAMPLES];
                self.transform(samples, &mut scratch, out);
            }
        });
        features
    }

    /// Writes the log-mel vector of one hop's `samples`.
    fn transform(&self, samples: &[f32], scratch: &mut [Complex32], out: &mut [f32]) {
        // Where the frame lies within the transform changes only the phase.
        let mut frame = [Complex32::ZERO; FFT_LEN];
        for ((bin, sample), weight) in frame.iter_mut().zip(samples).zip(&self.window) {
            bin.re = sample * weight;
        }
        self.fft.process_with_scratch(&mut frame, scratch);
        let power: [f32; FFT_LEN / 2 + 1] = std::array::from_fn(|bin| frame[bin].norm_sqr());
        for (out, energy) in out.iter_mut().zip(self.filters.apply(&power)) {
            *out = (energy + LOG_GUARD).ln();
        }
    }
}
