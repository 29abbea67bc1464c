//! A stream goes on from its snapshot as if nothing had happened.

use sayso::{Config, Device, Engine, Error, Event, Mode, Segment};

use crate::harness::*;
use crate::skip::skip;

const CHUNK: usize = RATE * 560 / 1000;

/// With each packet, the stream moves to the next of the `engines`, unless there is only one.
pub fn relay(
    engines: &[&Engine],
    mode: Mode,
    rate: u32,
    samples: &[f32],
    packet: usize,
) -> Vec<Segment> {
    let (mut stream, mut finals) = (engines[0].stream(mode, rate).unwrap(), Vec::new());
    for (index, packet) in samples.chunks(packet).enumerate() {
        if index % 9 == 4 {
            stream.set_phrases(&["CF:3", ["Cab", "Morning Ferry"][index % 2]]).unwrap();
        }
        stream.push(packet).unwrap();
        if engines.len() > 1 {
            stream =
                engines[(index + 1) % engines.len()].restore(&stream.snapshot().unwrap()).unwrap();
        }
        // Events that have not been taken go with the snapshot.
        while index % 5 == 0
            && let Some(event) = stream.wait_next().unwrap()
        {
            if let Event::Final(segment) = event {
                finals.push(segment);
            }
        }
    }
    finals.extend(stream.finish().unwrap().segments);
    finals
}

pub fn on(device: Device, mut config: Config) -> Option<Engine> {
    config.device = device;
    Engine::new(&config).inspect_err(|why| skip("GPU", why)).ok()
}

fn words(finals: &[Segment]) -> String {
    finals.iter().map(|segment| &segment.text[..]).collect::<Vec<_>>().join(" ")
}

#[test]
fn restoring_at_every_chunk_boundary_or_between_them_changes_nothing() {
    let scratch = Scratch::new();
    let samples = [two_sentences(), clip(HARBOUR).repeat(6)].concat();
    let mut configs = [(); 3].map(|()| tiny_config());
    (configs[1].lm, configs[1].nbest) = (Some(trained_lm(&scratch, "a bad cab").into()), 3);
    configs[2].grammar = Some(
        scratch.write("a.gram", "#JSGF V1.0;\ngrammar a;\npublic <a> = (a | be | cab)+;").into(),
    );
    configs[2].search.reject = false;
    for config in configs {
        let [first, second] = [(); 2].map(|()| Engine::new(&config).unwrap());
        for (mode, rate, packet) in
            [(Mode::Live, 16_000, CHUNK), (Mode::Live, 22_050, 7001), (Mode::File, 16_000, 30_001)]
        {
            let expected = relay(&[&first], mode, rate, &samples, packet);
            assert!(!expected.is_empty());
            assert_eq!(relay(&[&first, &second], mode, rate, &samples, packet), expected);
        }
    }
}

#[test]
fn a_stream_goes_on_after_its_own_snapshot() {
    let (engine, samples) = (Engine::new(&tiny_config()).unwrap(), two_sentences());
    let mut stream = engine.stream(Mode::Live, 16_000).unwrap();
    for packet in samples.chunks(CHUNK) {
        stream.push(packet).unwrap();
        assert_eq!(stream.snapshot().unwrap(), stream.snapshot().unwrap());
    }
    assert_eq!(stream.finish().unwrap(), transcribe(&engine, Mode::Live, &samples));
}

#[test]
fn on_a_gpu_restoring_changes_nothing() {
    let Some(gpu) = on(Device::Cuda(0), tiny_config()) else { return };
    let through = |engines: &[&Engine]| relay(engines, Mode::File, 16_000, &two_sentences(), CHUNK);
    assert_eq!(words(&through(&[&gpu, &gpu])), words(&through(&[&gpu])));
}

#[test]
fn a_stream_moves_between_a_gpu_and_the_cpu_in_mid_sentence() {
    let Some(config) = real_config() else { return };
    let Some(gpu) = on(Device::Cuda(0), config.clone()) else { return };
    let cpu = on(Device::Cpu, config).unwrap();
    let found = relay(&[&gpu, &cpu, &gpu], Mode::Live, 16_000, &two_sentences(), CHUNK);
    assert_eq!(words(&found).to_lowercase(), format!("{KETTLE_TEXT} {HARBOUR_TEXT}"));
}

#[test]
fn a_snapshot_that_is_damaged_or_of_something_else_is_refused() {
    let (engine, scratch) = (Engine::new(&tiny_config()).unwrap(), Scratch::new());
    let mut stream = engine.stream(Mode::Live, 16_000).unwrap();
    stream.push(&clip(HARBOUR)).unwrap();
    let snapshot = stream.snapshot().unwrap();
    let refused = |engine: &Engine, bytes: &[u8], cause: &str| match engine.restore(bytes).err() {
        Some(error @ Error::Input { .. }) => assert!(error.to_string().contains(cause), "{error}"),
        other => panic!("{other:?}"),
    };
    let changed = |at: usize| {
        let mut bytes = snapshot.clone();
        bytes[at] ^= 4;
        bytes
    };
    refused(&engine, b"", "not a snapshot");
    refused(&engine, &snapshot[..snapshot.len() - 1], "damaged");
    refused(&engine, &changed(snapshot.len() / 2), "damaged");
    refused(&engine, &changed(8), "later sayso");
    let mut config = tiny_config();
    config.lm = Some(trained_lm(&scratch, "a bad cab").into());
    refused(&Engine::new(&config).unwrap(), &snapshot, "another language model");
    if let Some(real) = real_engine() {
        refused(real, &snapshot, "another model");
    }
}
