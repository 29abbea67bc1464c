//! Tells sound that changes, which may be speech, from sound that is steady, which is not.
//!
//! Each hop's power in a few bands is compared with the lowest that the band has had in the last
//! seconds. Only ratios are used, so the recording's level does not matter, and hiss, hum and a
//! constant offset are all silence. The detector errs towards speech: what it lets through by
//! mistake costs some work, but what it holds back is lost.

use std::collections::VecDeque;
use std::f32::consts::TAU;
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use rustfft::num_complex::Complex32;
use rustfft::{Fft, FftPlanner};
use serde::{Deserialize, Serialize};

use crate::support::sealed;
use crate::support::units::SAMPLES_PER_HOP;

const FFT_LEN: usize = 256;
const BANDS: usize = 4;
/// The edges are in bins of 62.5 Hz. They span 190 Hz to 3.9 kHz, which a telephone line also
/// carries.
const BAND_EDGES: [usize; BANDS + 1] = [3, 12, 24, 40, 62];
/// Power is averaged over this many hops, so that steady noise stays close to its floor.
const SMOOTHING_HOPS: usize = 6;
/// The floor is the lowest power in `FLOOR_BLOCKS` blocks of `BLOCK_HOPS` hops: 4 s, which is
/// longer than anyone speaks without a gap between sounds.
const FLOOR_BLOCKS: usize = 16;
const BLOCK_HOPS: usize = 25;
/// This is 10 dB. Steady noise stays within about 8 dB of its floor.
const SPEECH_OVER_FLOOR: f32 = 10.0;
/// A band that is 70 dB below the hop's whole power holds only leakage and rounding error.
const LEAKAGE: f32 = 1e-7;

/// One thread measures at least this many hops at a time.
const HOPS_PER_TASK: usize = 256;

pub(super) type Power = [f32; BANDS];

struct Spectrum {
    /// At this size, a complex transform takes less time than untangling a real one.
    fft: Arc<dyn Fft<f32>>,
    hann: [f32; FFT_LEN],
}

static SPECTRUM: LazyLock<Spectrum> = LazyLock::new(|| Spectrum {
    fft: FftPlanner::new().plan_fft_forward(FFT_LEN),
    hann: std::array::from_fn(|i| 0.5 - 0.5 * (TAU * i as f32 / FFT_LEN as f32).cos()),
});

#[derive(Serialize, Deserialize)]
pub(super) struct VoiceDetector {
    #[serde(with = "sealed::array")]
    samples: [f32; FFT_LEN],
    #[serde(skip, default = "scratch")]
    scratch: Vec<Complex32>,
    /// Hops since the start or since digital silence.
    run_hops: usize,
    recent: [Power; SMOOTHING_HOPS],
    /// The lowest power of each block, the newest last.
    block_floors: VecDeque<Power>,
    measured_hops: usize,
    floor: Power,
}

fn scratch() -> Vec<Complex32> {
    vec![Complex32::ZERO; SPECTRUM.fft.get_inplace_scratch_len()]
}

/// Measures each whole hop of `samples` on several threads, for [`VoiceDetector::measure`]. The first hop
/// gets `None`, since its transform reaches back before the samples.
pub(super) fn measure_ahead(samples: &[f32]) -> Vec<Option<Power>> {
    let measure = |scratch: &mut Vec<Complex32>, hop: usize| {
        Some(band_power(samples[..(hop + 1) * SAMPLES_PER_HOP].last_chunk()?, scratch))
    };
    let hops = (0..samples.len() / SAMPLES_PER_HOP).into_par_iter();
    hops.with_min_len(HOPS_PER_TASK).map_init(scratch, measure).collect()
}

fn band_power(samples: &[f32; FFT_LEN], scratch: &mut [Complex32]) -> Power {
    let Spectrum { fft, hann } = &*SPECTRUM;
    let mut bins: [Complex32; FFT_LEN] = std::array::from_fn(|i| (samples[i] * hann[i]).into());
    fft.process_with_scratch(&mut bins, scratch);
    let power_of = |bins: &[Complex32]| bins.iter().map(Complex32::norm_sqr).sum::<f32>();
    let power: Power =
        std::array::from_fn(|band| power_of(&bins[BAND_EDGES[band]..BAND_EDGES[band + 1]]));
    let leakage = LEAKAGE * (power_of(&bins[..BAND_EDGES[0]]) + power.iter().sum::<f32>());
    power.map(|band| band + leakage)
}

impl VoiceDetector {
    pub fn new() -> Self {
        Self {
            samples: [0.0; FFT_LEN],
            scratch: scratch(),
            run_hops: 0,
            recent: Default::default(),
            block_floors: VecDeque::new(),
            measured_hops: 0,
            floor: [f32::INFINITY; BANDS],
        }
    }

    /// Checks a detector that comes from the snapshot of a stream that has had so many `hops`.
    pub fn is_valid(&self, hops: u64) -> bool {
        self.run_hops.max(self.measured_hops) as u64 <= hops
            && self.block_floors.len() <= FLOOR_BLOCKS
    }

    /// Takes the next hop, with its own power if that is `known` from [`measure_ahead`]. Returns the power
    /// to give to [`Self::is_speech`].
    pub fn measure(&mut self, hop: &[f32], known: Option<Power>) -> Power {
        self.samples.copy_within(SAMPLES_PER_HOP.., 0);
        self.samples[FFT_LEN - SAMPLES_PER_HOP..].copy_from_slice(hop);
        self.recent[self.run_hops % SMOOTHING_HOPS] =
            known.unwrap_or_else(|| band_power(&self.samples, &mut self.scratch));
        self.run_hops += 1;
        // Until the transform and the average are full, the power would set too low a floor.
        if self.run_hops <= SMOOTHING_HOPS {
            return Power::default();
        }
        let power = std::array::from_fn(|band| self.recent.iter().map(|hop| hop[band]).sum());
        self.track_floor(power);
        power
    }

    /// Notes digital silence. It says nothing about the room, so it does not lower the floor.
    pub fn interrupt(&mut self) {
        self.run_hops = 0;
    }

    /// Compares with the current noise floor, so a past hop can turn out to be speech once the
    /// floor has fallen.
    pub fn is_speech(&self, power: &Power) -> bool {
        (0..BANDS)
            .fold(false, |any, band| any | (power[band] > SPEECH_OVER_FLOOR * self.floor[band]))
    }

    /// Returns the noise floor, summed over all the bands.
    pub fn floor(&self) -> f32 {
        self.floor.iter().sum()
    }

    fn track_floor(&mut self, power: Power) {
        let lower = |a: Power, b: Power| std::array::from_fn(|band| a[band].min(b[band]));
        match self.block_floors.back_mut() {
            Some(block) if !self.measured_hops.is_multiple_of(BLOCK_HOPS) => {
                *block = lower(*block, power);
                self.floor = lower(self.floor, power);
            }
            _ => {
                if self.block_floors.len() == FLOOR_BLOCKS {
                    self.block_floors.pop_front();
                }
                self.block_floors.push_back(power);
                self.floor = self.block_floors.iter().copied().fold(power, lower);
            }
        }
        self.measured_hops += 1;
    }
}
