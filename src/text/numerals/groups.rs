//! Numbers that are said in groups of digits: years, "two fifty", and phone, card and postal numbers.

use std::ops::Range;

use super::cardinals::cardinal;
use super::tokens::{Lexeme, MILLION, TextTokens, Writing, classes};
use crate::text::lexicon::{WordClass, is_among};

/// A longer row of groups is written in parts.
const MAX_GROUPS: usize = 40;
/// After these words, a number is an amount.
const AMOUNT_WORDS: &str = "percent point dollar dollars euro euros";

/// Digits that are said as one, such as "five", "double five", "fifty five" or "555".
pub struct DigitGroup {
    pub digits: String,
    pub tokens: Range<usize>,
    pub form: GroupForm,
}

#[derive(Clone, Copy, PartialEq)]
pub enum GroupForm {
    /// One digit, or a doubled one.
    Digit,
    Words,
    Written,
}

use GroupForm::{Digit, Words, Written};

pub fn group(tokens: &TextTokens, at: usize) -> Option<DigitGroup> {
    let (key, found) =
        (tokens.key(at), |digits, end, form| Some(DigitGroup { digits, tokens: at..end, form }));
    if let Some(times) = ["double", "triple"].iter().position(|word| *word == key) {
        let digit = group(tokens, at + 1)
            .filter(|next| next.digits.len() == 1 && tokens.is_linked(at + 1))?;
        return found(digit.digits.repeat(times + 2), at + 2, Digit);
    }
    if tokens.digit(at) == Some(0) {
        return found("0".into(), at + 1, Digit);
    }
    if tokens.lexeme(at) == Lexeme::Written {
        let digits = key.trim_start_matches('+').replace('-', "");
        let is_hour = is_among(tokens.linked(at + 1), "am pm a.m p.m");
        let is_plain =
            !is_hour && !key.starts_with('-') && digits.bytes().all(|byte| byte.is_ascii_digit());
        let form = if digits.len() == 1 { Digit } else { Written };
        return found(digits, at + 1, form).filter(|_| is_plain);
    }
    let (value, end) = cardinal(tokens, at, MILLION)?;
    found(value.to_string(), end, if value < 10 { Digit } else { Words })
}

/// Returns the groups that follow each other from here, across commas and full stops.
pub fn row(tokens: &TextTokens, mut at: usize) -> Vec<DigitGroup> {
    let mut groups = Vec::new();
    while let Some(group) = group(tokens, at).filter(|_| groups.len() < MAX_GROUPS) {
        at = group.tokens.end;
        groups.push(group);
        if !matches!(tokens.closing(at - 1), "" | "," | "." | "-" | ")" | "...") {
            break;
        }
        at += usize::from(is_among(tokens.key(at), "dash hyphen"));
    }
    groups
}

/// Whether the token makes an amount of the number before it.
pub fn is_unit(tokens: &TextTokens, at: usize) -> bool {
    is_unit_word(tokens.linked(at))
}

pub fn is_unit_word(key: &str) -> bool {
    is_among(key, AMOUNT_WORDS) || classes(key).has_any(&[WordClass::Unit, WordClass::Scale])
}

pub fn digits_of(groups: &[DigitGroup]) -> String {
    groups.iter().map(|group| &group.digits[..]).collect()
}

/// Returns how many of the first groups have no punctuation between them.
pub fn linked_count(tokens: &TextTokens, groups: &[DigitGroup]) -> usize {
    1 + groups[1..].iter().take_while(|group| tokens.is_linked(group.tokens.start)).count()
}

/// Returns how many of the first groups are a year from 1300 to 2099 that is said in two halves.
pub fn year_count(tokens: &TextTokens, groups: &[DigitGroup]) -> Option<usize> {
    let (first, rest) =
        groups.get(..linked_count(tokens, groups.get(..groups.len().max(1))?))?.split_first()?;
    let is_century = first.form == Words && matches!(first.digits.parse(), Ok(13..=20));
    match rest {
        [second, ..] if is_century && second.form == Words && second.digits.len() == 2 => Some(2),
        [zero, unit, ..] if is_century && zero.digits == "0" && unit.digits.len() == 1 => Some(3),
        _ => None,
    }
}

/// Returns how many of the first groups make one number that is read out.
pub fn code_count(tokens: &TextTokens, groups: &[DigitGroup]) -> Option<usize> {
    let linked = linked_count(tokens, groups);
    if let Some(year) = year_count(tokens, groups) {
        let rest = &groups[year..linked];
        if rest.len() < 2
            || year_count(tokens, rest).is_some()
            || is_unit(tokens, groups[linked - 1].tokens.end)
        {
            return None;
        }
    }
    let ends_part =
        |&count: &usize| groups.get(count).is_none_or(|next| !tokens.is_linked(next.tokens.start));
    let count = (1..=groups.len())
        .rev()
        .filter(ends_part)
        .find(|&count| is_code(tokens, &groups[..count]))?;
    // A phone number is often the end of a sentence, and the model may not have marked that.
    let (before, last) = groups[..count].split_at(count.saturating_sub(2));
    let is_phone_and_year = matches!(digits_of(before).len(), 7 | 10)
        && before.iter().all(|group| group.form == Digit)
        && year_count(tokens, last).is_some()
        && matches!(&last[0].digits[..], "19" | "20");
    Some(if is_phone_and_year { count - 2 } else { count })
}

fn is_code(tokens: &TextTokens, groups: &[DigitGroup]) -> bool {
    let (digits, first) = (digits_of(groups), &groups[0]);
    let parts = Vec::from_iter(
        groups.chunk_by(|_, next| tokens.is_linked(next.tokens.start)).map(digits_of),
    );
    let lengths = Vec::from_iter(parts.iter().map(String::len));
    let is_amount = is_unit(tokens, groups[groups.len() - 1].tokens.end);
    let are_digits = groups.iter().all(|group| group.form == Digit);
    let is_exclamation = tokens.lexeme(first.tokens.start) == Lexeme::Other
        && first.digits == "0"
        && (digits.len() < 3 || lengths[0] == 1);
    if is_exclamation || (is_amount && (parts.len() > 1 || (digits.len() > 4 && !are_digits))) {
        return false;
    }
    if parts.len() > 1 {
        // A list of numbers is mostly in order.
        let is_list =
            parts.windows(2).all(|pair| (pair[0].len(), &pair[0]) < (pair[1].len(), &pair[1]))
                && groups.len() == parts.len();
        let counts_down = parts.len() == digits.len()
            && digits.as_bytes().windows(2).all(|pair| pair[0] == pair[1] + 1);
        let is_list = is_list || counts_down;
        let has_digits = groups.iter().filter(|group| group.form == Digit).count() > 1;
        let has_shape = matches!(lengths[..], [3, 4] | [3, 3, 4] | [1, 3, 3, 4] | [4, 6, 5]);
        let is_card =
            matches!(digits.len(), 15 | 16) && matches!(digits.as_bytes()[0], b'3'..=b'6');
        return (is_card && (has_digits || lengths.iter().all(|&len| len == lengths[0])))
            || (has_shape && (has_digits || lengths.len() > 2))
            || (!is_list
                && ((are_digits && digits.len() >= 3) || (has_digits && digits.len() >= 10)));
    }
    if groups.iter().any(|group| group.form == Written) {
        let lengths = Vec::from_iter(groups.iter().map(|group| group.digits.len()));
        return (matches!(lengths[..], [3, 4]) && digits.as_bytes()[0] >= b'2')
            || (digits.len() >= 10 && (groups.len() > 1 || is_card_or_phone(tokens, first)));
    }
    groups.len() >= 3
        || (are_digits
            && digits.len() > groups.len()
            && (digits.len() > 2 || !tokens.is_linked(first.tokens.end)))
        || (groups.len() == 2 && first.digits == "0")
}

fn is_card_or_phone(tokens: &TextTokens, group: &DigitGroup) -> bool {
    let key = tokens.key(group.tokens.start);
    matches!(group.digits.len(), 15 | 16)
        || (group.digits.len() == 10 && !key.contains(['-', '+']) && !key.ends_with("000"))
}

/// Writes digits in the groups that are usual for their number. With `plus`, they begin with a country's code.
pub fn write_code(tokens: &TextTokens, groups: &[DigitGroup], plus: Option<usize>) -> Writing {
    let (digits, start) = (digits_of(groups), plus.unwrap_or(groups[0].tokens.start));
    let has_plus = plus.is_some() || tokens.key(start).starts_with('+');
    let (sizes, separator): (&[usize], _) = match (digits.len(), digits.as_bytes()[0]) {
        (11, b'1') => (&[1, 3, 3, 4], "-"),
        (len, _) if has_plus => (&[len], ""),
        (7, b'2'..) => (&[3, 4], "-"),
        (10, b'1'..) => (&[3, 3, 4], "-"),
        (11, b'0') => (&[5, 6], " "),
        (15, b'3') => (&[4, 6, 5], " "),
        (16, _) => (&[4, 4, 4, 4], " "),
        (len, _) => (&[len], ""),
    };
    let mut pieces = Vec::<(String, f64)>::new();
    let mut taken = 0;
    for size in sizes {
        let part = &digits[taken..taken + size];
        taken += size;
        match pieces.pop_if(|_| separator != " ") {
            Some((earlier, _)) => {
                pieces.push((format!("{earlier}{separator}{part}"), position(groups, taken)))
            }
            None => pieces.push((part.into(), position(groups, taken))),
        }
    }
    pieces[0].0.insert_str(0, if has_plus { "+" } else { "" });
    let end = groups[groups.len() - 1].tokens.end;
    let is_before_number = digits.len() >= 7
        && tokens.is_linked(end)
        && group(tokens, end).is_some_and(|it| it.form != Digit);
    let lacks_bracket = tokens.get(start).is_some_and(|token| token.opening == "(")
        && !tokens.closing(end - 1).contains(')');
    let closing = is_before_number
        .then(|| ".".into())
        .or(lacks_bracket.then(|| format!("){}", tokens.closing(end - 1))));
    Writing { start, pieces, closing }
}

/// Returns the place among the tokens at which so many digits have been said.
fn position(groups: &[DigitGroup], mut digits: usize) -> f64 {
    for DigitGroup { digits: own, tokens, .. } in groups {
        if digits <= own.len() {
            return tokens.start as f64 + (tokens.len() * digits) as f64 / own.len() as f64;
        }
        digits -= own.len();
    }
    unreachable!("the groups have that many digits")
}
