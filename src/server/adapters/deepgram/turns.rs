//! One audio channel's events as Deepgram's results, and the starts and ends of its turns.

use std::slice;

use serde_json::{Value, json};

use super::options::DeepgramOptions;
use super::results::{self, RequestInfo};
use crate::server::adapters::common::rounded;
use crate::server::refusal::{Refusal, json};
use crate::server::socket::Socket;
use crate::{Event, Segment, StreamProgress, Word};

#[derive(Default)]
pub(super) struct TurnTracker {
    /// The index of the channel, and how many there are.
    channel: [usize; 2],
    /// Where the last final ended, in seconds. The next result starts there.
    final_until: f64,
    is_speaking: bool,
    has_interim: bool,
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
                self.begin(out, &partial.words)?;
                self.has_interim = !partial.words.is_empty();
                if out.options.interim_results {
                    let best = results::alternative(out.options, partial.words.iter());
                    out.socket.offer(json(&self.results(out, vec![best], progress.heard)));
                }
                Ok(())
            }
            Event::Final(segment) => {
                self.begin(out, &segment.words)?;
                self.last_word_end =
                    segment.words.last().map(|word| word.end).or(self.last_word_end);
                let ends_turn = progress.is_at_endpoint && !out.options.no_endpointing;
                self.send_final(
                    out,
                    slice::from_ref(&segment),
                    segment.end,
                    ends_turn,
                    from_finalize,
                )
            }
            Event::Gap { .. } | Event::Overload { .. } => Ok(()),
        }
    }

    /// Records that the channel has no more words up to so many `seconds`, and whether it is silent
    /// there.
    pub fn advance_time(
        &mut self,
        out: &ResultSender,
        seconds: f64,
        is_silent: bool,
    ) -> Result<(), Refusal> {
        // Every turn that has begun must end, even if its words have come to nothing.
        if is_silent && self.is_speaking && !out.options.no_endpointing {
            self.send_final(out, &[], seconds, true, false)?;
        }
        if self.has_interim { Ok(()) } else { self.end_utterance(out, seconds) }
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
        let mut results = self.results(out, results::alternatives(out.options, segments), end);
        results["is_final"] = true.into();
        results["speech_final"] = ends_turn.into();
        results["from_finalize"] = from_finalize.into();
        (self.final_until, self.has_interim) = (end.max(self.final_until), false);
        self.is_speaking &= !ends_turn;
        out.socket.send(json(&results))
    }

    fn begin(&mut self, out: &ResultSender, words: &[Word]) -> Result<(), Refusal> {
        let Some(first) = words.first() else { return Ok(()) };
        self.end_utterance(out, first.start)?;
        if std::mem::replace(&mut self.is_speaking, true) || !out.options.vad_events {
            return Ok(());
        }
        let event =
            json!({"type": "SpeechStarted", "channel": self.channel, "timestamp": first.start});
        out.socket.send(json(&event))
    }

    fn results(&self, out: &ResultSender, alternatives: Vec<Value>, end: f64) -> Value {
        json!({
            "type": "Results", "channel_index": self.channel,
            "start": self.final_until, "duration": rounded((end - self.final_until).max(0.0)),
            "is_final": false, "speech_final": false, "from_finalize": false,
            "channel": {"alternatives": alternatives}, "metadata": out.info.result_metadata(),
        })
    }
}
