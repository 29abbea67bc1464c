//! CTC against PyTorch, brute force and finite differences.

use sayso::ops::{Activations, CtcBatch, CtcFailure, CtcLoss, CtcWorkspace, Ops, Ragged};
use serde::Deserialize;

use crate::*;

/// Time-major.
#[derive(Clone)]
struct Case {
    logits: Vec<f32>,
    frames: Vec<usize>,
    labels: Ragged<u32>,
    classes: usize,
    blank: u32,
}

type Losses = Vec<Result<f64, CtcFailure>>;

impl Case {
    fn new(classes: usize, blank: u32, frames: &[usize], labels: &[usize], seed: u64) -> Self {
        let mut all =
            sequence(seed + 1, classes - 1).map(|label| (label + blank + 1) % classes as u32);
        Self {
            logits: logits_of(seed, frames.iter().max().unwrap_or(&0) * frames.len() * classes),
            frames: frames.into(),
            labels: labels.iter().map(|&count| Vec::from_iter(all.by_ref().take(count))).collect(),
            classes,
            blank,
        }
    }

    fn batch<'a>(&'a self, activations: Activations<'a>) -> CtcBatch<'a> {
        CtcBatch::new(activations, &self.labels, self.classes, self.blank)
    }

    fn try_loss(&self, ops: &Ops) -> sayso::Result<(Losses, Vec<f32>)> {
        let (values, workspace) = (&ops.upload(&self.logits)?, &mut CtcWorkspace::default());
        let batch = self.batch(Activations::TimeMajor { values, lengths: &self.frames });
        let CtcLoss { losses, gradient, .. } = ops.ctc_loss(&batch, workspace)?;
        let scores = ops.ctc_score(&batch, workspace)?;
        assert!(scores.iter().map(|score| score.map(|score| -score)).eq(losses.iter().copied()));
        let queued = ops.queue_ctc_loss(&batch, workspace, true)?;
        for (found, expected) in queued.losses.to_vec()?.into_iter().zip(&losses) {
            assert!(match expected {
                Ok(loss) => found == *loss as f32,
                Err(CtcFailure::Impossible) => found == f32::INFINITY,
                Err(_) => found.is_nan(),
            });
        }
        assert!(queued.gradient.unwrap().to_vec()? == gradient.to_vec()?);
        Ok((losses, gradient.to_vec()?))
    }

    fn loss(&self, ops: &Ops) -> (Losses, Vec<f32>) {
        self.try_loss(ops).unwrap()
    }

    /// One item's frames, of logits or their gradient.
    fn of_item(&self, values: &[f32], item: usize) -> Vec<f32> {
        values
            .chunks(self.classes)
            .skip(item)
            .step_by(self.frames.len())
            .flatten()
            .copied()
            .collect()
    }
}

/// The loss of one item, by every path.
fn brute_force(logits: &[f64], classes: usize, blank: u32, labels: &[u32]) -> f64 {
    let rows: Vec<_> = logits.chunks(classes).collect();
    let mut total = 0.0;
    for number in 0..classes.pow(rows.len() as u32) {
        let mut path =
            Vec::from_iter((0..rows.len()).map(|at| number / classes.pow(at as u32) % classes));
        let chance = |(row, &label): (&&[f64], &usize)| {
            row[label].exp() / row.iter().map(|it| it.exp()).sum::<f64>()
        };
        let probability: f64 = rows.iter().zip(&path).map(chance).product();
        path.dedup();
        if path
            .iter()
            .map(|&label| label as u32)
            .filter(|&label| label != blank)
            .eq(labels.iter().copied())
        {
            total += probability;
        }
    }
    -total.ln()
}

#[test]
fn loss_and_gradient_are_those_of_pytorch_in_float64() {
    #[derive(Deserialize)]
    struct Expected {
        classes: usize,
        blank: u32,
        frames: Vec<usize>,
        labels: Vec<usize>,
        /// Every `step`th value of the gradient is given.
        step: usize,
        losses: Vec<f64>,
        gradient: Vec<f64>,
    }
    for expected in reference::<Vec<Expected>>("/ctc") {
        let case =
            Case::new(expected.classes, expected.blank, &expected.frames, &expected.labels, 1);
        let mut on_cpu = None;
        for ops in devices() {
            let (losses, gradient) = case.loss(&ops);
            assert_close(&Vec::from_iter(losses.iter().flatten().copied()), &expected.losses, 1e-6);
            let some = Vec::from_iter(gradient.iter().copied().step_by(expected.step));
            assert_close(&some, &expected.gradient, 1e-4);
            assert_close(&gradient, on_cpu.get_or_insert(gradient.clone()), 1e-4);
            assert!(case.loss(&ops) == (losses, gradient), "it is not deterministic");
        }
    }
}

#[test]
fn tiny_cases_agree_with_brute_force_and_its_finite_differences() {
    let mut random = fastrand::Rng::with_seed(0);
    for (seed, ops) in devices().iter().flat_map(|ops| (0..100).map(move |seed| (seed, ops))) {
        let (classes, frames) = (random.usize(2..4), random.usize(..6));
        let case =
            Case::new(classes, random.u32(..classes as u32), &[frames], &[random.usize(..4)], seed);
        let loss_with = |at: usize, change: f64| {
            let changed = |(logit, own): (&f32, usize)| {
                f64::from(*logit) + if own == at { change } else { 0.0 }
            };
            let logits = Vec::from_iter(case.logits.iter().zip(0..).map(changed));
            brute_force(&logits, classes, case.blank, &case.labels[0])
        };
        let ((losses, gradient), expected) = (case.loss(ops), loss_with(0, 0.0));
        if expected.is_infinite() {
            assert!(
                losses == [Err(CtcFailure::Impossible)] && gradient.iter().all(|&it| it == 0.0)
            );
            continue;
        }
        assert!((losses[0].unwrap() - expected).abs() < 1e-5, "seed {seed}");
        for (at, &found) in gradient.iter().enumerate() {
            let slope = (loss_with(at, 1e-5) - loss_with(at, -1e-5)) / 2e-5;
            assert!((f64::from(found) - slope).abs() < 1e-5, "seed {seed}");
        }
    }
}

#[test]
fn every_layout_gives_the_same_in_one_workspace() {
    let case = Case::new(11, 4, &[0, 30, 7, 0, 19, 0], &[0, 9, 0, 2, 5, 0], 2);
    let by_item =
        |values: &[f32]| Vec::from_iter((0..6).flat_map(|item| case.of_item(values, item)));
    let mut workspace = CtcWorkspace::default();
    for ops in devices() {
        let (losses, gradient) = case.loss(&ops);
        let (values, lengths) = (&ops.upload(&by_item(&case.logits)).unwrap(), &case.frames[..]);
        let found = ops
            .ctc_loss(&case.batch(Activations::BatchMajor { values, lengths }), &mut workspace)
            .unwrap();
        assert!(found.losses == losses && found.gradient.to_vec().unwrap() == by_item(&gradient));

        let pack = |padded| ops.pack(padded, lengths, case.classes).unwrap();
        let ragged =
            ops.ctc_loss(&case.batch(Activations::Ragged(&pack(values))), &mut workspace).unwrap();
        assert!(
            ragged.losses == losses
                && ragged.gradient.to_vec().unwrap()
                    == pack(&found.gradient).values().to_vec().unwrap()
        );
        assert_eq!(Case::new(3, 0, &[], &[], 0).loss(&ops), (vec![], vec![]));
    }
}

#[test]
fn an_item_that_fails_leaves_the_others_right() {
    let clean = Case::new(5, 0, &[8, 8, 8, 3, 6], &[3, 2, 2, 1, 2], 3);
    let mut case = clean.clone();
    case.labels = (0..5)
        .map(|item| if item == 3 { &[2, 2, 1] } else { &clean.labels[item] }.to_vec())
        .collect();
    let at = |frame: usize, item: usize, label: u32| (frame * 5 + item) * 5 + label as usize;
    case.logits[at(4, 1, 3)] = f32::NAN;
    (0..8).for_each(|frame| case.logits[at(frame, 2, clean.labels[2][0])] = f32::NEG_INFINITY);
    case.logits[at(7, 4, 1)] = f32::NAN;
    for ops in devices() {
        let ((losses, gradient), (good, expected)) = (case.loss(&ops), clean.loss(&ops));
        let (impossible, not_a_number) = (Err(CtcFailure::Impossible), Err(CtcFailure::NotANumber));
        assert_eq!(losses, [good[0], not_a_number, impossible, impossible, good[4]]);
        for (item, loss) in losses.iter().enumerate() {
            let expected = if loss.is_ok() { case.of_item(&expected, item) } else { vec![0.0; 40] };
            assert_eq!(case.of_item(&gradient, item), expected);
        }
    }
}

#[test]
fn huge_logits_do_not_overflow() {
    let mut case = Case::new(6, 5, &[40], &[10], 4);
    case.logits.iter_mut().for_each(|logit| *logit = (*logit * 64.0).round() * 16.0);
    let mut shifted = case.clone();
    shifted.logits.iter_mut().for_each(|logit| *logit += 1e6);
    for ops in devices() {
        let (losses, gradient) = case.loss(&ops);
        assert!(losses[0].unwrap() > 1e4 && gradient.iter().all(|value| value.abs() <= 1.001));
        assert_eq!(shifted.loss(&ops), (losses, gradient));
    }
}

#[test]
fn a_wrong_request_names_its_requirement() {
    let good = Case::new(4, 0, &[5, 3], &[2, 1], 5);
    for ops in devices() {
        for (case, requirement) in [
            (Case { blank: 4, ..good.clone() }, "blank: it must be below 4"),
            (Case { classes: 3, ..good.clone() }, "40 values are not rows of 3"),
            (Case { frames: vec![5, 6], ..good.clone() }, "row 1: it has 6 steps"),
            (Case { labels: Ragged::from_iter([[1]]), ..good.clone() }, "2 items need 2 rows"),
            (Case { labels: Ragged::from_iter([[1], [0]]), ..good.clone() }, "item 1"),
            (Case::new(2, 0, &[6_000_000], &[5_000_000], 0), "workspace: it needs"),
        ] {
            assert_refused(case.try_loss(&ops), requirement);
        }
        assert!(good.loss(&ops).0[0].is_ok());
    }
}
