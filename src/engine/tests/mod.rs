//! The engine with parts of the tests' own plugged in.

mod endpoints;
mod failures;
mod scheduling;
mod second_pass;
mod speakers;
mod stand_in;
mod text_stages;

use stand_in::{engine_with, speech, words_of};

use crate::support::units::SAMPLE_RATE;
use crate::{Engine, Mode};

#[test]
fn a_stand_in_encoder_is_batched_saved_and_restored_like_any_other() {
    // Every fourth frame of a channel spells the next letter, so the text shows any frame that is
    // lost or repeated.
    let engine = engine_with("ctc", |frame| frame.is_multiple_of(4).then_some((frame / 4, 20.0)));
    let samples = speech().repeat(2);
    let transcribe = |engine: &Engine, mode, cut: usize| {
        let mut stream = engine.stream(mode, SAMPLE_RATE).unwrap();
        stream.push(&samples[..cut]).unwrap();
        let mut moved = engine.restore(&stream.snapshot().unwrap()).unwrap();
        moved.push(&samples[cut..]).unwrap();
        words_of(&moved.finish().unwrap().segments)
    };
    let expected = String::from_iter(('a'..='p').cycle().take(38));
    for (mode, cut) in [(Mode::File, 0), (Mode::Live, 0), (Mode::Live, 70_000)] {
        assert_eq!(transcribe(&engine, mode, cut), expected, "{mode:?} from {cut}");
    }
}

/// One private field could take these away, and break the programs that rely on them.
#[test]
fn the_public_types_and_their_futures_can_cross_threads() {
    fn shared<T: Send + Sync + 'static>(value: T) -> T {
        std::thread::spawn(|| value).join().unwrap()
    }
    let engine = shared(engine_with("ctc", |_| None));
    let options = shared(crate::StreamOptions::new(Mode::File));
    shared(crate::AudioFile::open("samples/harbour.flac").unwrap());
    let mut stream =
        shared(shared(engine.stream_with(&options, SAMPLE_RATE).unwrap()).into_async());
    let work = async move {
        stream.push(&[0.0; 8000]).await?;
        stream.snapshot().await?;
        stream.finish().await
    };
    let transcript = std::thread::spawn(|| pollster::block_on(work)).join().unwrap();
    assert_eq!(shared(transcript).unwrap().duration, 0.5);
}
