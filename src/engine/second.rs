//! A second hearing of the end of an utterance, if a transducer found no words in it.
//!
//! Now and then its encoder takes a sentence for the last, and gives nothing for the speech after
//! it, which no search can mend. By itself, without the saved context, that speech is heard.

use super::Stream;
use super::channel::Channel;
use super::pipeline::Turn;
use crate::capture::Window;
use crate::hypothesis::{Step, Style, Writer};
use crate::search::Outcome;
use crate::{Event, Result};

/// Noise is sometimes heard as a word, or as some doubtful ones.
const LEAST_WORDS: usize = 2;
const LEAST_CONFIDENCE: f32 = 0.7;

pub(super) struct SecondHearing {
    pub channel: Channel,
    step: Step,
}

impl SecondHearing {
    /// `last` is the step that ended the utterance.
    pub fn start(stream: &Stream, window: Window, last: &Step) -> Result<Self> {
        let (pipeline, space) = (stream.channel.pipeline.clone(), stream.language.space.clone());
        let mut channel = Channel::new(pipeline, space, stream.capture.window().left_frames, false);
        let step = Step { span: window.span.clone(), ..last.clone() };
        channel.send(vec![window], step.phrases.as_ref().map(|it| &it.trie), true, Turn::AtOnce)?;
        Ok(Self { channel, step })
    }

    /// What was heard follows the stream's last final, as one more.
    pub fn finish(self, stream: &mut Stream, outcome: Outcome) {
        let style = Style { writes_partials: false, ..stream.writer.style };
        let mut writer = Writer::new(&stream.name, stream.language.clone(), style);
        writer.take(&self.step, outcome);
        while let Some(Event::Final(segment)) = writer.next_event() {
            if segment.words.len() >= LEAST_WORDS && segment.confidence >= LEAST_CONFIDENCE {
                stream.writer.push(Event::Final(segment));
            }
        }
    }
}
