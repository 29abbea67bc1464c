//! Sends parts of a stream's audio to the engine again, each on a channel of its own.

use std::ops::Range;
use std::task::{Context, Poll};

use tracing::trace;

use super::preceding_speech::PrecedingSpeech;
use super::recent_audio::{EASED_WINDOWS, MIRRORED_FRAMES, RecentAudio};
use crate::features::{LEVEL_FRAMES, Window, could_be_speech, is_like_speech, peak_power};
use crate::hypothesis::{HypothesisWriter, Step};
use crate::pipeline::Channel;
use crate::resources::Words;
use crate::support::units::samples_in_frames;
use crate::{Event, Resources, Result, Segment};

/// A gap that is shorter than this, which is 1 s, is not tried with other beginnings.
const MIN_FOR_EASING: u64 = samples_in_frames(12);
/// A gap is tried as it is, then with each other beginning, and last as the rest of the sentence before it.
const JOINED_ATTEMPT: usize = EASED_WINDOWS + 1;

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

/// Audio that has given no words.
pub(super) struct Gap {
    pub audio: RecentAudio,
    pub before: PrecedingSpeech,
    /// The number of the latest attempt at it, from 0 on.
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
        before: &PrecedingSpeech,
        spoken: &Range<u64>,
        step: &Step,
        is_costly: bool,
    ) -> Option<(SentSpan, Gap)> {
        let gap = gap.start.max(gap.end.saturating_sub(self.longest()))..gap.end;
        let beside = spoken.start..spoken.end.min(spoken.start + samples_in_frames(LEVEL_FRAMES));
        let (samples, speech_power) =
            (audio.samples_in(gap.clone()), || peak_power(audio.samples_in(beside.clone())));
        if !could_be_speech(samples, speech_power)
            || (is_costly && !is_like_speech(samples, speech_power()))
        {
            return None;
        }
        let sent = self.send(audio.window(gap.clone()), step.clone());
        Some((sent, Gap { audio: audio.part(gap), before: before.clone(), attempt: 0 }))
    }

    /// Makes the next attempt that suits a `gap`, if one is left and the gap sounds like speech.
    pub fn send_again(&self, gap: Gap, step: &Step) -> Option<(SentSpan, Gap)> {
        let span = gap.audio.span();
        let is_worth_it = self.resources.profile.remedies.falls_silent
            && gap.attempt < JOINED_ATTEMPT
            && is_like_speech(gap.audio.samples_in(span.clone()), 0.0);
        if !is_worth_it {
            return None;
        }
        let attempt = gap.attempt + 1;
        if attempt <= EASED_WINDOWS
            && (MIN_FOR_EASING..=self.longest()).contains(&(span.end - span.start))
        {
            let sent = self.send(gap.audio.eased_window(attempt), step.clone());
            return Some((sent, Gap { attempt, ..gap }));
        }
        let fits = |window: &Window| window.span.end - window.span.start <= self.longest();
        let (window, onset) = gap.before.joined_to(&gap.audio).filter(|(it, _)| fits(it))?;
        let mut sent = self.send(window, step.clone());
        sent.step.resumed_at = Some(onset);
        Some((sent, Gap { attempt: JOINED_ATTEMPT, ..gap }))
    }

    /// Whether a gap may be joined to the speech before it. The writer must be able to leave out the words of
    /// that speech. Under a grammar, what remains might not be a sentence.
    pub fn can_join(&self) -> bool {
        let Resources { profile, words, .. } = self.resources;
        profile.remedies.falls_silent
            && profile.search_overlap_frames > 0
            && matches!(words, Words::Open)
    }

    fn longest(&self) -> u64 {
        samples_in_frames(self.max_frames.saturating_sub(MIRRORED_FRAMES + 1))
    }
}
