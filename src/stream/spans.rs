//! Sends parts of a stream's audio to the engine again, each on a channel of its own.

use std::ops::Range;
use std::task::{Context, Poll};

use tracing::trace;

use super::recent_audio::{EASED_WINDOWS, MIRRORED_FRAMES, RecentAudio};
use crate::features::{LEVEL_FRAMES, Window, could_be_speech, is_like_speech, peak_power};
use crate::hypothesis::{HypothesisWriter, Step};
use crate::pipeline::Channel;
use crate::support::units::samples_in_frames;
use crate::{Event, Resources, Result, Segment};

/// A gap that is shorter than this, which is 1 s, gets only one attempt.
const MIN_FOR_MORE_ATTEMPTS: u64 = samples_in_frames(12);

/// What is needed of the stream.
pub(super) struct SpanSender<'a> {
    pub channel: &'a Channel,
    pub max_frames: usize,
    pub resources: &'a Resources,
    pub is_live: bool,
}

pub(super) struct SentSpan {
    channel: Channel,
    pub step: Step,
}

/// Audio without words that is in the engine.
pub(super) struct Gap {
    pub sent: SentSpan,
    pub audio: RecentAudio,
    /// How often it has given nothing by itself.
    pub attempt: usize,
}

impl SentSpan {
    /// Returns its finals, if its outcome has come. They are written by a `writer` of their own.
    pub fn finals(
        &mut self,
        writer: impl FnOnce(&Step) -> HypothesisWriter,
    ) -> Result<Option<Vec<Segment>>> {
        let Some((outcome, _)) = self.channel.receive()? else { return Ok(None) };
        let mut writer = writer(&self.step);
        writer.take(&self.step, outcome);
        let segment = |event| if let Event::Final(segment) = event { Some(segment) } else { None };
        Ok(Some(writer.take_events().into_iter().filter_map(segment).collect()))
    }

    pub fn poll_reply(&self, context: &Context) -> Poll<()> {
        self.channel.poll_reply(context)
    }
}

impl SpanSender<'_> {
    /// Sends a whole utterance, with the phrases and the settings of the step `like`.
    pub fn send(&self, window: Window, like: Step) -> SentSpan {
        let step = Step {
            span: window.span.clone(),
            is_first: true,
            is_last: true,
            resumed_at: None,
            powers: self.channel.powers_of(&window),
            ..like
        };
        trace!("a second pass takes {} frames", window.signal.frames());
        let mut channel = self.channel.sibling();
        channel.send(vec![window], step.phrases.as_ref().map(|phrases| &phrases.trie), true);
        SentSpan { channel, step }
    }

    /// Sends the `gap`, unless it is too short for a word, or too quiet beside the `spoken` samples. If
    /// it `is_costly`, it must also be much like speech.
    pub fn send_gap(
        &self,
        audio: &RecentAudio,
        gap: Range<u64>,
        spoken: &Range<u64>,
        step: &Step,
        is_costly: bool,
    ) -> Option<Gap> {
        let gap = gap.start.max(gap.end.saturating_sub(self.longest()))..gap.end;
        let beside = spoken.start..spoken.end.min(spoken.start + samples_in_frames(LEVEL_FRAMES));
        let (samples, speech_power) =
            (audio.samples_in(gap.clone()), || peak_power(audio.samples_in(beside.clone())));
        if !could_be_speech(samples, speech_power)
            || (is_costly && !is_like_speech(samples, speech_power()))
        {
            return None;
        }
        let (window, mut own) = (audio.window(gap), RecentAudio::default());
        own.add(window.clone(), 0);
        Some(Gap { sent: self.send(window, step.clone()), audio: own, attempt: 0 })
    }

    /// Makes another `attempt` at audio that has given no words, if it is long and sounds like speech.
    pub fn send_again(&self, audio: RecentAudio, step: &Step, attempt: usize) -> Option<Gap> {
        let span = audio.span();
        let is_worth_it = self.resources.profile.remedies.falls_silent
            && attempt <= EASED_WINDOWS
            && (MIN_FOR_MORE_ATTEMPTS..=self.longest()).contains(&(span.end - span.start))
            && is_like_speech(audio.samples_in(span), 0.0);
        is_worth_it.then(|| Gap {
            sent: self.send(audio.eased_window(attempt), step.clone()),
            audio,
            attempt,
        })
    }

    fn longest(&self) -> u64 {
        samples_in_frames(self.max_frames.saturating_sub(MIRRORED_FRAMES + 1))
    }
}
