//! The analysis window and the mel filters that the models were trained with.

use std::f64::consts::TAU;

use crate::support::ragged::Ragged;
use crate::support::units::{ANALYSIS_SAMPLES, SAMPLE_RATE};

pub(crate) const FFT_LEN: usize = 512;

/// Returns the symmetric Hann window, both of whose ends are zero.
pub(crate) fn hann_window() -> [f32; ANALYSIS_SAMPLES] {
    std::array::from_fn(|i| {
        (0.5 - 0.5 * (TAU * i as f64 / (ANALYSIS_SAMPLES - 1) as f64).cos()) as f32
    })
}

/// Triangles of equal area on Slaney's mel scale, from 0 Hz to 8 kHz.
pub(crate) struct MelFilters {
    /// The bin of the spectrum that each filter's first weight applies to.
    pub starts: Vec<u32>,
    pub weights: Ragged<f32>,
}

impl MelFilters {
    pub fn new(bins: usize) -> Self {
        let top_mel = mel_from_hz(f64::from(SAMPLE_RATE) / 2.0);
        let corner = |i: usize| hz_from_mel(top_mel * i as f64 / (bins + 1) as f64);
        let hz_per_bin = f64::from(SAMPLE_RATE) / FFT_LEN as f64;
        let mut filters = Self { starts: Vec::new(), weights: Ragged::default() };
        for filter in 0..bins {
            let [low, peak, high] = [filter, filter + 1, filter + 2].map(corner);
            let (first, last) = ((low / hz_per_bin).ceil() as u32, (high / hz_per_bin) as u32);
            filters.starts.push(first);
            filters.weights.push((first..=last).map(|bin| {
                let hz = f64::from(bin) * hz_per_bin;
                let height = f64::min((hz - low) / (peak - low), (high - hz) / (high - peak));
                (height * 2.0 / (high - low)) as f32
            }));
        }
        filters
    }

    pub fn bins(&self) -> usize {
        self.starts.len()
    }

    pub fn apply(&self, power: &[f32]) -> impl Iterator<Item = f32> {
        self.starts.iter().enumerate().map(|(filter, &start)| {
            self.weights[filter].iter().zip(&power[start as usize..]).map(|(w, p)| w * p).sum()
        })
    }
}

// The scale is linear up to 1 kHz, which is 15 mels, and then grows 6.4 times in 27 mels.
const KNEE_HZ: f64 = 1000.0;
const KNEE_MEL: f64 = 15.0;

fn mel_from_hz(hz: f64) -> f64 {
    if hz < KNEE_HZ { KNEE_MEL * hz / KNEE_HZ } else { KNEE_MEL + 27.0 * (hz / KNEE_HZ).log(6.4) }
}

fn hz_from_mel(mel: f64) -> f64 {
    if mel < KNEE_MEL {
        KNEE_HZ * mel / KNEE_MEL
    } else {
        KNEE_HZ * 6.4_f64.powf((mel - KNEE_MEL) / 27.0)
    }
}
