use super::*;
use crate::support::units::{SAMPLES_PER_FRAME, SAMPLES_PER_HOP};
use crate::testing::clip;
use crate::{Config, Mode, WindowConfig};

const SECOND: usize = 16_000;

fn windows(samples: &[f32], mode: Mode) -> Vec<Window> {
    let mut front_end =
        FrontEnd::new(16_000, 500, Config::default().window(mode), mode == Mode::Live).unwrap();
    front_end.push(samples);
    front_end.flush();
    assert_eq!(front_end.position(), samples.len() as u64);
    std::iter::from_fn(|| front_end.next_window()).collect()
}

fn white_noise(len: usize, level: f32) -> impl Iterator<Item = f32> {
    let mut rng = fastrand::Rng::with_seed(0);
    (0..len).map(move |_| level * (rng.f32() - 0.5))
}

#[test]
fn each_frame_is_committed_once_and_never_near_the_right_edge() {
    let speech = clip("samples/harbour.flac").repeat(6);
    for (mode, len) in [(Mode::Live, 3 * SECOND), (Mode::Live, 50_001), (Mode::File, speech.len())]
    {
        let windows =
            ungated_windows(&[&speech[..len]], Config::default().window(mode), mode == Mode::Live);
        let mut committed = 0;
        for window in &windows {
            assert_eq!(window.span.start, (committed * SAMPLES_PER_FRAME) as u64);
            committed += window.signal.committed_frames;
            let provisional = window.signal.frames() - window.signal.committed_frames;
            assert!(if window.is_last {
                provisional == 0
            } else {
                provisional == 25 || committed == 0
            });
        }
        assert_eq!(committed, (len / SAMPLES_PER_HOP).div_ceil(8));
    }
}

#[test]
fn windows_that_are_joined_are_those_of_a_longer_chunk() {
    let (speech, short) = (clip("samples/harbour.flac"), Config::default().live_window);
    let long = WindowConfig { chunk_frames: 3 * short.chunk_frames, ..short };
    let join = |windows: &[Window]| {
        let mut first = windows[0].clone();
        windows[1..].iter().for_each(|next| first.absorb(next.clone()));
        first
    };
    let joined: Vec<_> = ungated_windows(&[&speech], short, false).chunks(3).map(join).collect();
    assert_eq!(joined, ungated_windows(&[&speech], long, false));
}

#[test]
fn a_partial_only_window_comes_twice_between_two_windows_and_commits_nothing() {
    let mut front_end = FrontEnd::new(16_000, 500, Config::default().live_window, true).unwrap();
    let (mut seen_to, mut kinds) = (0, String::new());
    for hop in clip("samples/harbour.flac").chunks(SAMPLES_PER_HOP) {
        front_end.push(hop);
        if let Some(window) = front_end.next_window() {
            (seen_to, kinds) = (window.span.end, kinds + "w");
        } else if let Some(partial_only_window) = front_end.partial_only_window(seen_to, 3) {
            assert!(
                partial_only_window.signal.committed_frames == 0
                    && partial_only_window.span.end <= front_end.position()
            );
            (seen_to, kinds) = (partial_only_window.span.end, kinds + "p");
        }
    }
    assert!(kinds.contains(&"ppw".repeat(8)) && !kinds.contains("ppp"), "{kinds}");
}

#[test]
fn steady_noise_is_not_encoded() {
    for level in [1e-5, 1.0] {
        assert_eq!(windows(&white_noise(60 * SECOND, level).collect::<Vec<_>>(), Mode::File), []);
    }
}

#[test]
fn utterances_are_found_in_noise_at_any_level() {
    let (speech, pause) = (clip("tests/fixtures/kettle.flac"), vec![0.0; 5 * SECOND]);
    let clean = [&pause[..], &speech, &pause, &speech, &pause].concat();
    let spans = |gain: f32| -> Vec<_> {
        let noisy: Vec<f32> =
            clean.iter().zip(white_noise(clean.len(), 0.02)).map(|(a, b)| gain * (a + b)).collect();
        windows(&noisy, Mode::File).into_iter().map(|window| window.span).collect()
    };
    assert!(spans(1.0).len() == 2 && spans(1.0) == spans(1.0 / 1024.0));
    for (span, index) in spans(1.0).into_iter().zip(0..) {
        let start = pause.len() + index * (pause.len() + speech.len());
        assert!((start - SECOND / 2..start).contains(&(span.start as usize)));
        assert!((0..SECOND * 6 / 10).contains(&(span.end as usize - start - speech.len())));
    }
}

#[test]
fn context_is_kept_unless_the_level_is_quite_different() {
    let speech = clip("tests/fixtures/kettle.flac");
    let at = |gain: f32| speech.iter().map(move |sample| gain * sample).chain([0.0; SECOND]);
    let samples: Vec<f32> = [0.01, 1.0, 0.5, 0.02, 0.02].into_iter().flat_map(at).collect();
    let afresh: Vec<bool> =
        windows(&samples, Mode::File).iter().map(|window| window.signal.starts_afresh).collect();
    assert_eq!(afresh, [true, true, false, true, false]);
}
