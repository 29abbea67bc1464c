//! Seeded sampling. The CUDA twin is `kernels/sample.cu`.

use rayon::prelude::*;

use super::{Array, Float, Ops, rank, require};
use crate::Result;
use crate::cuda::Geometry;
use crate::cuda::operations::{SAMPLE_THREADS, SampleLaunch};
use crate::support::random::scramble;

/// The weight of a row's best label. Weights are integers, so that their sum does not depend on the
/// order of addition.
const BEST_WEIGHT: u64 = 1 << 32;

/// Which labels may be drawn. The default draws from all of them, with their softmax probabilities.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Sampling {
    /// The logits are divided by this. It must be above 0.
    pub temperature: f32,
    /// Keeps only this many of the likeliest labels. Ties go to the lower label.
    pub top_k: Option<usize>,
    /// Among the labels that `top_k` keeps, keeps the fewest that hold this share of their
    /// probability. It must be above 0 and at most 1.
    pub top_p: f32,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { temperature: 1.0, top_k: None, top_p: 1.0 }
    }
}

impl Ops {
    /// Draws a label from each row of `[rows, classes]` logits. The draw depends only on the row's
    /// logits, its number and the seed, so give each step another seed. NaN counts as minus
    /// infinity.
    pub fn sample<T: Float>(
        &self,
        logits: &Array<T>,
        classes: usize,
        sampling: &Sampling,
        seed: u64,
    ) -> Result<Array<u32>> {
        let (rows, &Sampling { temperature, top_k, top_p }) =
            (self.rows_of("logits", logits, classes)?, sampling);
        require(temperature > 0.0 && temperature.is_finite(), "temperature", "it must be above 0")?;
        require(top_k != Some(0), "top_k", "it must be at least 1")?;
        require(top_p > 0.0 && top_p <= 1.0, "top_p", "it must be above 0, and at most 1")?;

        let mut labels = self.allocate("the labels", rows)?;
        let Some(cuda) = &self.cuda else {
            let rows = logits.host().par_chunks(classes).zip(labels.host_mut()).enumerate();
            rows.for_each(|(row, (logits, label))| {
                *label = sampling.draw(logits, scramble(scramble(seed).wrapping_add(row as u64)));
            });
            return Ok(labels);
        };
        let launch = SampleLaunch {
            logits: logits.ptr().cast(),
            labels: labels.ptr(),
            seed,
            classes: classes as u32,
            top_k: top_k.unwrap_or(classes).min(classes) as u32,
            top_p,
            temperature,
        };
        let (kernel, geometry) =
            (&cuda.sample[T::KERNEL_INDEX], Geometry::new([rows, 1, 1], SAMPLE_THREADS));
        // SAFETY: the logits are whole rows, and there is a label for each.
        unsafe { cuda.queue.launch(kernel, geometry, &launch)? };
        Ok(labels)
    }
}

impl Sampling {
    fn draw<T: Float>(&self, logits: &[T], random: u64) -> u32 {
        let logits = logits.iter().map(|&logit| f32::NEG_INFINITY.max(logit.into()));
        let ranked = rank::best(logits, self.top_k.unwrap_or(usize::MAX));
        let (best, mut mass) = (ranked[0].0, 0);
        let add = |&(logit, _): &(f32, u32)| {
            let share = if logit == best { 1.0 } else { ((logit - best) / self.temperature).exp() };
            mass += (BEST_WEIGHT as f32 * share) as u64;
            mass
        };
        let sums: Vec<u64> = ranked.iter().map(add).collect();
        let reaching = |wanted: u64| sums.partition_point(|&sum| sum < wanted);
        if self.top_p < 1.0 {
            mass = sums[reaching((f64::from(self.top_p) * mass as f64).ceil() as u64)];
        }
        let drawn = ((u128::from(random) * u128::from(mass)) >> 64) as u64;
        ranked[reaching(drawn + 1)].1
    }
}
