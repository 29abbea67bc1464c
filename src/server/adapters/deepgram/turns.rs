//! One audio channel's events as Deepgram's results, and the starts and ends of its turns.

use std::slice;

use serde_json::{Value, json};

use super::options::DeepgramOptions;
use super::results::{self, RequestInfo};
use crate::server::adapters::common::rounded;
use crate::server::refusal::{Refusal, json};
use crate::server::socket::Socket;
use crate::{Event, Segment, StreamProgress};

#[derive(Default)]
pub(super) struct TurnTracker {
    /// The index of the channel, and how many there are.
    channel: [usize; 2],
    /// Where the last final ended, in seconds. The next result starts there.
    final_until: f64,
    is_speaking: bool,
    /// When the last word ended, until an `UtteranceEnd` has reported that.
    last_word_end: Option<f64>,
}

pub(super) struct ResultSender<'a> {
    pub options: &'a DeepgramOptions,
    pub info: &'a RequestInfo,
    pub socket: &'a Socket,
}

impl TurnTracker {
    pub fn new(channel: usize, channels: usize) -> Self {
        Self { channel: [channel, channels], ..Self::default() }
    }

    pub fn take(
        &mut self,
        out: &ResultSender,
        event: Event,
        progress: StreamProgress,
        from_finalize: bool,
    ) -> Result<(), Refusal> {
        match event {
            Event::Partial(partial) => {
                if out.options.interim_results {
                    let best = results::alternative(out.options, partial.words.iter());
                    out.socket.offer(json(&self.results(
                        out,
                        json!({"alternatives": [best]}),
                        progress.heard,
                    )));
                }
                Ok(())
            }
            Event::Final(segment) => {
                self.last_word_end =
                    segment.words.last().map(|word| word.end).or(self.last_word_end);
                let ends_turn =
                    progress.is_at_endpoint && !progress.is_in_turn && !out.options.no_endpointing;
                self.send_final(
                    out,
                    slice::from_ref(&segment),
                    segment.end,
                    ends_turn,
                    from_finalize,
                )
            }
            Event::TurnStart { start, .. } => self.begin(out, start),
            // Its last final has not ended the turn, or its words have come to nothing.
            Event::TurnEnd { heard, .. } if self.is_speaking && !out.options.no_endpointing => {
                self.send_final(out, &[], heard, true, false)
            }
            Event::TurnEnd { .. } | Event::Gap { .. } | Event::Overload { .. } => Ok(()),
        }
    }

    /// Sends an `UtteranceEnd`, if the last word is long enough before `now`.
    pub fn end_utterance(&mut self, out: &ResultSender, now: f64) -> Result<(), Refusal> {
        let gap = out.options.utterance_end_ms.map(|ms| f64::from(ms) / 1000.0);
        let is_due = |end: &mut f64| gap.is_some_and(|gap| now - *end >= gap);
        let Some(end) = self.last_word_end.take_if(is_due) else { return Ok(()) };
        self.is_speaking = false;
        let event = json!({"type": "UtteranceEnd", "channel": self.channel, "last_word_end": end});
        out.socket.send(json(&event))
    }

    /// Sends a final that lasts until `end`, in seconds.
    pub fn send_final(
        &mut self,
        out: &ResultSender,
        segments: &[Segment],
        end: f64,
        ends_turn: bool,
        from_finalize: bool,
    ) -> Result<(), Refusal> {
        let mut results = self.results(out, results::channel(out.options, segments), end);
        results["is_final"] = true.into();
        results["speech_final"] = ends_turn.into();
        results["from_finalize"] = from_finalize.into();
        self.final_until = end.max(self.final_until);
        self.is_speaking &= !ends_turn;
        out.socket.send(json(&results))
    }

    fn begin(&mut self, out: &ResultSender, start: f64) -> Result<(), Refusal> {
        self.end_utterance(out, start)?;
        if std::mem::replace(&mut self.is_speaking, true) || !out.options.vad_events {
            return Ok(());
        }
        let event = json!({"type": "SpeechStarted", "channel": self.channel, "timestamp": start});
        out.socket.send(json(&event))
    }

    fn results(&self, out: &ResultSender, channel: Value, end: f64) -> Value {
        json!({
            "type": "Results", "channel_index": self.channel,
            "start": self.final_until, "duration": rounded((end - self.final_until).max(0.0)),
            "is_final": false, "speech_final": false, "from_finalize": false,
            "channel": channel, "metadata": out.info.result_metadata(),
        })
    }
}
