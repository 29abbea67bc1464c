//! Runs a set of rules on a stream's events.
//!
//! A final whose last words may go on, as a number that is read out does, is held and shown as a
//! partial. It is joined to the next final or let go by their words and times alone. So a live stream
//! gives what its plain finals would give afterwards.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::editing::{set_closing, untimed};
use super::fillers::MAX_REPEATED_WORDS;
use super::lexicon::Lexicon;
use super::rules::{HEAD_WORDS, Joint, RuleContext, Rules, Sequel, UNDECIDED};
use crate::hypothesis::joined;
use crate::support::marks;
use crate::{Alternative, Event, Partial, Segment, TextOptions, Word};

/// A word may take this many seconds to show in a partial, and its time may be off by as much.
const HEARING_DELAY: f64 = 0.8;
/// Somebody who counts for ever gets a final at this many words.
const MAX_HELD_WORDS: usize = 200;

/// What is the same for all the words of a stream.
pub(super) struct StreamStyle {
    pub options: TextOptions,
    /// The language, if the model or the configuration leaves only one.
    pub language: Option<String>,
    pub has_partials: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rewriter<R> {
    rules: R,
    held: Option<HeldFinal>,
    /// That of the latest final.
    language: Option<String>,
    /// Whether a partial with words has been given since the last final.
    is_showing: bool,
    /// When the turn began, if the end of it was left out because a final went on.
    turn_start: Option<f64>,
    /// The words of finals that have come to nothing. The next final lists them.
    omitted: Vec<Word>,
}

#[derive(Serialize, Deserialize)]
struct HeldFinal {
    segment: Segment,
    /// Words that begin later, in seconds, cannot change it.
    deadline: f64,
    /// The events of turns that must follow it.
    turns: Vec<Event>,
}

impl StreamStyle {
    fn context<'a>(&'a self, language: Option<&'a str>) -> RuleContext<'a> {
        let language = language.or(self.language.as_deref()).unwrap_or("en");
        RuleContext { options: &self.options, lexicon: Lexicon::of(Some(language)), language }
    }
}

impl<R: Rules> Rewriter<R> {
    pub fn take(&mut self, mut event: Event, style: &StreamStyle, out: &mut VecDeque<Event>) {
        if let Event::TurnEnd { start, .. } = &mut event {
            *start = self.turn_start.take().unwrap_or(*start);
        }
        match (event, &mut self.held) {
            (Event::Final(segment), _) if !segment.words.is_empty() => {
                self.take_final(segment, style, out)
            }
            (Event::Partial(partial), _) => self.take_partial(partial, style, out),
            (event @ (Event::TurnStart { .. } | Event::TurnEnd { .. }), Some(held))
                if !R::ENDS_WITH_TURN =>
            {
                held.turns.push(event);
            }
            (event @ (Event::TurnStart { .. } | Event::Overload { .. }), _) => out.push_back(event),
            (event, _) => {
                self.release(Sequel::Silence, style, out);
                out.push_back(event);
            }
        }
    }

    /// Returns when the held final begins, if there is one.
    pub fn held_since(&self) -> Option<f64> {
        self.held.as_ref().map(|held| held.segment.start)
    }

    /// Takes the news that no words have been found before the time `now`.
    pub fn expire(&mut self, now: f64, style: &StreamStyle, out: &mut VecDeque<Event>) {
        if self.held.as_ref().is_some_and(|held| now > held.deadline + HEARING_DELAY) {
            self.release(Sequel::Silence, style, out);
        }
    }

    /// Gives the held final, if there is one.
    pub fn release(&mut self, sequel: Sequel, style: &StreamStyle, out: &mut VecDeque<Event>) {
        let Some(HeldFinal { segment, turns, .. }) = self.held.take() else { return };
        let end = segment.end;
        match self.rewritten(segment, sequel, style) {
            // Redaction joins finals across a change of speaker, since the label may be wrong.
            Some(segment) => out.extend(segment.by_speaker().into_iter().map(Event::Final)),
            None if self.is_showing => out.push_back(Event::Partial(Partial::empty(end))),
            None => {}
        }
        self.is_showing = false;
        out.extend(turns);
    }

    fn take_final(&mut self, mut segment: Segment, style: &StreamStyle, out: &mut VecDeque<Event>) {
        // Each lattice must stay with the words that it has.
        let joint = self.joint(&segment.words, style).filter(|_| segment.lattice.is_none());
        match self.held.take_if(|_| joint.is_some_and(|joint| joint != Joint::Apart)) {
            Some(mut held) => {
                if let Some(Event::TurnEnd { start, .. }) = held.turns.first() {
                    self.turn_start = Some(*start);
                }
                join(&mut held.segment.words, Vec::new(), joint);
                segment = concatenated(held.segment, segment);
            }
            None => self.release_before(&segment.words[0], style, out),
        }
        self.language.clone_from(&segment.language);
        let wait = self.rules.wait(&segment.words, style.context(self.language.as_deref()));
        let is_full = segment.words.len() >= MAX_HELD_WORDS;
        let (deadline, end) = (segment.end + wait, segment.end);
        self.held = Some(HeldFinal { segment, deadline, turns: Vec::new() });
        if wait == 0.0 || is_full {
            self.release(if wait == 0.0 { Sequel::Silence } else { Sequel::Cut }, style, out);
        } else if style.has_partials {
            self.take_partial(Partial::empty(end), style, out);
        }
    }

    fn take_partial(&mut self, partial: Partial, style: &StreamStyle, out: &mut VecDeque<Event>) {
        let words = words_of(&partial);
        let joint = self.joint(&words, style);
        let is_joined = joint.is_some_and(|it| it != Joint::Apart);
        // A partial has no speaker yet, and that may part it from the held final.
        let has_speaker = self.held.as_ref().is_some_and(|held| held.segment.speaker.is_some());
        let is_decided = partial.stable >= HEAD_WORDS && !(is_joined && has_speaker);
        match words.first() {
            Some(first) if is_decided && !is_joined => self.release_before(first, style, out),
            Some(first) => self.expire(first.start, style, out),
            None => {}
        }

        let context = style.context(self.language.as_deref());
        let preview =
            |rules: &mut R, words, sequel| rules.rewrite(words, sequel, context, &mut Vec::new());
        let (mut rules, mut shown, mut open) = (self.rules.clone(), Vec::new(), words);
        let mut settled = Vec::from_iter(open.iter().take(partial.stable).cloned());
        let mut stable = settled.len();
        if let Some(held) = &self.held {
            let mut earlier = held.segment.words.clone();
            if is_joined || open.is_empty() {
                stable = earlier.len() + if is_decided { stable } else { 0 };
                settled = earlier.clone();
                join(&mut earlier, open, joint);
                open = earlier;
                if is_decided {
                    settled = open[..stable].to_vec();
                }
            } else {
                settled = earlier.clone();
                let stable = earlier.len();
                shown = preview(&mut rules, earlier, Sequel::More { stable });
            }
        }
        shown.extend(preview(&mut rules, open, Sequel::More { stable }));

        let (Some(first), Some(last)) = (shown.first(), shown.last()) else {
            let was_showing = std::mem::take(&mut self.is_showing);
            return out.extend(was_showing.then(|| Event::Partial(Partial::empty(partial.end))));
        };
        self.is_showing = true;
        out.push_back(Event::Partial(Partial {
            start: first.start,
            end: last.end,
            text: joined(shown.iter().map(|word| &word.word[..])),
            stable: self.count_stable(&settled, &shown, style),
            words: shown,
        }));
    }

    /// Returns how many of the `shown` words follow from the `settled` ones, whatever comes after those,
    /// and whichever language they turn out to have.
    fn count_stable(&self, settled: &[Word], shown: &[Word], style: &StreamStyle) -> usize {
        let count = |language: &str| {
            let context = style.context(Some(language));
            let is_inert = |at: usize| {
                let key = marks::key(&settled[at].word);
                let is_repeat = settled[at.saturating_sub(MAX_REPEATED_WORDS)..at]
                    .iter()
                    .any(|it| marks::key(&it.word) == key);
                !is_repeat && R::is_inert(&settled[at], context)
            };
            let Some(cut) =
                (1..settled.len().saturating_sub(1)).rfind(|cut| (cut - 1..cut + 2).all(is_inert))
            else {
                return 0;
            };
            let sequel = Sequel::More { stable: cut };
            let firm = self.rules.clone().rewrite(
                settled[..cut].to_vec(),
                sequel,
                context,
                &mut Vec::new(),
            );
            firm.iter()
                .zip(shown)
                .take_while(|(own, other)| own.word == other.word && own.word != UNDECIDED)
                .count()
        };
        match &style.language {
            Some(language) => count(language),
            None => Lexicon::all().iter().map(|lexicon| count(lexicon.code)).min().unwrap_or(0),
        }
    }

    /// Returns `None` unless the `next` words come in time for a held final.
    fn joint(&self, next: &[Word], style: &StreamStyle) -> Option<Joint> {
        let held = self
            .held
            .as_ref()
            .filter(|held| next.first().is_some_and(|it| it.start <= held.deadline))?;
        let (head, context) =
            (&next[..next.len().min(HEAD_WORDS)], style.context(self.language.as_deref()));
        // A second pass may find words before those that are held.
        let is_in_order = held.segment.words.last().is_some_and(|last| last.start <= head[0].start);
        Some(if is_in_order {
            self.rules.joint(&held.segment.words, head, context)
        } else {
            Joint::Apart
        })
    }

    fn release_before(&mut self, next: &Word, style: &StreamStyle, out: &mut VecDeque<Event>) {
        let is_in_time = self.held.as_ref().is_some_and(|held| next.start <= held.deadline);
        let is_own = self
            .held
            .as_ref()
            .is_some_and(|held| next.speaker.is_none() || next.speaker == held.segment.speaker);
        self.release(
            if is_in_time && is_own { Sequel::Word(next) } else { Sequel::Silence },
            style,
            out,
        );
    }

    /// Returns `None` if no words are left.
    fn rewritten(
        &mut self,
        mut segment: Segment,
        sequel: Sequel,
        style: &StreamStyle,
    ) -> Option<Segment> {
        let (context, before) = (style.context(segment.language.as_deref()), self.rules.clone());
        let words = self.rules.rewrite(segment.words, sequel, context, &mut segment.omitted);
        self.omitted.append(&mut segment.omitted);
        self.omitted.truncate(if words.is_empty() { MAX_HELD_WORDS } else { usize::MAX });
        let (start, end, text) = (words.first()?.start, words.last()?.end, Word::text_of(&words));
        segment.omitted = std::mem::take(&mut self.omitted);
        segment.omitted.sort_by(|a, b| a.start.total_cmp(&b.start));
        if R::hides(&words) {
            segment.alternatives.truncate(1);
        }
        let mut alternatives = Vec::<Alternative>::new();
        for Alternative { text: own, score } in segment.alternatives {
            let text = match alternatives.is_empty() {
                true => text.clone(),
                false => Word::text_of(&before.clone().rewrite(
                    untimed(&own, start),
                    sequel,
                    context,
                    &mut Vec::new(),
                )),
            };
            if alternatives.iter().all(|earlier| earlier.text != text) {
                alternatives.push(Alternative { text, score });
            }
        }
        Some(Segment { start, end, text, words, alternatives, ..segment })
    }
}

/// A partial's text may differ from its timed words in its last mark, and those may be missing.
fn words_of(partial: &Partial) -> Vec<Word> {
    let mut words = untimed(&partial.text, partial.start);
    if words.len() == partial.words.len() {
        words.iter_mut().zip(&partial.words).for_each(|(word, timed)| {
            (word.start, word.end, word.confidence) = (timed.start, timed.end, timed.confidence);
        });
    } else if let Some(last) = words.last_mut() {
        last.end = partial.end;
    }
    words
}

fn join(words: &mut Vec<Word>, more: Vec<Word>, joint: Option<Joint>) {
    if let (Some(last), Some(Joint::Unbroken)) = (words.last_mut(), joint) {
        set_closing(last, "");
    }
    words.extend(more);
}

/// Each alternative of the result differs from the best text in one of the two parts.
fn concatenated(mut first: Segment, second: Segment) -> Segment {
    let pair = |a: &Alternative, b: &Alternative| Alternative {
        text: format!("{} {}", a.text, b.text),
        score: a.score + b.score,
    };
    let mut alternatives = Vec::new();
    if let (Some(a), Some(b)) = (first.alternatives.first(), second.alternatives.first()) {
        alternatives.extend(first.alternatives.iter().map(|other| pair(other, b)));
        alternatives.extend(second.alternatives[1..].iter().map(|other| pair(a, other)));
        alternatives[1..].sort_by(|a, b| b.score.total_cmp(&a.score));
        alternatives.truncate(first.alternatives.len().max(second.alternatives.len()));
    }
    first.words.extend(second.words);
    first.omitted.extend(second.omitted);
    let whole = Segment::of(first.words).expect("both have words");
    Segment { alternatives, language: first.language, omitted: first.omitted, ..whole }
}
