//! Compares the features and the encoder with Hugging Face transformers, and checks that batching
//! does not change them. The GPU's tests share these cases.

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs};

use serde::Deserialize;

use super::Positions;
use super::cpu::{CpuEncoder, HostRows, Isa};
use crate::WindowConfig;
use crate::batch::{Batch, Lane};
use crate::features::{FeatureExtractor, Statistics};
use crate::features::{Window, ungated_windows};
use crate::model::{ModelFile, Precision, VOICE_WIDTH, VoiceProjection};
use crate::support::units::ChannelId;
use crate::testing::seeded::{Shape, TINY};
use crate::testing::{clip, real_model, seeded_model, seeded_voice_table};

const SHORT: WindowConfig =
    WindowConfig { left_frames: 11, chunk_frames: 3, right_frames: 5, commit_frames: None };
const LONG: WindowConfig =
    WindowConfig { left_frames: 40, chunk_frames: 45, right_frames: 25, commit_frames: None };
/// Takes a clip of up to 38 s at once.
const WHOLE: WindowConfig =
    WindowConfig { left_frames: 1, chunk_frames: 450, right_frames: 25, commit_frames: None };

/// Its feed-forward modules are so wide that their activations are quantised in blocks.
const WIDE: Shape = Shape { width: 640, heads: 10, layers: 1, ..TINY };

pub(crate) fn positions() -> Positions {
    Positions::covering(&[WHOLE])
}

/// Returns a function that computes a batch's logits on the CPU.
pub(crate) fn cpu_scorer(
    model: &ModelFile,
    isa: Isa,
    threads: usize,
) -> impl FnMut(&Batch) -> Vec<f32> + use<> {
    let mut encode = cpu_encoder(model, None, isa, threads);
    move |batch| encode(batch).values
}

/// The same for the voice vectors of a `table`.
pub(crate) fn cpu_voices(
    model: &ModelFile,
    table: &VoiceProjection,
    isa: Isa,
) -> impl FnMut(&Batch) -> Vec<f32> + use<> {
    let mut encode = cpu_encoder(model, Some(table), isa, 0);
    move |batch| encode(batch).voices.into_iter().map(f32::from).collect()
}

pub(crate) fn seeded_projection(model: &ModelFile) -> VoiceProjection {
    let file = seeded_voice_table(model.dimensions().width);
    VoiceProjection::find(model, Some(file.path())).unwrap().unwrap()
}

fn cpu_encoder(
    model: &ModelFile,
    table: Option<&VoiceProjection>,
    isa: Isa,
    threads: usize,
) -> impl FnMut(&Batch) -> HostRows + use<> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    let mut encoder = CpuEncoder::new(model, table, positions(), isa, pool.into()).unwrap();
    let extractor = FeatureExtractor::new(model.dimensions().mel_bins);
    let mut pasts = HashMap::<_, Statistics>::new();
    move |batch| {
        let mut features = Vec::new();
        for lane in &batch.lanes {
            let past = pasts.entry(lane.channel).or_default();
            features
                .extend(lane.windows.iter().map(|window| extractor.extract(&window.signal, past)));
        }
        let logits = encoder.encode(batch, &features);
        batch.lanes.iter().filter(|lane| lane.closes).for_each(|lane| encoder.close(lane.channel));
        logits
    }
}

/// Scores channels of several lengths and window sizes, in batches that `seed` puts together.
/// Returns each channel's logits.
pub(crate) fn score_mixed_batches(
    seed: u64,
    mut score: impl FnMut(&Batch) -> Vec<f32>,
) -> Vec<Vec<f32>> {
    let speech = clip("samples/harbour.flac");
    let channel = |samples: &[f32], config: WindowConfig, live| {
        (
            config.left_frames,
            ungated_windows(
                &samples.chunks(if live { 15_000 } else { usize::MAX }).collect::<Vec<_>>(),
                config,
                live,
            ),
        )
    };
    let mut channels = [
        channel(&speech[..70_000], SHORT, true),
        channel(&speech[5000..5400], SHORT, false),
        channel(&speech[20_000..41_277], SHORT, false),
        channel(&speech.repeat(3), LONG, false),
    ];
    let rng = &mut fastrand::Rng::with_seed(seed);
    let mut logits = vec![Vec::new(); channels.len()];
    while channels.iter().any(|(_, windows)| !windows.is_empty()) {
        let mut batch = Batch::default();
        for (index, (left_frames, windows)) in channels.iter_mut().enumerate() {
            let taken: Vec<Window> = windows.drain(..rng.usize(..5).min(windows.len())).collect();
            let (channel, closes) = (ChannelId(seed * 10 + index as u64), windows.is_empty());
            batch.lanes.push(Lane {
                channel,
                left_frames: *left_frames,
                windows: taken,
                closes,
                wants_voices: true,
            });
        }
        rng.shuffle(&mut batch.lanes);
        let frames =
            |lane: &Lane| lane.windows.iter().map(|window| window.signal.frames()).sum::<usize>();
        let (rows, mut values) =
            (batch.lanes.iter().map(frames).sum::<usize>(), score(&batch).into_iter());
        let width = values.len().checked_div(rows).unwrap_or(0);
        for lane in &batch.lanes {
            logits[lane.channel.0 as usize % 10].extend(values.by_ref().take(frames(lane) * width));
        }
    }
    logits
}

pub(crate) fn whole_clip(channel: usize, samples: &[f32]) -> Batch {
    let windows = ungated_windows(&[samples], WHOLE, false);
    let (channel, left_frames) = (ChannelId(channel as u64), WHOLE.left_frames);
    Batch { lanes: vec![Lane { channel, left_frames, windows, closes: true, wants_voices: true }] }
}

/// Returns the share of frames that differ from `tests/oracle/best_labels.py`'s output: a fixture, or the file that
/// `SAYSO_TEST_LABELS` names.
pub(crate) fn share_of_other_best_labels(
    model: &ModelFile,
    mut score: impl FnMut(&Batch) -> Vec<f32>,
) -> f64 {
    #[derive(Deserialize)]
    struct Reference {
        audio_filepath: String,
        labels: Vec<usize>,
    }
    let path = PathBuf::from(
        env::var("SAYSO_TEST_LABELS").unwrap_or("tests/fixtures/best_labels.jsonl".into()),
    );
    let (size, mut same, mut frames) = (model.dimensions(), 0, 0);
    for (index, line) in fs::read_to_string(&path).unwrap().lines().enumerate() {
        let Reference { audio_filepath, labels } = serde_json::from_str(line).unwrap();
        let logits =
            score(&whole_clip(index, &clip(path.with_file_name(audio_filepath).to_str().unwrap())));
        assert_eq!(logits.len(), labels.len() * size.output_width());
        for (row, label) in logits.chunks_exact(size.output_width()).zip(labels) {
            same += usize::from(row[..size.labels].iter().all(|&logit| logit <= row[label]));
            frames += 1;
        }
    }
    println!("the best label is the same in {same} of {frames} frames");
    assert!(frames >= 1200, "{frames} frames are too few to measure 99%");
    (frames - same) as f64 / frames as f64
}

/// Returns the norm of the difference, divided by the norm of `expected`.
pub(crate) fn relative_error(found: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(found.len(), expected.len());
    let difference: f32 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (difference / expected.iter().map(|value| value * value).sum::<f32>()).sqrt()
}

#[test]
fn the_tiny_model_agrees_with_transformers() {
    /// The output of `tests/oracle/tiny_reference.py`.
    #[derive(Deserialize)]
    struct Reference {
        samples: usize,
        features: Vec<f32>,
        log_probabilities: Vec<f32>,
    }
    let assert_close = |found: &[f32], expected: &[f32]| {
        assert_eq!(found.len(), expected.len());
        found
            .iter()
            .zip(expected)
            .for_each(|(a, b)| assert!((a - b).abs() < 1e-3, "{a} is not {b}"));
    };
    let model = seeded_model(TINY, Precision::F32);
    let reference: Reference =
        serde_json::from_slice(&fs::read("tests/fixtures/tiny_reference.json").unwrap()).unwrap();
    let (size, batch) = (
        model.dimensions(),
        whole_clip(0, &clip("tests/fixtures/kettle.flac")[..reference.samples]),
    );

    let signal = &batch.lanes[0].windows[0].signal;
    assert_close(
        &FeatureExtractor::new(size.mel_bins).extract(signal, &mut Statistics::default()),
        &reference.features,
    );

    let logits = cpu_scorer(&model, Isa::available()[0], 1)(&batch);
    let log_softmax = |row: &[f32]| {
        let log_total = row[..size.labels].iter().map(|logit| logit.exp()).sum::<f32>().ln();
        row[..size.labels].iter().map(|logit| logit - log_total).collect::<Vec<_>>()
    };
    let found: Vec<f32> = logits.chunks_exact(size.output_width()).flat_map(log_softmax).collect();
    assert_close(&found, &reference.log_probabilities);
}

#[test]
fn logits_are_the_same_bits_in_any_batch_on_any_threads_and_instructions() {
    for model in [TINY, WIDE].map(|shape| seeded_model(shape, Precision::Int8)) {
        let expected = score_mixed_batches(0, cpu_scorer(&model, Isa::available()[0], 1));
        for (isa, seed) in Isa::available().into_iter().zip(1..) {
            let found = score_mixed_batches(seed, cpu_scorer(&model, isa, 1 + seed as usize));
            assert!(found == expected, "{} differs", isa.name());
        }
    }
}

#[test]
fn int8_stays_close_to_f32() {
    for shape in [TINY, WIDE] {
        let [int8, f32] = [Precision::Int8, Precision::F32].map(|precision| {
            let model = seeded_model(shape, precision);
            score_mixed_batches(0, cpu_scorer(&model, Isa::available()[0], 1))
        });
        let error = relative_error(&int8.concat(), &f32.concat());
        assert!(error < 0.02, "{error} at a width of {}", shape.width);
    }
}

#[test]
fn the_real_model_has_the_best_labels_of_transformers() {
    let Some(model) = real_model(Precision::Int8) else { return };
    let share = share_of_other_best_labels(&model, cpu_scorer(&model, Isa::available()[0], 0));
    assert!(share <= 0.01, "{share}");
}

#[test]
fn voice_vectors_are_the_same_bits_in_any_batch_and_change_no_logit() {
    let (model, first) = (seeded_model(TINY, Precision::Int8), Isa::available()[0]);
    let table = seeded_projection(&model);
    let expected = score_mixed_batches(0, cpu_voices(&model, &table, first));
    for (isa, seed) in Isa::available().into_iter().zip(1..) {
        assert!(
            score_mixed_batches(seed, cpu_voices(&model, &table, isa)) == expected,
            "{}",
            isa.name()
        );
    }
    let mut batch = whole_clip(0, &clip("tests/fixtures/kettle.flac"));
    let with = cpu_encoder(&model, Some(&table), first, 1)(&batch);
    batch.lanes[0].wants_voices = false;
    let without = cpu_encoder(&model, Some(&table), first, 1)(&batch);
    assert!(with.values == without.values && without.voices.is_empty() && !with.voices.is_empty());
}

/// Returns the relative error of the real model's voice vectors, against `tests/oracle/voice_vectors.py`.
pub(crate) fn error_of_real_voices(mut voices: impl FnMut(&Batch) -> Vec<f32>) -> f32 {
    let expected: Vec<f32> =
        serde_json::from_slice(&fs::read("tests/fixtures/voice_vectors.json").unwrap()).unwrap();
    let found = voices(&whole_clip(0, &clip("tests/fixtures/kettle.flac")));
    let found = Vec::from_iter(found.chunks(VOICE_WIDTH).step_by(4).flatten().copied());
    relative_error(&found[..expected.len()], &expected)
}

/// Two frames of one speaker differ by more than their own length, so a fifth of it is little.
pub(crate) const MAX_VOICE_ERROR: f32 = 0.2;

#[test]
fn the_real_model_has_the_voice_vectors_of_transformers() {
    let Some(model) = real_model(Precision::Int8) else { return };
    let table = VoiceProjection::find(&model, None).unwrap().unwrap();
    let error = error_of_real_voices(cpu_voices(&model, &table, Isa::available()[0]));
    println!("relative error {error}");
    assert!(error < MAX_VOICE_ERROR);
}
