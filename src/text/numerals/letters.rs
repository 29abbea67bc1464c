//! Letters that are spelled out, alone or among digits.

use super::groups;
use super::tokens::{Lexeme, TextTokens, Writing, classes};
use crate::text::lexicon::{WordClass, is_among};

const MAX_SPELLED: usize = 40;
/// "A" and "I" are words too, but not at the edge of these.
const ACRONYMS: &str = "AI ABC ATM API ADHD AWS ACH APR AP AC AAA ID IT IP IQ IV IBM IRS IPO ICU IRA ISP FBI CIA \
    USA DNA RNA NBA MBA FDA EPA NSA ROI KPI CPI MRI UI GUI SLA NDA CPA PA LA QA";
/// The article before one of these letters would be "an".
const VOWEL_SOUNDS: &str = "A E F H I L M N O R S X";
/// So many letters are a word that is being spelled.
const LONG_SPELLING: usize = 6;

/// A letter or some digits, and the token after it.
type SpelledPart = (String, usize);

pub fn write_spelled(tokens: &TextTokens, at: usize) -> Option<Writing> {
    if tokens.get(at)?.original == "US" {
        let is_shouted =
            tokens.get(at + 1).is_some_and(|next| !next.original.contains(char::is_lowercase));
        let is_country = tokens.before(at) == "the" || (tokens.is_linked(at + 1) && !is_shouted);
        return is_country.then(|| Writing::new(at..at + 1, "U.S."));
    }
    if !tokens.is_letter(at) || (tokens.key(at) == "o" && tokens.digit(at + 1).is_some()) {
        return None;
    }
    let mut parts = parts(tokens, at);
    if let Some(split) = postcode_split(&parts) {
        let outer = Writing::new(at..parts[split - 1].1, text(&parts[..split]));
        return Some(outer.then(parts.last()?.1, text(&parts[split..])));
    }
    let is_word = |part: &SpelledPart| is_among(&part.0, "A I");
    let is_known = |parts: &[SpelledPart]| is_among(&text(parts), ACRONYMS);
    let has_digits = parts.iter().any(|part| part.0.starts_with(char::is_numeric));
    let (last, has_marks) =
        (parts.last()?, (at + 1..parts.last()?.1).any(|at| !tokens.is_linked(at)));
    if is_word(last)
        && tokens.is_linked(last.1)
        && !is_known(&parts)
        && (has_marks || has_digits || parts.len() < LONG_SPELLING)
    {
        parts.pop();
    }
    let [first, second, ..] = &parts[..] else { return None };
    let end = parts.last()?.1;
    let is_own_word = is_word(first) && !is_known(&parts) && {
        let fits_letter = first.0 == "A" && is_among(&second.0, VOWEL_SOUNDS) && parts.len() > 2;
        let is_spelling =
            parts.len() >= LONG_SPELLING || classes(tokens.before(at)).has(WordClass::Determiner);
        second.0.starts_with(char::is_numeric) || !(fits_letter || is_spelling)
    };
    let is_initials = has_marks
        && (parts.len() < 3
            || (parts.len() == 3 && tokens.is_capitalised(end))
            || text(&parts) == "ABC");
    match &text(&parts)[..] {
        _ if is_own_word || is_initials => None,
        "US" => Some(Writing::new(at..end, "U.S.")),
        spelled => Some(Writing::new(at..end, spelled)),
    }
}

fn parts(tokens: &TextTokens, mut at: usize) -> Vec<SpelledPart> {
    let mut parts = Vec::new();
    while parts.len() < MAX_SPELLED {
        let is_said =
            tokens.is_linked(at) && !tokens.is_letter(at) && tokens.lexeme(at) != Lexeme::Written;
        let digits = groups::group(tokens, at).filter(|it| {
            is_said && it.digits.len() <= 4 && !groups::is_unit(tokens, it.tokens.end)
        });
        let letter = tokens.is_letter(at).then(|| (tokens.key(at).to_uppercase(), at + 1));
        let Some(part) = digits.map(|group| (group.digits, group.tokens.end)).or(letter) else {
            break;
        };
        at = part.1;
        parts.push(part);
        if !matches!(tokens.closing(at - 1), "" | "," | ".") {
            break;
        }
    }
    parts
}

fn text(parts: &[SpelledPart]) -> String {
    parts.iter().map(|part| &part.0[..]).collect()
}

/// Returns the part before which a British or Canadian postcode has its space.
fn postcode_split(parts: &[SpelledPart]) -> Option<usize> {
    let shape = |part: &SpelledPart| {
        part.0.replace(|c: char| c.is_ascii_digit(), "9").replace(char::is_alphabetic, "A")
    };
    let (outer, inner) = parts.split_at(parts.len().checked_sub(3)?);
    let [outer_shape, inner_shape] =
        [outer, inner].map(|parts| String::from_iter(parts.iter().map(shape)));
    let is_british = inner_shape == "9AA" && is_among(&outer_shape, "A9 A99 A9A AA9 AA99 AA9A");
    (is_british || [&outer_shape[..], &inner_shape] == ["A9A", "9A9"]).then_some(outer.len())
}
