//! Subsamples log-mel vectors, one for each hop, to encoder frames. The CUDA twin is
//! `kernels/subsampling.cu`.
//!
//! A plane is a feature map of `[time, frequency, channel]`. Each convolution halves time and
//! frequency, and reads zeros beyond the window.

use std::ops::Range;

use super::isa::Isa;
use super::linear::{CpuEpilogue, Linear, Quantised};
use super::{math, parallel};
use crate::features::Signal;
use crate::model::{Dimensions, Filter, PANEL_WIDTH, Subsampling, Tensor};
use crate::support::units::HOPS_PER_FRAME;

/// The frames of one task. The first plane takes 160 KB a frame, and should stay in the cache.
const FRAMES_PER_TASK: usize = 8;

/// A run of consecutive time steps of a plane.
struct PlaneSlice {
    times: Range<usize>,
    bins: usize,
    values: Vec<f32>,
}

impl Subsampling<Linear, Tensor<f32>> {
    /// Returns `[frames, subsampled width]` for all the windows, without their lead frames.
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
        parallel::for_each(tasks.into_iter().zip(&mut parts), |((features, frames), part)| {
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
        // This gives the time steps that `frames` depend on, in a plane that has `per_frame` steps
        // for each frame.
        let times = |per_frame: usize| {
            let len = (features.len() / mel_bins).div_ceil(HOPS_PER_FRAME / per_frame);
            (frames.start * per_frame).saturating_sub(per_frame - 1)
                ..len.min(frames.end * per_frame)
        };
        let hops = times(HOPS_PER_FRAME);
        let values = features[hops.start * mel_bins..hops.end * mel_bins].to_vec();
        let mut plane = PlaneSlice { times: hops, bins: mel_bins, values }
            .convolve_stride_2::<true>(isa, &self.first, times(4));
        for (depthwise, (pointwise, per_frame)) in
            self.depthwise.iter().zip(self.pointwise.iter().zip([2, 1]))
        {
            let filtered = plane.convolve_stride_2::<false>(isa, depthwise, times(per_frame));
            pointwise.apply(
                isa,
                &filtered.values,
                CpuEpilogue::Relu,
                &mut plane.values,
                &mut Quantised::default(),
            );
            (plane.times, plane.bins) = (filtered.times, filtered.bins);
        }
        plane.values
    }
}

impl PlaneSlice {
    /// Applies a 3 by 3 convolution of stride 2. With `FIRST`, it reads one input channel and ends
    /// in a ReLU.
    fn convolve_stride_2<const FIRST: bool>(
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

    /// Returns a point's index, or `None` if it is padding. The coordinates count from the padding,
    /// which is one step before the plane's start.
    #[inline(always)]
    fn index(&self, padded_time: usize, padded_bin: usize) -> Option<usize> {
        let (time, bin) = (padded_time.checked_sub(1)?, padded_bin.checked_sub(1)?);
        self.times.contains(&time).then(|| (time - self.times.start) * self.bins + bin)
    }
}
