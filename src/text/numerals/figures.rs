//! Reads a number without its sign or unit, however it was said or written.

use super::cardinals::{below_hundred, cardinal, with_commas};
use super::groups::{self, DigitGroup, GroupForm, code_count, digits_of, is_unit, linked_count};
use super::tokens::{Lexeme, MILLION, TextTokens, classes, is_plural};
use crate::text::lexicon::{WordClass, is_among};

/// After one of these, "two fifteen" is a count and a size, as in "two fifteen minute breaks".
pub const SIZES: &str = "second minute hour day week month year dollar pound inch foot mile page";
/// Near one of these, "nine ninety nine" is a price.
const BEFORE_PRICE: &str = "total cost costs price charged fee pay paid";
const AFTER_PRICE: &str = "a per each plus";

pub struct Figure {
    pub digits: String,
    pub fraction: Option<String>,
    /// The token after its last.
    pub end: usize,
    pub form: FigureForm,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FigureForm {
    Cardinal,
    /// It was said in groups, as a year is.
    Groups,
    /// The model wrote it in digits, without commas.
    Written,
}

/// Reads a token such as `$1,234.56` or `5%`. Also returns its currency, and whether it is a percentage.
pub fn written(tokens: &TextTokens, at: usize) -> Option<(Figure, Option<char>, bool)> {
    let key = tokens.key(at);
    let currency = key.chars().next().filter(|sign| "$€£".contains(*sign));
    let number = key[currency.map_or(0, char::len_utf8)..].trim_end_matches('%');
    let (whole, fraction) =
        number.split_once('.').map_or((number, None), |(whole, it)| (whole, Some(it.to_owned())));
    let digits = whole.replace(',', "");
    let is_digits = |text: &String| {
        (1..=15).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
    };
    let has_commas = digits != whole;
    // With its comma, "2,024" is no year.
    let is_finished =
        has_commas && currency.is_none() && fraction.is_none() && !is_unit(tokens, at + 1);
    if !(is_digits(&digits) && fraction.iter().all(is_digits))
        || is_finished
        || (has_commas && with_commas(&digits) != whole)
    {
        return None;
    }
    let form = if has_commas { FigureForm::Cardinal } else { FigureForm::Written };
    let mut figure = Figure { digits, fraction, end: at + 1, form };
    if let (Lexeme::Power(power @ ..MILLION), None) =
        (tokens.linked_lexeme(at + 1), &figure.fraction)
    {
        figure = Figure::whole(figure.value() * power, at + 2);
    }
    Some((figure, currency, key.ends_with('%')))
}

pub fn spoken(tokens: &TextTokens, at: usize) -> Option<Figure> {
    let groups = groups::row(tokens, at);
    let is_number = |first: &&DigitGroup| {
        first.digits != "0" || tokens.key(at) == "zero" || tokens.linked(at + 1) == "point"
    };
    let Some(first) =
        groups.first().filter(is_number).filter(|_| !is_among(tokens.key(at), "double triple"))
    else {
        let with_more = || cardinal(tokens, at, u64::MAX).filter(|reading| reading.1 > at + 2);
        return match tokens.key(at) {
            "a" => with_more().or(Some((1, at + 1))).map(|(value, end)| Figure::whole(value, end)),
            "point" if is_bare_fraction(tokens, at) => Some(Figure::whole(0, at)),
            _ => None,
        };
    };
    if is_rough_range(tokens, &groups) {
        return Some(Figure::whole(first.digits.parse().ok()?, first.tokens.end));
    }
    let count = code_count(tokens, &groups).or_else(|| groups::year_count(tokens, &groups));
    let in_groups = |count: usize| Figure {
        digits: digits_of(&groups[..count]),
        fraction: None,
        end: groups[count - 1].tokens.end,
        form: FigureForm::Groups,
    };
    match count {
        None | Some(2) if is_price(tokens, &groups) => {
            return Some(Figure {
                digits: first.digits.clone(),
                fraction: Some(groups[1].digits.clone()),
                ..in_groups(2)
            });
        }
        None if is_pair(tokens, &groups) => return Some(in_groups(2)),
        Some(count) => return Some(in_groups(count)),
        None => {}
    }
    // Round millions keep their word.
    let millions = cardinal(tokens, at, u64::MAX)
        .filter(|&(value, end)| value >= MILLION && end > first.tokens.end + 1);
    let (value, end) = millions.or(Some((first.digits.parse().ok()?, first.tokens.end)))?;
    Some(Figure::whole(value, end))
}

/// Returns the values of the first two groups, if they are linked, and the second has two digits in words.
fn two_groups(tokens: &TextTokens, groups: &[DigitGroup]) -> Option<(u64, u64, usize)> {
    let [first, second, ..] = &groups[..linked_count(tokens, groups)] else { return None };
    let is_short =
        (second.form, second.digits.len()) == (GroupForm::Words, 2) && first.digits.len() <= 2;
    is_short.then(|| {
        Some((first.digits.parse().ok()?, second.digits.parse().ok()?, second.tokens.end))
    })?
}

/// Whether the groups are an estimate, as in "ten fifteen minutes".
pub fn is_rough_range(tokens: &TextTokens, groups: &[DigitGroup]) -> bool {
    two_groups(tokens, groups).is_some_and(|(lower, upper, end)| {
        let noun = tokens.linked(end);
        let is_counted = is_among(noun.trim_end_matches('s'), SIZES) && is_plural(noun)
            || is_among(noun, "people percent times");
        lower % 5 == 0 && is_counted && [lower + 5, lower + 10].contains(&upper)
    })
}

fn is_price(tokens: &TextTokens, groups: &[DigitGroup]) -> bool {
    two_groups(tokens, groups).is_some_and(|(whole, cents, end)| {
        let has_cue = tokens.follows(groups[0].tokens.start, 3, BEFORE_PRICE)
            && tokens.before(groups[0].tokens.start) != "in";
        let is_usual =
            [95, 99].contains(&cents) && (has_cue || is_among(tokens.linked(end), AFTER_PRICE));
        let is_year = tokens.before(groups[0].tokens.start) == "in";
        !is_year && !is_unit(tokens, end) && (is_usual || (has_cue && whole > 20))
    })
}

/// Whether the first two groups are hundreds and the rest, as in "two fifty".
fn is_pair(tokens: &TextTokens, groups: &[DigitGroup]) -> bool {
    two_groups(tokens, groups).is_some_and(|(hundreds, rest, end)| {
        let is_amount = is_unit(tokens, end);
        let may_be_large = is_amount && tokens.key(end) != "percent" && hundreds != rest;
        let is_label =
            is_amount && classes(tokens.before(groups[0].tokens.start)).has(WordClass::Label);
        let is_size =
            is_among(tokens.linked(end), SIZES) || tokens.closing(end - 1).starts_with('-');
        (1..=if may_be_large { 99 } else { 12 }).contains(&hundreds) && !is_label && !is_size
    })
}

/// Whether "point five" is a number, though no zero comes before it.
fn is_bare_fraction(tokens: &TextTokens, at: usize) -> bool {
    let Some((digits, end)) = fraction(tokens, at) else { return false };
    !classes(tokens.before(at)).has(WordClass::Determiner)
        && (is_unit(tokens, end)
            || digits.len() > 1
            || is_among(tokens.before(at), "about around by"))
}

/// Reads "point" and the digits after it.
fn fraction(tokens: &TextTokens, at: usize) -> Option<(String, usize)> {
    if tokens.key(at) != "point" || !tokens.is_linked(at + 1) {
        return None;
    }
    if let Some((value, end)) = below_hundred(tokens, at + 1).filter(|reading| reading.0 >= 10) {
        return Some((value.to_string(), end));
    }
    let (mut digits, mut end) = (String::new(), at + 1);
    while let Some(digit) = tokens.digit(end).filter(|_| tokens.is_linked(end)) {
        // This digit begins the next number, as in "one point two one point three".
        if !digits.is_empty()
            && tokens.linked(end + 1) == "point"
            && tokens.digit(end + 2).is_some()
        {
            break;
        }
        digits += &digit.to_string();
        end += 1;
    }
    (!digits.is_empty()).then_some((digits, end))
}

impl Figure {
    pub fn whole(value: u64, end: usize) -> Self {
        Self { digits: value.to_string(), fraction: None, end, form: FigureForm::Cardinal }
    }

    pub fn value(&self) -> u64 {
        self.digits.parse().unwrap_or(u64::MAX)
    }

    pub fn is_year(&self) -> bool {
        self.fraction.is_none() && (1300..2100).contains(&self.value())
    }

    /// It begins at the token `start`.
    pub fn take_fraction(&mut self, tokens: &TextTokens, start: usize) {
        let at = self.end;
        if [0, 1, 2].map(|ahead| tokens.linked(at + ahead)) == ["and", "a", "half"]
            && is_unit(tokens, at + 3)
        {
            (self.fraction, self.end) = (Some("5".into()), at + 3);
        }
        while let Some((digits, end)) =
            fraction(tokens, self.end).filter(|_| self.end == start || tokens.is_linked(self.end))
        {
            let is_idiom = [tokens.before(start), tokens.key(start)] == ["at", "one"]
                && end == at + 2
                && tokens.is_linked(end)
                && !is_unit(tokens, end);
            if is_idiom || tokens.key(start) == "a" && at == start + 1 {
                return;
            }
            // A version may have several points.
            self.fraction = Some(
                self.fraction
                    .take()
                    .map_or(digits.clone(), |earlier| format!("{earlier}.{digits}")),
            );
            self.end = end;
        }
    }
}
