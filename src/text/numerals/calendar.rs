//! Times of day, dates and decades.

use super::cardinals::{STREETS, below_hundred, cardinal, ordinal, with_suffix};
use super::groups::{self, digits_of, is_unit, year_count};
use super::tokens::{Lexeme, MILLION, TextTokens, Writing, classes, is_plural};
use crate::support::marks;
use crate::text::lexicon::{WordClass, is_among};

/// After these, an hour and minutes are a time without "a.m." or "p.m.".
const BEFORE_TIME: &str = "at around until till before after by from since about for is it's";
/// These come before other numbers as often, so the minutes must be round.
const WEAKLY_BEFORE_TIME: &str = "by from about for is it's";

pub fn write_time(tokens: &TextTokens, at: usize) -> Option<Writing> {
    let (hour, minutes, end) = clock(tokens, at)?;
    let text = minutes.map_or(hour.to_string(), |minutes| format!("{hour}:{minutes:02}"));
    if let Some((half, after)) = meridiem(tokens, end).filter(|_| hour <= 12) {
        return Some(
            Writing::new(at..end, if minutes == Some(0) { hour.to_string() } else { text })
                .then(after, half),
        );
    }
    let Some(minutes) = minutes else {
        return is_among(tokens.linked(end), "o'clock oclock")
            .then(|| Writing::new(at..end, text).then(end + 1, "o'clock"));
    };
    let (before, is_decimal) = (tokens.before(at), tokens.key(at).contains('.'));
    let is_likely = match (is_among(before, WEAKLY_BEFORE_TIME), is_decimal) {
        (true, true) => false,
        (false, false) => true,
        _ => minutes % 15 == 0,
    };
    let is_counted = is_unit(tokens, end)
        || is_plural(tokens.linked(end))
        || tokens.linked_lexeme(end) != Lexeme::Other
        || (end..end + 3)
            .map_while(|at| tokens.is_linked(at).then(|| tokens.key(at)))
            .any(|key| is_among(key, STREETS));
    let is_range_end = is_among(before, "to and or")
        && at >= 3
        && (at - 3..at - 1)
            .chain(at.checked_sub(4))
            .any(|start| write_time(tokens, start).is_some_and(|it| it.end() == at - 1));
    let names_day_part = [tokens.linked(end), tokens.linked(end + 1)] == ["in", "the"]
        && is_among(tokens.linked(end + 2), "morning afternoon evening")
        || is_among(tokens.linked(end), "tomorrow tonight today o'clock");
    (hour <= 12
        && !is_counted
        && ((is_among(before, BEFORE_TIME) && is_likely) || is_range_end || names_day_part))
        .then(|| Writing::new(at..end, text))
}

/// Returns an hour, any minutes, and the token after them.
fn clock(tokens: &TextTokens, at: usize) -> Option<(u64, Option<u64>, usize)> {
    let hour = match (tokens.lexeme(at), tokens.key(at).split_once([':', '.'])) {
        (Lexeme::Small(hour @ 1..=12), _) => hour,
        (Lexeme::Written, Some((hour, minutes))) => {
            let minutes = minutes.parse().ok().filter(|&value| value < 60 && minutes.len() == 2)?;
            return Some((hour.parse().ok()?, Some(minutes), at + 1));
        }
        (Lexeme::Written, None) => match tokens.key(at).parse().ok()? {
            hour @ 1..=12 => hour,
            time @ 100..1260 if time % 100 < 60 && meridiem(tokens, at + 1).is_some() => {
                return Some((time / 100, Some(time % 100), at + 1));
            }
            _ => return None,
        },
        _ => return None,
    };
    let minutes = match (tokens.digit(at + 1), tokens.digit(at + 2), tokens.linked(at + 1)) {
        (_, _, "") => None,
        (Some(0), Some(unit), _) if tokens.is_linked(at + 2) => Some((unit, at + 3)),
        (_, _, key) if key.len() == 2 && tokens.lexeme(at + 1) == Lexeme::Written => {
            key.parse().ok().map(|value| (value, at + 2))
        }
        _ => below_hundred(tokens, at + 1).filter(|reading| reading.0 >= 10),
    };
    let (minutes, end) = minutes.filter(|reading| reading.0 < 60).unzip();
    Some((hour, minutes, end.unwrap_or(at + 1)))
}

fn meridiem(tokens: &TextTokens, at: usize) -> Option<(&'static str, usize)> {
    let is_split = tokens.key(at + 1) == "m" && matches!(tokens.closing(at), "" | ".");
    match tokens.linked(at) {
        "am" if tokens.linked(at + 1) == "i" && tokens.key(at - 1) == "one" => None,
        "am" | "a.m" => Some(("a.m.", at + 1)),
        "pm" | "p.m" => Some(("p.m.", at + 1)),
        "a" if is_split => Some(("a.m.", at + 2)),
        "p" if is_split => Some(("p.m.", at + 2)),
        _ => None,
    }
}

/// Writes a month with its day, or the day in "the first of May".
pub fn write_date(tokens: &TextTokens, at: usize) -> Option<Writing> {
    if let Some((day, end)) = ordinal(tokens, at).filter(|reading| reading.0 <= 31) {
        let is_month =
            tokens.linked(end) == "of" && classes(tokens.linked(end + 1)).has(WordClass::Month);
        return is_month.then(|| {
            Writing::new(at..end, with_suffix(day))
                .then(end + 1, "of")
                .then(end + 2, month(tokens, end + 1))
        });
    }
    if !classes(tokens.key(at)).has(WordClass::Month) || !tokens.is_linked(at + 1) {
        return None;
    }
    if let Some((year, end)) = year(tokens, at + 1)
        .filter(|_| below_hundred(tokens, at + 1).is_none_or(|day| year(tokens, day.1).is_none()))
    {
        return Some(Writing::new(at..at + 1, month(tokens, at)).then(end, year));
    }
    let start = at + 1 + usize::from(tokens.key(at + 1) == "the");
    let as_cardinal = || {
        let (day, end) = below_hundred(tokens, start).filter(|_| start == at + 1)?;
        (!is_unit(tokens, end)
            && !is_plural(tokens.linked(end))
            && !matches!(tokens.linked_lexeme(end), Lexeme::Power(_)))
        .then(|| (day, day.to_string(), end))
    };
    let (day, text, end) = ordinal(tokens, start)
        .map(|(day, end)| (day, with_suffix(day), end))
        .or_else(as_cardinal)?;
    let year = year(tokens, end).filter(|_| matches!(tokens.closing(end - 1), "" | ","));
    // These two are also verbs.
    let is_month = !is_among(tokens.key(at), "may march")
        || year.is_some()
        || (text.ends_with(char::is_alphabetic)
            && (!tokens.is_linked(end) || is_among(tokens.before(at), "is it's was due birth")))
        || (tokens.is_capitalised(at) && (tokens.is_linked(at) || day >= 10))
        || classes(tokens.before(at)).has(WordClass::Preposition) && tokens.before(at) != "to";
    let mut writing = Writing::new(at..at + 1, month(tokens, at));
    if start > at + 1 {
        writing = writing.then(start, "the");
    }
    (is_month && day <= 31).then(|| match year {
        Some((year, after)) => writing.then(end, text + ",").then(after, year),
        None => writing.then(end, text),
    })
}

fn month(tokens: &TextTokens, at: usize) -> String {
    marks::capitalised(tokens.key(at))
}

fn year(tokens: &TextTokens, at: usize) -> Option<(String, usize)> {
    let groups = groups::row(tokens, at);
    let halves = year_count(tokens, &groups)
        .map(|count| (digits_of(&groups[..count]), groups[count - 1].tokens.end));
    let whole = || {
        cardinal(tokens, at, MILLION)
            .filter(|it| (1300..2100).contains(&it.0))
            .map(|(year, end)| (year.to_string(), end))
    };
    halves.or_else(whole).filter(|(_, end)| !is_unit(tokens, *end))
}

/// Writes a date that is said in numbers, such as "three twelve nineteen eighty five".
pub fn write_numeric_date(tokens: &TextTokens, at: usize) -> Option<Writing> {
    let (first, second) = below_hundred(tokens, at)
        .and_then(|first| Some((first, below_hundred(tokens, first.1)?)))?;
    let (year, end) = year(tokens, second.1)
        .filter(|(year, _)| year.starts_with("19") || year.starts_with("20"))?;
    let is_date = first.0.min(second.0) <= 12 && first.0.max(second.0) <= 31;
    let is_alone = (at + 1..end).all(|at| tokens.is_linked(at))
        && groups::group(tokens, end).is_none_or(|_| !tokens.is_linked(end));
    (is_date && is_alone).then(|| Writing::new(at..end, format!("{}/{}/{year}", first.0, second.0)))
}

/// Writes "nineteen eighties".
pub fn write_decade(tokens: &TextTokens, at: usize) -> Option<Writing> {
    let Lexeme::Small(century @ 13..=20) = tokens.lexeme(at) else { return None };
    let decade = match tokens.linked(at + 1) {
        "hundreds" => Lexeme::Small(0),
        "tens" => Lexeme::Small(10),
        plural => Lexeme::of(&format!("{}y", plural.strip_suffix("ies")?)),
    };
    let Lexeme::Small(decade) = decade else { return None };
    Some(Writing::new(at..at + 2, format!("{century}{decade:02}s")))
}
