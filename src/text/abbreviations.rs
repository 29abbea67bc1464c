//! Tells the full stop of an abbreviation from that of a sentence.

use super::lexicon::is_among;
use crate::support::marks;

/// A name or a number follows these.
const TITLES: &str = "mr mrs ms mx dr prof rev fr st mt ft gen col maj capt lt sgt gov sen rep pres \
    hon messrs mme mlle sra vs e.g i.e cf approx fig vol pp";
/// These may also be a sentence's last word.
const SHORTENED: &str = "etc inc ltd co corp jr sr ave rd blvd dept al";
/// After an abbreviation, a capital shows a new sentence only in one of these.
const OPENERS: &str = "the a an i it he she we they you this that these those there then but and so \
    in on at if when what why how my our his her their after however also please";

/// Takes a word without its last full stop.
pub(super) fn is_abbreviation(stem: &str) -> bool {
    let is_short = |part: &str| part.chars().count() <= 2 && part.chars().all(char::is_alphabetic);
    let is_initial =
        stem.chars().count() == 1 && stem != "I" && stem.starts_with(char::is_uppercase);
    let lower = stem.to_lowercase();
    is_initial
        || (stem.contains('.') && stem.split('.').all(is_short))
        || is_among(&lower, TITLES)
        || is_among(&lower, SHORTENED)
}

/// Whether a `word` ends its sentence. After an abbreviation, the `next` word tells.
pub(crate) fn ends_sentence(word: &str, next: &str) -> bool {
    match marks::last_mark(word) {
        Some('.') if is_abbreviation(marks::split(word)[1]) => {
            marks::is_capitalised(next)
                && is_among(&marks::key(next), OPENERS)
                && !next.ends_with('.')
        }
        mark => matches!(mark, Some('.' | '?' | '!' | '…')),
    }
}
