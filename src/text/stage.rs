//! The text options as a stage of a stream.

use std::collections::VecDeque;

use ciborium::Value;

use super::redaction::RedactionRules;
use super::rewriter::{Rewriter, StreamStyle};
use super::rules::Sequel;
use super::style::StyleRules;
use crate::hypothesis::TextStage;
use crate::{Event, TextOptions};

/// Redaction comes first, so that nothing after it ever has what it hides. A stored result that has been
/// redacted can then be given any style.
pub(crate) struct OptionsStage {
    style: StreamStyle,
    redaction: Rewriter<RedactionRules>,
    styling: Rewriter<StyleRules>,
    /// Whether partials keep their words' times.
    times_partials: bool,
}

impl OptionsStage {
    /// Without a `language`, each segment's own counts. It has no partials.
    pub fn new(options: &TextOptions, language: Option<&str>) -> Self {
        let style = StreamStyle {
            options: options.clone(),
            language: language.map(String::from),
            has_partials: false,
        };
        Self {
            style,
            redaction: Rewriter::default(),
            styling: Rewriter::default(),
            times_partials: false,
        }
    }

    /// Makes it show the finals that it holds as partials.
    pub fn live(mut self, times_partials: bool) -> Self {
        (self.style.has_partials, self.times_partials) = (true, times_partials);
        self
    }

    /// Styles the events that redaction has given, and then calls `finish` for the styling.
    fn pass_on(
        &mut self,
        redacted: VecDeque<Event>,
        out: &mut VecDeque<Event>,
        finish: impl FnOnce(&mut Self, &mut VecDeque<Event>),
    ) {
        let first = out.len();
        match self.style.options.has_style() {
            true => {
                redacted.into_iter().for_each(|event| self.styling.take(event, &self.style, out))
            }
            false => out.extend(redacted),
        }
        finish(self, out);
        for event in out.range_mut(first..) {
            if let (Event::Partial(partial), false) = (event, self.times_partials) {
                partial.words = Vec::new();
            }
        }
    }

    fn release(&mut self, sequel: Sequel, out: &mut VecDeque<Event>) {
        let mut redacted = VecDeque::new();
        self.redaction.release(sequel, &self.style, &mut redacted);
        self.pass_on(redacted, out, |stage, out| stage.styling.release(sequel, &stage.style, out));
    }
}

impl TextStage for OptionsStage {
    fn rewrite(&mut self, event: Event, out: &mut VecDeque<Event>) {
        let mut redacted = VecDeque::new();
        match self.style.options.redact.is_empty() {
            true => redacted.push_back(event),
            false => self.redaction.take(event, &self.style, &mut redacted),
        }
        self.pass_on(redacted, out, |_, _| ());
    }

    fn is_holding(&self) -> bool {
        self.redaction.held_since().or(self.styling.held_since()).is_some()
    }

    fn expire(&mut self, now: f64, out: &mut VecDeque<Event>) {
        let mut redacted = VecDeque::new();
        self.redaction.expire(now, &self.style, &mut redacted);
        let now = self.redaction.held_since().unwrap_or(now);
        self.pass_on(redacted, out, |stage, out| stage.styling.expire(now, &stage.style, out));
    }

    fn flush(&mut self, out: &mut VecDeque<Event>) {
        self.release(Sequel::Cut, out);
    }

    fn finish(&mut self, out: &mut VecDeque<Event>) {
        self.release(Sequel::Silence, out);
    }

    fn save(&self) -> Value {
        Value::serialized(&(&self.redaction, &self.styling)).expect("its state is plain data")
    }

    fn load(&mut self, state: &Value) -> bool {
        state.deserialized().map(|saved| (self.redaction, self.styling) = saved).is_ok()
    }
}
