//! Encodes audio a second time where the model has given nothing, or a word of the wrong language.
//!
//! A transducer's encoder often takes a sentence for the last and ignores the speech after it, or takes
//! a whole window for noise. Any model can miss a lone word against its context. No search can mend
//! that, but by itself, without context, such speech is heard. A word that a pause has cut off from its
//! sentence is the opposite case, and is heard once the pause is left out.

use std::collections::VecDeque;
use std::task::{Context, Poll};

use super::preceding_speech::PrecedingSpeech;
use super::recent_audio::RecentAudio;
use super::spans::{Gap, SentSpan, SpanSender};
use crate::features::{WORD_TAIL_FRAMES, Window, quiet_offset};
use crate::hypothesis::{HypothesisWriter, LanguageTracker, Step, is_sure};
use crate::support::units::{sample_at, samples_in_frames};
use crate::{Event, Result, Segment};

/// The first pass waits while this many events and spans are held.
const MAX_HELD: usize = 256;
/// A live stream keeps 10 s of audio without words.
const KEPT_LIVE_FRAMES: usize = 125;
/// A word's sound may begin this long before its time.
const WORD_ONSET: u64 = samples_in_frames(3);
/// The words of a gap need this confidence, since they overrule the first pass.
const MIN_CONFIDENCE: f32 = 0.6;
/// This is 2 s, with the silence around the word.
const MAX_LONE_WORD_FRAMES: usize = 25;
const MAX_SHORT_ANSWER_WORDS: usize = 2;

pub(super) struct SecondPass {
    /// The audio of the stretch since its last final.
    pub audio: RecentAudio,
    /// The end of the first pass's last final, which may be of an earlier stretch.
    pub before: PrecedingSpeech,
    pub language: LanguageTracker,
    /// Events wait here for the spans before them, so that they stay in order.
    held: VecDeque<Held>,
}

enum Held {
    Event(Event),
    /// A short final with its audio. Its language can be judged once the finals before it are known.
    ShortAnswer(Segment, Step, Window),
    /// Such a final is in the engine again, with the usual answers of the language as phrases.
    Retry(SentSpan, Segment),
    /// Audio without words is in the engine again.
    Gap((SentSpan, Gap)),
}

impl SecondPass {
    pub fn new(language: LanguageTracker) -> Self {
        Self {
            audio: RecentAudio::default(),
            before: PrecedingSpeech::default(),
            language,
            held: VecDeque::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.held.len() >= MAX_HELD
    }

    /// Whether the last window of a stretch is all of it, is short, and has context.
    pub fn may_be_lone_word(window: &Window) -> bool {
        let is_whole =
            window.is_first && window.searched.start == 0 && window.signal.lead_frames == 0;
        is_whole && !window.signal.starts_afresh && window.searched.len() <= MAX_LONE_WORD_FRAMES
    }

    /// Takes a `window` of the first pass, the `events` of its outcome, and whether it is the last of
    /// its stretch of sound.
    pub fn add(
        &mut self,
        window: Option<Window>,
        step: &Step,
        events: VecDeque<Event>,
        ends_stretch: bool,
        sender: &SpanSender,
    ) {
        let kept_frames = if sender.is_live { KEPT_LIVE_FRAMES } else { 2 * sender.max_frames };
        let was_alone =
            window.as_ref().is_some_and(|it| it.signal.starts_afresh && it.searched.start == 0);
        window.into_iter().for_each(|window| self.audio.add(window, kept_frames));
        self.before.expire(self.audio.span().start);
        let has_final = events.iter().any(|event| matches!(event, Event::Final(_)));
        if has_final && !(sender.is_live || sender.resources.profile.remedies.falls_silent) {
            self.held.extend(events.into_iter().map(Held::Event));
        } else if ends_stretch && !has_final && was_alone && self.audio.span() == step.span {
            // The first pass has had just this window, so it counts as the first attempt.
            self.held.extend(events.into_iter().map(Held::Event));
            let (audio, before) = (std::mem::take(&mut self.audio), self.before.clone());
            self.held
                .extend(sender.send_again(Gap { audio, before, attempt: 0 }, step).map(Held::Gap));
        } else {
            let Self { audio, before, held, .. } = self;
            held.extend(interleave(events, audio, before, step, ends_stretch, sender));
        }
        if ends_stretch {
            self.audio = RecentAudio::default();
        }
    }

    /// Moves the first of the held events on. Returns whether there was anything to do.
    pub fn advance(&mut self, writer: &mut HypothesisWriter, sender: &SpanSender) -> Result<bool> {
        let finals = match self.held.front_mut() {
            Some(Held::Gap((sent, _))) => sent.finals(|step| writer.sibling(step, true))?,
            // The model's own confidence counts the wrong language against the right word.
            Some(Held::Retry(sent, _)) => sent.finals(|step| writer.sibling(step, false))?,
            other => other.map(|_| Vec::new()),
        };
        let Some(mut finals) = finals else { return Ok(false) };
        let next = match self.held.pop_front().expect("there is a first") {
            Held::Event(mut event) => {
                if let Event::Final(segment) = &mut event {
                    self.language.label(segment);
                }
                writer.deliver(event);
                Vec::new()
            }
            Held::ShortAnswer(segment, step, window) => {
                match self.language.answers_for(&segment, step.phrases.as_deref(), sender.resources)
                {
                    Some(answers) => vec![Held::Retry(
                        sender.send(window, Step { phrases: Some(answers), ..step }),
                        segment,
                    )],
                    None => vec![Held::Event(Event::Final(segment))],
                }
            }
            Held::Retry(_, first) => vec![Held::Event(Event::Final(match finals.pop() {
                // The first pass has heard the voice in its context.
                Some(second) if finals.is_empty() => {
                    Segment { voices: first.voices.clone(), ..self.language.choose(first, second) }
                }
                _ => first,
            }))],
            Held::Gap((sent, mut gap)) => {
                finals.retain(|segment| segment.confidence >= MIN_CONFIDENCE);
                finals.iter().for_each(|segment| writer.add_to_turn(segment));
                match finals.is_empty() {
                    true => Vec::from_iter(sender.send_again(gap, &sent.step).map(Held::Gap)),
                    // The model may have stopped again after these words.
                    false => interleave(
                        finals.into_iter().map(Event::Final),
                        &mut gap.audio,
                        &mut gap.before,
                        &sent.step,
                        true,
                        sender,
                    ),
                }
            }
        };
        next.into_iter().rev().for_each(|held| self.held.push_front(held));
        Ok(true)
    }

    /// Is ready when [`Self::advance`] has something to do.
    pub fn poll_reply(&self, context: &Context) -> Poll<()> {
        match self.held.front() {
            Some(Held::Gap((sent, _)) | Held::Retry(sent, _)) => sent.poll_reply(context),
            Some(_) => Poll::Ready(()),
            None => Poll::Pending,
        }
    }
}

/// Returns the `events` with the gaps before their finals that are worth encoding again, and forgets
/// the `audio` up to the last final, whose end becomes the speech `before` the rest. If no more audio
/// follows, the rest `is_gap` too.
fn interleave(
    events: impl IntoIterator<Item = Event>,
    audio: &mut RecentAudio,
    before: &mut PrecedingSpeech,
    step: &Step,
    is_gap: bool,
    sender: &SpanSender,
) -> Vec<Held> {
    let (mut held, mut spoken, mut start) = (Vec::new(), 0..0, audio.span().start);
    for event in events {
        let Event::Final(segment) = event else {
            held.push(Held::Event(event));
            continue;
        };
        spoken = sample_at(segment.start)..sample_at(segment.end);
        let gap = start..spoken.start.saturating_sub(WORD_ONSET);
        // A live final would have to wait for the gap before it.
        held.extend(
            sender.send_gap(audio, gap, before, &spoken, step, sender.is_live).map(Held::Gap),
        );

        let tail =
            spoken.end..audio.span().end.min(spoken.end + samples_in_frames(WORD_TAIL_FRAMES));
        let around = start.max(spoken.start.saturating_sub(2 * WORD_ONSET))..tail.end;
        start = start.max(spoken.end + quiet_offset(audio.samples_in(tail)));
        // Words that may be noise themselves would make more of it seem speech.
        *before = match sender.can_join() && is_sure(&segment) {
            true => PrecedingSpeech::new(audio, around.start..start),
            false => PrecedingSpeech::default(),
        };
        let fits = (samples_in_frames(1)..samples_in_frames(sender.max_frames))
            .contains(&around.end.saturating_sub(around.start));
        held.push(match fits && segment.words.len() <= MAX_SHORT_ANSWER_WORDS {
            true => Held::ShortAnswer(segment, step.clone(), audio.window(around)),
            false => Held::Event(Event::Final(segment)),
        });
    }
    if is_gap {
        held.extend(
            sender
                .send_gap(audio, start..audio.span().end, before, &spoken, step, false)
                .map(Held::Gap),
        );
    }
    audio.forget_before(start);
    held
}
