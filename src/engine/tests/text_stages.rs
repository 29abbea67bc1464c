//! Text stages plug in through a stream's options.

use std::collections::VecDeque;
use std::sync::Arc;

use ciborium::Value;

use super::stand_in::{engine_with, speech};
use crate::hypothesis::{TextStage, TextStageFactory};
use crate::support::units::SAMPLE_RATE;
use crate::{Engine, Event, Mode, Stream, StreamOptions};

#[derive(Default)]
struct UpperCase;

impl TextStage for UpperCase {
    fn rewrite(&mut self, mut event: Event, out: &mut VecDeque<Event>) {
        let (text, words) = match &mut event {
            Event::Partial(partial) => (&mut partial.text, &mut partial.words),
            Event::Final(segment) => (&mut segment.text, &mut segment.words),
            _ => return out.push_back(event),
        };
        text.make_ascii_uppercase();
        words.iter_mut().for_each(|word| word.word.make_ascii_uppercase());
        out.push_back(event);
    }
}

/// It holds each final until the next one comes, as a stage that joins numbers would.
#[derive(Default)]
struct OneBehind(Option<Event>);

impl TextStage for OneBehind {
    fn rewrite(&mut self, event: Event, out: &mut VecDeque<Event>) {
        out.extend(if matches!(event, Event::Final(_)) {
            self.0.replace(event)
        } else {
            Some(event)
        });
    }

    fn finish(&mut self, out: &mut VecDeque<Event>) {
        out.extend(self.0.take());
    }

    fn save(&self) -> Value {
        Value::serialized(&self.0).unwrap()
    }

    fn load(&mut self, state: &Value) -> bool {
        state.deserialized().map(|held| self.0 = held).is_ok()
    }
}

fn stage<T: TextStage + Default + 'static>() -> TextStageFactory {
    Arc::new(|| Box::new(T::default()))
}

fn engine() -> Engine {
    engine_with("ctc", |frame| frame.is_multiple_of(36).then_some((frame / 36, 20.0)))
}

/// The endpoint is longer than the time between the engine's words.
fn options(mode: Mode, text_stages: Vec<TextStageFactory>) -> StreamOptions {
    StreamOptions { text_stages, endpoint_ms: Some(3500), ..StreamOptions::new(mode) }
}

/// Returns the texts of the partials and of the finals that the samples give.
fn texts_after(stream: &mut Stream, samples: &[f32]) -> (Vec<String>, Vec<String>) {
    let (mut partials, mut finals) = (Vec::new(), Vec::new());
    for packet in samples.chunks(1600) {
        stream.push(packet).unwrap();
        while let Some(event) = stream.wait_next().unwrap() {
            match event {
                Event::Partial(partial) => partials.push(partial.text),
                Event::Final(segment) => finals.push(segment.text),
                other => panic!("{other:?}"),
            }
        }
    }
    (partials, finals)
}

#[test]
fn a_stage_rewrites_partials_finals_and_every_format() {
    let options = options(Mode::Live, vec![stage::<UpperCase>()]);
    let mut stream = engine().stream_with(&options, SAMPLE_RATE).unwrap();
    let mut partials = texts_after(&mut stream, &speech()).0;
    partials.dedup();
    assert_eq!(partials, ["A", "A B"]);
    let transcript = stream.finish().unwrap();
    assert_eq!(transcript.text(), "A B C");
    assert!(transcript.to_srt().contains("\nA") && !transcript.to_srt().contains('a'));
}

#[test]
fn what_a_stage_holds_back_survives_a_snapshot_and_comes_out_at_the_end() {
    let text_stages = vec![stage::<OneBehind>(), stage::<UpperCase>()];
    let (engine, options) = (engine(), options(Mode::File, text_stages));
    let utterance = [speech(), vec![0.0; 64_000]].concat();
    let mut stream = engine.stream_with(&options, SAMPLE_RATE).unwrap();
    assert!(texts_after(&mut stream, &utterance).1.is_empty());

    let snapshot = stream.snapshot().unwrap();
    assert!(engine.restore(&snapshot).is_err(), "the held final would be lost");
    let mut moved = engine.restore_with(&options, &snapshot).unwrap();
    assert_eq!(texts_after(&mut moved, &utterance).1, ["A B C"]);
    assert_eq!(moved.finish().unwrap().text(), "D E");
}
