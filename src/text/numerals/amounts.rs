//! Writes quantities: cardinals, decimals, percentages and money.

use super::calendar::write_time;
use super::cardinals::with_commas;
use super::figures::{self, Figure, FigureForm, SIZES};
use super::groups::{self, is_unit};
use super::tokens::{
    Lexeme, MILLION, TextToken, TextTokens, Writing, classes, is_plural, word_for,
};
use crate::support::marks;
use crate::text::lexicon::{Lexicon, WordClass, is_among};

/// These come before a year.
const BEFORE_YEAR: &str = "in since year until by from of";

struct Amount {
    figure: Figure,
    /// The index of a word such as "million".
    scale: Option<usize>,
    currency: Option<char>,
    is_percentage: bool,
    end: usize,
}

pub fn write(tokens: &TextTokens, at: usize) -> Option<Writing> {
    let follows_number = tokens.is_linked(at)
        && (tokens.lexeme(at - 1) != Lexeme::Other || tokens.key(at - 1) == "or");
    let is_negative = tokens.key(at) == "minus" && tokens.is_linked(at + 1) && !follows_number;
    let mut amount = amount(tokens, at + usize::from(is_negative))
        .filter(|amount| !is_name(tokens, at, amount))?;
    let is_in_range = amount.match_upper_end(tokens, at) || is_upper_end(tokens, at);
    let is_labelled =
        classes(tokens.before(at)).has(WordClass::Label) && !is_ordinary_noun(tokens, at - 1);
    if amount.is_small(tokens) && !(is_negative || is_in_range || is_labelled) {
        return spell_out(tokens, at, &amount.figure);
    }

    let Amount { figure, scale, currency, is_percentage, end } = &amount;
    let has_commas = !is_labelled && amount.has_commas(tokens, at);
    let mut text = String::from(if is_negative { "-" } else { "" });
    text.extend(*currency);
    text += &if has_commas { with_commas(&figure.digits) } else { figure.digits.clone() };
    text.extend(figure.fraction.iter().flat_map(|fraction| [".", fraction]));
    text.extend(is_percentage.then_some('%'));
    // This is the letter of "apartment five b".
    if is_labelled
        && tokens.is_linked(*end)
        && tokens.is_letter(*end)
        && !is_among(tokens.key(*end), "a i")
        && !tokens.is_letter(end + 1)
    {
        return Some(Writing::new(at..end + 1, text + &tokens.key(*end).to_uppercase()));
    }
    let writing = match scale {
        Some(scale) => Writing::new(at..*scale, text).then(*end, tokens.key(*scale)),
        None => Writing::new(at..*end, text),
    };
    let is_estimate = is_in_range && matches!(tokens.linked_lexeme(*end), Lexeme::Small(_));
    Some(Writing { closing: is_estimate.then(|| ",".into()), ..writing })
}

/// Whether a small number is written in digits because the range that it ends began with them.
fn is_upper_end(tokens: &TextTokens, at: usize) -> bool {
    let is_large =
        |at| matches!(tokens.lexeme(at), Lexeme::Small(10..) | Lexeme::Written | Lexeme::Finished);
    tokens.before(at) == "to"
        && tokens.is_linked(at - 1)
        && is_large(at - 2)
        && tokens.key(at) != "a"
}

/// Whether the label at this token is an ordinary noun, as in "the room two people share".
fn is_ordinary_noun(tokens: &TextTokens, at: usize) -> bool {
    let has_article =
        is_among(tokens.before(at), "a an the this that each every") && !tokens.is_capitalised(at);
    has_article && (tokens.key(at + 1) == "one" || is_plural(tokens.linked(at + 2)))
}

/// Whether the words have the capitals of a name, such as "Twelve Angry Men" or "Forever Twenty One".
fn is_name(tokens: &TextTokens, at: usize, amount: &Amount) -> bool {
    let is_title_word = |at: usize| {
        let is_title_case =
            |token: &TextToken| token.key.len() > 1 && token.original[1..] == token.key[1..];
        tokens.is_capitalised(at)
            && tokens.get(at).filter(|token| token.original.is_ascii()).is_some_and(is_title_case)
    };
    let has_neighbour = match amount.end == at + 1 {
        true => {
            tokens.is_linked(at)
                && (tokens.is_capitalised(at - 1)
                    || (tokens.is_linked(at + 1) && is_title_word(at + 1)))
        }
        false => is_title_word(at + 1),
    };
    amount.is_bare()
        && is_title_word(at)
        && has_neighbour
        && !classes(tokens.before(at)).has(WordClass::Label)
}

/// A small count is a word, also where the model has written a digit.
fn spell_out(tokens: &TextTokens, at: usize, figure: &Figure) -> Option<Writing> {
    let (before, next) = (tokens.before(at), tokens.linked(at + 1));
    let is_count = is_plural(next) || is_among(next, "of more other") || is_among(next, SIZES);
    let is_in_name = tokens.is_linked(at) && {
        let is_proper = tokens.get(at - 1)?.original.contains(char::is_uppercase)
            && !Lexicon::english().is_common(before);
        is_proper || classes(before).has(WordClass::Month) || tokens.lexeme(at - 1) != Lexeme::Other
    };
    let word = word_for(figure.value() as usize);
    let begins_sentence = at == 0 || tokens.closing(at - 1).contains(['.', '?', '!']);
    let text = if begins_sentence { marks::capitalised(word) } else { word.into() };
    (figure.form == FigureForm::Written && is_count && !is_in_name)
        .then(|| Writing::new(at..at + 1, text))
}

fn amount(tokens: &TextTokens, at: usize) -> Option<Amount> {
    let (mut figure, mut currency, mut is_percentage) = match tokens.lexeme(at) {
        Lexeme::Written => figures::written(tokens, at)?,
        _ => (figures::spoken(tokens, at)?, None, false),
    };
    if figure.fraction.is_none() && !is_percentage {
        figure.take_fraction(tokens, at);
    }
    let scale = Some(figure.end)
        .filter(|&at| classes(tokens.linked(at)).has(WordClass::Scale) && !is_percentage);
    let mut end = figure.end + usize::from(scale.is_some());
    let is_british = scale.is_some()
        || tokens.linked(end + 1) == "sterling"
        || (tokens.linked(end).starts_with("pound") && cents(tokens, end + 1).is_some());
    match (tokens.linked(end), tokens.linked(end + 1)) {
        ("percent", _) if currency.is_none() && scale.is_none() => {
            (is_percentage, end) = (true, end + 1)
        }
        ("per", "cent") if currency.is_none() && scale.is_none() => {
            (is_percentage, end) = (true, end + 2)
        }
        ("dollar" | "dollars", _) if currency.is_none_or(|sign| sign == '$') => {
            (currency, end) = (Some('$'), end + 1)
        }
        ("euro" | "euros", _) if currency.is_none_or(|sign| sign == '€') => {
            (currency, end) = (Some('€'), end + 1)
        }
        ("pound" | "pounds", next)
            if currency == Some('£') || (currency.is_none() && is_british && next != "of") =>
        {
            (currency, end) = (Some('£'), end + 1 + usize::from(next == "sterling"));
        }
        _ => {}
    }
    if currency.is_some() && scale.is_none() {
        if let Some((cents, after)) = cents(tokens, end).filter(|_| figure.fraction.is_none()) {
            (figure.fraction, end) = (Some(format!("{cents:02}")), after);
        }
        figure
            .fraction
            .iter_mut()
            .filter(|fraction| fraction.len() == 1)
            .for_each(|fraction| fraction.push('0'));
    }
    // "A million" and "a dollar" stay words unless they are part of a sum.
    let is_article = tokens.key(at) == "a" && figure.end == at + 1;
    let is_sum = currency.is_some()
        && (scale.is_some() || figure.fraction.is_some())
        && !is_among(tokens.before(at), "half of");
    (!is_article || is_sum).then_some(Amount { figure, scale, currency, is_percentage, end })
}

/// Reads what follows "dollars" in "and sixty cents", or in "thirteen dollars sixty".
fn cents(tokens: &TextTokens, at: usize) -> Option<(u64, usize)> {
    let has_and = tokens.key(at) == "and";
    let start = at + usize::from(has_and);
    let group = groups::group(tokens, start).filter(|group| group.digits.len() <= 2)?;
    let (value, end) = (group.digits.parse().ok()?, group.tokens.end);
    let next = tokens.linked(end);
    if is_among(next, "cent cents pence") {
        return matches!(tokens.closing(at - 1), "" | ",").then_some((value, end + 1));
    }
    let is_complete = !tokens.is_linked(end)
        || classes(next).has_any(&[
            WordClass::Preposition,
            WordClass::Conjunction,
            WordClass::Determiner,
        ]);
    (tokens.is_linked(at)
        && tokens.lexeme(at - 1) == Lexeme::Other
        && !has_and
        && value >= 10
        && is_complete)
        .then_some((value, end))
}

impl Amount {
    /// If it begins a range, gives it what only the other end has said, as in "two or three hundred dollars".
    /// Returns whether that end has digits.
    fn match_upper_end(&mut self, tokens: &TextTokens, at: usize) -> bool {
        let link = tokens.linked(self.end);
        let has_link = is_among(link, "to or") || (link == "and" && tokens.before(at) == "between");
        let start = self.end + usize::from(has_link);
        if !self.is_bare() || self.figure.is_year() || !tokens.is_linked(start) {
            return false;
        }
        if has_link && write_time(tokens, start).is_some() {
            return true;
        }
        let Some(upper) = amount(tokens, start) else { return false };
        let (lower, multiple) = (self.figure.value(), upper.figure.value());
        let power = match tokens.lexeme(upper.figure.end.saturating_sub(1)) {
            Lexeme::Power(power @ ..MILLION) if self.figure.fraction.is_none() => power,
            _ => 1,
        };
        let is_near = power > 1
            && lower < 100
            && (lower + 1..=if has_link { 3 * lower + 1 } else { lower + lower.min(10) })
                .contains(&(multiple / power));
        if is_near {
            self.figure = Figure::whole(lower * power, self.end);
        }
        let is_estimate = || {
            groups::row(tokens, at).len() > 1
                && figures::is_rough_range(tokens, &groups::row(tokens, at))
        };
        let is_range = has_link || is_near || is_estimate();
        if is_range && multiple > self.figure.value() {
            self.currency = upper.currency;
        }
        is_range && !upper.is_small(tokens)
    }

    /// Years and codes have none.
    fn has_commas(&self, tokens: &TextTokens, at: usize) -> bool {
        let (figure, before) = (&self.figure, tokens.before(at));
        let is_counted =
            !self.is_bare() || is_unit(tokens, self.end) || is_plural(tokens.linked(self.end));
        let is_year = match figure.value() {
            _ if is_counted || !figure.is_year() => false,
            2000 => is_among(before, BEFORE_YEAR),
            year => year > 2000 || before == "in",
        };
        match figure.form {
            FigureForm::Cardinal => !is_year,
            _ => is_counted && !(figure.is_year() && self.is_bare()),
        }
    }

    fn is_bare(&self) -> bool {
        self.scale.is_none() && self.currency.is_none() && !self.is_percentage
    }

    /// Whether it is a whole number under ten that measures nothing, which is written as a word.
    fn is_small(&self, tokens: &TextTokens) -> bool {
        self.is_bare()
            && self.figure.digits.len() == 1
            && self.figure.fraction.is_none()
            && !classes(tokens.linked(self.end)).has(WordClass::Unit)
    }
}
