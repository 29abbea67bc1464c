//! Saves the work of encoding silence. It does not decide what is speech: the decoder does.
//!
//! The gate passes on stretches of sound, and errs far towards passing. A stretch ends soon only in
//! real silence, far below its own level. In noise a soft syllable is as steady as a pause, so there it
//! ends only after seconds in which nothing has changed.
//!
//! Exact zeros at a stretch's edges are dropped to the sample, so that padding a recording with them
//! changes nothing but its times.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::level::Levels;
use super::voice::{Power, VoiceDetector, measure_ahead};
use super::workers::workers_for;
use crate::support::sealed;
use crate::support::units::{LATEST_POSITION, SAMPLES_PER_HOP};

/// The hops that are kept before the first change in the sound. After real silence that is only for a
/// soft onset, but noise can hide whole words.
const LEAD_IN_AFTER_SILENCE: usize = 40;
const LEAD_IN_AFTER_NOISE: usize = 100;
/// Sound that is not real silence must be steady for this many hops before it is left out.
const STEADY_NOISE_HOPS: usize = 250;
/// How long a hop can wait to be recognised as speech. A recording that starts in mid-word shows
/// its floor only later.
const HELD_HOPS: usize = 200;

/// A bound for checking snapshots, far above the longest silence that a stretch can hold.
const MAX_ZEROS: usize = 1 << 20;

/// The receiver of a gate's output.
pub(crate) trait SoundSink {
    /// A stretch of sound begins at the sample `start` of the stream, which has reached `now`.
    fn begin(&mut self, start: u64, now: u64);
    /// Says whether earlier stretches are left out of this one's context. The last call before its
    /// first frames are committed decides.
    fn start_afresh(&mut self, afresh: bool);
    fn extend(&mut self, samples: &[f32]);
    /// The stretch ends, when the stream has reached the sample `now`.
    fn end(&mut self, now: u64);
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Gate {
    detector: VoiceDetector,
    levels: Levels,
    endpoint_hops: usize,
    /// No shorter silence ends a stretch, whatever the endpoint.
    #[serde(default)]
    min_silence_hops: usize,
    /// Samples that do not fill a hop yet.
    remainder: Vec<f32>,
    /// The number of samples before the remainder.
    position: u64,
    state: GateState,
    /// Whether the last stretch has ended in real silence.
    #[serde(default)]
    is_after_silence: bool,
}

#[derive(Serialize, Deserialize)]
enum GateState {
    /// Between stretches. The latest hops are held, since they may turn out to be speech.
    Idle { held: VecDeque<Hop> },
    /// In a stretch. The last `zeros` samples are passed on only if sound follows them.
    Speaking { quiet_hops: usize, zeros: usize },
}

#[derive(Serialize, Deserialize)]
struct Hop {
    #[serde(with = "sealed::array")]
    samples: [f32; SAMPLES_PER_HOP],
    power: Power,
}

impl GateState {
    const IDLE: Self = Self::Idle { held: VecDeque::new() };
}

impl Gate {
    pub fn new(endpoint_ms: u32) -> Self {
        Self {
            detector: VoiceDetector::new(),
            levels: Levels::default(),
            endpoint_hops: endpoint_ms.div_ceil(10) as usize,
            min_silence_hops: 0,
            remainder: Vec::with_capacity(SAMPLES_PER_HOP),
            position: 0,
            state: GateState::IDLE,
            is_after_silence: false,
        }
    }

    /// Sets the length of real silence that ends a stretch.
    pub fn set_endpoint(&mut self, endpoint_ms: u32) {
        self.endpoint_hops = endpoint_ms.div_ceil(10) as usize;
    }

    pub fn set_min_silence(&mut self, silence_ms: u32) {
        self.min_silence_hops = silence_ms.div_ceil(10) as usize;
    }

    pub fn endpoint_ms(&self) -> u32 {
        u32::try_from(self.endpoint_hops.saturating_mul(10)).unwrap_or(u32::MAX)
    }

    pub fn position(&self) -> u64 {
        self.position + self.remainder.len() as u64
    }

    /// Returns the first sample that it has neither passed on nor given up.
    pub fn undecided_from(&self) -> u64 {
        match &self.state {
            GateState::Idle { held } => self.position - (held.len() * SAMPLES_PER_HOP) as u64,
            GateState::Speaking { zeros, .. } => self.position.saturating_sub(*zeros as u64),
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, GateState::Speaking { .. })
    }

    pub fn is_valid(&self) -> bool {
        let hops = self.position / SAMPLES_PER_HOP as u64;
        self.position <= LATEST_POSITION
            && self.detector.is_valid(hops)
            && self.remainder.len() < SAMPLES_PER_HOP
            && self.min_silence_hops <= STEADY_NOISE_HOPS
            && match &self.state {
                GateState::Idle { held } => held.len() as u64 <= hops.min(HELD_HOPS as u64),
                GateState::Speaking { zeros, quiet_hops } => {
                    *zeros <= MAX_ZEROS && *quiet_hops < MAX_ZEROS
                }
            }
    }

    pub fn push(&mut self, mut samples: &[f32], out: &mut impl SoundSink) {
        if !self.remainder.is_empty() {
            let wanted = SAMPLES_PER_HOP - self.remainder.len();
            self.remainder.extend(samples.split_off(..wanted.min(samples.len())).unwrap_or(&[]));
            let Ok(hop) = self.remainder[..].try_into() else { return };
            self.remainder.clear();
            self.take_hop(&hop, None, out);
        }
        let known = workers_for(samples).map(|workers| workers.install(|| measure_ahead(samples)));
        let mut known = known.unwrap_or_default().into_iter();
        loop {
            if matches!(&self.state, GateState::Idle { held } if held.is_empty())
                && let zeros @ 1.. = samples.iter().take_while(|&&sample| sample == 0.0).count()
            {
                // The hops now begin elsewhere than those that were measured.
                known = Default::default();
                self.position += zeros as u64;
                samples = &samples[zeros..];
            }
            let Some((hop, rest)) = samples.split_first_chunk() else {
                return self.remainder.extend_from_slice(samples);
            };
            self.take_hop(hop, known.next().flatten(), out);
            samples = rest;
        }
    }

    pub fn flush(&mut self, out: &mut impl SoundSink) {
        if let GateState::Speaking { zeros, .. } = &mut self.state {
            forward_samples(&self.remainder, zeros, out);
            self.end_stretch(out);
        }
        // While idle, the held hops stay: the flush may have come just as a word began.
        if matches!(&self.state, GateState::Idle { held } if held.is_empty()) {
            self.position = self.position();
            self.remainder.clear();
        }
    }

    fn end_stretch(&mut self, out: &mut impl SoundSink) {
        out.end(self.position());
        self.levels.end_stretch();
        self.state = GateState::IDLE;
    }

    fn take_hop(
        &mut self,
        hop: &[f32; SAMPLES_PER_HOP],
        known: Option<Power>,
        out: &mut impl SoundSink,
    ) {
        self.position += SAMPLES_PER_HOP as u64;
        let digital_silence = hop.iter().all(|&sample| sample == 0.0);
        let power = if digital_silence {
            self.detector.interrupt();
            Power::default()
        } else {
            self.detector.measure(hop, known)
        };

        match &mut self.state {
            GateState::Speaking { quiet_hops, zeros } => {
                self.levels.add_hop(power.iter().sum(), self.detector.floor());
                out.start_afresh(self.levels.differs_from_context());
                forward_samples(hop, zeros, out);
                *quiet_hops = if self.detector.is_speech(&power) { 0 } else { *quiet_hops + 1 };
                let is_silence = digital_silence || self.levels.stands_over(self.detector.floor());
                let steady = if is_silence { self.min_silence_hops } else { STEADY_NOISE_HOPS };
                if *quiet_hops >= self.endpoint_hops.max(steady) {
                    self.is_after_silence = is_silence;
                    self.end_stretch(out);
                }
            }
            GateState::Idle { held } if digital_silence => held.clear(),
            GateState::Idle { held } => {
                if held.len() == HELD_HOPS {
                    held.pop_front();
                }
                held.push_back(Hop { samples: *hop, power });
                let Some(onset) = held.iter().position(|hop| self.detector.is_speech(&hop.power))
                else {
                    return;
                };
                let lead_in =
                    if self.is_after_silence { LEAD_IN_AFTER_SILENCE } else { LEAD_IN_AFTER_NOISE };
                let hops = held.range(onset.saturating_sub(lead_in)..);
                out.begin(self.position - (hops.len() * SAMPLES_PER_HOP) as u64, self.position);
                let mut zeros = 0;
                for Hop { samples, power } in hops {
                    self.levels.add_hop(power.iter().sum(), self.detector.floor());
                    out.start_afresh(self.levels.differs_from_context());
                    forward_samples(samples, &mut zeros, out);
                }
                self.state = GateState::Speaking { quiet_hops: 0, zeros };
            }
        }
    }
}

/// Gives `samples` to the sink, except for the zeros at their end, which are counted in `zeros`.
fn forward_samples(samples: &[f32], zeros: &mut usize, out: &mut impl SoundSink) {
    let Some(last) = samples.iter().rposition(|&sample| sample != 0.0) else {
        *zeros += samples.len();
        return;
    };
    if *zeros > 0 {
        out.extend(&vec![0.0; *zeros]);
    }
    out.extend(&samples[..=last]);
    *zeros = samples.len() - last - 1;
}
