//! Encodes the end of an utterance a second time, if the model found no words in it.
//!
//! Now and then a transducer's encoder takes a sentence for the last, and gives nothing for the speech
//! after it, which no search can mend. By itself, without the saved context, that speech is heard.

use std::task::{Context, Poll};

use crate::features::Window;
use crate::hypothesis::{HypothesisWriter, Step};
use crate::pipeline::Channel;
use crate::{Event, Result};

/// Noise is sometimes heard as one word, or as several doubtful ones.
const MIN_WORDS: usize = 2;
const MIN_CONFIDENCE: f32 = 0.7;

/// A tail that is in the engine, on a channel of its own.
pub(super) struct TailEncoding {
    channel: Channel,
    step: Step,
}

impl TailEncoding {
    /// `last` is the step that ended the utterance on the stream's own channel.
    pub fn start(stream_channel: &Channel, tail: Window, last: &Step) -> Self {
        let mut channel = stream_channel.sibling();
        let step = Step { span: tail.span.clone(), ..last.clone() };
        channel.send(vec![tail], step.phrases.as_ref().map(|phrases| &phrases.trie), true);
        Self { channel, step }
    }

    pub fn poll_reply(&self, context: &Context) -> Poll<()> {
        self.channel.poll_reply(context)
    }

    /// Returns whether the result has come. Any sure words in it follow the writer's last final.
    pub fn finish(&mut self, writer: &mut HypothesisWriter) -> Result<bool> {
        let Some((outcome, _)) = self.channel.receive()? else { return Ok(false) };
        let mut own = writer.sibling();
        own.take(&self.step, outcome);
        while let Some(Event::Final(segment)) = own.next_event() {
            if segment.words.len() >= MIN_WORDS && segment.confidence >= MIN_CONFIDENCE {
                writer.push(Event::Final(segment));
            }
        }
        Ok(true)
    }
}
