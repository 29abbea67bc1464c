//! The labels of a frame that are worth searching. The CUDA twin is `kernels/shortlist.cu`.

use bytemuck::{Pod, Zeroable};

use super::Cost;

#[derive(Debug, Clone, Copy, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Score {
    pub label: u32,
    /// The label's negative log-probability. The softmax's denominator is rounded separately, so
    /// that the differences within a frame are the same on every device. The search uses only those
    /// differences.
    pub cost: Cost,
}

/// The settings that choose a frame's labels.
#[derive(Clone, PartialEq)]
pub(crate) struct Shortlist {
    pub blank: u32,
    pub len: usize,
    /// How far a label may be below the frame's best, in nats.
    pub beam: f32,
    /// For each label, whether any token could consume it.
    pub usable: Vec<bool>,
}

impl Shortlist {
    /// Fills `chosen` with the best label and the best usable ones, with ties going to the lower
    /// label. The blank is added if it is not among them, so that a token can always wait. Returns
    /// the best logit, and the log of the total probability within the beam relative to the best
    /// label's.
    pub(super) fn choose(&self, row: &[f32], chosen: &mut Vec<u32>) -> (f32, f32) {
        // The row is scanned in groups, which the compiler turns into vector instructions.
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
