//! Hides card and phone numbers, other long numbers, e-mail addresses and swear words.
//!
//! A number's kind is known only when it has ended. Until then its final is held, and partials show `[…]`
//! in its place.

mod digit_runs;
mod mail;
mod numbers;

use std::ops::Range;

use numbers::NumberFinder;
use serde::{Deserialize, Serialize};

use super::editing::merged;
use super::lexicon::{Lexicon, WordClass};
use super::rules::{Joint, RuleContext, Rules, Sequel, UNDECIDED};
use crate::support::marks::{self, key};
use crate::{Redaction, Word};

const PLACEHOLDERS: [(Redaction, &str); 5] = [
    (Redaction::Card, "[card]"),
    (Redaction::Phone, "[phone]"),
    (Redaction::Number, "[number]"),
    (Redaction::Email, "[email]"),
    (Redaction::Profanity, "****"),
];

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct RedactionRules(NumberFinder);

impl Rules for RedactionRules {
    const ENDS_WITH_TURN: bool = false;

    fn wait(&self, words: &[Word], context: RuleContext) -> f64 {
        let for_number = if hides_numbers(context) { numbers::wait(words, context) } else { 0.0 };
        for_number.max(if hides_mail(context) { mail::wait(words) } else { 0.0 })
    }

    fn joint(&self, words: &[Word], head: &[Word], context: RuleContext) -> Joint {
        let is_joined = (hides_numbers(context) && numbers::goes_on(words, head, context))
            || (hides_mail(context) && mail::goes_on(words, head));
        if is_joined { Joint::Joined } else { Joint::Apart }
    }

    fn rewrite(
        &mut self,
        mut words: Vec<Word>,
        sequel: Sequel,
        context: RuleContext,
        omitted: &mut Vec<Word>,
    ) -> Vec<Word> {
        // An earlier style may have kept the words that are hidden now.
        omitted.clear();
        words.iter_mut().for_each(|word| word.spoken = None);
        let mut hidden = Vec::new();
        if hides_mail(context) {
            hidden.extend(mail::find(&words, sequel));
        }
        if hides_numbers(context) {
            hidden.extend(self.0.find(&words, sequel, context));
        }
        if context.options.redact.contains(&Redaction::Profanity) {
            let swearing = (0..words.len()).filter(|&at| is_profane(&words[at], context.lexicon));
            hidden.extend(swearing.map(|at| (at..at + 1, Some(Redaction::Profanity))));
        }
        hide(words, hidden)
    }

    fn is_inert(word: &Word, context: RuleContext) -> bool {
        !(digit_runs::is_digits(word, context)
            || digit_runs::is_between_groups(word, context.lexicon)
            || mail::is_telling(word))
    }

    fn hides(rewritten: &[Word]) -> bool {
        rewritten.iter().any(|word| PLACEHOLDERS.iter().any(|it| word.word.contains(it.1)))
    }
}

fn hides_numbers(context: RuleContext) -> bool {
    context
        .options
        .redact
        .iter()
        .any(|kind| matches!(kind, Redaction::Card | Redaction::Phone | Redaction::Number))
}

fn hides_mail(context: RuleContext) -> bool {
    context.options.redact.contains(&Redaction::Email)
}

fn is_profane(word: &Word, lexicon: &Lexicon) -> bool {
    let is_listed = |part: &str| {
        [lexicon, Lexicon::english()].iter().any(|it| it.has(part, WordClass::Profanity))
    };
    let is_compound = |part: &str| {
        part.contains("fuck")
            || (part.contains("shit") && !part.ends_with("ake") && !part.starts_with("mis"))
    };
    let is_plural = |part: &str| part.strip_suffix('s').is_some_and(is_listed) || part == "asses";
    key(&word.word)
        .trim_end_matches("'s")
        .split('-')
        .any(|part| is_listed(part) || is_compound(part) || is_plural(part))
}

/// Replaces each range of words by its kind's placeholder. One without a kind is undecided. Ranges that overlap
/// become one.
fn hide(words: Vec<Word>, mut hidden: Vec<(Range<usize>, Option<Redaction>)>) -> Vec<Word> {
    if hidden.is_empty() {
        return words;
    }
    hidden.sort_by_key(|it| it.0.start);
    hidden.dedup_by(|later, earlier| {
        let overlaps = later.0.start < earlier.0.end;
        if overlaps {
            (earlier.0.end, earlier.1) = (earlier.0.end.max(later.0.end), later.1.and(earlier.1));
        }
        overlaps
    });
    let (mut out, mut done) = (Vec::new(), 0);
    for (range, kind) in hidden {
        out.extend_from_slice(&words[done..range.start]);
        done = range.end;
        let text = PLACEHOLDERS.iter().find(|it| Some(it.0) == kind).map_or(
            UNDECIDED.into(),
            |(_, name)| {
                let (opening, closing) = (
                    marks::split(&words[range.start].word)[0],
                    marks::closing(&words[done - 1].word),
                );
                // The bracket of "(555) 0199" is closed within the number.
                let is_closed =
                    words[range.start..done - 1].iter().any(|word| word.word.contains(')'));
                [if is_closed { "" } else { opening }, name, closing].concat()
            },
        );
        out.push(Word { spoken: None, ..merged(&words[range], text) });
    }
    out.extend_from_slice(&words[done..]);
    out
}
