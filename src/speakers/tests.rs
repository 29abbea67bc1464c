//! Speakers are found among seeded words, whose vectors are a person's direction with noise.

use half::bf16;

use super::assignment::best_path;
use super::*;
use crate::model::VOICE_WIDTH;

/// Returns a word of 4 frames.
fn word(person: usize, start: f64, level_db: f32, rng: &mut fastrand::Rng) -> WordVoice {
    let mut own = fastrand::Rng::with_seed(1000 + person as u64);
    let values = std::array::from_fn(|_| own.f32() - 0.5 + 1.2 * (rng.f32() - 0.5));
    WordVoice { start, sum: VoiceSum { values, frames: 4.0 }, level_db, ends_sentence: false }
}

/// Each turn is a person, their number of words and their level. Returns the words, and who says each.
fn conversation(turns: &[(usize, usize, f32)]) -> (Vec<WordVoice>, Vec<usize>) {
    let (rng, mut now) = (&mut fastrand::Rng::with_seed(0), 0.0);
    let (mut words, mut people) = (Vec::new(), Vec::new());
    for &(person, count, level_db) in turns {
        for _ in 0..count {
            words.push(word(person, now, level_db, rng));
            people.push(person);
            now += 0.32;
        }
        now += 0.5;
    }
    (words, people)
}

/// So many people speak in turn at first, and then in any order.
fn meeting(count: usize, turns: usize) -> (Vec<WordVoice>, Vec<usize>) {
    let rng = &mut fastrand::Rng::with_seed(count as u64);
    let turn =
        |at| if at < count { (at, 12, 0.0) } else { (rng.usize(..count), rng.usize(2..20), 0.0) };
    conversation(&Vec::from_iter((0..turns).map(turn)))
}

#[test]
fn the_best_path_is_that_of_brute_force() {
    let rng = &mut fastrand::Rng::with_seed(0);
    for _ in 0..100 {
        let words =
            Vec::from_iter((0..6).map(|at| word(0, f64::from(at) + 0.7 * rng.f64(), 0.0, rng)));
        let previous = rng.bool().then(|| (word(0, -0.4, 0.0, rng), rng.usize(..3)));
        let score = |word: &WordVoice, state: usize| 3.0 * word.sum.values[state];
        let total = |path: &[usize]| {
            let all = Vec::from_iter(
                previous.into_iter().chain(words.iter().copied().zip(path.iter().copied())),
            );
            let changes = all.windows(2).filter(|pair| pair[0].1 != pair[1].1);
            words.iter().zip(path).map(|(word, &state)| score(word, state)).sum::<f32>()
                - changes.map(|pair| pair[0].0.change_cost(&pair[1].0)).sum::<f32>()
        };
        let paths =
            (0..729).map(|code| Vec::from_iter((0..6).map(|at| code / 3_usize.pow(at) % 3)));
        let best = paths.map(|path| total(&path)).fold(f32::MIN, f32::max);
        let found = best_path(&words, 3, previous, |word, scores| {
            (0..3).for_each(|state| scores[state] += score(word, state));
        });
        assert!((total(&found) - best).abs() < 1e-4);
    }
}

#[test]
fn any_number_of_speakers_is_found_for_a_file_and_live() {
    for count in [1, 2, 5, 12, 20] {
        let (words, people) = meeting(count, 300);
        assert_eq!(find_speakers(&words, 1..=20).1, people, "{count}");
        let mut tracker = SpeakerTracker::default();
        let turns = words.chunk_by(|word, next| next.start - word.start < 0.5);
        assert_eq!(
            Vec::from_iter(turns.flat_map(|turn| tracker.take(turn, 20))),
            people,
            "{count}"
        );
    }
}

#[test]
fn bounds_on_the_number_of_speakers_hold() {
    let (words, _) = meeting(4, 60);
    for (bounds, expected) in [(1..=1, 1), (1..=3, 3), (2..=9, 4)] {
        let (speakers, path) = find_speakers(&words, bounds.clone());
        assert_eq!(
            (speakers.len(), path.iter().max()),
            (expected, Some(&(expected - 1))),
            "{bounds:?}"
        );
    }
    // Two people who sound much the same are told apart only if it is known that there are two.
    let (mut alike, people) = conversation(&[(0, 20, 0.0), (1, 20, 0.0), (0, 20, 0.0)]);
    alike.iter_mut().flat_map(|word| &mut word.sum.values).for_each(|value| *value += 0.65);
    assert_eq!(
        (find_speakers(&alike, 1..=20).0.len(), find_speakers(&alike, 2..=2).1),
        (1, people)
    );
    let mut tracker = SpeakerTracker::default();
    assert_eq!(words.chunks(9).flat_map(|words| tracker.take(words, 2)).max(), Some(1));
    assert_eq!(find_speakers(&[], 2..=2), (Vec::new(), Vec::new()));
    assert_eq!(find_speakers(&words[..1], 2..=2).1, [0]);
}

#[test]
fn known_voices_get_their_names_and_strangers_get_numbers() {
    let (words, _) = meeting(4, 4);
    let (speakers, path) = find_speakers(&words, 1..=20);
    let voice = |(name, person): (&str, usize)| {
        let (clip, _) = conversation(&[(9, 3, 0.0), (person, 30, 0.0)]);
        Voice { name: name.into(), sum: words::sum_of(&clip[3..]), checksum: 0 }
    };
    let known = [("Ben", 1), ("Absent", 7), ("Dana", 3), ("Ben", 1)].map(voice);
    let mut labels = SpeakerLabels::new(&known).of_path(&speakers, &path);
    labels.dedup();
    assert_eq!(labels, ["S1", "Ben", "S2", "Dana"]);
    assert_eq!(
        ["S12", "S0", "S01", "S+1", "Sam"].map(number_of),
        [Some(12), None, None, None, None]
    );
}

#[test]
fn the_main_speaker_is_kept_to_by_voice_and_by_level() {
    for (turns, expected) in [
        // A colleague is as loud, and a television is quieter.
        ([(0, 12, 0.0), (1, 9, 0.0), (0, 4, 0.0), (2, 9, -15.0)], [true, false, true, false]),
        // The television was on first.
        ([(2, 12, -15.0), (0, 6, 0.0), (2, 9, -15.0), (0, 2, 0.0)], [true, true, false, true]),
        // The speaker moves away, and then shouts.
        ([(0, 12, 0.0), (0, 9, -20.0), (0, 6, 15.0), (0, 6, 0.0)], [true; 4]),
    ] {
        let (words, mut main) = (conversation(&turns).0, MainSpeaker::default());
        for (turn, is_main) in
            words.chunk_by(|word, next| next.start - word.start < 0.5).zip(expected)
        {
            assert_eq!(main.judge(turn, turn.len()), vec![is_main; turn.len()], "{turns:?}");
        }
    }
}

#[test]
fn a_word_has_its_latest_frames_without_the_silent_ones() {
    let vectors = |values: &[f32]| {
        Vec::from_iter(values.iter().flat_map(|&it| [bf16::from_f32(it); VOICE_WIDTH]))
    };
    let mut frames = VoiceFrames::default();
    frames.add(16_000, &vectors(&[1.0, 2.0, 99.0, 99.0]), &[1.0; 4]);
    frames.add(18_560, &vectors(&[4.0, 8.0, 16.0, 32.0]), &[100.0, 0.1, 1.0, 1.0]);
    let words = frames
        .of_words([(1.0..1.24, "one."), (1.32..1.4, "two"), (9.0..9.1, "unheard")].into_iter());
    let found = Vec::from_iter(
        words.iter().map(|word| (word.sum.values[0], word.frames(), word.ends_sentence)),
    );
    assert_eq!(found, [(7.0, 3.0, true), (48.0, 2.0, false), (0.0, 0.0, false)]);
    assert_eq!(words[0].level_db, 20.0);
}
