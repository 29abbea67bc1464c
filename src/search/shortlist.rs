//! The labels of a frame that are worth searching. The CUDA twin is `kernels/shortlist.cu`.

use bytemuck::{Pod, Zeroable};

use super::{Cost, Outcome, SearchLane, cost};
use crate::support::ragged::Ragged;

#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Score {
    pub label: u32,
    /// The softmax's denominator is rounded by itself, so that the differences within a frame,
    /// which are all that the search uses, are the same on every device.
    pub cost: Cost,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Shortlist {
    pub blank: u32,
    pub len: usize,
    /// In nats.
    pub beam: f32,
    /// For each label, whether any token could consume it.
    pub usable: Vec<bool>,
}

/// The shortlist of each row of the lanes, which follow each other in `logits`.
pub(crate) fn select(lanes: &[SearchLane], logits: &[f32], row_stride: usize) -> Ragged<Score> {
    let (mut scores, mut chosen) = (Ragged::default(), Vec::new());
    for lane in lanes {
        let shortlist = &lane.space.shortlist;
        for row in logits[lane.rows.start * row_stride..lane.rows.end * row_stride]
            .chunks_exact(row_stride)
        {
            let row = &row[..shortlist.usable.len()];
            let (best, log_total) = shortlist.choose(row, &mut chosen);
            let normaliser = cost(log_total);
            let score =
                |&label: &u32| Score { label, cost: normaliser + cost(best - row[label as usize]) };
            scores.push(chosen.iter().map(score));
        }
    }
    scores
}

/// Copies the scores of each chunk's rows into its outcome, in the lanes that ask for them.
pub(crate) fn attach_shortlists(
    lanes: &[SearchLane],
    scores: &Ragged<Score>,
    outcomes: &mut [Outcome],
) {
    let chunks = lanes.iter().flat_map(|lane| lane.chunks.iter().map(move |chunk| (lane, chunk)));
    for ((lane, chunk), outcome) in chunks.zip(outcomes) {
        let rows = chunk.rows.clone().map(|row| scores[row].iter().copied());
        outcome.shortlists = lane.wants_shortlists.then(|| rows.collect());
    }
}

impl Shortlist {
    /// The best label, then the best usable ones with ties to the lower label, and then the blank
    /// if it is not among them, so that a token can always wait. Returns the best logit, and
    /// the log of the total probability within the beam over the best's.
    fn choose(&self, row: &[f32], chosen: &mut Vec<u32>) -> (f32, f32) {
        // In groups, which the compiler turns into vector instructions.
        const GROUP: usize = 16;
        let larger = |a: f32, b: f32| if a > b { a } else { b };
        let (groups, rest) = row.as_chunks::<GROUP>();
        let by_column = groups.iter().fold([f32::NEG_INFINITY; GROUP], |most, group| {
            std::array::from_fn(|i| larger(most[i], group[i]))
        });
        let best =
            by_column.into_iter().chain(rest.iter().copied()).fold(f32::NEG_INFINITY, larger);
        let floor = best - self.beam;

        chosen.clear();
        let near = groups
            .iter()
            .map(|group| group.iter().fold(false, |any, &logit| any | (logit >= floor)));
        for (group, _) in near.chain([true]).enumerate().filter(|(_, is_near)| *is_near) {
            let labels = group * GROUP..row.len().min((group + 1) * GROUP);
            chosen.extend(labels.filter(|&label| row[label] >= floor).map(|label| label as u32));
        }
        let total: f32 = chosen.iter().map(|&label| (row[label as usize] - best).exp()).sum();
        chosen.retain(|&label| self.usable[label as usize] || row[label as usize] == best);
        chosen
            .sort_unstable_by(|&a, &b| row[b as usize].total_cmp(&row[a as usize]).then(a.cmp(&b)));
        chosen.truncate(self.len);
        if !chosen.contains(&self.blank) {
            chosen.push(self.blank);
        }
        (best, total.ln())
    }
}
