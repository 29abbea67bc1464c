//! The labels of a frame that are worth searching. The CUDA twin is `kernels/shortlist.cu`.

use bytemuck::{Pod, Zeroable};

use super::{Cost, cost};
use crate::config::SearchConfig;
use crate::ragged::Ragged;

#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Score {
    pub label: u32,
    pub cost: Cost,
}

#[derive(Clone)]
pub(crate) struct Shortlist {
    pub labels: usize,
    pub blank: u32,
    pub len: usize,
    /// In nats.
    pub beam: f32,
}

impl Shortlist {
    pub fn new(config: &SearchConfig, labels: usize, blank: u32) -> Self {
        Self { labels, blank, len: config.shortlist, beam: config.label_beam }
    }

    /// For each row of logits: its best labels, best first and ties to the lower label, and then
    /// the blank if it is not among them, so that a token can always wait.
    pub fn select(&self, logits: &[f32], row_stride: usize) -> Ragged<Score> {
        let mut scores = Ragged::default();
        let mut chosen = Vec::new();
        for row in logits.chunks_exact(row_stride).map(|row| &row[..self.labels]) {
            let best = row.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            // Labels far below the best add nothing to the sum in f32.
            let near = row.iter().filter(|&&logit| logit > best - 20.0);
            let log_total = near.map(|logit| (logit - best).exp()).sum::<f32>().ln();

            chosen.clear();
            chosen.extend(
                (0..self.labels as u32).filter(|&label| row[label as usize] >= best - self.beam),
            );
            chosen.sort_by(|&a, &b| row[b as usize].total_cmp(&row[a as usize]));
            chosen.truncate(self.len);
            if !chosen.contains(&self.blank) {
                chosen.push(self.blank);
            }
            let score =
                |&label: &u32| Score { label, cost: cost(best - row[label as usize] + log_total) };
            scores.push(chosen.iter().map(score));
        }
        scores
    }
}
