//! English words as the rules for numerals see them.

use std::borrow::Cow;
use std::ops::Range;

use crate::Word;
use crate::support::marks;
use crate::text::editing::{between, spoken_of};
use crate::text::lexicon::{Lexicon, WordClasses, is_among};

const SMALL: [&str; 20] = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
];
const TENS: [&str; 8] =
    ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"];
const POWERS: [(&str, u64); 5] = [
    ("hundred", 100),
    ("thousand", 1000),
    ("million", MILLION),
    ("billion", 1000 * MILLION),
    ("trillion", MILLION * MILLION),
];
const IRREGULAR_ORDINALS: [(&str, u64); 7] = [
    ("first", 1),
    ("second", 2),
    ("third", 3),
    ("fifth", 5),
    ("eighth", 8),
    ("ninth", 9),
    ("twelfth", 12),
];
pub const MILLION: u64 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Lexeme {
    /// A number under 100 that is one word.
    Small(u64),
    Power(u64),
    Ordinal(u64),
    /// It is written with digits.
    Written,
    /// These rules have written it, so they leave it alone.
    Finished,
    Other,
}

/// A word, or a part of one such as "twenty-five" or "9am".
pub struct TextToken<'a> {
    /// It is in lower case.
    pub key: Cow<'a, str>,
    pub original: &'a str,
    pub opening: &'a str,
    /// This is all that follows in its word, such as `-year-old,`, unless that is another token.
    pub closing: &'a str,
    pub lexeme: Lexeme,
    /// The index of its word.
    pub word: usize,
}

pub struct TextTokens<'a> {
    all: Vec<TextToken<'a>>,
    pub words: &'a [Word],
}

/// The words to write for some tokens.
pub struct Writing {
    pub start: usize,
    /// Each word, and the token before which it ends. That has a fraction if it ends within a token.
    pub pieces: Vec<(String, f64)>,
    /// This takes the place of the last token's closing marks.
    pub closing: Option<String>,
}

impl Lexeme {
    pub fn of(key: &str) -> Self {
        let small = |word: &str| {
            let tens = || TENS.iter().position(|own| *own == word).map(|index| 10 * index + 20);
            SMALL.iter().position(|own| *own == word).or_else(tens).map(|value| value as u64)
        };
        let regular = |stem: &str| {
            stem.strip_suffix("ie").map_or_else(|| small(stem), |stem| small(&format!("{stem}y")))
        };
        let find = |table: &[(&str, u64)]| table.iter().find(|it| it.0 == key).map(|it| it.1);
        if key
            .trim_start_matches(['$', '€', '£', '-', '+', '.'])
            .starts_with(|c: char| c.is_ascii_digit())
        {
            return Self::Written;
        }
        let ordinal = || find(&IRREGULAR_ORDINALS).or_else(|| regular(key.strip_suffix("th")?));
        small(key)
            .map(Self::Small)
            .or_else(|| find(&POWERS).map(Self::Power))
            .or_else(|| ordinal().map(Self::Ordinal))
            .unwrap_or(Self::Other)
    }
}

pub fn word_for(digit: usize) -> &'static str {
    SMALL[digit]
}

impl<'a> TextTokens<'a> {
    pub fn new(words: &'a [Word]) -> Self {
        let mut all = Vec::with_capacity(words.len());
        for (word, Word { word: text, spoken, .. }) in words.iter().enumerate() {
            let is_rewritten = spoken.as_deref().is_some_and(
                |spoken| !matches!(spoken, [only] if marks::key(&only.word) == marks::key(text)),
            );
            let [mut opening, mut rest, _] = marks::split(text);
            let mut offset = opening.len();
            loop {
                let (original, next) = first_part(rest);
                let key = marks::key(original);
                let closing = if next.is_some() { "" } else { &text[offset + original.len()..] };
                let lexeme = match Lexeme::of(&key) {
                    Lexeme::Written if is_rewritten => Lexeme::Finished,
                    lexeme => lexeme,
                };
                all.push(TextToken { lexeme, key, original, opening, closing, word });
                let Some(next) = next else { break };
                (offset, opening) = (offset + rest.len() - next.len(), "");
                rest = next;
            }
        }
        Self { all, words }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn get(&self, at: usize) -> Option<&TextToken<'a>> {
        self.all.get(at)
    }

    /// This and the next methods give an empty value beyond the last token.
    pub fn key(&self, at: usize) -> &str {
        self.get(at).map_or("", |token| &token.key)
    }

    pub fn lexeme(&self, at: usize) -> Lexeme {
        self.get(at).map_or(Lexeme::Other, |token| token.lexeme)
    }

    pub fn closing(&self, at: usize) -> &str {
        self.get(at).map_or("", |token| token.closing)
    }

    pub fn is_capitalised(&self, at: usize) -> bool {
        self.get(at).is_some_and(|token| marks::is_capitalised(token.original))
    }

    /// Whether there is such a token, with no punctuation between it and the one before.
    pub fn is_linked(&self, at: usize) -> bool {
        at > 0
            && self.get(at).is_some_and(|token| token.opening.is_empty())
            && self.closing(at - 1).is_empty()
    }

    /// Returns a token's key if it is linked to the one before.
    pub fn linked(&self, at: usize) -> &str {
        if self.is_linked(at) { self.key(at) } else { "" }
    }

    pub fn linked_lexeme(&self, at: usize) -> Lexeme {
        if self.is_linked(at) { self.lexeme(at) } else { Lexeme::Other }
    }

    /// Returns the key of the token before this one, if the two are linked.
    pub fn before(&self, at: usize) -> &str {
        if self.is_linked(at) { self.key(at - 1) } else { "" }
    }

    /// Returns the value of a digit that is said as a word.
    pub fn digit(&self, at: usize) -> Option<u64> {
        match self.lexeme(at) {
            Lexeme::Small(value @ 0..10) => Some(value),
            _ => matches!(self.key(at), "oh" | "o").then_some(0),
        }
    }

    pub fn is_letter(&self, at: usize) -> bool {
        matches!(self.key(at).as_bytes(), [b'a'..=b'z'])
    }

    /// Whether one of the `count` tokens before this one is in the `list`.
    pub fn follows(&self, at: usize, count: usize, list: &str) -> bool {
        (at.saturating_sub(count)..at).any(|at| is_among(self.key(at), list))
    }

    /// Hides tokens from the rules, since what to write for them is known.
    pub fn finish(&mut self, tokens: Range<usize>) {
        self.all[tokens]
            .iter_mut()
            .for_each(|token| (token.key, token.lexeme) = ("".into(), Lexeme::Finished));
    }

    /// Whether the tokens are whole words.
    pub fn are_words(&self, Range { start, end }: Range<usize>) -> bool {
        self.begins_word(start) && self.begins_word(end)
    }

    /// Returns the indices of the words that the tokens are in.
    pub fn word_range(&self, tokens: Range<usize>) -> Range<usize> {
        self.all[tokens.start].word..self.all[tokens.end - 1].word + 1
    }

    /// Returns the words of a `writing`, with the times of its tokens.
    pub fn write(&self, writing: Writing) -> Vec<Word> {
        let (tokens, count) = (writing.start..writing.end(), writing.pieces.len());
        let source = &self.words[self.word_range(tokens.clone())];
        let closing = writing.closing.as_deref().unwrap_or(self.closing(tokens.end - 1));
        let (mut words, mut from) = (Vec::new(), tokens.start as f64);
        for (index, (mut text, to)) in writing.pieces.into_iter().enumerate() {
            if index == 0 {
                text.insert_str(0, self.all[tokens.start].opening);
            }
            if index + 1 == count {
                text +=
                    closing.strip_prefix('.').filter(|_| text.ends_with('.')).unwrap_or(closing);
            }
            let touched = &self.words[self.word_range(from as usize..to.ceil() as usize)];
            let begun =
                (from.ceil() as usize..to.ceil() as usize).filter(|&at| self.begins_word(at));
            let spoken = begun
                .flat_map(|at| spoken_of(std::slice::from_ref(&self.words[self.all[at].word])));
            let confidence = touched.iter().map(|word| word.confidence).fold(1.0, f32::min);
            let start = self.time(from as usize, from.fract());
            let end = self.time(to.ceil() as usize - 1, 1.0 - (to.ceil() - to));
            words.push(Word {
                spoken: Some(spoken.collect()),
                begins: source[0].begins.filter(|_| index == 0),
                speaker: touched[0].speaker.clone(),
                ..Word::new(text, start, end.max(start), confidence)
            });
            from = to;
        }
        let is_same = words.iter().map(|word| &word.word).eq(source.iter().map(|word| &word.word));
        if is_same { source.to_vec() } else { words }
    }

    fn begins_word(&self, at: usize) -> bool {
        at == 0 || self.get(at).is_none_or(|token| token.word != self.all[at - 1].word)
    }

    /// Returns the time at which this `share` of a token has been said.
    fn time(&self, at: usize, share: f64) -> f64 {
        let own = self.all[at].word;
        let first = self.all.partition_point(|token| token.word < own);
        let count = self.all.partition_point(|token| token.word <= own) - first;
        between(
            self.words[own].start,
            self.words[own].end,
            ((at - first) as f64 + share) / count as f64,
        )
    }
}

pub fn classes(key: &str) -> WordClasses {
    Lexicon::english().classes(key)
}

/// Whether the word looks like a noun that is counted.
pub fn is_plural(key: &str) -> bool {
    let has_ending =
        key.len() > 3 && key.ends_with('s') && !key.ends_with("ss") && !key.ends_with("'s");
    is_among(key, "people years days times things")
        || (has_ending && !Lexicon::english().is_common(key))
}

/// Returns a word's first token, and the rest of the word if that has more.
fn first_part(word: &str) -> (&str, Option<&str>) {
    let is_number =
        |part: &str| !matches!(Lexeme::of(&marks::key(part)), Lexeme::Other | Lexeme::Written);
    let is_letter = |part: &str| matches!(part.as_bytes(), [b'A'..=b'Z']);
    if let Some((first, rest)) = word.split_once('-').filter(|it| !it.1.is_empty()) {
        let second = rest.split('-').next().unwrap_or_default();
        let is_number = |part: &str| is_number(part) || ["oh", "o"].contains(&part);
        if word.split('-').all(is_letter) || (is_number(first) && is_number(second)) {
            return (first, Some(rest));
        } else if is_number(first) {
            return (first, None);
        }
    }
    let (time, suffix) =
        word.split_at(word.find(|c: char| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(0));
    let is_meridiem = ["am", "pm", "a.m", "p.m"].iter().any(|own| own.eq_ignore_ascii_case(suffix));
    if is_meridiem && !time.is_empty() { (time, Some(suffix)) } else { (word, None) }
}

impl Writing {
    /// One word for the `tokens`.
    pub fn new(tokens: Range<usize>, text: impl Into<String>) -> Self {
        Self { start: tokens.start, pieces: vec![(text.into(), tokens.end as f64)], closing: None }
    }

    /// Adds a word for the tokens up to `end`.
    pub fn then(mut self, end: usize, text: impl Into<String>) -> Self {
        self.pieces.push((text.into(), end as f64));
        self
    }

    pub fn end(&self) -> usize {
        self.pieces.last().map_or(self.start, |piece| piece.1 as usize)
    }
}
