//! The one place between hypotheses and output where text may be rewritten.
//!
//! Every partial and final of every stream passes through its text stages, in order, whether it is
//! bound for the library's caller, a file or a protocol. A stage sees timed words, and knows nothing
//! of lattices or formats.

use std::collections::VecDeque;
use std::sync::Arc;

use ciborium::Value;
use serde::{Deserialize, Serialize};

use super::Event;

/// One stream's instance of a text stage.
pub(crate) trait TextStage: Send + Sync {
    /// Takes the next event, and adds to `out` those that take its place. It may hold a final back
    /// until it has seen what follows. The `stable` words of a partial that it gives must not change.
    fn rewrite(&mut self, event: Event, out: &mut VecDeque<Event>);

    fn is_holding(&self) -> bool {
        false
    }

    /// Takes the news that a live stream has had no further words before the time `now`.
    fn expire(&mut self, _now: f64, _out: &mut VecDeque<Event>) {}

    /// Adds to `out` what it holds, since the stream has been flushed. The speaker may not have finished.
    fn flush(&mut self, _out: &mut VecDeque<Event>) {}

    /// Adds to `out` whatever it still holds, since the stream has ended.
    fn finish(&mut self, _out: &mut VecDeque<Event>) {}

    /// Returns what it holds, for a snapshot.
    fn save(&self) -> Value {
        Value::Null
    }

    /// Goes on from what `save` returned. Returns whether that was valid.
    fn load(&mut self, state: &Value) -> bool {
        state.is_null()
    }
}

/// Makes a stage for each new stream.
pub(crate) type TextStageFactory = Arc<dyn Fn() -> Box<dyn TextStage> + Send + Sync>;

/// A stream's stages, and the events that have left the last of them.
#[derive(Default)]
pub(super) struct TextStages {
    stages: Vec<Box<dyn TextStage>>,
    ready: VecDeque<Event>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct SavedTextStages {
    stages: Vec<Value>,
    ready: VecDeque<Event>,
}

impl TextStages {
    pub fn new(stages: Vec<Box<dyn TextStage>>) -> Self {
        Self { stages, ready: VecDeque::new() }
    }

    /// Takes events from `input` until one comes out of the last stage.
    pub fn next_event(&mut self, input: &mut VecDeque<Event>) -> Option<Event> {
        if self.stages.is_empty() {
            return input.pop_front();
        }
        while self.ready.is_empty() {
            self.pass([input.pop_front()?].into(), |_, _| ());
        }
        self.ready.pop_front()
    }

    /// Takes the last of the `input`, and lets every stage give up what it holds.
    pub fn finish(&mut self, input: &mut VecDeque<Event>) {
        if !self.stages.is_empty() {
            self.pass(std::mem::take(input), |stage, out| stage.finish(out));
        }
    }

    pub fn flush(&mut self, input: &mut VecDeque<Event>) {
        if !self.stages.is_empty() {
            self.pass(std::mem::take(input), |stage, out| stage.flush(out));
        }
    }

    pub fn expire(&mut self, now: f64) {
        if self.is_holding() {
            self.pass(VecDeque::new(), |stage, out| stage.expire(now, out));
        }
    }

    pub fn is_holding(&self) -> bool {
        self.stages.iter().any(|stage| stage.is_holding())
    }

    pub fn has_event(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn save(&self) -> SavedTextStages {
        let stages = self.stages.iter().map(|stage| stage.save()).collect();
        SavedTextStages { stages, ready: self.ready.clone() }
    }

    /// Returns whether `saved` is valid, and is of the same stages or of none.
    pub fn load(&mut self, saved: SavedTextStages) -> bool {
        self.ready = saved.ready;
        [0, self.stages.len()].contains(&saved.stages.len())
            && self.stages.iter_mut().zip(&saved.stages).all(|(stage, state)| stage.load(state))
    }

    /// Each stage rewrites the events, and `then` may add more.
    fn pass(
        &mut self,
        mut events: VecDeque<Event>,
        then: impl Fn(&mut dyn TextStage, &mut VecDeque<Event>),
    ) {
        for stage in &mut self.stages {
            let input = std::mem::take(&mut events);
            input.into_iter().for_each(|event| stage.rewrite(event, &mut events));
            then(&mut **stage, &mut events);
        }
        self.ready.append(&mut events);
    }
}
