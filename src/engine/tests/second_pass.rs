//! Speech that an encoder has ignored is encoded again, for a model that needs that.

use super::stand_in::{CLICK, listening_engine, with_words, words_of};
use crate::support::units::SAMPLE_RATE;
use crate::{Engine, Event, Mode, Segment};

const WORDS: [(char, f64); 6] =
    [('b', 1.0), ('c', 1.3), ('d', 2.6), ('e', 2.9), ('f', 4.2), ('g', 4.5)];

fn finals(engine: &Engine, mode: Mode, samples: &[f32]) -> Vec<Segment> {
    let mut stream = engine.stream(mode, SAMPLE_RATE).unwrap();
    stream.push(samples).unwrap();
    stream.finish().unwrap().segments
}

#[test]
fn what_follows_a_sentence_is_heard_again_in_order_and_at_its_own_times() {
    let engine = listening_engine("transducer", |_, words_before| words_before >= 2);
    for mode in [Mode::File, Mode::Live] {
        let segments = finals(&engine, mode, &with_words(6.0, &WORDS));
        assert_eq!(words_of(&segments), "bcdefg", "{mode:?}");
        for (word, (_, time)) in segments.iter().flat_map(|it| &it.words).zip(WORDS) {
            assert!((word.start - time).abs() < 0.1, "{mode:?}: {word:?}");
        }
    }
}

#[test]
fn a_file_gets_no_second_pass_if_its_model_needs_none() {
    let engine = listening_engine("ctc", |_, words_before| words_before >= 2);
    assert_eq!(words_of(&finals(&engine, Mode::File, &with_words(6.0, &WORDS))), "bc");
}

#[test]
fn a_lone_word_that_its_context_drowns_is_heard_by_itself() {
    let engine = listening_engine("ctc", |window, _| !window.signal.starts_afresh);
    let samples =
        [with_words(1.5, &WORDS[..2]), vec![0.0; 16_000], with_words(1.0, &[('d', 0.5)])].concat();
    for mode in [Mode::File, Mode::Live] {
        assert_eq!(words_of(&finals(&engine, mode, &samples)), "bcd", "{mode:?}");
    }
}

#[test]
fn a_window_that_gave_nothing_is_tried_with_another_beginning() {
    // Only a window that begins with mirrored audio is searched from a later frame.
    let engine = listening_engine("transducer", |window, _| window.searched.start == 0);
    let segments = finals(&engine, Mode::File, &with_words(3.0, &WORDS[..2]));
    assert!(words_of(&segments) == "bc" && (segments[0].start - 1.0).abs() < 0.1, "{segments:?}");
}

/// Returns an engine that hears "d" only within a second of the word before it.
fn engine_that_needs_context() -> Engine {
    listening_engine("transducer", |window, words_before| {
        let samples = window.signal.samples.iter().enumerate();
        let clicks = Vec::from_iter(samples.filter(|(_, sample)| **sample > CLICK));
        let is_near = |at: usize| words_before > 0 && at - clicks[words_before - 1].0 < 16_000;
        clicks.get(words_before).is_some_and(|&(at, height)| *height > CLICK + 2.5 && !is_near(at))
    })
}

#[test]
fn a_word_that_a_short_pause_cuts_off_is_heard_as_the_rest_of_its_sentence() {
    let engine = engine_that_needs_context();
    for mode in [Mode::File, Mode::Live] {
        for (time, expected) in [(2.5, "bcd"), (3.2, "bcd"), (4.5, "bc")] {
            let words = [WORDS[0], WORDS[1], ('d', time)];
            let segments = finals(&engine, mode, &with_words(6.0, &words));
            assert_eq!(words_of(&segments), expected, "{mode:?} {time}");
            for (word, (_, time)) in segments.iter().flat_map(|it| &it.words).zip(words) {
                assert!((word.start - time).abs() < 0.1, "{mode:?}: {word:?}");
            }
        }
    }
}

#[test]
fn a_snapshot_in_that_pause_keeps_the_sentence() {
    let engine = engine_that_needs_context();
    let samples = with_words(6.0, &[WORDS[0], WORDS[1], ('d', 3.2)]);
    let (first, rest) = samples.split_at(3 * SAMPLE_RATE as usize);
    let mut stream = engine.stream(Mode::Live, SAMPLE_RATE).unwrap();
    stream.push(first).unwrap();
    while stream.wait_next().unwrap().is_some() {}
    let mut restored = engine.restore(&stream.snapshot().unwrap()).unwrap();
    restored.push(rest).unwrap();
    assert_eq!(words_of(&restored.finish().unwrap().segments), "d");
}

#[test]
fn a_snapshot_after_a_long_silence_has_no_audio_of_the_last_final() {
    let engine = listening_engine("transducer", |_, _| false);
    let mut stream = engine.stream(Mode::Live, SAMPLE_RATE).unwrap();
    let mut has_click_after = |samples: &[f32]| {
        stream.push(samples).unwrap();
        while stream.wait_next().unwrap().is_some() {}
        let snapshot = stream.snapshot().unwrap();
        snapshot.windows(4).any(|bytes| bytes == (CLICK + 1.0).to_le_bytes())
    };
    // Pre-emphasis leaves a click as it is after a zero.
    let mut samples = [with_words(1.5, &WORDS[..2]), vec![0.0; 16_000]].concat();
    samples[SAMPLE_RATE as usize - 1] = 0.0;
    assert!(has_click_after(&samples));
    assert!(!has_click_after(&[0.0; 32_000]));
}

#[test]
fn words_that_the_encoder_loses_stay_on_show_and_become_the_final() {
    let engine = listening_engine("transducer", |window, _| window.span.end > 56_000);
    let words = Vec::from_iter(('b'..='h').zip((0..).map(|index| 1.0 + 0.3 * f64::from(index))));
    let (mut stream, mut events) = (engine.stream(Mode::Live, SAMPLE_RATE).unwrap(), Vec::new());
    for packet in with_words(8.0, &words).chunks(1280) {
        stream.push(packet).unwrap();
        events.extend(std::iter::from_fn(|| stream.wait_next().unwrap()));
    }
    let [partials @ .., Event::Final(segment)] = &events[..] else { panic!("{events:?}") };
    assert!(partials.iter().all(|it| matches!(it, Event::Partial(it) if !it.text.is_empty())));
    assert!(segment.text.starts_with("b c d e f g"), "{segment:?}");
}
