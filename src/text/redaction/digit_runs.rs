//! Finds digits that belong together, however they were read out or written.
//!
//! It is more generous than the rules for numerals, since a number that is missed is a leak.

use std::ops::Range;

use crate::Word;
use crate::model::Language;
use crate::support::marks::{self, key};
use crate::text::lexicon::{Lexicon, WordClass, is_among};
use crate::text::numerals::groups::GroupForm;
use crate::text::numerals::tokens::TextTokens;
use crate::text::numerals::{foreign, groups};
use crate::text::rules::RuleContext;

/// People say these between groups of digits, and a listener says them back.
const BETWEEN_GROUPS: &str = "and then next is it's that's by followed dash hyphen space slash okay ok yeah yep yes right \
    sorry mhm mm-hmm uh-huh hmm mm got it go ahead on so last finally";
/// These link any two numbers, as in "from 250 to 375".
const CONNECTORS: &str = "and to for by on is so";
/// These are digits only when they are read out.
const OTHER_DIGITS: [(&str, usize); 2] = [("zwo", 2), ("meia", 6)];
/// A model writes these for digits.
const SOUND_ALIKES: &str = "won to too tree free for fore sicks sex ate nein ow owe";
/// So many words of any other kind may part two groups that are clearly read out.
const MAX_OTHER_WORDS: usize = 2;
const MAX_WORDS_BETWEEN: usize = 8;
/// Cards have 13 to 19 digits, and the model may miss one.
pub const MIN_CARD_DIGITS: usize = 12;
const CARD_DIGITS: usize = 16;

#[derive(Clone)]
pub struct DigitRun {
    pub words: Range<usize>,
    pub digits: String,
    pub form: RunForm,
    /// Whether "plus" comes before it.
    pub is_international: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RunForm {
    /// It is one number that is said in full, or is written with commas, as an amount is.
    Cardinal,
    /// It is written with a point or a colon, as an amount or a time is.
    Decimal,
    /// It was said in several numbers, such as "nine thirty".
    Groups,
    /// It was said digit by digit, or the model has written it so.
    Digits,
}

impl DigitRun {
    fn new(words: Range<usize>, digits: String, form: RunForm) -> Self {
        Self { words, digits, form, is_international: false }
    }

    pub fn is_year(&self) -> bool {
        matches!(self.digits.parse(), Ok(1700..2100)) && self.digits.len() == 4
    }

    pub fn is_round(&self) -> bool {
        self.form == RunForm::Cardinal && self.digits.ends_with("00")
    }

    fn is_read_out(&self) -> bool {
        self.digits.len() > 1 + usize::from(self.form == RunForm::Cardinal)
            && !self.is_year()
            && !self.is_round()
    }

    /// Whether it is surely no ordinary number.
    fn is_code(&self) -> bool {
        self.is_read_out()
            && self.form == RunForm::Digits
            && (self.words.len() > 1 || self.digits.len() > 3 || self.digits.starts_with('0'))
    }

    pub fn is_phone_length(&self) -> bool {
        matches!(self.digits.len(), 7 | 10..=12)
    }

    fn append(&mut self, next: &Self, between: &str) {
        let are_digits = [&*self, next].iter().any(|run| run.form == RunForm::Digits)
            || self.digits.len() + next.digits.len() == 2;
        (self.words.end, self.form) =
            (next.words.end, if are_digits { RunForm::Digits } else { RunForm::Groups });
        self.digits.extend([between, &next.digits]);
    }
}

pub fn find(words: &[Word], context: RuleContext) -> Vec<DigitRun> {
    let (lexicon, groups) = (context.lexicon, all_groups(words, context));
    let between = |run: &DigitRun, next: &DigitRun| {
        words.get(run.words.end..next.words.start).unwrap_or_default()
    };
    let are_years = |run: &DigitRun, next: &DigitRun| run.is_year() && next.is_year();
    // Neighbours are joined first, so that the next rounds know which groups are long.
    let mut runs = joined(groups, words, |run, next| {
        let is_apart = [run, next].iter().any(|it| it.form == RunForm::Decimal)
            && !marks::closing(&words[run.words.end - 1].word).is_empty();
        between(run, next).iter().all(|word| is_hesitation(word, lexicon))
            && !is_apart
            && !are_years(run, next)
    });
    runs.retain(|run| !is_ordinary(run, words));
    let runs = joined(runs, words, |run, next| {
        !are_years(run, next) && is_continued(run, between(run, next), next, lexicon)
    });
    // Short numbers that are only linked by "and" or the like are one if they add up to a card's.
    let is_linked = |run: &DigitRun, next: &DigitRun| {
        let words = between(run, next);
        words.len() <= MAX_WORDS_BETWEEN
            && words.iter().all(|word| is_between_groups(word, lexicon))
    };
    let join_if_long = |chain: &[DigitRun]| match chain.iter().map(|run| run.digits.len()).sum() {
        MIN_CARD_DIGITS.. if !chain.iter().all(DigitRun::is_year) => {
            joined(chain.to_vec(), words, |_, _| true)
        }
        _ => chain.to_vec(),
    };
    runs.chunk_by(is_linked).flat_map(join_if_long).collect()
}

/// Whether a `run` goes on in the `next`, despite the words `between` them.
fn is_continued(run: &DigitRun, between: &[Word], next: &DigitRun, lexicon: &Lexicon) -> bool {
    let others = between.iter().filter(|word| !is_between_groups(word, lexicon)).count();
    match between {
        _ if between.len() > MAX_WORDS_BETWEEN => false,
        [word] if is_among(&key(&word.word), CONNECTORS) => run.is_code() || next.is_code(),
        _ if others == 0 => run.is_read_out() || next.is_read_out(),
        _ if run.digits.len() >= CARD_DIGITS
            || (run.is_phone_length() && next.is_phone_length()) =>
        {
            false
        }
        // This may be a digit that was misheard.
        [word]
            if !lexicon.is_common(&key(&word.word))
                && (run.digits.len() == 1 || next.digits.len() == 1) =>
        {
            run.is_code() || next.is_code()
        }
        _ => others <= MAX_OTHER_WORDS && run.is_code() && next.is_code(),
    }
}

/// Whether it is a quantity, a time or a date.
fn is_ordinary(run: &DigitRun, words: &[Word]) -> bool {
    let key_at = |at: usize| words.get(at).map(|word| key(&word.word)).unwrap_or_default();
    let is_short = run.digits.len() <= 4 || run.form == RunForm::Cardinal;
    let has_unit = marks::closing(&words[run.words.end - 1].word).is_empty()
        && groups::is_unit_word(&key_at(run.words.end))
        && key_at(run.words.end) != "point";
    let follows_month = run.words.start.checked_sub(1).is_some_and(|at| {
        Lexicon::english().has(&key_at(at), WordClass::Month)
            && marks::closing(&words[at].word).is_empty()
    });
    let is_date =
        match Vec::from_iter(key_at(run.words.start).split(['/', '-', '–']).map(str::parse::<u32>))
            [..]
        {
            [Ok(1700..2100), Ok(1700..2100)]
            | [Ok(1..=31), Ok(1..=31), Ok(1900..2100)]
            | [Ok(1900..2100), Ok(1..=12), Ok(1..=31)] => run.words.len() == 1,
            _ => follows_month && matches!(run.digits.len(), 5 | 6) && run.words.len() <= 5,
        };
    (is_short && has_unit)
        || is_date
        || (run.form == RunForm::Decimal
            && !(run.digits.starts_with('0')
                && run.digits.len() == 4
                && !key_at(run.words.start).starts_with("0.")))
}

fn all_groups(words: &[Word], context: RuleContext) -> Vec<DigitRun> {
    let mut groups = english_groups(words);
    if context.language != "en" {
        let found = foreign::numbers(words, context.lexicon).into_iter();
        let whole = found.filter(|it| it.1.bytes().all(|byte| byte.is_ascii_digit()));
        groups.extend(whole.map(|(words, digits)| DigitRun::new(words, digits, RunForm::Cardinal)));
        let language = Language::find(context.language);
        let digit = |at: usize| {
            let own = key(&words[at].word);
            let mut digits = language?.short_answers().zip(0..10).chain(OTHER_DIGITS);
            Some(DigitRun::new(
                at..at + 1,
                digits.find(|digit| digit.0 == own)?.1.to_string(),
                RunForm::Cardinal,
            ))
        };
        groups.extend((0..words.len()).filter_map(digit));
        groups.sort_by_key(|group| (group.words.start, std::cmp::Reverse(group.words.end)));
        groups.dedup_by(|later, earlier| later.words.start < earlier.words.end);
    }
    groups
}

fn joined(
    runs: Vec<DigitRun>,
    words: &[Word],
    belong: impl Fn(&DigitRun, &DigitRun) -> bool,
) -> Vec<DigitRun> {
    let mut out = Vec::<DigitRun>::new();
    for run in runs {
        match out.last_mut().filter(|last| belong(last, &run)) {
            Some(last) => {
                let between = words.get(last.words.end..run.words.start).unwrap_or_default();
                let misheard =
                    between.iter().filter(|word| is_among(&key(&word.word), SOUND_ALIKES)).count();
                last.append(&run, &"?".repeat(misheard));
            }
            None => out.push(run),
        }
    }
    out
}

/// Leaves out money and percentages that are written with their sign.
fn english_groups(words: &[Word]) -> Vec<DigitRun> {
    let (tokens, mut found, mut at) = (&TextTokens::new(words), Vec::new(), 0);
    while at < tokens.len() {
        let key = tokens.key(at);
        let (end, digits, form) = match groups::group(tokens, at) {
            Some(group) => {
                let is_cardinal =
                    group.form == GroupForm::Words || group.digits.len() == 1 || key.len() == 2;
                (
                    group.tokens.end,
                    group.digits,
                    if is_cardinal { RunForm::Cardinal } else { RunForm::Digits },
                )
            }
            // This is any other way to write them, such as `4532.0151`, `(555)0199` or `AB123456`.
            None => (at + 1, key.replace(|c: char| !c.is_ascii_digit(), ""), written_form(key)),
        };
        if !digits.is_empty() && !key.contains(['$', '€', '£', '%']) {
            let is_international = key.starts_with('+') || tokens.before(at) == "plus";
            found.push(DigitRun {
                is_international,
                ..DigitRun::new(tokens.word_range(at..end), digits, form)
            });
        }
        at = end;
    }
    found
}

fn written_form(key: &str) -> RunForm {
    let (whole, fraction) = key.split_once(['.', ':']).unwrap_or((key, ""));
    let is_short = |part: &str| part.len() <= 3 && part.bytes().all(|byte| byte.is_ascii_digit());
    let has_thousands =
        whole.split(',').all(is_short) && whole.split(',').skip(1).all(|part| part.len() == 3);
    match key.matches(char::is_numeric).count() {
        _ if (has_thousands || whole.len() <= 6 && fraction.len() <= 2)
            && is_short(fraction)
            && !fraction.is_empty() =>
        {
            RunForm::Decimal
        }
        _ if has_thousands && fraction.is_empty() => RunForm::Cardinal,
        ..=2 => RunForm::Cardinal,
        _ => RunForm::Digits,
    }
}

fn is_hesitation(word: &Word, lexicon: &Lexicon) -> bool {
    let key = key(&word.word);
    lexicon.has(&key, WordClass::Filler)
        || Lexicon::english().has(&key, WordClass::Filler)
        || is_among(&key, "dash hyphen - –")
        || key.is_empty()
}

pub fn is_between_groups(word: &Word, lexicon: &Lexicon) -> bool {
    let key = key(&word.word);
    is_hesitation(word, lexicon) || is_among(&key, BETWEEN_GROUPS) || is_among(&key, SOUND_ALIKES)
}

/// Whether the word is or begins a group of digits.
pub fn is_digits(word: &Word, context: RuleContext) -> bool {
    !all_groups(std::slice::from_ref(word), context).is_empty()
        || is_among(&key(&word.word), "double triple hundred thousand")
}

/// Whether it is a digit in any language. A partial's language is not known yet.
pub fn is_digit_anywhere(word: &Word) -> bool {
    let key = marks::key(&word.word);
    Language::all().any(|language| language.short_answers().take(10).any(|digit| digit == key))
        || Lexicon::all()
            .iter()
            .any(|lexicon| !lexicon.is_english() && foreign::is_number(word, lexicon))
}
