use std::sync::{Barrier, mpsc};
use std::time::Duration;

use super::*;
use crate::support::units::{SAMPLES_PER_FRAME, SAMPLES_PER_HOP};
use crate::testing::{checked, clip};
use crate::{Config, Mode};

const SECOND: usize = 16_000;

fn windows(samples: &[f32], mode: Mode) -> Vec<Window> {
    let mut front_end =
        FrontEnd::new(16_000, 500, Config::default().window(mode), mode == Mode::Live).unwrap();
    front_end.push(checked(samples));
    front_end.flush();
    assert_eq!(front_end.position(), samples.len() as u64);
    std::iter::from_fn(|| front_end.windower.next_window()).collect()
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
fn a_long_packet_that_threads_share_gives_the_windows_of_short_ones() {
    let speech = clip("samples/harbour.flac");
    for (seed, rate) in [8_000, 11_025, 16_000, 16_000, 16_000, 44_100].into_iter().enumerate() {
        let rng = &mut fastrand::Rng::with_seed(seed as u64);
        // Digital silence moves the hops, and only after some pauses is it long enough to close the gate.
        let mut audio = Vec::new();
        for _ in 0..8 {
            audio.extend(speech.iter().copied().chain(white_noise(rng.usize(..SECOND), 1e-4)));
            audio.resize(audio.len() + rng.usize(..3) * SECOND / 2 + rng.usize(..2), 0.0);
        }
        let cut = |packet: usize| {
            let mut front_end =
                FrontEnd::new(rate, 500, Config::default().file_window, false).unwrap();
            audio.chunks(packet).for_each(|samples| front_end.push(checked(samples)));
            front_end.flush();
            Vec::from_iter(std::iter::from_fn(|| front_end.windower.next_window()))
        };
        let expected = cut(777);
        assert!(expected.len() > 1 && cut(audio.len()) == expected && cut(200_003) == expected);
    }
}

#[test]
fn a_long_packet_is_taken_while_a_program_keeps_all_of_rayons_threads_waiting() {
    let all_wait = Barrier::new(rayon::current_num_threads());
    let taken = rayon::broadcast(|_| {
        all_wait.wait();
        let (sender, position) = mpsc::channel();
        std::thread::spawn(move || {
            let mut front_end =
                FrontEnd::new(8_000, 500, Config::default().file_window, false).unwrap();
            front_end.push(checked(&Vec::from_iter(white_noise(10 * SECOND, 0.1))));
            front_end.flush();
            sender.send(front_end.position())
        });
        position.recv_timeout(Duration::from_secs(60))
    });
    assert!(taken.iter().all(|&position| position == Ok(20 * SECOND as u64)), "{taken:?}");
}

#[test]
fn steady_noise_is_not_encoded() {
    for level in [1e-5, 1.0] {
        assert_eq!(windows(&white_noise(60 * SECOND, level).collect::<Vec<_>>(), Mode::File), []);
    }
}

#[test]
fn an_extra_window_commits_nothing_and_changes_no_later_one() {
    let config = Config::default().live_window;
    let mut front_end = FrontEnd::new(16_000, 500, config, true).unwrap();
    let (speech, mut regular) = (clip("samples/harbour.flac"), Vec::new());
    for hop in speech.chunks(SAMPLES_PER_HOP) {
        front_end.push(checked(hop));
        regular.extend(front_end.windower.next_window());
        let Some(utterance) = front_end.windower.utterance() else { continue };
        let end = utterance.next_end() - 2 * SAMPLES_PER_FRAME as u64;
        if utterance.has_samples_for(end) {
            let extra = utterance.peek(end);
            assert!(extra.signal.committed_frames == 0 && extra.searched.is_empty());
            assert!(extra.span.end == end && end <= front_end.position());
        }
    }
    assert!(regular.len() >= 9 && windows(&speech, Mode::Live).starts_with(&regular));
}

#[test]
fn only_real_silence_ends_a_stretch_soon_at_any_level() {
    let (speech, pause) = (clip("tests/fixtures/kettle.flac"), vec![0.0; 2 * SECOND]);
    let clean = [&pause[..], &speech, &pause, &speech, &pause, &pause].concat();
    let spans = |noise: f32, gain: f32| -> Vec<_> {
        let noisy: Vec<f32> = clean
            .iter()
            .zip(white_noise(clean.len(), noise))
            .map(|(a, b)| gain * (a + b))
            .collect();
        let span = |window: Window| window.span.start as usize..window.span.end as usize;
        windows(&noisy, Mode::File).into_iter().map(span).collect()
    };
    let end_of = |index: usize| index * (pause.len() + speech.len());
    for noise in [0.002, 0.2] {
        assert_eq!(spans(noise, 1.0), spans(noise, 1.0 / 1024.0));
        let lead_in = pause.len() - spans(noise, 1.0)[0].start;
        assert!((SECOND / 2..=SECOND).contains(&lead_in), "{lead_in}");
    }
    let [first, second] = &spans(0.002, 1.0)[..] else { panic!("{:?}", spans(0.002, 1.0)) };
    assert!((0..SECOND * 6 / 10).contains(&(first.end - end_of(1))));
    assert!((0..SECOND * 6 / 10).contains(&(second.end - end_of(2))));
    assert!((1..=SECOND / 2).contains(&(end_of(1) + pause.len() - second.start)));
    let [whole] = &spans(0.2, 1.0)[..] else { panic!("{:?}", spans(0.2, 1.0)) };
    assert!((SECOND..3 * SECOND).contains(&(whole.end - end_of(2))));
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
