//! A panic in any actor reaches every stream.

use super::pipeline::Turn;
use super::transfer::ChannelState;
use super::*;
use crate::testing::{clip, stored_config};

/// Gives `actor` what no check has seen, and it cannot work on.
fn upset(actor: &str, stream: &mut Stream) {
    stream.capture.push(&clip("tests/fixtures/kettle.flac"));
    let mut window = stream.capture.next_window().unwrap();
    match actor {
        "features" => window.signal.committed_frames = usize::MAX,
        "scoring" => (window.past_frames, window.context_frames) = (1000, 1000),
        _ => {
            let mut state = Box::<ChannelState>::default();
            state.frontier.tokens = vec![bytemuck::cast([1_u32 << 24; 6])];
            stream.channel.resume(state, 0);
        }
    }
    stream.send(vec![window], &None, false, Turn::InLine).unwrap();
}

#[test]
fn a_panic_in_any_actor_fails_every_stream_and_hangs_none() {
    let speech = clip("samples/harbour.flac");
    for actor in ["features", "scoring", "search"] {
        let engine = Engine::new(&Config { threads: 2, ..stored_config("ctc") }).unwrap();
        let open = || engine.stream(Mode::Live, SAMPLE_RATE).unwrap();
        // These have the queues full, and so are waiting when it happens.
        let speak = || {
            let mut stream = open();
            std::iter::repeat(&speech).find_map(|speech| stream.push(speech).err()).unwrap()
        };
        let errors = thread::scope(|scope| {
            let speakers = [(); 3].map(|()| scope.spawn(speak));
            let mut culprit = open();
            upset(actor, &mut culprit);
            let mut errors = vec![culprit.wait_next().unwrap_err(), engine.wait_for_failure()];
            errors.extend(speakers.map(|speaker| speaker.join().unwrap()));
            errors
        });
        for error in errors.into_iter().chain([open().snapshot().unwrap_err()]) {
            let crashed = format!("the {actor} actor has crashed");
            assert!(matches!(&error, Error::Device(why) if why.contains(&crashed)), "{error}");
        }
    }
}

/// One private field could take these away, and break the programs that rely on them.
#[test]
fn the_public_types_can_cross_threads() {
    use crate::ops::{Array, CtcWorkspace, Ops};

    fn sent<T: Send + Sync + 'static>(value: T) -> T {
        thread::spawn(|| value).join().unwrap()
    }
    let engine = sent(Engine::new(&sent(stored_config("ctc"))).unwrap());
    let stream = sent(engine.stream(Mode::File, SAMPLE_RATE).unwrap());
    assert_eq!(sent(stream.finish()).unwrap().duration, 0.0);
    let (ops, _) = sent((Ops::new(Device::Cpu).unwrap(), CtcWorkspace::default()));
    let array: Array<f32> = sent(ops.upload(&[1.0]).unwrap());
    assert_eq!(array.to_vec().unwrap(), [1.0]);
}
