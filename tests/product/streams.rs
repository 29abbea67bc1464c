//! The library's streams: results depend on the samples and nothing else.

use std::thread;

use sayso::{Config, Device, Engine, Error, Event, Mode, Transcript};

use crate::harness::*;
use crate::snapshots::on;

const MODES: [Mode; 2] = [Mode::File, Mode::Live];

fn engine() -> Engine {
    Engine::new(&tiny_config()).unwrap()
}

#[test]
fn packet_sizes_change_nothing() {
    let (engine, samples) = (engine(), two_sentences());
    for (mode, rate) in [(Mode::File, 16_000), (Mode::Live, 16_000), (Mode::Live, 22_050)] {
        let in_packets_of = |len: usize| {
            let mut stream = engine.stream(mode, rate).unwrap();
            samples.chunks(len).for_each(|packet| stream.push(packet).unwrap());
            stream.finish().unwrap()
        };
        let whole = in_packets_of(samples.len());
        assert_eq!(whole.segments.len(), 2);
        [1, 7, 160, 4096].into_iter().for_each(|len| assert_eq!(in_packets_of(len), whole));
    }
}

#[test]
fn a_stream_is_the_same_alone_beside_others_and_after_dropped_ones() {
    let (engine, speech) = (engine(), clip(HARBOUR).repeat(6));
    let cases: Vec<_> = [1, 36, 3, 7]
        .into_iter()
        .flat_map(|seconds| MODES.map(|mode| (mode, &speech[..seconds * RATE])))
        .collect();
    let alone: Vec<Transcript> =
        cases.iter().map(|&(mode, samples)| transcribe(&self::engine(), mode, samples)).collect();
    thread::scope(|scope| {
        for (&(mode, samples), expected) in cases.iter().zip(&alone) {
            let engine = engine.clone();
            scope.spawn(move || {
                engine.stream(Mode::Live, 16_000).unwrap().push(samples).unwrap();
                assert_eq!(&transcribe(&engine, mode, samples), expected);
            });
        }
    });
}

/// A GPU's rounding depends on the batch, so each step here has one to itself.
pub fn assert_that_streams_leave_no_trace_on_a_gpu(config: Config) {
    let Some(engine) = on(Device::Cuda(0), config) else { return };
    let hear = |samples: &[f32], phrases: &[&str], is_dropped: bool| {
        let (mut stream, mut events) = (engine.stream(Mode::Live, 16_000).unwrap(), Vec::new());
        stream.set_phrases(phrases).unwrap();
        for packet in samples.chunks(RATE / 25) {
            stream.push(packet).unwrap();
            events.extend(std::iter::from_fn(|| stream.wait_next().unwrap()));
        }
        if !is_dropped {
            events.extend(stream.finish().unwrap().segments.into_iter().map(Event::Final));
        }
        events
    };
    // The other is long enough to write all of its rings, which the first only begins to fill.
    let (speech, other) = (clip(KETTLE), clip(HARBOUR).repeat(3));
    let alone = hear(&speech, &[], false);
    assert!(matches!(alone[..], [Event::Partial(_), .., Event::Final(_)]));
    for is_dropped in [false, true] {
        assert_ne!(hear(&other, &["Cab:9"], is_dropped), alone);
        assert_eq!(hear(&speech, &[], false), alone, "dropped: {is_dropped}");
    }
}

#[test]
fn on_a_gpu_a_stream_is_the_same_in_the_memory_that_others_have_left() {
    for mut config in [Some(tiny_config()), real_config()].into_iter().flatten() {
        config.nbest = 2;
        assert_that_streams_leave_no_trace_on_a_gpu(config);
    }
}

#[test]
fn a_few_samples_give_a_result_within_their_duration() {
    let (engine, speech) = (engine(), clip(KETTLE));
    for mode in MODES {
        for len in [0, 1, 159, 160, 399, 1279, 1280, 1281, 4000] {
            let transcript = transcribe(&engine, mode, &speech[..len]);
            assert_eq!(transcript.duration, (len / 16) as f64 / 1000.0);
            assert!(
                transcript
                    .words()
                    .all(|word| word.start <= word.end && word.end <= transcript.duration)
            );
        }
    }
}

#[test]
fn a_packet_with_nan_is_refused_and_the_stream_goes_on() {
    let (engine, speech) = (engine(), clip(KETTLE));
    let mut stream = engine.stream(Mode::Live, 16_000).unwrap();
    stream.push(&speech[..RATE]).unwrap();
    for bad in [f32::NAN, f32::INFINITY, -1e30] {
        assert!(matches!(stream.push(&[0.5, bad]), Err(Error::Input { .. })));
    }
    stream.push(&speech[RATE..]).unwrap();
    assert_eq!(stream.finish().unwrap(), transcribe(&engine, Mode::Live, &speech));
}

#[test]
fn partials_come_before_the_final_and_a_flush_brings_it() {
    let (engine, speech) = (engine(), clip(HARBOUR));
    let mut stream = engine.stream(Mode::Live, 16_000).unwrap();
    let mut events = Vec::new();
    for packet in speech.chunks(1600) {
        stream.push(packet).unwrap();
        events.extend(std::iter::from_fn(|| stream.wait_next().unwrap()));
    }
    assert!(events.len() >= 8 && events.iter().all(|event| matches!(event, Event::Partial(_))));
    stream.flush().unwrap();
    let expected = transcribe(&engine, Mode::Live, &speech).segments.remove(0);
    assert_eq!(stream.wait_next().unwrap(), Some(Event::Final(expected)));
    assert_eq!(stream.finish().unwrap().segments, []);
}

#[test]
fn times_do_not_drift_over_hours_at_any_rate_or_past_2_to_the_32_samples() {
    let (engine, speech) = (engine(), clip(KETTLE));
    for (rate, hours) in [(8000, 2), (44_100, 2), (48_000, 2), (16_000, 75)] {
        let start_after = |seconds: usize| {
            let mut stream = engine.stream(Mode::File, rate as u32).unwrap();
            let silence = vec![0.0; rate];
            (0..seconds).for_each(|_| stream.push(&silence).unwrap());
            stream.push(&speech).unwrap();
            stream.finish().unwrap().segments[0].start - seconds as f64
        };
        assert!((start_after(3600 * hours) - start_after(1)).abs() < 0.002, "{rate} Hz");
    }
}

#[test]
fn the_final_needs_no_more_silence_than_the_endpoint() {
    let mut stream = engine().stream(Mode::Live, 16_000).unwrap();
    stream.push(&clip(KETTLE)).unwrap();
    stream.push(&[0.0; RATE * 520 / 1000]).unwrap();
    let mut events = std::iter::from_fn(|| stream.wait_next().unwrap());
    assert!(events.any(|event| matches!(event, Event::Final(_))));
}

#[test]
fn zeros_in_small_steps_only_move_the_times() {
    let (engine, speech) = (engine(), clip(KETTLE));
    for mode in MODES {
        let plain = transcribe(&engine, mode, &speech);
        assert!(!plain.segments.is_empty());
        for before in (0..=5 * RATE).step_by(797) {
            let padded = [vec![0.0; before], speech.clone(), vec![0.0; 5 * RATE - before]].concat();
            let (found, lead_in) =
                (transcribe(&engine, mode, &padded), before as f64 / RATE as f64);
            assert_eq!(found.text(), plain.text(), "{before}");
            let mut pairs = found.words().zip(plain.words());
            assert!(pairs.all(|(a, b)| (a.start - lead_in - b.start).abs() < 0.002), "{before}");
        }
    }
}
