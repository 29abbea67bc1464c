//! A Realtime session's items, each of which is one turn or the audio of one commit.

use serde_json::{Value, json};
use uuid::Uuid;

use super::speakers::diarised_segment;
use crate::Word;
use crate::server::adapters::common::rounded;
use crate::server::adapters::turn::OpenTurn;
use crate::server::refusal::{Refusal, json};
use crate::server::socket::Socket;

const TRANSCRIPTION: &str = "conversation.item.input_audio_transcription";

/// The item in progress. Its times are seconds of the present stream.
pub(super) struct RealtimeItem {
    pub turn: OpenTurn,
    id: String,
    previous_id: Option<String>,
    /// Where the item before it ended.
    pub audio_start: f64,
    /// The audio of the session's earlier streams.
    pub earlier_seconds: f64,
    has_started: bool,
    /// How many of its words have been sent in deltas.
    sent_words: usize,
}

pub(super) fn new_id(kind: &str) -> String {
    format!("{kind}_{}", Uuid::new_v4().simple())
}

pub(super) fn send(socket: &Socket, kind: &str, mut event: Value) -> Result<(), Refusal> {
    (event["type"], event["event_id"]) = (kind.into(), new_id("event").into());
    socket.send(json(&event))
}

impl RealtimeItem {
    pub fn first() -> Self {
        Self {
            turn: OpenTurn::default(),
            id: new_id("item"),
            previous_id: None,
            audio_start: 0.0,
            earlier_seconds: 0.0,
            has_started: false,
            sent_words: 0,
        }
    }

    /// Sends `speech_started`, if that is due.
    pub fn announce(&mut self, socket: &Socket) -> Result<(), Refusal> {
        let Some(start) = self.turn.start.filter(|_| !self.has_started) else { return Ok(()) };
        self.has_started = true;
        let event = json!({"item_id": self.id, "audio_start_ms": self.milliseconds(start)});
        send(socket, "input_audio_buffer.speech_started", event)
    }

    /// Sends the words that have become stable, since a delta cannot be taken back.
    pub fn send_delta(&mut self, socket: &Socket) -> Result<(), Refusal> {
        let new = self.turn.stable_words().skip(self.sent_words);
        let Some(first) = new.clone().next() else { return Ok(()) };
        let separator = if self.sent_words == 0 { "" } else { first.separator() };
        let delta = separator.to_owned() + &Word::text_of(new.clone());
        self.sent_words += new.count();
        self.send_transcription(socket, "delta", json!({"delta": delta}))
    }

    /// Sends all that remains of an item whose audio lasts until `end`, and begins the next.
    pub fn complete(&mut self, socket: &Socket, end: f64) -> Result<(), Refusal> {
        let (id, previous) = (self.id.clone(), self.previous_id.clone());
        if self.has_started {
            let event = json!({"item_id": id, "audio_end_ms": self.milliseconds(end)});
            send(socket, "input_audio_buffer.speech_stopped", event)?;
        }
        let with_item = |transcript: Option<&str>| {
            json!({"previous_item_id": previous, "item": {
                "id": id, "object": "realtime.item", "type": "message", "role": "user", "status": "completed",
                "content": [{"type": "input_audio", "transcript": transcript}],
            }})
        };
        send(
            socket,
            "input_audio_buffer.committed",
            json!({"item_id": id, "previous_item_id": previous}),
        )?;
        send(socket, "conversation.item.added", with_item(None))?;
        self.send_delta(socket)?;
        for labelled in self.turn.finals.iter().enumerate().filter(|it| it.1.speaker.is_some()) {
            let mut segment = diarised_segment(labelled);
            segment["start"] = rounded(self.earlier_seconds + labelled.1.start).into();
            segment["end"] = rounded(self.earlier_seconds + labelled.1.end).into();
            self.send_transcription(socket, "segment", segment)?;
        }
        let text = Word::text_of(self.turn.final_words());
        let seconds = rounded((end - self.audio_start).max(0.0));
        let languages =
            Value::from_iter(self.turn.languages().iter().map(|code| json!({"code": code})));
        let usage = json!({"type": "duration", "seconds": seconds});
        let completed = json!({"transcript": text, "usage": usage, "languages": languages});
        self.send_transcription(socket, "completed", completed)?;
        send(socket, "conversation.item.done", with_item(Some(&text)))?;
        self.previous_id = Some(id.clone());
        self.discard(end);
        Ok(())
    }

    /// Forgets the audio up to `end`, and begins the next item.
    pub fn discard(&mut self, end: f64) {
        let (previous_id, earlier_seconds) = (self.previous_id.take(), self.earlier_seconds);
        *self = Self { previous_id, earlier_seconds, audio_start: end, ..Self::first() };
    }

    fn send_transcription(
        &self,
        socket: &Socket,
        kind: &str,
        mut event: Value,
    ) -> Result<(), Refusal> {
        (event["item_id"], event["content_index"]) = (self.id[..].into(), 0.into());
        send(socket, &format!("{TRANSCRIPTION}.{kind}"), event)
    }

    fn milliseconds(&self, seconds: f64) -> u64 {
        ((self.earlier_seconds + seconds) * 1000.0).round() as u64
    }
}
