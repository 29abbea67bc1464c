//! Decides which runs of digits are hidden, and as what.
//!
//! The question may have been asked on another channel, and the speaker may stop for long between groups. So
//! some digits are taken for a card's by their form alone.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::digit_runs::{self, DigitRun, MIN_CARD_DIGITS, RunForm, is_between_groups, is_digits};
use crate::support::marks::{self, key};
use crate::text::lexicon::is_among;
use crate::text::rules::{RuleContext, Sequel};
use crate::{Redaction, Word};

/// The longest pauses, in seconds, after several digits and after one.
const WAIT_AFTER_DIGITS: f64 = 6.0;
const WAIT_AFTER_DIGIT: f64 = 3.0;
/// A number may go on until so many other words have followed it.
const OPEN_WORDS: usize = 3;
const MIN_PHONE_DIGITS: usize = 7;
const MAX_PHONE_DIGITS: usize = 15;
const WHOLE_CARD_DIGITS: usize = 15;
const MIN_LONG_DIGITS: usize = 5;

/// For so many seconds after one of these words or a part of a card, any four digits or more belong to a card.
const CARD_SECONDS: f64 = 60.0;
const CARD_WORDS: &str = "card visa mastercard amex";
/// After one of these, three are enough.
const SECRET_SECONDS: f64 = 20.0;
const SECRET_WORDS: &str = "cvv cvc cv2 pin passcode expiry expires expiration social ssn";
/// The last three are the ends of "c v v", "c v c" and "p i n".
const SECRET_PAIRS: [[&str; 2]; 5] =
    [["security", "code"], ["the", "back"], ["v", "v"], ["v", "c"], ["i", "n"]];
/// These say that the next number is something else.
const OTHER_WORDS: &str = "phone call zip postal postcode address order charged cost costs paid pay total balance amount fee";

/// Its times are in seconds.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct NumberFinder {
    card_until: Option<f64>,
    secret_until: Option<f64>,
    /// Whether the words since the last number have said that the next is no card's.
    is_other: bool,
    /// The digits of a number that a flush has cut, and when they ended.
    cut: Option<(usize, f64)>,
}

/// Returns the longest pause across which the last number of the `words` may go on.
pub(super) fn wait(words: &[Word], context: RuleContext) -> f64 {
    open_run(words, context)
        .map_or(0.0, |run| if run.digits.len() > 1 { WAIT_AFTER_DIGITS } else { WAIT_AFTER_DIGIT })
}

pub(super) fn goes_on(words: &[Word], head: &[Word], context: RuleContext) -> bool {
    let mut telling =
        head.iter().filter(|word| !is_between_groups(word, context.lexicon)).peekable();
    open_run(words, context).is_some()
        && (telling.peek().is_none()
            || telling.take(OPEN_WORDS).any(|word| is_digits(word, context)))
}

/// Returns the digits at the end of the words, if more could follow them.
fn open_run(words: &[Word], context: RuleContext) -> Option<DigitRun> {
    let run = digit_runs::find(words, context).pop()?;
    let later = words[run.words.end..]
        .iter()
        .filter(|word| !is_between_groups(word, context.lexicon) && !is_digits(word, context));
    (later.count() < if run.digits.len() > 2 && !run.is_year() { OPEN_WORDS } else { 1 })
        .then_some(run)
}

impl NumberFinder {
    /// Returns the words to hide, each with their kind unless that is undecided.
    pub fn find(
        &mut self,
        words: &[Word],
        sequel: Sequel,
        context: RuleContext,
    ) -> Vec<(Range<usize>, Option<Redaction>)> {
        let (mut hidden, mut read) = (Vec::new(), 0);
        let cut_from = matches!(sequel, Sequel::Cut)
            .then(|| open_run(words, context))
            .flatten()
            .map(|run| run.words.start);
        for run in digit_runs::find(words, context) {
            self.note_topics(&words[read.min(run.words.start)..run.words.start]);
            read = run.words.end;
            let kind = self.judge(&run, words, cut_from == Some(run.words.start), context);
            match sequel {
                Sequel::More { stable }
                    if !is_closed(words.get(read..stable).unwrap_or_default(), context) =>
                {
                    hidden.push((run.words, None))
                }
                _ => hidden.extend(kind.map(|kind| (run.words, Some(kind)))),
            }
        }
        self.note_topics(&words[read..]);
        if let Sequel::More { .. } = sequel {
            let is_foreign =
                |word: &Word| digit_runs::is_digit_anywhere(word) && !is_digits(word, context);
            let pairs = words.windows(2).zip(0..).filter(|(pair, _)| pair.iter().all(is_foreign));
            hidden.extend(pairs.map(|(_, at)| (at..at + 2, None)));
        }
        hidden
    }

    fn note_topics(&mut self, words: &[Word]) {
        let mut before = Cow::Borrowed("");
        for word in words {
            let own = key(&word.word);
            if is_among(&own, CARD_WORDS) {
                (self.card_until, self.is_other) = (Some(word.end + CARD_SECONDS), false);
            } else if is_among(&own, SECRET_WORDS) || SECRET_PAIRS.contains(&[&before, &own]) {
                (self.secret_until, self.is_other) = (Some(word.end + SECRET_SECONDS), false);
            } else {
                self.is_other |= is_among(&own, OTHER_WORDS);
            }
            before = own;
        }
    }

    /// Returns what a `run` of the `words` is hidden as, if it is.
    fn judge(
        &mut self,
        run: &DigitRun,
        words: &[Word],
        is_cut: bool,
        context: RuleContext,
    ) -> Option<Redaction> {
        let (start, end) = (words[run.words.start].start, words[run.words.end - 1].end);
        let earlier =
            self.cut.take().filter(|cut| start <= cut.1 + WAIT_AFTER_DIGITS).map_or(0, |cut| cut.0);
        let count = earlier + run.digits.len();
        self.cut = is_cut.then_some((count, end));
        let is_whole_card =
            count >= MIN_CARD_DIGITS && !(run.is_international && count <= MAX_PHONE_DIGITS);
        let is_card =
            !run.is_round() && (is_whole_card || self.is_part_of_card(run, words, context));
        self.is_other = false;
        if is_card {
            // After a whole card, the next number is another.
            self.card_until = (count < WHOLE_CARD_DIGITS).then_some(end + CARD_SECONDS);
        }
        let is_quantity = run.is_year()
            || run.is_round()
            || (run.form == RunForm::Cardinal && count < MIN_PHONE_DIGITS);
        let has = |kind| context.options.redact.contains(&kind);
        let is_phone = count >= MIN_PHONE_DIGITS
            && has(Redaction::Phone)
            && (run.is_phone_length() || run.is_international || !has(Redaction::Number));
        // What a flush has cut could become any kind.
        let is_number = (count >= MIN_LONG_DIGITS && has(Redaction::Number))
            || ((is_cut || earlier > 0) && count >= 3);
        match () {
            _ if is_card && (has(Redaction::Card) || has(Redaction::Number)) => {
                Some(Redaction::Card)
            }
            _ if is_quantity && earlier == 0 => None,
            _ if is_phone => Some(Redaction::Phone),
            _ => is_number.then_some(Redaction::Number),
        }
    }

    fn is_part_of_card(&self, run: &DigitRun, words: &[Word], context: RuleContext) -> bool {
        let is_current =
            |until: Option<f64>| until.is_some_and(|until| words[run.words.start].start <= until);
        let is_aside = |word: &Word| is_between_groups(word, context.lexicon);
        let ends_phrase = !marks::closing(&words[run.words.end - 1].word).is_empty()
            || words.get(run.words.end).is_none_or(is_aside);
        let is_answer =
            words[..run.words.start].iter().chain(&words[run.words.end..]).all(is_aside);
        let is_read_out = run.form == RunForm::Digits && (run.words.len() > 1 || ends_phrase);
        let follows_part = is_current(self.card_until) && is_answer;
        match run.digits.len() {
            _ if self.is_other => false,
            3..=6 if is_current(self.secret_until) => is_read_out || ends_phrase,
            _ if run.is_year() && !follows_part => false,
            4.. if is_current(self.card_until) => {
                is_read_out || (ends_phrase && run.digits.len().is_multiple_of(4))
            }
            3 => is_read_out && is_answer,
            4 | 8 => {
                (is_read_out && run.digits.starts_with(['3', '4', '5', '6']))
                    || (is_answer
                        && run.form != RunForm::Cardinal
                        && (is_read_out || run.digits.starts_with('0')))
            }
            _ => false,
        }
    }
}

/// Whether the stable words that follow a number have ended it.
fn is_closed(later: &[Word], context: RuleContext) -> bool {
    let others = |words: &[Word]| {
        words.iter().filter(|word| !is_between_groups(word, context.lexicon)).count()
    };
    later.split(|word| is_digits(word, context)).any(|words| others(words) >= OPEN_WORDS)
}
