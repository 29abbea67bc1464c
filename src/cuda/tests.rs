//! Compares the kernels with their CPU twins.

use super::scores::DeviceScores;
use super::*;
use crate::acoustic::cpu::Isa;
use crate::acoustic::tests::*;
use crate::acoustic::{Context, Fill, Values};
use crate::batch::Batch;
use crate::features::Statistics;
use crate::model::{ModelFile, Precision, VoiceProjection};
use crate::search::cases::{Case, UNPRUNED, fingerprint, space_of};
use crate::search::{Graph, Outcome, Score, SearchLane, Shortlist, select};
use crate::support::ragged::Ragged;
use crate::support::units::ChannelId;
use crate::testing::seeded::{Shape, TINY};
use crate::testing::{clip, real_model, seeded_model, skip};

fn gpu() -> Option<Gpu> {
    Gpu::open(0).inspect_err(|why| skip("GPU", why)).ok()
}

fn gpu_scorer(gpu: &Gpu, model: &ModelFile, fp8: bool) -> impl FnMut(&Batch) -> Vec<f32> + use<> {
    let (weights, queue) = (CudaWeights::load(gpu, model, fp8).unwrap(), Queue::new(gpu).unwrap());
    let mut encoder = CudaEncoder::new(gpu, weights.into(), None, positions()).unwrap();
    move |batch| {
        let logits = encoder.encode(batch).unwrap();
        queue.wait_for(&logits.ready).unwrap();
        queue.download(&logits.buffer, logits.rows * logits.row_stride).unwrap()
    }
}

fn gpu_voices(
    gpu: &Gpu,
    model: &ModelFile,
    table: &VoiceProjection,
    fp8: bool,
) -> impl FnMut(&Batch) -> Vec<f32> + use<> {
    let weights = CudaWeights::load(gpu, model, fp8).unwrap();
    let mut encoder = CudaEncoder::new(gpu, weights.into(), Some(table), positions()).unwrap();
    let other = whole_clip(99, &clip("tests/fixtures/seven.flac"));
    move |batch| {
        let (logits, mut voices) = (encoder.encode(batch).unwrap(), Vec::new());
        // The next batch is queued before this one is read, as in the pipeline.
        encoder.encode(&other).unwrap();
        logits
            .download_voices(|values| voices.extend(values.iter().map(|value| value.to_f32())))
            .unwrap();
        voices
    }
}

/// The most that the logits may differ from the CPU's, as a share of their norm.
///
/// FP8 has four significant bits, so rounding to it leaves an error that is spread evenly over
/// ±2^-4 of a value just above a power of two, and over less of any other. Its root mean square is
/// at most 2^-4 / √3 of the value. The longest chain of such roundings is a feed-forward module,
/// whose two products each round their weights and their input. Independent errors add as their
/// squares, which makes 7.2% for those four. The modules add their results to the residual stream
/// side by side, so the stream's share of error is no larger than one module's. The error of bf16
/// adds to that.
fn max_relative_error(fp8: bool) -> f32 {
    const BF16_ERROR: f32 = 0.02;
    const FP8_ROUNDINGS: f32 = 4.0;
    let rounding_error = 2_f32.powi(-4) / 3_f32.sqrt();
    BF16_ERROR.hypot(if fp8 { FP8_ROUNDINGS.sqrt() * rounding_error } else { 0.0 })
}

#[test]
fn the_encoder_agrees_with_the_cpu_in_any_batch() {
    let Some(gpu) = gpu() else { return };
    let full_width = Shape { width: 1024, heads: 8, channels: 256, ..TINY };
    for (shape, precision) in
        [(TINY, Precision::F32), (TINY, Precision::Int8), (full_width, Precision::Bf16)]
    {
        let model = seeded_model(shape, precision);
        let expected = score_mixed_batches(0, cpu_scorer(&model, Isa::available()[0], 0));
        for (seed, fp8) in [(1, false), (2, false), (3, gpu.has_fp8())] {
            let mut score = gpu_scorer(&gpu, &model, fp8);
            for (found, expected) in score_mixed_batches(seed, &mut score).iter().zip(&expected) {
                let error = relative_error(found, expected);
                println!("width {}, {precision}, FP8 {fp8}: relative error {error}", shape.width);
                assert!(error < max_relative_error(fp8));
            }
        }
    }
}

#[test]
fn a_batch_that_is_too_large_to_replay_agrees_with_the_cpu() {
    let Some(gpu) = gpu() else { return };
    let shape = Shape { width: 1024, heads: 8, channels: 256, ..TINY };
    let (model, speech) =
        (seeded_model(shape, Precision::Bf16), clip("samples/harbour.flac").repeat(5));
    let lanes = (0..7).flat_map(|channel| whole_clip(channel, &speech[1000 * channel..]).lanes);
    let batch = Batch { lanes: lanes.collect() };
    let expected = cpu_scorer(&model, Isa::available()[0], 0)(&batch);
    for fp8 in [false, gpu.has_fp8()] {
        let error = relative_error(&gpu_scorer(&gpu, &model, fp8)(&batch), &expected);
        println!("a large batch, FP8 {fp8}: relative error {error}");
        assert!(error < max_relative_error(fp8));
    }
}

#[test]
fn saved_keys_lose_under_a_64th_of_their_block_once_and_then_nothing() {
    let Some(gpu) = gpu() else { return };
    let (model, rng) = (seeded_model(TINY, Precision::F32), &mut fastrand::Rng::with_seed(0));
    let (weights, size) = (CudaWeights::load(&gpu, &model, false).unwrap(), model.dimensions());
    let mut encoder = CudaEncoder::new(&gpu, weights.into(), None, positions()).unwrap();
    let fill = Fill { left_frames: 11, committed_frames: 9 };
    let [keys, taps] = fill.ring_lengths(&size).map(|len| {
        let scale = |at: usize| [1.0, 0.0, 1e-6, 3e4][at / 16 % 4];
        let values = (0..len).map(|at| half::bf16::from_f32(scale(at) * (rng.f32() - 0.5)));
        Vec::from_iter(values.map(f32::from))
    });
    let mut there_and_back = |keys: &[f32]| {
        let context = Context { keys: Values::F32(keys.into()), taps: Values::F32(taps.clone()) };
        let statistics = Statistics { hops: 1.0, sums: vec![[0.0; 2]; size.mel_bins] };
        encoder.upload(ChannelId(0), fill, &statistics, &context).unwrap();
        let (_, context) = encoder.download(ChannelId(0), fill).unwrap();
        assert!(*context.taps.to_f32() == taps);
        context.keys.to_f32().into_owned()
    };
    let rounded = there_and_back(&keys);
    for (found, expected) in rounded.chunks(16).zip(keys.chunks(16)) {
        let largest = expected.iter().fold(0.0, |most, value| value.abs().max(most));
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= largest / 64.0));
    }
    assert!(rounded.len() == keys.len() && there_and_back(&rounded) == rounded);
}

#[test]
fn voice_vectors_agree_with_the_cpu_in_small_batches_and_in_a_large_one() {
    let Some(gpu) = gpu() else { return };
    let model =
        seeded_model(Shape { width: 1024, heads: 8, channels: 256, ..TINY }, Precision::Bf16);
    let (table, speech) = (seeded_projection(&model), clip("samples/harbour.flac").repeat(5));
    let large =
        Batch { lanes: (50..54).flat_map(|channel| whole_clip(channel, &speech).lanes).collect() };
    let all = |voices: &mut dyn FnMut(&Batch) -> Vec<f32>| {
        [vec![voices(&large)], score_mixed_batches(1, voices)].concat()
    };
    let expected = all(&mut cpu_voices(&model, &table, Isa::available()[0]));
    for fp8 in [false, gpu.has_fp8()] {
        for (found, expected) in
            all(&mut gpu_voices(&gpu, &model, &table, fp8)).iter().zip(&expected)
        {
            assert!(relative_error(found, expected) < max_relative_error(fp8), "FP8 {fp8}");
        }
    }
}

#[test]
fn the_real_model_has_the_voice_vectors_of_transformers() {
    let Some(gpu) = gpu() else { return };
    let Some(model) = real_model(Precision::Bf16) else { return };
    let table = VoiceProjection::find(&model, None).unwrap().unwrap();
    for fp8 in [false, gpu.has_fp8()] {
        let error = error_of_real_voices(gpu_voices(&gpu, &model, &table, fp8));
        println!("voice vectors, FP8 {fp8}: relative error {error}");
        assert!(error < MAX_VOICE_ERROR);
    }
}

#[test]
fn the_real_model_has_the_best_labels_of_transformers() {
    let Some(gpu) = gpu() else { return };
    let Some(model) = real_model(Precision::Bf16) else { return };
    for fp8 in [false, gpu.has_fp8()] {
        let share = share_of_other_best_labels(&model, gpu_scorer(&gpu, &model, fp8));
        assert!(share <= 0.01, "FP8 {fp8}: {share}");
    }
}

#[test]
fn the_shortlist_agrees_with_the_cpu() {
    let Some(gpu) = gpu() else { return };
    let (shortlister, rng) = (Shortlister::new(&gpu).unwrap(), &mut fastrand::Rng::with_seed(0));
    let queue = Queue::new(&gpu).unwrap();
    for (labels, len, beam) in [(5, 8, 100.0), (33, 4, 3.0), (1025, 16, 0.6), (8193, 64, 12.0)] {
        let lane = |(rows, len)| {
            let mut space = space_of(Graph::open_loop(1), labels - 1, UNPRUNED);
            space.shortlist = Shortlist {
                len,
                beam,
                usable: (0..labels).map(|_| rng.u8(..4) > 0).collect(),
                ..space.shortlist
            };
            SearchLane {
                wants_shortlists: false,
                channel: ChannelId(0),
                space: space.into(),
                rows,
                chunks: Vec::new(),
            }
        };
        let (lanes, row_stride) =
            ([(0..21, len), (21..50, len / 2)].map(lane), labels as usize + 3);
        // The values are multiples of a quarter, so that ties are common.
        let values: Vec<f32> =
            (0..50 * row_stride).map(|_| rng.i32(-200..200) as f32 / 4.0).collect();
        let logits = Logits::upload(&queue, &values, row_stride).unwrap();
        let (found, expected) = (
            shortlister.select(&queue, &lanes, &logits).unwrap(),
            select(&lanes, &values, row_stride),
        );
        let scores: Vec<Score> =
            queue.download(&found.scores, 21 * (len + 1) + 29 * (len / 2 + 1)).unwrap();
        let relative = |scores: &[Score]| -> Vec<_> {
            scores.iter().map(|score| (score.label, score.cost - scores[0].cost)).collect()
        };
        for (row, [start, len]) in queue.download(&found.rows, 50).unwrap().into_iter().enumerate()
        {
            let found = &scores[start as usize..][..len as usize];
            assert_eq!(relative(found), relative(&expected[row]));
            assert!(found[0].cost.abs_diff(expected[row][0].cost) <= 1);
        }
    }
}

fn run_on_gpu(gpu: &Gpu, case: &Case, seed: u64) -> Vec<Vec<Outcome>> {
    let mut search = CudaSearch::new(gpu).unwrap();
    let scores = upload(search.queue(), &case.scores);
    case.run(seed, |lanes| search.advance(lanes, &scores).unwrap())
}

fn upload(queue: &Queue, scores: &Ragged<Score>) -> DeviceScores {
    let rows: Vec<_> =
        scores.offsets().windows(2).map(|pair| [pair[0], pair[1] - pair[0]]).collect();
    DeviceScores {
        scores: queue.upload(scores.values()).unwrap(),
        rows: queue.upload(&rows).unwrap(),
    }
}

fn assert_identical(found: &[Vec<Outcome>], expected: &[Vec<Outcome>], seed: u64) {
    let summary = |outcomes: &[Vec<Outcome>]| -> Vec<_> {
        let of = |outcome: &Outcome| {
            (fingerprint(&outcome.settled), fingerprint(&outcome.tentative), outcome.counts)
        };
        outcomes.iter().flatten().map(of).collect()
    };
    assert_eq!(summary(found), summary(expected), "seed {seed}");
}

#[test]
fn the_search_equals_the_reference_and_the_cpu() {
    let Some(gpu) = gpu() else { return };
    for seed in 0..200 {
        let case = Case::pruned(seed);
        let outcomes = run_on_gpu(&gpu, &case, seed);
        case.assert_matches_reference(&outcomes, seed);
        assert_identical(&outcomes, &case.run_on_cpu(seed), seed);
    }
}

#[test]
fn a_search_moves_between_the_gpu_and_the_cpu_at_any_step() {
    let Some(gpu) = gpu() else { return };
    for seed in 0..40 {
        let (case, mut steps) = (Case::cramped(seed), 0);
        let (mut on_gpu, mut on_cpu) =
            (CudaSearch::new(&gpu).unwrap(), crate::search::CpuSearch::default());
        let scores = upload(on_gpu.queue(), &case.scores);
        let outcomes = case.run(seed, |lanes| {
            steps += 1;
            for &SearchLane { channel, ref space, .. } in lanes {
                if steps % 2 == 0 {
                    on_gpu.load(channel, space, on_cpu.save(channel)).unwrap();
                    on_cpu.close(channel);
                } else {
                    let frontier = on_gpu.save(channel).unwrap();
                    assert!(frontier.fits(space) && frontier.is_valid(space), "seed {seed}");
                    on_cpu.load(channel, frontier);
                    on_gpu.close(channel);
                }
            }
            match steps % 2 {
                0 => on_gpu.advance(lanes, &scores).unwrap(),
                _ => on_cpu.advance(lanes, &case.scores),
            }
        });
        assert_identical(&outcomes, &case.run_on_cpu(seed), seed);
    }
}

#[test]
fn the_search_equals_the_cpu_when_history_fills_and_phrases_change() {
    let Some(gpu) = gpu() else { return };
    for seed in 0..100 {
        let case = Case::cramped(seed);
        assert_identical(&run_on_gpu(&gpu, &case, seed), &case.run_on_cpu(seed), seed);
    }
}
