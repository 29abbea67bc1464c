//! Leaves out hesitations and stutters, and mends the punctuation around them.

use super::abbreviations::ends_sentence;
use super::editing::{capitalise, respell, set_closing, spoken_of};
use super::lexicon::{FUNCTION_WORDS, Lexicon, WordClass, is_among};
use super::numerals::is_part_of_number;
use super::numerals::tokens::Lexeme;
use crate::Word;
use crate::support::marks::{self, key};

/// Correct sentences have these twice in a row.
const MAY_BE_DOUBLED: &str = "that had is do no so like not her there will can may might die der das sie dat het nous vous se";
/// So they do these, and any preposition, but only after a word with a meaning, as in "if I told you you would know".
const MAY_END_CLAUSE: &str = "you it this these those was are were have has be";
/// After "uh", these make a word of their own.
const AFTER_UH: &str = "huh oh hum";
pub(super) const MAX_REPEATED_WORDS: usize = 3;
/// A lone consonant is a letter, as in "the b button", unless a pause of so many seconds follows it.
const PAUSE_AFTER_FRAGMENT: f64 = 0.6;

pub(super) fn remove(words: Vec<Word>, lexicon: &Lexicon, omitted: &mut Vec<Word>) -> Vec<Word> {
    let mut kept = Vec::<Word>::with_capacity(words.len());
    // This is the first of the hesitations since the last word that was kept.
    let mut hesitation = None::<Word>;
    let mut words = words.into_iter().peekable();
    while let Some(mut word) = words.next() {
        let next = words.peek().map(|next| key(&next.word)).unwrap_or_default();
        if is_hesitation(&word, &next, lexicon) {
            if let Some(last) = kept.last_mut().filter(|last| !ends_sentence(&last.word, ""))
                && ends_sentence(&word.word, "")
                && !word.word.ends_with("..")
            {
                set_closing(last, marks::closing(&word.word));
            }
            omitted.extend(spoken_of(std::slice::from_ref(&word)));
            hesitation.get_or_insert(word);
            continue;
        }
        if let Some(hesitation) = hesitation.take() {
            close_gap(&mut kept, &hesitation, &mut word, lexicon);
        }
        kept.push(word);
        let is_spelling = key(&kept[kept.len() - 1].word).len() == 1
            && (next.len() == 1 && next != key(&kept[kept.len() - 1].word) && next != "i"
                || is_digit(&next));
        while let Some((start, count)) = stutter(&kept, lexicon).filter(|_| !is_spelling) {
            let dropped = Vec::from_iter(kept.drain(start..start + count));
            take_place_of(&mut kept, start, &dropped[0]);
            omitted.extend(spoken_of(&dropped));
        }
    }
    kept
}

/// Takes the key of the `next` word.
fn is_hesitation(word: &Word, next: &str, lexicon: &Lexicon) -> bool {
    let ([_, core, closing], own) = (marks::split(&word.word), key(&word.word));
    let is_ward = own == "er" && (core == "ER" || closing.is_empty());
    lexicon.has(&own, WordClass::Filler)
        && !is_ward
        && !(own == "uh" && closing.is_empty() && is_among(next, AFTER_UH))
}

fn is_digit(key: &str) -> bool {
    matches!(Lexeme::of(key), Lexeme::Small(0..10))
}

/// Decides about the comma that stood before a `hesitation`, now that the `next` word follows.
fn close_gap(kept: &mut [Word], hesitation: &Word, next: &mut Word, lexicon: &Lexicon) {
    next.begins = next.begins.max(hesitation.begins);
    if let [opening @ ("\"" | "“" | "("), _, "" | ","] = marks::split(&hesitation.word) {
        let text = format!("{opening}{}", next.word);
        respell(
            next,
            if marks::is_capitalised(&hesitation.word) { marks::capitalised(&text) } else { text },
        );
        return;
    }
    let Some((last, earlier)) = kept.split_last_mut().filter(|it| !ends_sentence(&it.0.word, ""))
    else {
        if marks::is_capitalised(&hesitation.word) || !kept.is_empty() {
            capitalise(next);
        }
        return;
    };
    let [own, following] = [&last.word, &next.word].map(|word| lexicon.classes(&key(word)));
    let opens = earlier.last().is_none_or(|word| !marks::closing(&word.word).is_empty());
    let is_between_clauses = !own.has_any(&FUNCTION_WORDS)
        && following.has_any(&[WordClass::Conjunction, WordClass::Pronoun, WordClass::Opener]);
    let is_between_numbers = [&*last, next].iter().all(|word| is_part_of_number(word, lexicon));
    let is_needed =
        (opens && own.has(WordClass::Opener)) || is_between_clauses || is_between_numbers;
    if marks::closing(&last.word) == "," && marks::closing(&hesitation.word) == "," && !is_needed {
        set_closing(last, "");
    }
}

/// If the last words repeat those before them, returns where the first attempt begins, and its length.
fn stutter(words: &[Word], lexicon: &Lexicon) -> Option<(usize, usize)> {
    let [.., before, last] = words else { return None };
    let is_letter = |word: &Word| key(&word.word).chars().count() == 1;
    let is_spelled = words.len() > 2
        && is_letter(&words[words.len() - 3])
        && is_letter(before)
        && key(&words[words.len() - 3].word) != key(&before.word);
    if is_spelled {
        return None;
    }
    if is_fragment_of(before, last, lexicon) {
        return Some((words.len() - 2, 1));
    }
    let mut attempts =
        (1..=MAX_REPEATED_WORDS.min(words.len() / 2)).map(|count| (words.len() - 2 * count, count));
    attempts.find(|&(start, count)| {
        let (first, second) = words[start..].split_at(count);
        let is_repeat = |(a, b): (&Word, &Word)| {
            key(&a.word) == key(&b.word) && matches!(marks::closing(&a.word), "" | ",")
        };
        first.iter().zip(second).all(is_repeat)
            && is_false_start(words[..start].last(), first, lexicon)
    })
}

/// Whether an `attempt` that is said again was a slip. A word may come `before` it.
fn is_false_start(before: Option<&Word>, attempt: &[Word], lexicon: &Lexicon) -> bool {
    let [first, last] = [0, attempt.len() - 1].map(|at| key(&attempt[at].word));
    let begins_clause = before.is_none_or(|word| {
        !marks::closing(&word.word).is_empty() || is_among(&key(&word.word), "and but so because")
    });
    let follows_function_word =
        || before.is_some_and(|word| lexicon.classes(&key(&word.word)).has_any(&FUNCTION_WORDS));
    let is_slip = match attempt {
        [_] if is_among(&first, MAY_BE_DOUBLED) => false,
        [_] if is_among(&first, MAY_END_CLAUSE)
            || (lexicon.has(&first, WordClass::Preposition) && !is_among(&first, "of from")) =>
        {
            begins_clause
                || (follows_function_word()
                    && !lexicon.has(&first, WordClass::Preposition)
                    && first != "it"
                    && first != "you")
        }
        [_] => true,
        _ if attempt.iter().any(|word| is_part_of_number(word, lexicon)) => false,
        _ => begins_clause || lexicon.has(&last, WordClass::Determiner),
    };
    is_slip && lexicon.classes(&first).has_any(&FUNCTION_WORDS)
}

/// Returns the letters of a word that the speaker may have broken off, as in "w- what" and "f… Friday".
pub(super) fn fragment<'a>(word: &'a Word, lexicon: &Lexicon) -> Option<&'a str> {
    let is_consonant =
        matches!(word.word.as_bytes(), [letter @ b'b'..=b'z'] if !b"eiou".contains(letter));
    let marked = word
        .word
        .trim_end_matches(',')
        .strip_suffix('-')
        .filter(|stem| stem.starts_with(char::is_alphabetic));
    marked.or((is_consonant && lexicon.is_english()).then_some(&word.word))
}

fn is_fragment_of(first: &Word, next: &Word, lexicon: &Lexicon) -> bool {
    let is_broken_off = first.word.contains('-') || next.start - first.end >= PAUSE_AFTER_FRAGMENT;
    fragment(first, lexicon).is_some_and(|stem| {
        let whole = key(&next.word);
        is_broken_off && whole.len() > stem.len().max(2) && whole.starts_with(&stem.to_lowercase())
    })
}

fn take_place_of(kept: &mut [Word], at: usize, dropped: &Word) {
    kept[at].begins = kept[at].begins.max(dropped.begins);
    if marks::is_capitalised(&dropped.word) {
        capitalise(&mut kept[at]);
    }
}
