//! From log-mel hops to frames. The CUDA twin is `kernels/subsampling.cu`.
//!
//! A plane is `[time, frequency, channel]`. Each convolution halves time and frequency, and reads
//! zeros beyond the window.

use std::ops::Range;

use super::isa::Isa;
use super::linear::{Finish, Linear, Quantised};
use super::{math, team};
use crate::features::Signal;
use crate::model::{Dimensions, Filter, PANEL_WIDTH, Subsampling, Tensor};
use crate::support::units::HOPS_PER_FRAME;

/// The frames of one task. The first plane takes 160 KB a frame, and should stay in the cache.
const FRAMES_PER_TASK: usize = 8;

/// Some consecutive times of a plane.
struct Slab {
    times: Range<usize>,
    bins: usize,
    values: Vec<f32>,
}

impl Subsampling<Linear, Tensor<f32>> {
    /// Returns `[frames, subsampled width]`, for every window's frames but its lead.
    pub(super) fn convolve(
        &self,
        isa: Isa,
        size: &Dimensions,
        windows: &[(&Signal, &[f32])],
    ) -> Vec<f32> {
        let mut tasks = Vec::new();
        for &(signal, features) in windows {
            let end = signal.lead_frames + signal.frames();
            for start in (signal.lead_frames..end).step_by(FRAMES_PER_TASK) {
                tasks.push((features, start..end.min(start + FRAMES_PER_TASK)));
            }
        }
        let mut parts = vec![Vec::new(); tasks.len()];
        team::each(tasks.into_iter().zip(&mut parts), |((features, frames), part)| {
            *part = self.convolve_frames(isa, size.mel_bins, features, frames);
        });
        parts.concat()
    }

    fn convolve_frames(
        &self,
        isa: Isa,
        mel_bins: usize,
        features: &[f32],
        frames: Range<usize>,
    ) -> Vec<f32> {
        // The times that `frames` depend on, in a plane with `per_frame` of them in each frame.
        let times = |per_frame: usize| {
            let len = (features.len() / mel_bins).div_ceil(HOPS_PER_FRAME / per_frame);
            (frames.start * per_frame).saturating_sub(per_frame - 1)
                ..len.min(frames.end * per_frame)
        };
        let hops = times(HOPS_PER_FRAME);
        let values = features[hops.start * mel_bins..hops.end * mel_bins].to_vec();
        let mut slab =
            Slab { times: hops, bins: mel_bins, values }.halve::<true>(isa, &self.first, times(4));
        for (depthwise, (pointwise, per_frame)) in
            self.depthwise.iter().zip(self.pointwise.iter().zip([2, 1]))
        {
            let spread = slab.halve::<false>(isa, depthwise, times(per_frame));
            pointwise.apply(
                isa,
                &spread.values,
                Finish::Relu,
                &mut slab.values,
                &mut Quantised::default(),
            );
            (slab.times, slab.bins) = (spread.times, spread.bins);
        }
        slab.values
    }
}

impl Slab {
    /// A 3 by 3 convolution of stride 2. The `FIRST` reads one channel and ends in a ReLU.
    fn halve<const FIRST: bool>(
        &self,
        isa: Isa,
        filter: &Filter<Tensor<f32>>,
        times: Range<usize>,
    ) -> Self {
        let (weights, bias) =
            (filter.weights.as_chunks::<PANEL_WIDTH>().0, filter.bias.as_chunks::<PANEL_WIDTH>().0);
        let (bins, parts) = (self.bins / 2, bias.len());
        let mut values = Vec::with_capacity(times.len() * bins * parts);
        isa.vectorise(
            #[inline(always)]
            || {
                for time in times.clone() {
                    for bin in 0..bins {
                        for (part, bias) in bias.iter().enumerate() {
                            let mut sums = *bias;
                            for tap in 0..9 {
                                let Some(at) = self.index(2 * time + tap / 3, 2 * bin + tap % 3)
                                else {
                                    continue;
                                };
                                let input = match FIRST {
                                    true => &[self.values[at]; PANEL_WIDTH],
                                    false => &self.values.as_chunks().0[at * parts + part],
                                };
                                math::accumulate(&mut sums, input, &weights[tap * parts + part]);
                            }
                            if FIRST {
                                math::map(&mut sums, |sum| math::larger(sum, 0.0));
                            }
                            values.push(sums);
                        }
                    }
                }
            },
        );
        Self { times, bins, values: values.into_flattened() }
    }

    /// Where a point lies, counted from the padding one before the plane's start.
    #[inline(always)]
    fn index(&self, padded_time: usize, padded_bin: usize) -> Option<usize> {
        let (time, bin) = (padded_time.checked_sub(1)?, padded_bin.checked_sub(1)?);
        self.times.contains(&time).then(|| (time - self.times.start) * self.bins + bin)
    }
}
