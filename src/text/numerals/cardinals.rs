//! Reads whole numbers that are said in full, such as "two thousand and nine".

use super::tokens::Lexeme::{Ordinal, Power, Small};
use super::tokens::{MILLION, TextTokens, Writing};
use crate::text::lexicon::is_among;

pub const STREETS: &str = "street avenue road boulevard lane drive way court place";

/// A value, and the token after its last.
pub type Reading = (u64, usize);

pub fn below_hundred(tokens: &TextTokens, at: usize) -> Option<Reading> {
    match (tokens.lexeme(at), tokens.linked_lexeme(at + 1)) {
        (Small(tens @ 20..), Small(unit @ 1..10)) => Some((tens + unit, at + 2)),
        (Small(value @ 1..), _) => Some((value, at + 1)),
        _ => None,
    }
}

/// Reads a number, but takes no power of ten from `limit` on.
pub fn cardinal(tokens: &TextTokens, at: usize, limit: u64) -> Option<Reading> {
    let (mut total, mut last_power, mut end, mut next) = (0, limit, None, at);
    while let Some((value, after)) = hundreds(tokens, next, next == at) {
        match tokens.linked_lexeme(after) {
            Power(power) if (1000..last_power).contains(&power) => {
                (total, last_power, end) = (total + value * power, power, Some(after + 1));
                let has_and = tokens.linked(after + 1) == "and" && tokens.is_linked(after + 2);
                if !tokens.is_linked(after + 1) && tokens.closing(after) != "," {
                    break;
                }
                next = after + 1 + usize::from(has_and);
            }
            _ if next == at => return (tokens.key(after - 1) != "a").then_some((value, after)),
            // This is the next number, as in "two thousand and three thousand".
            Power(_) => break,
            _ => {
                let is_own = value >= 100
                    || (last_power < MILLION
                        && tokens.is_linked(next)
                        && !is_digit_run(tokens, next));
                return Some(if is_own && value < 1000 {
                    (total + value, after)
                } else {
                    (total, end?)
                });
            }
        }
    }
    Some((total, end?))
}

/// Reads up to "ninety nine hundred and ninety nine". Only the first part of a number may begin with "a".
fn hundreds(tokens: &TextTokens, at: usize, is_first: bool) -> Option<Reading> {
    let is_one =
        is_first && tokens.key(at) == "a" && matches!(tokens.linked_lexeme(at + 1), Power(_));
    let lacks_article = is_first
        && tokens.lexeme(at) == Power(100)
        && !is_among(tokens.before(at), "few several couple many some per")
        && ((tokens.linked(at + 1) == "and" && matches!(tokens.linked_lexeme(at + 2), Ordinal(_)))
            || tokens.linked(at + 1) == "percent"
            || tail_of_hundred(tokens, at + 1).is_some());
    let (count, end) = below_hundred(tokens, at)
        .or(is_one.then_some((1, at + 1)))
        .or(lacks_article.then_some((1, at)))?;
    if end > at && tokens.linked_lexeme(end) != Power(100) {
        return Some((count, end));
    }
    let is_own = |tail: &Reading| count < 10 || !matches!(tokens.linked_lexeme(tail.1), Power(_));
    let (tail, end) = tail_of_hundred(tokens, end + 1).filter(is_own).unwrap_or((0, end + 1));
    Some((100 * count + tail, end))
}

fn tail_of_hundred(tokens: &TextTokens, at: usize) -> Option<Reading> {
    let start = at + usize::from(tokens.linked(at) == "and");
    let (value, end) = below_hundred(tokens, start).filter(|_| tokens.is_linked(start))?;
    (tokens.linked_lexeme(end) != Power(100) && !is_digit_run(tokens, at)).then_some((value, end))
}

/// Whether digits are read out from here, as they are after "eight hundred" in a phone number.
fn is_digit_run(tokens: &TextTokens, at: usize) -> bool {
    tokens.digit(at).is_some() && tokens.is_linked(at + 1) && tokens.digit(at + 1).is_some()
}

pub fn ordinal(tokens: &TextTokens, at: usize) -> Option<Reading> {
    if let Ordinal(value) = tokens.lexeme(at) {
        return Some((value, at + 1));
    }
    let (round, end) = cardinal(tokens, at, MILLION)?;
    let last = end + usize::from(round % 100 == 0 && tokens.linked(end) == "and");
    match tokens.linked_lexeme(last) {
        Ordinal(value)
            if round % 100 == 0 || (value < 10 && round % 10 == 0 && round % 100 >= 20) =>
        {
            Some((round + value, last + 1))
        }
        _ => None,
    }
}

/// Writes an ordinal from "tenth" on, unless it is a fraction or a length of time, as in "a thirty second clip".
pub fn write_ordinal(tokens: &TextTokens, at: usize) -> Option<Writing> {
    let (value, end) = ordinal(tokens, at).filter(|reading| reading.0 >= 10)?;
    let is_after_one = is_among(tokens.before(at), "a an one");
    let is_duration = tokens.key(end - 1) == "second"
        && tokens.is_linked(end)
        && (is_after_one || value % 100 == 2 || value > 32);
    let is_fraction = is_after_one && (tokens.linked(end) == "of" || !tokens.is_linked(end));
    let is_ranked = is_among(tokens.before(at), "the his her my our your their its")
        || is_among(tokens.linked(end), STREETS);
    (!is_fraction && (is_ranked || !is_duration)).then(|| Writing::new(at..end, with_suffix(value)))
}

pub fn with_suffix(value: u64) -> String {
    let suffix = match (value % 100, value % 10) {
        (11..=13, _) | (_, 0 | 4..) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        _ => "rd",
    };
    with_commas(&value.to_string()) + suffix
}

pub fn with_commas(digits: &str) -> String {
    grouped(digits, ",")
}

/// Parts thousands.
pub fn grouped(digits: &str, separator: &str) -> String {
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    Vec::from_iter(groups).join(separator)
}
