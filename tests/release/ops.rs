//! The items of `sayso::ops`, on the CPU, with results that can be worked out by hand.

use std::fmt::Debug;
use std::ops::Index;
use std::panic::{RefUnwindSafe, UnwindSafe};

use sayso::ops::{
    Activations, Array, BeamStep, Beams, CtcBatch, CtcFailure, CtcLoss, CtcWorkspace, Element,
    Float, Ops, Padded, Ragged, Sampling, TopK, f16,
};
use sayso::{Device, Result};

use crate::assert_implements;

// These are checked when the test is compiled.
const _: fn() = || {
    assert_implements!(
        Ops, Array<f32>, Ragged<f32>, Ragged<f32, Array<f32>>, Padded<f32>, Sampling, TopK,
        BeamStep, CtcLoss, CtcFailure, CtcWorkspace => Debug + Send + Sync + Unpin + 'static
    );
    assert_implements!(Activations, CtcBatch, Beams => Debug + Copy + Send + Sync + Unpin);
    assert_implements!(
        Ragged<f32>, Sampling, CtcFailure => Clone + PartialEq + UnwindSafe + RefUnwindSafe
    );
    assert_implements!(Ops => Clone);
    assert_implements!(Ragged<String> => Default + FromIterator<[String; 2]>);
    assert_implements!(Ragged<String> => Index<usize, Output = [String]>);
    assert_implements!(Sampling => Copy + Default);
    assert_implements!(CtcFailure => Copy + Eq + std::error::Error);
    assert_implements!(CtcWorkspace => Default);

    let _: fn(half::f16) -> f16 = |value| value;
};

fn cpu() -> Ops {
    let new: fn(Device) -> Result<Ops> = Ops::new;
    new(Device::Cpu).unwrap()
}

#[track_caller]
fn assert_probabilities(log_probabilities: &Array<f32>, expected: &[f32]) {
    let found = Vec::from_iter(log_probabilities.to_vec().unwrap().into_iter().map(f32::exp));
    let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3);
    assert!(found.len() == expected.len() && is_close, "{found:?}");
}

#[test]
fn an_array_of_each_element_type_comes_back_unchanged() {
    fn check<T: Element + PartialEq + Debug>(value: T) {
        assert_implements!(T => Copy + Send + Sync + 'static);
        let upload: fn(&Ops, &[T]) -> Result<Array<T>> = Ops::upload::<T>;
        let to_vec: fn(&Array<T>) -> Result<Vec<T>> = Array::to_vec;
        let len: fn(&Array<T>) -> usize = Array::len;
        let is_empty: fn(&Array<T>) -> bool = Array::is_empty;
        let array = upload(&cpu(), &[value; 3]).unwrap();
        assert_eq!((to_vec(&array).unwrap(), len(&array)), (vec![value; 3], 3));
        assert!(!is_empty(&array) && is_empty(&upload(&cpu(), &[]).unwrap()));
    }
    check(u8::MAX);
    check(i8::MIN);
    check(u16::MAX);
    check(i16::MIN);
    check(u32::MAX);
    check(i32::MIN);
    check(u64::MAX);
    check(i64::MIN);
    check(f16::MAX);
    check(f32::MAX);
    check(f64::MAX);
}

#[test]
fn ops_names_its_device_and_synchronizes() {
    let device: fn(&Ops) -> &str = Ops::device;
    let synchronize: fn(&Ops) -> Result<()> = Ops::synchronize;
    assert_eq!(device(&cpu()), "cpu");
    assert!(synchronize(&cpu()).is_ok());
}

#[test]
fn ragged_rows_go_to_the_device_and_back() {
    type OnDevice = Ragged<u32, Array<u32>>;
    let rows: fn(&Ragged<u32>) -> usize = Ragged::rows;
    let values: fn(&Ragged<u32>) -> &Vec<u32> = Ragged::values;
    let offsets: fn(&Ragged<u32>) -> &[u32] = Ragged::offsets;
    let upload: fn(&Ops, &Ragged<u32>) -> Result<OnDevice> = Ops::upload_ragged::<u32>;
    let to_host: fn(&OnDevice) -> Result<Ragged<u32>> = Ragged::to_host;

    let ragged = Ragged::from_iter([vec![3, 1], vec![], vec![2]]);
    assert_eq!((rows(&ragged), rows(&Ragged::default()), &ragged[0]), (3, 0, &[3, 1][..]));
    assert_eq!((values(&ragged), offsets(&ragged)), (&vec![3, 1, 2], &[0, 2, 2, 3][..]));
    let uploaded = upload(&cpu(), &ragged).unwrap();
    assert_eq!((uploaded.rows(), uploaded.values().len()), (3, 3));
    assert_eq!(uploaded.offsets(), ragged.offsets());
    assert_eq!(to_host(&uploaded).unwrap(), ragged);
}

#[test]
fn a_padded_batch_is_packed_and_unpacked() {
    type OnDevice = Ragged<i32, Array<i32>>;
    let pack: fn(&Ops, &Array<i32>, &[usize], usize) -> Result<OnDevice> = Ops::pack::<i32>;
    let unpack: fn(&Ops, &OnDevice, usize, Option<usize>, i32) -> Result<Padded<i32>> =
        Ops::unpack::<i32>;
    let ops = cpu();
    let ragged = pack(&ops, &ops.upload(&[1, 2, 3, 4]).unwrap(), &[1, 2], 1).unwrap();
    assert_eq!(ragged.to_host().unwrap(), Ragged::from_iter([vec![1], vec![3, 4]]));
    let Padded { values, mask, length, .. } = unpack(&ops, &ragged, 1, Some(3), -1).unwrap();
    let (values, mask, length): (Array<i32>, Array<u8>, usize) = (values, mask, length);
    assert_eq!(values.to_vec().unwrap(), [1, -1, -1, 3, 4, -1]);
    assert_eq!((mask.to_vec().unwrap(), length), (vec![1, 0, 0, 1, 1, 0], 3));
}

#[test]
fn ctc_scores_each_layout_and_names_its_failures() {
    type Scores = Vec<Result<f64, CtcFailure>>;
    let ctc_score: fn(&Ops, &CtcBatch, &mut CtcWorkspace) -> Result<Scores> = Ops::ctc_score;
    let ctc_loss: fn(&Ops, &CtcBatch, &mut CtcWorkspace) -> Result<CtcLoss> = Ops::ctc_loss;

    // Three items have one frame each, so the layouts hold the same values in the same order.
    let (ops, mut workspace) = (cpu(), CtcWorkspace::default());
    let frames = Ragged::from_iter([[0.0, 3.0_f32.ln()], [0.0, 0.0], [f32::NAN, 0.0]]);
    let rows = ops.upload_ragged(&frames).unwrap();
    let (values, lengths): (&Array<f32>, &[usize]) = (rows.values(), &[1, 1, 1]);
    let labels = Ragged::from_iter([vec![1], vec![1, 1], vec![1]]);
    let failures = [CtcFailure::Impossible, CtcFailure::NotANumber];
    for activations in [
        Activations::TimeMajor { values, lengths },
        Activations::BatchMajor { values, lengths },
        Activations::Ragged(&rows),
    ] {
        let batch = CtcBatch::new(activations, &labels, 2_usize, 0_u32);
        let fields: (Activations, &Ragged<u32>, usize, u32) =
            (batch.activations, batch.labels, batch.classes, batch.blank);
        assert_eq!(std::mem::discriminant(&fields.0), std::mem::discriminant(&activations));
        assert_eq!((fields.1, fields.2, fields.3), (&labels, 2, 0));

        let scores = ctc_score(&ops, &batch, &mut workspace).unwrap();
        assert!((scores[0].unwrap().exp() - 0.75).abs() < 1e-6);
        assert_eq!(scores[1..], failures.map(Err));

        let CtcLoss { losses, gradient, .. } = ctc_loss(&ops, &batch, &mut workspace).unwrap();
        let (losses, gradient): (Scores, Array<f32>) = (losses, gradient);
        assert!((losses[0].unwrap() + 0.75_f64.ln()).abs() < 1e-6);
        let gradient = gradient.to_vec().unwrap();
        assert!((gradient[0] - 0.25).abs() < 1e-6 && (gradient[1] + 0.25).abs() < 1e-6);
        assert_eq!(gradient[2..], [0.0; 4]);
    }
    let [impossible, not_a_number] = failures.map(|failure| failure.to_string());
    assert!(impossible.contains("no alignment") && not_a_number.contains("NaN"));
}

/// Returns two rows of logits, whose probabilities are 0.1, 0.6, 0.3 and 0.7, 0.2, 0.1.
fn logits<T: Float>(ops: &Ops, convert: fn(f32) -> T) -> Array<T> {
    assert_implements!(T => Element + Into<f32>);
    ops.upload(&[0.1_f32, 0.6, 0.3, 0.7, 0.2, 0.1].map(|share| convert(share.ln()))).unwrap()
}

#[test]
fn top_k_gives_the_likeliest_labels_of_each_float_type() {
    fn check<T: Float>(convert: fn(f32) -> T) {
        let top_k: fn(&Ops, &Array<T>, usize, usize) -> Result<TopK> = Ops::top_k::<T>;
        let ops = cpu();
        let TopK { scores, labels, .. } = top_k(&ops, &logits(&ops, convert), 3, 2).unwrap();
        assert_probabilities(&scores, &[0.6, 0.3, 0.7, 0.2]);
        assert_eq!(labels.to_vec().unwrap(), [1_u32, 2, 0, 1]);
    }
    check(f32::from);
    check(f16::from_f32);
}

#[test]
fn a_beam_step_takes_scores_finished_hypotheses_and_a_bias() {
    fn check<T: Float>(convert: fn(f32) -> T) {
        let beam_step: fn(&Ops, &Array<T>, usize, usize, &Beams) -> Result<BeamStep> =
            Ops::beam_step::<T>;
        let ops = cpu();
        let assert_step = |beams: &Beams, shares: [f32; 2], expected: [[u32; 2]; 2]| {
            let step = beam_step(&ops, &logits(&ops, convert), 3, 2, beams).unwrap();
            assert_probabilities(&step.scores, &shares);
            assert_eq!([step.parents.to_vec().unwrap(), step.labels.to_vec().unwrap()], expected);
        };
        let scores: Array<f32> = ops.upload(&[0.0, 0.5_f32.ln()]).unwrap();
        let mut beams = Beams::new(2_usize, &scores);
        let (per_item, own_scores): (usize, &Array<f32>) = (beams.per_item, beams.scores);
        assert!(per_item == 2 && std::ptr::eq(own_scores, &scores));
        assert_step(&beams, [0.6, 0.35], [[0, 1], [1, 0]]);

        let finished: Array<u8> = ops.upload(&[0, 1]).unwrap();
        beams.finished = Some((&finished, 2_u32));
        assert_step(&beams, [0.6, 0.5], [[0, 1], [1, 2]]);

        let bias: Array<f32> = ops.upload(&[0.0, f32::NEG_INFINITY, 0.0]).unwrap();
        beams.bias = Some(&bias);
        assert_step(&beams, [0.75, 0.5], [[0, 1], [2, 2]]);
    }
    check(f32::from);
    check(f16::from_f32);
}

#[test]
fn each_sampling_setting_can_narrow_the_draw_to_the_best_label() {
    fn check<T: Float>(convert: fn(f32) -> T) {
        let sample: fn(&Ops, &Array<T>, usize, &Sampling, u64) -> Result<Array<u32>> =
            Ops::sample::<T>;
        let ops = cpu();
        let logits = logits(&ops, convert);
        let draws_only_the_best = |change: fn(&mut Sampling)| {
            let mut sampling = Sampling::default();
            change(&mut sampling);
            let draw = |seed| sample(&ops, &logits, 3, &sampling, seed).unwrap().to_vec().unwrap();
            (0..20).all(|seed| draw(seed) == [1, 0])
        };
        assert!(!draws_only_the_best(|_| ()));
        assert!(draws_only_the_best(|sampling| sampling.temperature = 0.01));
        assert!(draws_only_the_best(|sampling| sampling.top_k = Some(1)));
        assert!(draws_only_the_best(|sampling| sampling.top_p = 0.5));
    }
    check(f32::from);
    check(f16::from_f32);

    let Sampling { temperature, top_k, top_p, .. } = Sampling::default();
    let defaults: (f32, Option<usize>, f32) = (temperature, top_k, top_p);
    assert_eq!(defaults, (1.0, None, 1.0));
}
