//! Fused log-softmax and top-k, and the step of a beam search. The CUDA twin is `kernels/top_k.cu`.

use rayon::prelude::*;

use super::{Array, Float, MAX_LEN, Ops, rank, require};
use crate::Result;
use crate::cuda::{Geometry, Ptr, operations};

const MAX_K: usize = 64;

/// The best labels of each row, best first. Both arrays are `[rows, k]`.
#[derive(Debug)]
#[non_exhaustive]
pub struct TopK {
    /// The labels' log-probabilities.
    pub scores: Array<f32>,
    /// The labels, as columns of the logits.
    pub labels: Array<u32>,
}

/// The hypotheses of a beam search before a step. Each has a row of logits.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Beams<'a> {
    /// How many consecutive rows belong to one item.
    pub per_item: usize,
    /// Each hypothesis's log-probability so far, `[rows]`.
    pub scores: &'a Array<f32>,
    /// A mask of `[rows]` that is not 0 for hypotheses that have ended, and the end label. A
    /// hypothesis that has ended can continue only with that label, at no cost.
    pub finished: Option<(&'a Array<u8>, u32)>,
    /// A bias of `[classes]` that is added to every row's logits before the softmax.
    pub bias: Option<&'a Array<f32>>,
}

impl<'a> Beams<'a> {
    /// Makes beams in which no hypothesis has ended, without a bias.
    pub fn new(per_item: usize, scores: &'a Array<f32>) -> Self {
        Self { per_item, scores, finished: None, bias: None }
    }
}

/// The best continuations of each item, best first. All arrays are `[items, k]`.
#[derive(Debug)]
#[non_exhaustive]
pub struct BeamStep {
    /// Each continuation's log-probability, including this step.
    pub scores: Array<f32>,
    /// The label that each continuation adds.
    pub labels: Array<u32>,
    /// The index of each continuation's parent among its item's hypotheses, from 0.
    pub parents: Array<u32>,
}

impl Ops {
    /// The `k` likeliest labels of each row of `[rows, classes]` logits, with `k` up to 64. Ties go
    /// to the lower label. A row that has a NaN gets NaN scores.
    pub fn top_k<T: Float>(&self, logits: &Array<T>, classes: usize, k: usize) -> Result<TopK> {
        self.candidates(logits, classes, k, None)
    }

    /// The `k` best continuations over all of each item's hypotheses, from `[rows, classes]`
    /// logits, with `k` up to 64. Ties go to the lower parent, and then to the lower label.
    pub fn beam_step<T: Float>(
        &self,
        logits: &Array<T>,
        classes: usize,
        k: usize,
        beams: &Beams,
    ) -> Result<BeamStep> {
        let items = self.check_beams(beams, self.rows_of("logits", logits, classes)?, classes)?;
        let candidates = self.candidates(logits, classes, k, Some(beams))?;
        let mut step = BeamStep {
            scores: self.allocate("the scores", items * k)?,
            labels: self.allocate("the labels", items * k)?,
            parents: self.allocate("the parents", items * k)?,
        };
        if let Some(cuda) = &self.cuda {
            let arguments = operations::MergeBeams {
                candidate_scores: candidates.scores.ptr(),
                candidate_labels: candidates.labels.ptr(),
                beams: beams.per_item as u32,
                k: k as u32,
                scores: step.scores.ptr(),
                labels: step.labels.ptr(),
                parents: step.parents.ptr(),
            };
            // SAFETY: there are k candidates for each row, and the step has k results for each
            // item.
            unsafe {
                cuda.queue.launch(
                    &cuda.merge_beams,
                    Geometry::new([items, 1, 1], 128),
                    &arguments,
                )?
            };
            return Ok(step);
        }
        let item_candidates = beams.per_item * k;
        for (item, scores) in candidates.scores.host().chunks(item_candidates).enumerate() {
            for (at, (score, candidate)) in (item * k..).zip(rank::best(scores.iter().copied(), k))
            {
                step.scores.host_mut()[at] = score;
                step.labels.host_mut()[at] =
                    candidates.labels.host()[item * item_candidates + candidate as usize];
                step.parents.host_mut()[at] = candidate / k as u32;
            }
        }
        Ok(step)
    }

    /// Returns the number of items.
    fn check_beams(&self, beams: &Beams, rows: usize, classes: usize) -> Result<usize> {
        let Beams { per_item, scores, finished, bias } = *beams;
        let divides = (1..=MAX_LEN / MAX_K).contains(&per_item) && rows.is_multiple_of(per_item);
        require(divides, "per_item", format_args!("it must divide the {rows} rows"))?;
        let one_each = "it must have one value for each row";
        require(self.rows_of("scores", scores, 1)? == rows, "scores", one_each)?;
        if let Some((mask, end)) = finished {
            require(self.rows_of("finished", mask, 1)? == rows, "finished", one_each)?;
            require((end as usize) < classes, "finished", "its label must be below classes")?;
        }
        if let Some(bias) = bias {
            let is_one_row = self.rows_of("bias", bias, 1)? == classes;
            require(is_one_row, "bias", "it must have one value for each class")?;
        }
        Ok(rows / per_item)
    }

    /// Returns the best `k` labels of each row, without comparing rows.
    fn candidates<T: Float>(
        &self,
        logits: &Array<T>,
        classes: usize,
        k: usize,
        beams: Option<&Beams>,
    ) -> Result<TopK> {
        let (rows, most) = (self.rows_of("logits", logits, classes)?, classes.min(MAX_K));
        require(
            (1..=most).contains(&k),
            "k",
            format_args!("it is {k}, but must be from 1 to {most}"),
        )?;
        let mut best = TopK {
            scores: self.allocate("the scores", rows * k)?,
            labels: self.allocate("the labels", rows * k)?,
        };
        let Some(cuda) = &self.cuda else {
            let outputs = best
                .scores
                .host_mut()
                .par_chunks_mut(k)
                .zip(best.labels.host_mut().par_chunks_mut(k));
            let rows = logits.host().par_chunks(classes).enumerate();
            rows.zip(outputs).for_each(|((row, logits), (scores, labels))| {
                for (at, candidate) in
                    candidates_of_row(logits, k, row, beams).into_iter().enumerate()
                {
                    (scores[at], labels[at]) = candidate;
                }
            });
            return Ok(best);
        };

        let finished = beams.and_then(|beams| beams.finished);
        let launch = operations::TopKLaunch {
            logits: logits.ptr().cast(),
            bias: beams.and_then(|beams| beams.bias).map_or(Ptr::NULL, Array::ptr),
            earned: beams.map_or(Ptr::NULL, |beams| beams.scores.ptr()),
            finished: finished.map_or(Ptr::NULL, |(mask, _)| mask.ptr()),
            scores: best.scores.ptr(),
            labels: best.labels.ptr(),
            classes: classes as u32,
            k: k as u32,
            end: finished.map_or(0, |(_, end)| end),
            row_stride: classes as u32,
        };
        // With at least 2k threads, the kernel's first pass finds a threshold that few more than k
        // logits pass.
        let threads = (classes / 32).max(2 * k).next_power_of_two().clamp(64, 1024);
        let (kernel, geometry) =
            (&cuda.top_k[T::KERNEL_INDEX], Geometry::new([rows, 1, 1], threads));
        // SAFETY: every array was checked against the rows and classes, or made for them.
        unsafe { cuda.queue.launch(kernel, geometry, &launch)? };
        Ok(best)
    }
}

fn candidates_of_row<T: Float>(
    logits: &[T],
    k: usize,
    row: usize,
    beams: Option<&Beams>,
) -> Vec<(f32, u32)> {
    let mut logits: Vec<f32> = logits.iter().map(|&logit| logit.into()).collect();
    if let Some(bias) = beams.and_then(|beams| beams.bias) {
        logits.iter_mut().zip(bias.host()).for_each(|(logit, bias)| *logit += bias);
    }
    if let Some((mask, end)) = beams.and_then(|beams| beams.finished)
        && mask.host()[row] != 0
    {
        logits.fill(f32::NEG_INFINITY);
        logits[end as usize] = 0.0;
    }
    let mut candidates = rank::best(logits.iter().copied(), k);
    let (best, earned) = (candidates[0].0, beams.map_or(0.0, |beams| beams.scores.host()[row]));
    let total: f64 = logits.iter().map(|logit| f64::from((logit - best).exp())).sum();
    candidates
        .iter_mut()
        .for_each(|(score, _)| *score = earned + (*score - best - total.ln() as f32));
    candidates
}
