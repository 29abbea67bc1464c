//! The engine's events as the messages of `/v2/listen`, each of which holds a whole turn so far.

use serde_json::{Value, json};

use super::results::with_speaker;
use super::thresholds::TurnThresholds;
use crate::server::adapters::common::rounded;
use crate::server::adapters::turn::{OpenTurn, ends_with_audio};
use crate::server::refusal::{Refusal, json};
use crate::server::socket::Socket;
use crate::{AsyncStream, Event, Word};

pub(super) struct TurnReporter {
    pub request_id: String,
    pub thresholds: TurnThresholds,
    /// Whether the client has asked for the turn to end now.
    pub is_forced: bool,
    sequence_id: u64,
    turn_index: u64,
    turn: OpenTurn,
    state: ReportedTurn,
    /// Where the last turn ended, in seconds.
    window_start: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum ReportedTurn {
    /// No words have been reported since the last turn.
    None,
    Speaking,
    /// An eager end has been reported, with so many words.
    Paused(usize),
}

impl TurnReporter {
    pub fn new(request_id: String, thresholds: TurnThresholds) -> Self {
        Self {
            request_id,
            thresholds,
            is_forced: false,
            sequence_id: 0,
            turn_index: 0,
            turn: OpenTurn::default(),
            state: ReportedTurn::None,
            window_start: 0.0,
        }
    }

    /// Returns a `message` with its type and its place among all that are sent.
    pub fn numbered(&mut self, kind: &str, mut message: Value) -> Value {
        (message["type"], message["request_id"]) = (kind.into(), self.request_id[..].into());
        message["sequence_id"] = self.sequence_id.into();
        self.sequence_id += 1;
        message
    }

    pub fn take(
        &mut self,
        event: Event,
        stream: &AsyncStream,
        socket: &Socket,
    ) -> Result<(), Refusal> {
        let (progress, is_final) = (stream.progress(), matches!(event, Event::Final(_)));
        let has_words = is_final || matches!(event, Event::Partial(_));
        let is_last = ends_with_audio(&event, stream.duration());
        let ends = self.turn.take(event);
        let words = self.turn.words().count();
        let change = match self.state {
            ReportedTurn::None if self.turn.start.is_some() && words > 0 => Some("StartOfTurn"),
            ReportedTurn::Paused(reported) if words > reported => Some("TurnResumed"),
            _ => None,
        };
        if let Some(change) = change {
            self.state = ReportedTurn::Speaking;
            socket.send(json(&self.describe(change, progress.heard, 0.0)))?;
        }
        match (self.state, self.thresholds.eager_eot_threshold) {
            _ if ends => self.end(progress.heard, self.is_forced && is_last, socket),
            (ReportedTurn::Speaking, Some(eager))
                if is_final && progress.is_at_endpoint && words > 0 =>
            {
                self.state = ReportedTurn::Paused(words);
                socket.send(json(&self.describe("EagerEndOfTurn", progress.heard, eager)))
            }
            (ReportedTurn::Speaking, _) if has_words && change.is_none() && !socket.is_behind() => {
                socket.send(json(&self.describe("Update", progress.heard, 0.0)))
            }
            _ => Ok(()),
        }
    }

    pub fn end_left_over(&mut self, stream: &AsyncStream, socket: &Socket) -> Result<(), Refusal> {
        if self.turn.is_left_over(stream) {
            self.end(stream.progress().heard, false, socket)
        } else {
            Ok(())
        }
    }

    fn end(&mut self, heard: f64, is_manual: bool, socket: &Socket) -> Result<(), Refusal> {
        if self.state != ReportedTurn::None {
            self.turn.forget_partial();
            let mut message = self.describe("EndOfTurn", heard, self.thresholds.end_of_turn());
            message["trigger"] = if is_manual { "manual" } else { "model" }.into();
            socket.send(json(&message))?;
            (self.turn_index, self.window_start) = (self.turn_index + 1, heard);
        }
        (self.turn, self.state) = (OpenTurn::default(), ReportedTurn::None);
        Ok(())
    }

    fn describe(&mut self, event: &str, heard: f64, confidence: f64) -> Value {
        let words = Vec::from_iter(self.turn.words());
        let word = |&Word { word, start, end, confidence, speaker, .. }: &&Word| {
            let shown = json!({"word": word, "start": start, "end": end, "confidence": rounded(*confidence)});
            with_speaker(shown, speaker)
        };
        let mut message = json!({
            "event": event, "turn_index": self.turn_index, "end_of_turn_confidence": confidence,
            "audio_window_start": words.first().map_or(self.window_start, |it| it.start.min(self.window_start)),
            "audio_window_end": words.last().map_or(heard, |word| word.end.max(heard)),
            "transcript": Word::text_of(words.iter().copied()), "words": words.iter().map(word).collect::<Value>(),
        });
        if let languages @ [_, ..] = &self.turn.languages()[..] {
            message["languages"] = languages.into();
        }
        self.numbered("TurnInfo", message)
    }
}
