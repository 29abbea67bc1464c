//! Derives each word's time and confidence from the best path.

use std::ops::Range;

use super::extra::Extra;
use super::script::{Script, Spellings, WordKind};
use super::trellis::AlignmentStep;
use crate::hypothesis::Evidence;
use crate::search::COST_PER_NAT;
use crate::support::units::SAMPLE_RATE;

const SECOND: u64 = SAMPLE_RATE as u64;
/// A word that was not heard gets up to this much of the gap beside its neighbour.
const UNHEARD_WORD_SAMPLES: u64 = SECOND / 4;
/// "7777" takes 40 letters to say.
const LETTERS_PER_SYMBOL: usize = 10;
/// A word's cost is divided by at least this many letters, so that one unclear piece does not make
/// a short word's score 0.
const MIN_LETTERS: usize = 3;

/// The result of the alignment for one of the script's words.
#[derive(Clone, Default)]
pub(super) struct AlignedWord {
    /// At first this is the span of the word's pieces, if it has any. [`Timing::place`] gives every
    /// word a span.
    pub samples: Option<Range<u64>>,
    pub confidence: f32,
    pub is_unspoken: bool,
    cost: f32,
}

pub(super) struct Timing<'a> {
    script: &'a Script<'a>,
    evidence: &'a Evidence,
    spellings: &'a Spellings,
    pub aligned_words: Vec<AlignedWord>,
    pub extras: Vec<Extra>,
    /// The number of letters in the speech that numerals stand for.
    pub numeral_letters: usize,
}

impl<'a> Timing<'a> {
    pub fn new(script: &'a Script, evidence: &'a Evidence, spellings: &'a Spellings) -> Self {
        let aligned_words = vec![AlignedWord::default(); script.words.len()];
        Self { script, evidence, spellings, aligned_words, extras: Vec::new(), numeral_letters: 0 }
    }

    pub fn take(&mut self, step: AlignmentStep) {
        match step {
            AlignmentStep::Piece { frame, label, letters, cost } if letters.is_empty() => {
                self.attach(frame, label, letters.start, cost as f32);
            }
            AlignmentStep::Piece { frame, letters, cost, .. } => {
                let share = cost as f32 / letters.len() as f32;
                for word in Vec::from_iter(letters.map(|letter| self.word_at(letter))) {
                    self.aligned_words[word]
                        .add(Some(self.evidence.frames[frame].samples.clone()), share);
                }
            }
            AlignmentStep::Unheard { letter, cost } => {
                let word = self.word_at(letter);
                self.aligned_words[word].add(None, cost as f32);
            }
            AlignmentStep::Unspoken { letters } => {
                let word = self.word_at(letters.start);
                self.aligned_words[word].is_unspoken = true;
            }
            AlignmentStep::Extra { frame, label, letter } => self.add_extra(frame, label, letter),
        }
    }

    /// Gives every word a score, and a time within `0..end`, in order and without overlaps.
    pub fn place(&mut self, end: u64) {
        let words = &self.script.words;
        for (aligned, word) in
            self.aligned_words.iter_mut().zip(words).filter(|it| it.1.kind == WordKind::Spelled)
        {
            let nats = aligned.cost / COST_PER_NAT / word.letters.len().max(MIN_LETTERS) as f32;
            aligned.confidence = if aligned.samples.is_none() { 0.0 } else { (-nats).exp() };
        }
        let mut first = 0;
        for run in words.chunk_by(|a, b| a.letters.is_empty() && b.letters.is_empty()) {
            if run[0].letters.is_empty() {
                self.place_unspelled(first..first + run.len());
            }
            first += run.len();
        }
        self.split_overlaps();
        self.place_unheard(end);
        let within =
            |samples: &mut Range<u64>| *samples = samples.start.min(end)..samples.end.min(end);
        self.aligned_words
            .iter_mut()
            .filter_map(|aligned| aligned.samples.as_mut())
            .for_each(within);
        self.extras.retain(|extra| extra.letters > 0);
        self.extras.iter_mut().map(|extra| &mut extra.samples).for_each(within);
    }

    fn word_at(&self, letter: usize) -> usize {
        self.script.words.partition_point(|word| word.letters.end <= letter)
    }

    /// Gives a piece that the text lacks to the word that it lies within or continues. Returns
    /// whether there is such a word.
    fn attach(&mut self, frame: usize, label: u32, before_letter: usize, cost: f32) -> bool {
        let Some(word) = before_letter.checked_sub(1).map(|letter| self.word_at(letter)) else {
            return false;
        };
        let samples = self.evidence.frames[frame].samples.clone();
        let continues = !self.spellings.vocabulary.piece(label).starts_word
            && self.aligned_words[word]
                .samples
                .as_ref()
                .is_some_and(|own| samples.start < own.end + SECOND / 2);
        let belongs = continues || before_letter < self.script.words[word].letters.end;
        if belongs {
            self.aligned_words[word].add(Some(samples), cost);
        }
        belongs
    }

    fn add_extra(&mut self, frame: usize, label: u32, before_letter: usize) {
        let samples = self.evidence.frames[frame].samples.clone();
        if self.extras.last().is_none_or(|last| last.before_letter != before_letter) {
            // The piece may continue the previous word, as the rest of "mister" does after "Mr."
            if self.attach(frame, label, before_letter, COST_PER_NAT) {
                return;
            }
            let samples = samples.clone();
            self.extras.push(Extra {
                samples,
                text: String::new(),
                before_letter,
                letters: 0,
                words: Vec::new(),
            });
        }
        let (extra, piece) =
            (self.extras.last_mut().expect("there is one"), self.spellings.vocabulary.piece(label));
        if piece.starts_word && !extra.text.is_empty() {
            extra.text.push(' ');
        }
        match extra.words.last_mut().filter(|_| !piece.starts_word) {
            Some((word, _)) => word.end = samples.end,
            None => extra.words.push((samples.clone(), extra.letters)),
        }
        extra.text += &piece.text;
        extra.letters += self.spellings.letters[label as usize].len();
        extra.samples.end = samples.end;
    }

    /// Words without letters share the speech between their neighbours, if it is not too long for
    /// them. If there is no such speech, they are unspoken if they have digits or stand beside
    /// unspoken words.
    fn place_unspelled(&mut self, run: Range<usize>) {
        let words = &self.script.words[run.clone()];
        let total: u64 = words.iter().map(|word| word.symbols as u64).sum();
        let found =
            self.extras.binary_search_by_key(&words[0].letters.start, |extra| extra.before_letter);
        let fits = |extra: &&mut Extra| {
            total > 0
                && extra.letters <= total as usize * LETTERS_PER_SYMBOL
                && extra.samples.end - extra.samples.start <= (total + 1) * SECOND
        };
        let Some(extra) = found.ok().map(|index| &mut self.extras[index]).filter(fits) else {
            let neighbours = [run.start.checked_sub(1), Some(run.end)].into_iter().flatten();
            let is_unspoken = neighbours
                .filter_map(|word| self.aligned_words.get(word))
                .any(|aligned| aligned.is_unspoken)
                || (found.is_err()
                    && words.iter().any(|word| word.text.contains(char::is_alphanumeric)));
            return self.aligned_words[run]
                .iter_mut()
                .for_each(|aligned| aligned.is_unspoken = is_unspoken);
        };
        let letters = std::mem::take(&mut extra.letters);
        if words.iter().any(|word| word.kind == WordKind::Numeral) {
            self.numeral_letters += letters;
        }
        for (aligned, samples) in
            self.aligned_words[run].iter_mut().zip(extra.divide(words, letters))
        {
            aligned.samples = Some(samples);
        }
    }

    /// Two words overlap where one piece spells a part of each.
    fn split_overlaps(&mut self) {
        let mut previous: Option<&mut Range<u64>> = None;
        for own in self.aligned_words.iter_mut().filter_map(|aligned| aligned.samples.as_mut()) {
            if let Some(previous) = previous.filter(|previous| previous.end > own.start) {
                own.end = own.end.max(previous.end);
                own.start = own.start.max(previous.start).midpoint(previous.end);
                previous.end = own.start;
            }
            previous = Some(own);
        }
    }

    /// Places the words that were not heard. They go next to the previous word, or next to the
    /// following one if the previous word ends a sentence. Unspoken words take no time.
    fn place_unheard(&mut self, end: u64) {
        let (words, mut first, mut from) = (&self.script.words, 0, 0);
        while first < words.len() {
            let count = self.aligned_words[first..]
                .iter()
                .take_while(|aligned| aligned.samples.is_none())
                .count();
            let next =
                self.aligned_words.get(first + count).and_then(|aligned| aligned.samples.clone());
            let (run, to) = (
                &mut self.aligned_words[first..first + count],
                next.as_ref().map_or(end, |it| it.start).max(from),
            );
            let takes_time = |aligned: &AlignedWord, at: usize| {
                !aligned.is_unspoken && words[first + at].kind != WordKind::Punctuation
            };
            let spoken =
                run.iter().zip(0..).filter(|&(aligned, at)| takes_time(aligned, at)).count() as u64;
            let each = UNHEARD_WORD_SAMPLES.min((to - from) / spoken.max(1));
            if next.is_some() && words[..first].last().is_none_or(|word| word.ends_sentence) {
                from = to - each * spoken;
            }
            for (at, aligned) in run.iter_mut().enumerate() {
                let start = from;
                from += if takes_time(aligned, at) { each } else { 0 };
                aligned.samples = Some(start..from);
            }
            (first, from) = (first + count + 1, next.map_or(from, |it| it.end));
        }
    }
}

impl AlignedWord {
    fn add(&mut self, samples: Option<Range<u64>>, cost: f32) {
        self.cost += cost;
        if let Some(samples) = samples {
            let own = self.samples.get_or_insert(samples.clone());
            // A dash may join words across a pause, which no subtitle should span.
            if samples.start < own.end + SECOND {
                own.end = own.end.max(samples.end);
            }
        }
    }
}
