//! A panic in either stage reaches every stream of its engine, and no other engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use super::stand_in::{MISSING_ROW, engine_on, runtime_with, speech, words_of};
use crate::support::units::SAMPLE_RATE;
use crate::{Error, Mode};

#[test]
fn a_panic_in_either_stage_fails_every_stream_of_its_engine_and_hangs_none() {
    let samples = speech();
    for stage in ["encoder", "search"] {
        let is_broken = Arc::new(AtomicBool::new(false));
        let switch = is_broken.clone();
        let runtime = runtime_with(move |frame| match switch.load(Relaxed) {
            true if stage == "encoder" => panic!("the test breaks the encoder"),
            true => Some((0, MISSING_ROW)),
            false => (frame == 0).then_some((0, 20.0)),
        });
        let (engine, neighbour) = (engine_on(&runtime, "ctc"), engine_on(&runtime, "ctc"));
        let open = || engine.stream(Mode::Live, SAMPLE_RATE).unwrap();
        // These keep the queue full, and so are waiting when it happens.
        let speak = || {
            let mut stream = open();
            stream.push(&samples).ok();
            is_broken.store(true, Relaxed);
            std::iter::repeat(&samples).find_map(|samples| stream.push(samples).err()).unwrap()
        };
        let mut errors = thread::scope(|scope| {
            let speakers = [(); 3].map(|()| scope.spawn(speak));
            Vec::from(speakers.map(|speaker| speaker.join().unwrap()))
        });
        errors.extend([pollster::block_on(engine.failure()), open().snapshot().unwrap_err()]);
        for error in errors {
            let crashed = format!("the {stage} actor has crashed");
            assert!(matches!(&error, Error::Device(why) if why.contains(&crashed)), "{error}");
        }

        is_broken.store(false, Relaxed);
        let mut stream = neighbour.stream(Mode::File, SAMPLE_RATE).unwrap();
        stream.push(&samples).unwrap();
        assert_eq!(words_of(&stream.finish().unwrap().segments), "a");
    }
}
