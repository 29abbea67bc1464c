//! Top-k, beam steps and sampling.

use sayso::ops::{Beams, Sampling, f16};

use crate::*;

/// Log-probabilities and labels, best first.
fn sorted(logits: &[f32]) -> Vec<(f64, u32)> {
    let total: f64 = logits.iter().map(|&logit| f64::from(logit).exp()).sum();
    let mut all =
        Vec::from_iter(logits.iter().map(|&logit| f64::from(logit) - total.ln()).zip(0..));
    all.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap());
    all
}

#[test]
fn top_k_and_a_beam_step_are_those_of_pytorch() {
    let (classes, k) = (1025, 8);
    for ops in devices() {
        let upload = |seed, count| ops.upload(&logits_of(seed, count)).unwrap();
        let logits = upload(3, 12 * classes);
        let (scores, labels): (Vec<f64>, Vec<u32>) = reference("/selection/top_k");
        let best = ops.top_k(&logits, classes, k).unwrap();
        assert_eq!(best.labels.to_vec().unwrap(), labels);
        assert_close(&best.scores.to_vec().unwrap(), &scores, 1e-6);

        let (scores, places): (Vec<f64>, Vec<u32>) = reference("/selection/beam_step");
        let finished = ops.upload(&[0_u8, 1, 0].repeat(4)).unwrap();
        let (earned, bias) = (upload(5, 12), upload(4, classes));
        let mut beams = Beams::new(4, &earned);
        (beams.finished, beams.bias) = (Some((&finished, 7)), Some(&bias));
        let step = ops.beam_step(&logits, classes, k, &beams).unwrap();
        let found = step.parents.to_vec().unwrap().into_iter().zip(step.labels.to_vec().unwrap());
        assert!(found.map(|(parent, label)| parent * classes as u32 + label).eq(places));
        assert_close(&step.scores.to_vec().unwrap(), &scores, 1e-5);
    }
}

#[test]
fn ties_go_to_the_lower_label_in_any_row() {
    let mut random = fastrand::Rng::with_seed(0);
    for (classes, k) in [(1, 1), (5, 5), (64, 64), (100, 33), (1025, 16), (9000, 64), (70_000, 7)] {
        let patterns: [&mut dyn FnMut(usize) -> f32; 5] = [
            &mut |_| random.i8(..) as f32 / 16.0,
            &mut |at| if at % 2 == 0 { -0.0 } else { 0.0 },
            &mut |at| (at * 256 / classes) as f32 / 8.0,
            &mut |at| if at % 64 == 0 { (at / 64 % 200) as f32 / 8.0 } else { -1.0 },
            &mut |at| if at == classes / 2 { -3.0 } else { f32::NEG_INFINITY },
        ];
        let logits =
            Vec::from_iter(patterns.into_iter().flat_map(|pattern| (0..classes).map(pattern)));
        let narrow = Vec::from_iter(logits.iter().copied().map(f16::from_f32));
        let (scores, labels): (Vec<_>, Vec<_>) =
            logits.chunks(classes).flat_map(|row| sorted(row).into_iter().take(k)).unzip();
        for ops in devices() {
            let wide = ops.top_k(&ops.upload(&logits).unwrap(), classes, k);
            for best in
                [wide, ops.top_k(&ops.upload(&narrow).unwrap(), classes, k)].map(Result::unwrap)
            {
                assert_eq!(best.labels.to_vec().unwrap(), labels, "{classes} classes");
                assert_close(&best.scores.to_vec().unwrap(), &scores, 1e-5);
            }
        }
    }
}

#[test]
fn equal_beams_go_by_the_lower_parent_and_finished_ones_offer_one_label() {
    for ops in devices() {
        let (logits, scores) =
            (ops.upload(&[0.0_f32; 40 * 64]).unwrap(), ops.upload(&[0.0; 40]).unwrap());
        let finished = ops.upload(&Vec::from_iter((0..40).map(|row| u8::from(row == 9)))).unwrap();
        let mut beams = Beams::new(40, &scores);
        beams.finished = Some((&finished, 5));
        let step = ops.beam_step(&logits, 64, 64, &beams).unwrap();
        assert_eq!(step.parents.to_vec().unwrap(), [&[9][..], &[0; 63]].concat());
        assert!(step.labels.to_vec().unwrap().into_iter().eq([5].into_iter().chain(0..63)));
    }
}

#[test]
fn a_nan_spoils_only_its_row() {
    for ops in devices() {
        let logits = ops.upload(&[1.0, f32::NAN, 2.0, 0.0, 60.0, 0.0]).unwrap();
        let scores = ops.top_k(&logits, 3, 2).unwrap().scores.to_vec().unwrap();
        assert!(scores[..2].iter().all(|score| score.is_nan()) && scores[2..] == [0.0, -60.0]);
        let drawn = ops.sample(&logits, 3, &Sampling::default(), 0).unwrap().to_vec().unwrap();
        assert!(drawn[0] != 1 && drawn[1] == 1);
    }
}

#[test]
fn draws_follow_their_distribution_and_their_seed() {
    const ROWS: usize = 4000;
    let row = [0.5_f32, 2.0, -1.0, 0.5, f32::NEG_INFINITY, 1.0, 0.5, -0.5];
    for (temperature, top_k, top_p, kept) in [
        (1.0, None, 1.0, 7),
        (2.0, Some(4), 1.0, 4),
        (1.0, None, 0.7, 3),
        (0.5, Some(2), 0.85, 1),
        (4.0, Some(5), 0.8, 4),
    ] {
        let mut sampling = Sampling::default();
        (sampling.temperature, sampling.top_k, sampling.top_p) = (temperature, top_k, top_p);
        let kept = &sorted(&row.map(|logit| logit / temperature))[..kept];
        let mass: f64 = kept.iter().map(|label| label.0.exp()).sum();
        let mut on_cpu = None;
        for ops in devices() {
            let logits = ops.upload(&row.map(f16::from_f32).repeat(ROWS)).unwrap();
            let draw =
                |seed| ops.sample(&logits, row.len(), &sampling, seed).unwrap().to_vec().unwrap();
            let drawn = draw(1);
            assert!(
                drawn.iter().all(|label| kept.iter().any(|own| own.1 == *label)),
                "{sampling:?}"
            );
            for &(score, label) in kept {
                let (chance, count) =
                    (score.exp() / mass, drawn.iter().filter(|&&own| own == label).count());
                let deviation = (ROWS as f64 * chance * (1.0 - chance)).sqrt();
                assert!(
                    (count as f64 - ROWS as f64 * chance).abs() <= 4.0 * deviation,
                    "{sampling:?}"
                );
            }
            assert!(draw(1) == drawn && (kept.len() == 1 || draw(2) != drawn));
            assert_eq!(on_cpu.get_or_insert(drawn.clone()), &drawn);
        }
    }
}

#[test]
fn a_gpu_draws_as_the_cpu_does_from_long_rows() {
    let [cpu, gpu] = &devices()[..] else { return };
    let mut sampling = Sampling::default();
    (sampling.top_k, sampling.top_p) = (Some(300), 0.9);
    let [expected, found] = [cpu, gpu].map(|ops| {
        let logits = ops.upload(&logits_of(6, 50 * 4096)).unwrap();
        ops.sample(&logits, 4096, &sampling, 7).unwrap().to_vec().unwrap()
    });
    assert_eq!(found, expected);
}

#[test]
fn a_wrong_request_names_its_requirement() {
    for ops in devices() {
        let (logits, scores) = (ops.upload(&[0.0_f32; 200]).unwrap(), ops.upload(&[0.0]).unwrap());
        assert_refused(ops.top_k(&logits, 100, 65), "from 1 to 64");
        assert_refused(ops.top_k(&logits, 0, 1), "width");
        let beams = Beams::new(2, &scores);
        assert_refused(ops.beam_step(&logits, 100, 2, &beams), "one value for each row");
        let mut sampling = Sampling::default();
        sampling.top_p = 0.0;
        assert_refused(ops.sample(&logits, 100, &sampling, 0), "top_p");
    }
}
