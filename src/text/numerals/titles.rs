//! Titles before names.

use super::tokens::{Lexeme, TextTokens, Writing, classes};
use crate::support::marks;
use crate::text::lexicon::{Lexicon, WordClass, is_among};

/// Without capitals, these show that "doctor" is no title.
const BEFORE_ADDRESSING: &str = "thanks you okay yes no hi hello sorry morning";
const AFTER_NOUN: &str = "visit visits appointments note notes bill bills patient fees";

pub fn write(tokens: &TextTokens, at: usize) -> Option<Writing> {
    let (title, is_ambiguous) = match tokens.key(at) {
        "mister" | "mr" => ("Mr.", false),
        "missus" | "mrs" => ("Mrs.", false),
        "ms" => ("Ms.", true),
        "misses" => ("Mrs.", true),
        "doctor" | "dr" => ("Dr.", true),
        "saint" | "st" => ("St.", true),
        _ => return None,
    };
    let name = tokens
        .get(at + 1)
        .filter(|name| name.lexeme == Lexeme::Other && tokens.is_linked(at + 1))?;
    let (lexicon, before) = (Lexicon::english(), tokens.before(at));
    let is_ordinary = lexicon.is_common(&name.key) || classes(&name.key).has(WordClass::Proper);
    let is_noun = (classes(before).has(WordClass::Determiner) && title != "St.")
        || (tokens.is_linked(at) && tokens.lexeme(at - 1) != Lexeme::Other);
    let is_verb = tokens.key(at) == "misses"
        && tokens.is_linked(at)
        && !classes(before).has_any(&[
            WordClass::Conjunction,
            WordClass::Preposition,
            WordClass::Auxiliary,
        ])
        && (!before.ends_with("ed") && !is_among(before, "met said told saw")
            || tokens.is_capitalised(at - 1));
    // A model that writes capitals has given one to any name.
    let is_likely_name = || {
        let has_capitals = tokens.is_capitalised(0) || tokens.is_capitalised(at);
        let is_word = ["ed", "ing", "ly"].iter().any(|ending| name.key.ends_with(ending))
            || is_among(&name.key, AFTER_NOUN);
        !(has_capitals
            || is_word
            || tokens.key(at) == "misses"
            || (tokens.key(at) == "doctor" && is_among(before, BEFORE_ADDRESSING)))
    };
    let is_name = tokens.is_capitalised(at + 1) || !is_ambiguous || is_likely_name();
    let is_other_use = is_ordinary || is_verb || (is_ambiguous && is_noun);
    (is_name && !is_other_use)
        .then(|| Writing::new(at..at + 1, title).then(at + 2, marks::capitalised(name.original)))
}
