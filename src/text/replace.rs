//! Applies the user's own substitutions.

use super::abbreviations::ends_sentence;
use super::editing::{replaced, set_closing, spoken_of};
use super::lexicon::{FUNCTION_WORDS, Lexicon};
use crate::support::marks;
use crate::{Replacements, Word};

pub(super) fn apply(
    words: Vec<Word>,
    replacements: &Replacements,
    omitted: &mut Vec<Word>,
) -> Vec<Word> {
    apply_where(words, replacements, omitted, |_| true)
}

/// Applies only the rules that name a number in digits.
pub(super) fn apply_to_numerals(
    words: Vec<Word>,
    replacements: &Replacements,
    omitted: &mut Vec<Word>,
) -> Vec<Word> {
    apply_where(words, replacements, omitted, |heard| {
        heard.iter().any(|word| word.contains(char::is_numeric))
    })
}

fn apply_where(
    words: Vec<Word>,
    replacements: &Replacements,
    omitted: &mut Vec<Word>,
    is_used: fn(&[String]) -> bool,
) -> Vec<Word> {
    if replacements.is_empty() {
        return words;
    }
    let keys = Vec::from_iter(words.iter().map(|word| marks::key(&word.word)));
    let (mut out, mut at) = (Vec::<Word>::new(), 0);
    while at < words.len() {
        let possessive =
            keys[at].strip_suffix("'s").map_or(&[][..], |stem| replacements.beginning_with(stem));
        let mut rules = replacements
            .beginning_with(&keys[at])
            .iter()
            .chain(possessive)
            .filter(|rule| is_used(&rule.heard));
        let found = rules.find_map(|rule| {
            let (last, before) = rule.heard.split_last()?;
            let suffix = keys
                .get(at + before.len())?
                .strip_prefix(&last[..])
                .filter(|it| ["", "'s"].contains(it))?;
            let is_one_phrase = words[at..=at + before.len()]
                .windows(2)
                .all(|pair| !ends_sentence(&pair[0].word, &pair[1].word));
            (is_one_phrase && keys[at..].iter().zip(before).all(|(key, own)| key == own))
                .then_some((rule, suffix))
        });
        let Some((rule, suffix)) = found else {
            out.push(words[at].clone());
            at += 1;
            continue;
        };
        let heard = &words[at..at + rule.heard.len()];
        let ([opening, ..], closing) =
            (marks::split(&heard[0].word), marks::closing(&heard[heard.len() - 1].word));
        at += heard.len();
        let next = words.get(at).map_or("", |word| &word.word);
        let is_abbreviated = !next.is_empty() && !ends_sentence(&heard[heard.len() - 1].word, next);
        let closing = closing.strip_prefix('.').filter(|_| is_abbreviated).unwrap_or(closing);
        if rule.written.is_empty() {
            omitted.extend(spoken_of(heard));
            match out.last_mut() {
                Some(last) if closing.contains(['.', '?', '!']) => set_closing(last, closing),
                Some(last)
                    if closing == ","
                        && last.word.ends_with(',')
                        && !next.is_empty()
                        && is_function_word(last) =>
                {
                    set_closing(last, "")
                }
                _ => {}
            }
            continue;
        }
        let begins_sentence =
            out.last().is_none_or(|last| ends_sentence(&last.word, &heard[0].word));
        let written = match begins_sentence && marks::is_capitalised(&heard[0].word) {
            true => marks::capitalised(&rule.written),
            false => rule.written.clone(),
        };
        let [own_opening, _, own_closing] = marks::split(&written);
        let opening = opening.strip_suffix(own_opening).unwrap_or(opening);
        let closing = closing.strip_prefix(own_closing).unwrap_or(closing);
        out.extend(replaced(heard, &format!("{opening}{written}{suffix}{closing}")));
    }
    out
}

fn is_function_word(word: &Word) -> bool {
    Lexicon::english().classes(&marks::key(&word.word)).has_any(&FUNCTION_WORDS)
}
