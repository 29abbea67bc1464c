//! Segments and turns end by the decoder's words, over a background that never lets the gate close.

use super::stand_in::{listening_engine, with_words};
use crate::support::units::{SAMPLE_RATE, sample_at};
use crate::{Engine, Event, Mode, Stream, StreamOptions};

const MODES: [Mode; 2] = [Mode::File, Mode::Live];
/// The pauses are 1 s and 4 s, and "a" is a word that no sentence ends with.
const WORDS: [(char, f64); 6] =
    [('b', 1.0), ('a', 1.3), ('c', 2.4), ('d', 2.7), ('e', 6.8), ('f', 7.1)];

fn engine() -> Engine {
    listening_engine("ctc", |_, _| false)
}

fn texts(stream: Stream) -> Vec<String> {
    stream.finish().unwrap().segments.into_iter().map(|segment| segment.text).collect()
}

fn texts_of(engine: &Engine, options: &StreamOptions, samples: &[f32]) -> Vec<String> {
    let mut stream = engine.stream_with(options, SAMPLE_RATE).unwrap();
    stream.push(samples).unwrap();
    texts(stream)
}

/// Returns each event but the partials, with the seconds of audio that the stream had been given.
fn play(engine: &Engine, options: &StreamOptions, samples: &[f32]) -> Vec<(f64, Event)> {
    let (mut stream, mut events) = (engine.stream_with(options, SAMPLE_RATE).unwrap(), Vec::new());
    for packet in samples.chunks(320) {
        stream.push(packet).unwrap();
        while let Some(event) = stream.wait_next().unwrap() {
            events
                .extend((!matches!(event, Event::Partial(_))).then(|| (stream.duration(), event)));
        }
    }
    events
}

/// Writes a turn in brackets, and a full stop after each final.
fn outline(events: &[(f64, Event)]) -> String {
    let mark = |(_, event): &(f64, Event)| match event {
        Event::TurnStart { .. } => "(".into(),
        Event::TurnEnd { .. } => ")".into(),
        Event::Final(segment) => format!("{}.", segment.text),
        other => panic!("{other:?}"),
    };
    events.iter().map(mark).collect()
}

fn with_turns(turn_patience: f32) -> StreamOptions {
    StreamOptions {
        turns: Some(true),
        turn_patience: Some(turn_patience),
        ..StreamOptions::new(Mode::Live)
    }
}

#[test]
fn the_time_without_words_ends_a_segment() {
    let (engine, samples) = (engine(), with_words(10.0, &WORDS));
    for mode in MODES {
        let with = |ms| StreamOptions { endpoint_ms: Some(ms), ..StreamOptions::new(mode) };
        assert_eq!(texts_of(&engine, &with(500), &samples), ["b a", "c d", "e f"]);
        assert_eq!(texts_of(&engine, &with(2000), &samples), ["b a c d", "e f"]);
        assert_eq!(texts_of(&engine, &with(5000), &samples), ["b a c d e f"]);
    }
}

#[test]
fn a_final_needs_little_more_audio_than_the_endpoint_wherever_the_steps_fall() {
    let engine = engine();
    for end in (0..14).map(|step| 4.0 + 0.04 * f64::from(step)) {
        let words = [('b', end - 0.6), ('c', end - 0.3), ('d', end)];
        let events = play(&engine, &StreamOptions::new(Mode::Live), &with_words(7.0, &words));
        assert_eq!(outline(&events), "b c d.");
        // A step that has seen three frames of the pause is followed by a whole chunk of seven.
        assert!((0.5..0.91).contains(&(events[0].0 - end)), "{end}: {events:?}");
    }
}

#[test]
fn finals_depend_neither_on_the_pace_nor_on_turns_nor_on_snapshots() {
    let mut random = fastrand::Rng::with_seed(0);
    for model in ["ctc", "transducer"] {
        let (engine, mut time) = (listening_engine(model, |_, _| false), 0.5);
        let words = Vec::from_iter((0..40).map(|index| {
            time += [0.2, 0.3, 0.5, 0.7, 1.1, 3.0][random.usize(..6)];
            (char::from(b'a' + index % 7), time)
        }));
        let samples = with_words(time + 2.0, &words);
        let mut whole = engine.stream(Mode::Live, SAMPLE_RATE).unwrap();
        whole.push(&samples).unwrap();
        let expected = whole.finish().unwrap();
        assert!(
            expected
                .words()
                .map(|word| word.word.clone())
                .eq(words.iter().map(|it| it.0.to_string())),
            "{}",
            expected.text()
        );

        let events = play(&engine, &StreamOptions { real_time: true, ..with_turns(0.5) }, &samples);
        let finals = events.into_iter().filter_map(|(_, event)| match event {
            Event::Final(segment) => Some(segment),
            _ => None,
        });
        assert_eq!(Vec::from_iter(finals), expected.segments);

        let mut moved = engine.stream_with(&with_turns(0.5), SAMPLE_RATE).unwrap();
        for packet in samples.chunks(3001) {
            moved.push(packet).unwrap();
            moved = engine.restore(&moved.snapshot().unwrap()).unwrap();
        }
        assert_eq!(moved.finish().unwrap(), expected);
    }
}

#[test]
fn a_turn_outlasts_a_pause_after_an_unfinished_sentence_unless_it_is_eager() {
    let (engine, noisy) = (engine(), with_words(10.0, &WORDS));
    let mut silent = noisy.clone();
    for pause in [1.5..2.2, 2.9..6.6, 7.3..10.0] {
        silent[sample_at(pause.start) as usize..sample_at(pause.end) as usize].fill(0.0);
    }
    for samples in [noisy, silent] {
        assert_eq!(outline(&play(&engine, &with_turns(0.5), &samples)), "(b a.c d.)(e f.)");
        assert_eq!(outline(&play(&engine, &with_turns(0.0), &samples)), "(b a.)(c d.)(e f.)");
        assert_eq!(
            outline(&play(&engine, &StreamOptions::new(Mode::Live), &samples)),
            "b a.c d.e f."
        );
    }
}

#[test]
fn an_unfinished_turn_ends_after_its_wait_or_at_a_flush() {
    let (engine, noisy) = (engine(), with_words(8.0, &WORDS[..2]));
    let silent = [&noisy[..24_000], &[0.0; 100_000]].concat();
    for (samples, patience, wait) in [(&noisy, 0.5, 2.0), (&noisy, 1.0, 3.5), (&silent, 0.5, 2.0)] {
        let events = play(&engine, &with_turns(patience), samples);
        assert_eq!(outline(&events), "(b a.)");
        let (now, Event::TurnEnd { end, .. }) = events[2] else { unreachable!() };
        assert!((wait - 0.01..wait + 0.15).contains(&(now - end)), "{events:?}");
    }
    let mut stream = engine.stream_with(&with_turns(1.0), SAMPLE_RATE).unwrap();
    stream.push(&silent[..40_000]).and_then(|()| stream.flush()).unwrap();
    let last = std::iter::from_fn(|| stream.wait_next().unwrap()).last();
    assert!(matches!(last, Some(Event::TurnEnd { heard: 2.5, .. })), "{last:?}");
}

#[test]
fn words_that_only_a_second_pass_finds_are_in_a_turn() {
    let engine = listening_engine("transducer", |window, _| window.searched.start == 0);
    let mut samples = with_words(3.0, &[('b', 1.0), ('c', 1.3)]);
    samples.extend([0.0; 80_000]);
    assert_eq!(outline(&play(&engine, &with_turns(0.5), &samples)), "(b c.)");
}

#[test]
fn a_new_endpoint_applies_to_the_audio_after_it() {
    let words = [('b', 1.0), ('c', 2.5), ('d', 6.0), ('e', 7.5)];
    let (samples, mut stream) =
        (with_words(9.0, &words), engine().stream(Mode::Live, SAMPLE_RATE).unwrap());
    let mut settings = stream.endpointing();
    stream.push(&samples[..80_000]).unwrap();
    settings.endpoint_ms = 5;
    assert!(stream.set_endpointing(settings).is_err() && stream.endpointing().endpoint_ms == 500);
    settings.endpoint_ms = 2000;
    stream.set_endpointing(settings).and_then(|()| stream.push(&samples[80_000..])).unwrap();
    assert_eq!(texts(stream), ["b", "c", "d e"]);
}

#[test]
fn long_speech_is_cut_within_its_limit_and_not_after_an_unfinished_word() {
    let words = Vec::from_iter(
        (0..60).map(|index| (char::from(b'a' + index % 2), 1.0 + 0.32 * f64::from(index))),
    );
    let (engine, samples) = (engine(), with_words(21.0, &words));
    for mode in MODES {
        let options = StreamOptions { max_segment_ms: Some(3000), ..StreamOptions::new(mode) };
        let texts = texts_of(&engine, &options, &samples);
        assert_eq!(texts.join(" "), ["a b"; 30].join(" "));
        assert!(
            texts.iter().all(|text| text.ends_with('b') && text.split(' ').count() <= 10),
            "{texts:?}"
        );
    }
}
