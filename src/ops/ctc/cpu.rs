//! CTC on the CPU, with one thread for each item. The CUDA twin is `kernels/ctc.cu`.
//!
//! The states come in pairs: a blank, and the label after it. The last pair has only its blank. The
//! backward sweep is the forward one over reversed frames and labels. Only the labels' states are
//! kept in the trellis, because the blank's posterior is one minus the sum of theirs.

use rayon::prelude::*;

use super::plan::CtcPlan;

const LOG_ZERO: f64 = f64::NEG_INFINITY;

struct CtcFrame<'a> {
    logits: &'a [f32],
    best: f64,
    log_total: f64,
}

/// Returns each item's log-probability. If a `gradient` is given, it must be all zeros, and
/// `trellis` must have `plan.cells` values.
pub(super) fn run(
    plan: &CtcPlan,
    mut trellis: &mut [f64],
    gradient: Option<&mut [f32]>,
) -> Vec<f64> {
    let (batch, logits) = (plan.batch, plan.logits.host());
    let mut rows =
        Vec::from_iter(gradient.into_iter().flat_map(|all| all.chunks_mut(batch.classes)));
    let mut outputs = Vec::new();
    for item in &plan.items {
        let own: Vec<_> =
            item.rows().filter_map(|row| rows.get_mut(row).map(std::mem::take)).collect();
        let cells = trellis.split_off_mut(..own.len() * item.labels as usize);
        outputs.push((cells.expect("the trellis is sized by the plan"), own));
    }

    let score = |(index, (cells, gradient)): (usize, (&mut [f64], Vec<&mut [f32]>))| {
        let row = |row| CtcFrame::new(&logits[row * batch.classes..][..batch.classes]);
        let (frames, labels) =
            (Vec::from_iter(plan.items[index].rows().map(row)), &batch.labels[index]);
        let total = sweep(frames.iter(), labels, batch.blank, |frame, place, _, forward| {
            if let Some(cell) = cells.get_mut(frame * labels.len() + place) {
                *cell = forward;
            }
        });
        if total.is_finite() && !gradient.is_empty() {
            differentiate(&frames, labels, batch.blank, cells, total, gradient);
        }
        total
    };
    outputs.into_par_iter().enumerate().map(score).collect()
}

/// Returns the log-probability of all alignments. `visit` gets each step and each label's position,
/// with the log-probability of that state before and after the frame's own score is added.
fn sweep<'a>(
    frames: impl Iterator<Item = &'a CtcFrame<'a>>,
    labels: &[u32],
    blank: u32,
    mut visit: impl FnMut(usize, usize, f64, f64),
) -> f64 {
    let (mut in_blank, mut in_label) =
        (vec![LOG_ZERO; labels.len() + 1], vec![LOG_ZERO; labels.len()]);
    in_blank[0] = 0.0;
    for (step, frame) in frames.enumerate() {
        let mut in_label_before = LOG_ZERO;
        for (place, in_blank) in in_blank.iter_mut().enumerate() {
            let to_blank = log_add(*in_blank, in_label_before);
            if let Some(&label) = labels.get(place) {
                let may_skip = place > 0 && label != labels[place - 1];
                let to_label =
                    log_add(in_label[place], if may_skip { to_blank } else { *in_blank });
                in_label_before = in_label[place];
                in_label[place] = to_label + frame.log_probability(label);
                visit(step, place, to_label, in_label[place]);
            }
            *in_blank = to_blank + frame.log_probability(blank);
        }
    }
    log_add(in_blank[labels.len()], in_label.last().copied().unwrap_or(LOG_ZERO))
}

/// Writes the gradient, in which each row is the softmax minus the posteriors. `cells` must hold
/// the forward sweep.
fn differentiate(
    frames: &[CtcFrame],
    labels: &[u32],
    blank: u32,
    cells: &mut [f64],
    total: f64,
    gradient: Vec<&mut [f32]>,
) {
    let reversed = Vec::from_iter(labels.iter().copied().rev());
    sweep(frames.iter().rev(), &reversed, blank, |step, place, backward, _| {
        let cell = &mut cells[(frames.len() - step) * labels.len() - 1 - place];
        *cell = (*cell + backward - total).min(0.0).exp();
    });
    let mut sums = Vec::new();
    for (index, (frame, row)) in frames.iter().zip(gradient).enumerate() {
        sums.clear();
        sums.extend((0..row.len() as u32).map(|label| frame.log_probability(label).exp()));
        sums[blank as usize] -= 1.0;
        for (&label, posterior) in labels.iter().zip(&cells[index * labels.len()..]) {
            sums[label as usize] -= posterior;
            sums[blank as usize] += posterior;
        }
        row.iter_mut().zip(&sums).for_each(|(value, &sum)| *value = sum as f32);
    }
}

/// Adds two probabilities in the log domain. A NaN in either gives NaN.
fn log_add(a: f64, b: f64) -> f64 {
    let (high, low) = if a > b { (a, b) } else { (b, a) };
    if low == LOG_ZERO { high } else { high + (low - high).exp().ln_1p() }
}

impl<'a> CtcFrame<'a> {
    fn new(logits: &'a [f32]) -> Self {
        let best = f64::from(logits.iter().copied().fold(f32::NEG_INFINITY, f32::max));
        let total: f64 = logits.iter().map(|&logit| (f64::from(logit) - best).exp()).sum();
        Self { logits, best, log_total: total.ln() }
    }

    fn log_probability(&self, label: u32) -> f64 {
        f64::from(self.logits[label as usize]) - self.best - self.log_total
    }
}
