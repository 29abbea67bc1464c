//! Who waits for whom, with an encoder that the test holds up.

use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, RwLock};
use std::thread;
use std::time::Duration;

use futures_util::FutureExt;

use super::stand_in::{engine_on, engine_with, runtime_with, speech, words_of};
use crate::support::units::SAMPLE_RATE;
use crate::{Cancellation, Engine, Error, Mode, Priority, Stream, StreamOptions};

/// An engine that counts the frames that it encodes.
struct Turnstile {
    engine: Engine,
    /// While it is locked for writing, the encoder stops at each channel's frame [`HELD_FRAME`].
    lock: Arc<RwLock<()>>,
    frames: Arc<AtomicUsize>,
    /// How often it has reached that frame.
    held: Arc<AtomicUsize>,
}

/// Only the windows of long utterances reach it.
const HELD_FRAME: usize = 100;

impl Turnstile {
    fn new() -> Self {
        let (lock, frames) = (Arc::<RwLock<()>>::default(), Arc::<AtomicUsize>::default());
        let held = Arc::<AtomicUsize>::default();
        let (own_lock, own_frames, own_held) = (lock.clone(), frames.clone(), held.clone());
        let engine = engine_with("ctc", move |frame| {
            own_frames.fetch_add(1, Relaxed);
            own_held.fetch_add(usize::from(frame == HELD_FRAME), Relaxed);
            let _passing = (frame == HELD_FRAME).then(|| own_lock.read());
            (frame == 0).then_some((0, 20.0))
        });
        Self { engine, lock, frames, held }
    }

    /// Opens a stream whose only window holds up its encoder, and waits until it does.
    fn hold_up(&self, priority: Priority) -> Stream {
        let options = StreamOptions { priority, ..StreamOptions::new(Mode::File) };
        let mut stream = self.engine.stream_with(&options, SAMPLE_RATE).unwrap();
        stream.push(&speech().repeat(2)).and_then(|()| stream.end()).unwrap();
        while self.frames.load(Relaxed) <= HELD_FRAME {
            thread::yield_now();
        }
        stream
    }

    fn text_of_a_clip(&self) -> String {
        let mut stream = self.engine.stream(Mode::File, SAMPLE_RATE).unwrap();
        stream.push(&speech()).unwrap();
        words_of(&stream.finish().unwrap().segments)
    }
}

#[test]
fn a_stream_does_not_wait_for_background_work() {
    let turnstile = Turnstile::new();
    let closed = turnstile.lock.write().unwrap();
    let upload = turnstile.hold_up(Priority::Background);
    assert_eq!(turnstile.text_of_a_clip(), "a");
    drop(closed);
    assert_eq!(upload.finish().unwrap().text(), "a");
}

#[test]
fn a_short_clip_of_low_priority_does_not_wait_for_background_work() {
    let turnstile = Turnstile::new();
    let closed = turnstile.lock.write().unwrap();
    let _upload = turnstile.hold_up(Priority::Background);
    let options = StreamOptions { priority: Priority::Low, ..StreamOptions::new(Mode::File) };
    let mut clip = turnstile.engine.stream_with(&options, SAMPLE_RATE).unwrap();
    clip.push(&speech()).unwrap();
    assert_eq!(clip.finish().unwrap().text(), "a");
    drop(closed);
}

#[test]
fn a_sender_that_is_ahead_holds_up_no_speaker_and_takes_its_state_along() {
    let turnstile = Turnstile::new();
    let closed = turnstile.lock.write().unwrap();
    let options = StreamOptions {
        real_time: true,
        yields_when_ahead: true,
        endpoint_ms: Some(10_000),
        ..StreamOptions::new(Mode::Live)
    };
    let send = |options: &StreamOptions| {
        let mut sender = turnstile.engine.stream_with(options, SAMPLE_RATE).unwrap();
        thread::spawn(move || {
            sender.push(&speech().repeat(3)).unwrap();
            sender.finish().unwrap()
        })
    };
    let sending = send(&options);
    while turnstile.held.load(Relaxed) == 0 {
        thread::yield_now();
    }
    assert_eq!(turnstile.engine.resident_streams(), 0);
    assert_eq!(turnstile.text_of_a_clip(), "a");
    drop(closed);
    // The encoder gives a word at a channel's first frame, so a state that was lost would give another.
    let (moved, plain) = (sending.join().unwrap(), StreamOptions { real_time: false, ..options });
    assert_eq!(moved, send(&plain).join().unwrap());
}

#[test]
fn a_sender_that_stops_waiting_holds_up_nobody_and_its_queued_windows_are_not_encoded() {
    let turnstile = Turnstile::new();
    let closed = turnstile.lock.write().unwrap();
    let first = turnstile.hold_up(Priority::Normal);
    let mut impatient = turnstile.engine.stream(Mode::Live, SAMPLE_RATE).unwrap().into_async();
    // The first parts of the packet fill the stream, and the next finds no room.
    assert!(impatient.push(&speech().repeat(3)).now_or_never().is_none() && !impatient.has_room());
    drop((impatient, closed));
    assert_eq!(first.finish().unwrap().text(), "a");
    assert_eq!(turnstile.text_of_a_clip(), "a");
    assert_eq!(turnstile.frames.load(Relaxed), 150 + 75);
}

#[test]
fn cancelling_ends_a_wait_for_room_and_a_wait_for_results() {
    let (turnstile, cancellation) = (Turnstile::new(), Cancellation::default());
    let closed = turnstile.lock.write().unwrap();
    let _first = turnstile.hold_up(Priority::Normal);
    let transcribe = |mode| {
        let options =
            StreamOptions { cancellation: Some(cancellation.clone()), ..StreamOptions::new(mode) };
        let mut stream = turnstile.engine.stream_with(&options, SAMPLE_RATE).unwrap();
        thread::spawn(move || stream.push(&speech()).and_then(|()| stream.finish()))
    };
    let waiting = [Mode::File, Mode::Live].map(transcribe);
    // They cannot finish. The pause only makes it likely that they are asleep by now.
    thread::sleep(std::time::Duration::from_millis(100));
    cancellation.cancel();
    for thread in waiting {
        assert!(matches!(thread.join().unwrap(), Err(Error::Cancelled)));
    }
    drop(closed);
}

#[test]
fn a_parked_stream_leaves_its_device_and_goes_on_where_it_was() {
    let engine = engine_with("ctc", |frame| frame.is_multiple_of(30).then_some((frame / 30, 20.0)));
    let mut stream = engine.stream(Mode::File, SAMPLE_RATE).unwrap();
    stream.push(&speech()).and_then(|()| stream.flush()).unwrap();
    while stream.wait_next().unwrap().is_some() {}
    assert_eq!(engine.resident_streams(), 1);
    let mut stream = stream.into_async();
    stream.park();
    while engine.resident_streams() > 0 {
        thread::yield_now();
    }
    let rest = pollster::block_on(async {
        stream.push(&speech()).await.unwrap();
        stream.finish().await.unwrap()
    });
    assert_eq!(rest.text(), "d e");
}

#[test]
fn an_extra_partial_that_falls_due_during_a_snapshot_leaves_the_snapshot_whole() {
    let runtime = runtime_with(|frame| (frame == 0).then_some((0, 20.0)));
    let (engine, pipeline) =
        (engine_on(&runtime, "ctc"), runtime.pipeline(Priority::Normal).unwrap());
    let options = StreamOptions { real_time: true, ..StreamOptions::new(Mode::Live) };
    let mut stream = engine.stream_with(&options, SAMPLE_RATE).unwrap().into_async();
    for packet in speech().chunks(1600) {
        // The device seems too busy for extra partials until the channel's state is on its way back.
        pipeline.note_turnaround(Duration::from_secs(1000));
        pollster::block_on(stream.push(packet)).unwrap();
        let mut snapshot = pin!(stream.snapshot());
        let early = snapshot.as_mut().now_or_never();
        pipeline.note_turnaround(Duration::ZERO);
        engine.restore(&early.unwrap_or_else(|| pollster::block_on(snapshot)).unwrap()).unwrap();
    }
}
