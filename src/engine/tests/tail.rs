//! The end of an utterance is encoded again if it gave no words, for a model that needs that.

use super::stand_in::{engine_with, speech, words_of};
use crate::support::units::SAMPLE_RATE;
use crate::{Engine, Event, Mode, Segment, StreamOptions};

/// An encoder that hears so many `words` at the start of each channel, and then falls silent.
fn falling_silent(model: &str, words: usize) -> Engine {
    engine_with(model, move |frame| {
        (frame % 4 == 0 && frame / 4 < words).then_some((frame / 4, 20.0))
    })
}

fn finals(engine: &Engine, options: &StreamOptions, samples: &[f32]) -> Vec<Segment> {
    let mut stream = engine.stream_with(options, SAMPLE_RATE).unwrap();
    stream.push(samples).unwrap();
    stream.finish().unwrap().segments
}

#[test]
fn words_in_the_tail_follow_as_one_more_final_at_their_own_times() {
    let real_time = StreamOptions { real_time: true, ..StreamOptions::new(Mode::Live) };
    for options in [StreamOptions::new(Mode::File), StreamOptions::new(Mode::Live), real_time] {
        let segments = finals(&falling_silent("transducer", 3), &options, &speech());
        let [first, second] = &segments[..] else { panic!("{segments:?}") };
        assert_eq!([&first.text, &second.text], ["a b c"; 2]);
        // The tail begins with the frame after the last word.
        assert_eq!((first.start, first.end, second.start, second.end), (0.0, 0.72, 0.72, 1.44));
    }
}

#[test]
fn a_tail_is_left_alone_if_it_is_short_or_the_model_needs_no_remedy() {
    let options = StreamOptions::new(Mode::File);
    for (model, words, segments) in [("ctc", 3, 1), ("transducer", 14, 2), ("transducer", 16, 1)] {
        assert_eq!(
            finals(&falling_silent(model, words), &options, &speech()).len(),
            segments,
            "{model} {words}"
        );
    }
}

#[test]
fn one_word_in_a_tail_is_taken_for_noise() {
    let segments =
        finals(&falling_silent("transducer", 1), &StreamOptions::new(Mode::File), &speech());
    assert_eq!(words_of(&segments), "a");
}

#[test]
fn the_tail_s_final_comes_before_those_of_later_speech_and_ends_the_turn() {
    // The second utterance begins after the 75 frames of the first and some of its silence.
    let script =
        |frame| [0, 4, 100, 104].iter().position(|&at| at == frame).map(|word| (word, 20.0));
    let engine = engine_with("transducer", script);
    let samples = [speech(), vec![0.0; 16_000], speech()].concat();
    let segments = finals(&engine, &StreamOptions::new(Mode::File), &samples);
    assert_eq!(words_of(&segments), "ababcdab");
    assert!(segments.is_sorted_by(|a, b| a.end <= b.start));

    let options = StreamOptions { real_time: true, ..StreamOptions::new(Mode::File) };
    let (mut stream, mut endpoints) =
        (engine.stream_with(&options, SAMPLE_RATE).unwrap().into_async(), Vec::new());
    pollster::block_on(async {
        stream.push(&speech()).await.and_then(|()| stream.end()).unwrap();
        while let Some(Event::Final(_)) = stream.next_event().await.unwrap() {
            endpoints.push(stream.progress().is_at_endpoint);
        }
    });
    assert_eq!(endpoints, [false, true]);
}
