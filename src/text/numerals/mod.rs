//! Writes numbers, dates, times, spelled letters, addresses and titles as a transcriber would.
//!
//! Whole numbers under ten stay words, unless they measure something. The style is the same whether the
//! model wrote words or digits.

pub(super) mod addresses;
mod amounts;
mod calendar;
mod cardinals;
mod figures;
pub(super) mod foreign;
pub(super) mod groups;
mod letters;
mod set_phrases;
mod titles;
pub(super) mod tokens;

use tokens::{Lexeme, TextTokens, Writing};

use super::lexicon::{Lexicon, WordClass, is_among};
use crate::Word;
use crate::support::marks::{self, key};

/// The longest pauses, in seconds, between digits or letters that are read out, and within any other numeral.
const WAIT_IN_CODE: f64 = 3.0;
const WAIT_IN_NUMERAL: f64 = 1.2;
/// These are within numerals, or end them.
const NUMERAL_WORDS: &str = "oh o double triple point percent cent cents dollar dollars euro euros pound pounds \
    pence half am pm a.m p.m o'clock dash hyphen";
/// These begin what the rules rewrite.
const LEADING_WORDS: &str = "minus plus dot at slash colon underscore mister mr missus mrs ms misses doctor dr saint st covid";

/// Returns `None` if the words stay as they are.
pub(super) fn apply(words: &[Word], lexicon: &Lexicon) -> Option<Vec<Word>> {
    if !lexicon.is_english() {
        return foreign::apply(words, lexicon);
    }
    let mut tokens = TextTokens::new(words);
    let addresses = addresses::find(&tokens).into_iter().map(|address| address.writing);
    let addresses = Vec::from_iter(addresses.filter(|it| tokens.are_words(it.start..it.end())));
    addresses.iter().for_each(|address| tokens.finish(address.start..address.end()));
    let (tokens, mut addresses) = (&tokens, addresses.into_iter().peekable());
    let (mut out, mut done, mut at) = (Vec::new(), 0, 0);
    while at < tokens.len() {
        let limit = addresses.peek().map_or(usize::MAX, |address| address.start);
        let fits =
            |writing: &Writing| writing.end() <= limit && tokens.are_words(at..writing.end());
        let address = addresses.next_if(|address| address.start == at);
        let Some(writing) =
            address.or_else(|| RULES.iter().find_map(|rule| rule(tokens, at).filter(fits)))
        else {
            at += 1;
            continue;
        };
        let spoken = tokens.word_range(at..writing.end());
        at = writing.end();
        out.extend_from_slice(&words[done..spoken.start]);
        out.extend(tokens.write(writing));
        done = spoken.end;
    }
    (done > 0).then(|| [&out, &words[done..]].concat())
}

/// The first that applies at a token wins.
const RULES: [fn(&TextTokens, usize) -> Option<Writing>; 11] = [
    set_phrases::write,
    calendar::write_numeric_date,
    calendar::write_time,
    calendar::write_date,
    calendar::write_decade,
    cardinals::write_ordinal,
    titles::write,
    write_code,
    amounts::write,
    letters::write_spelled,
    addresses::write_identifier,
];

fn write_code(tokens: &TextTokens, at: usize) -> Option<Writing> {
    let plus = Some(at).filter(|_| tokens.key(at) == "plus" && tokens.is_linked(at + 1));
    let row = groups::row(tokens, at + usize::from(plus.is_some()));
    let code = &row[..row.first().and_then(|_| groups::code_count(tokens, &row))?];
    let (end, is_long) = (code[code.len() - 1].tokens.end, groups::digits_of(code).len() >= 7);
    let is_amount = groups::is_unit(tokens, end)
        || (!is_long && code[0].digits != "0" && tokens::is_plural(tokens.linked(end)));
    (!is_amount && (plus.is_none() || is_long)).then(|| groups::write_code(tokens, code, plus))
}

pub(super) fn is_part_of_number(word: &Word, lexicon: &Lexicon) -> bool {
    if !lexicon.is_english() {
        return foreign::is_number(word, lexicon);
    }
    let key = key(&word.word);
    let first = key.split('-').find(|part| !part.is_empty()).unwrap_or_default();
    !matches!(Lexeme::of(first), Lexeme::Other | Lexeme::Ordinal(_))
        || key == "and"
        || is_among(&key, NUMERAL_WORDS) && key != "am"
}

/// Whether a rule could take the word, or look further because of it.
pub(super) fn may_matter(word: &Word, lexicon: &Lexicon) -> bool {
    let key = key(&word.word);
    let is_english_part = || {
        (key.len() == 1 && !is_among(&key, "a i"))
            || key.contains(['.', '@', '-'])
            || Lexeme::of(&key) != Lexeme::Other
            || lexicon.classes(&key).has_any(&[WordClass::Month, WordClass::Scale])
            || is_among(&key, LEADING_WORDS)
            || is_among(&key, "am us")
    };
    (is_part_of_number(word, lexicon) && key != "and")
        || (lexicon.is_english() && is_english_part())
}

/// Returns the longest pause after the `words` across which their last numeral may go on.
pub(super) fn wait(words: &[Word], lexicon: &Lexicon) -> f64 {
    let is_digit = |word: &Word| {
        let key = key(&word.word);
        let is_letter = key.len() == 1 && !is_among(&key, "a i");
        is_letter
            || matches!(Lexeme::of(&key), Lexeme::Small(_))
            || key == "oh"
            || key.split('-').all(|part| part.parse::<u16>().is_ok())
    };
    let (last, before) = match words {
        [] => return 0.0,
        [last] => (last, None),
        [.., before, last] => (last, Some(before)),
    };
    let (own, is_number) = (key(&last.word), |word: &Word| {
        is_part_of_number(word, lexicon) && key(&word.word) != "and"
    });
    let is_read_out = is_digit(last)
        && (before.is_some_and(is_digit) || own.len() > 2 && own.starts_with(char::is_numeric));
    let is_connected = before.is_some_and(is_number)
        && (own == "and" || !marks::closing(&last.word).contains('.') && is_number(last));
    let is_open = match lexicon.is_english() {
        true => {
            is_digit(last)
                || is_connected
                || matches!(Lexeme::of(&own), Lexeme::Power(_) | Lexeme::Written)
                || is_among(&own, "dollars double triple dot at underscore mister missus")
                || own.contains('-') && is_number(last)
        }
        false => is_number(last),
    };
    match () {
        _ if marks::closing(&last.word).contains(['?', '!']) || !is_open => 0.0,
        _ if is_read_out && lexicon.is_english() => WAIT_IN_CODE,
        _ => WAIT_IN_NUMERAL,
    }
}
