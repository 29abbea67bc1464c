//! Estimates an interpolated, modified Kneser-Ney model (Chen and Goodman, 1998) in memory.

use std::io::{self, BufRead, Write};

use rustc_hash::FxHashMap;

use crate::resources::spelling::folded_words;

const MARKS: [&str; 3] = ["<unk>", "<s>", "</s>"];
const UNKNOWN: u32 = 0;
const START: u32 = 1;
const END: u32 = 2;
/// The discounts for counts of 1, 2 and more, when a text is too small or too regular to estimate
/// them from.
const FALLBACK_DISCOUNTS: [f64; 3] = [0.5, 1.0, 1.5];

pub(super) struct Corpus {
    names: Vec<String>,
    ids: FxHashMap<String, u32>,
    /// The word ids of all sentences, each between `<s>` and `</s>`.
    words: Vec<u32>,
}

#[derive(Default)]
struct Estimate {
    /// The number of occurrences, if the n-gram is of the highest order or starts a sentence.
    /// Otherwise it is the number of different words that precede it.
    count: u64,
    probability: f64,
    backoff: Option<f64>,
}

type Order<'a> = FxHashMap<&'a [u32], Estimate>;

pub(super) struct TrainedModel<'a> {
    names: &'a [String],
    orders: Vec<Order<'a>>,
}

impl Corpus {
    pub fn new() -> Self {
        Self { names: MARKS.map(String::from).into(), ids: FxHashMap::default(), words: Vec::new() }
    }

    /// Returns one of the words that have digits, if there are any.
    pub fn word_with_digits(&self) -> Option<&str> {
        self.names
            .iter()
            .map(String::as_str)
            .find(|word| word.contains(|it: char| it.is_ascii_digit()))
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// A sentence ends with its line, or with a full stop, question mark or exclamation mark.
    pub fn add(&mut self, text: impl BufRead) -> io::Result<()> {
        for (line, number) in text.lines().zip(1u64..) {
            let unreadable = |why| {
                io::Error::other(format!("line {number}: {why}; is it text in UTF-8, and whole?"))
            };
            for token in line.map_err(unreadable)?.split_inclusive(char::is_whitespace) {
                if !MARKS.contains(&token.trim_end()) {
                    folded_words(token).for_each(|word| self.push(word));
                }
                if token.ends_with('\r') || token.trim_end().ends_with(['.', '?', '!']) {
                    self.end_sentence();
                }
            }
            self.end_sentence();
        }
        Ok(())
    }

    fn push(&mut self, word: String) {
        if matches!(self.words.last(), None | Some(&END)) {
            self.words.push(START);
        }
        self.words.push(*self.ids.entry(word).or_insert_with_key(|word| {
            self.names.push(word.clone());
            self.names.len() as u32 - 1
        }));
    }

    fn end_sentence(&mut self) {
        if self.words.last().is_some_and(|&word| word != END) {
            self.words.push(END);
        }
    }

    pub fn estimate(&self, order: usize) -> TrainedModel<'_> {
        let mut orders = self.counts(order);
        let uniform = 1.0 / (self.names.len() - 1) as f64;
        for index in 0..order {
            let (lower, own) = orders.split_at_mut(index);
            interpolate(&mut own[0], lower.last_mut(), uniform);
        }
        TrainedModel { names: &self.names, orders }
    }

    fn counts(&self, order: usize) -> Vec<Order<'_>> {
        let mut orders: Vec<Order> = (0..order).map(|_| Order::default()).collect();
        for sentence in self.words.split_inclusive(|&word| word == END) {
            for end in 2..=sentence.len() {
                let ngram = &sentence[end.saturating_sub(order)..end];
                orders[ngram.len() - 1].entry(ngram).or_default().count += 1;
            }
        }
        for index in (1..order).rev() {
            let (lower, own) = orders.split_at_mut(index);
            own[0]
                .keys()
                .for_each(|ngram| lower[index - 1].entry(&ngram[1..]).or_default().count += 1);
        }
        orders[0].extend([&[UNKNOWN], &[START]].map(|mark| (&mark[..], Estimate::default())));
        orders
    }
}

/// Sets an order's probabilities, and the back-off weights of the order below.
fn interpolate<'a>(own: &mut Order<'a>, mut lower: Option<&mut Order<'a>>, uniform: f64) {
    let discounts = discounts(own);
    let discount =
        |count: u64| count.min(3).checked_sub(1).map_or(0.0, |index| discounts[index as usize]);
    // This holds each history's count, and how much of that is discounted.
    let mut histories = FxHashMap::<&[u32], (f64, f64)>::default();
    for (ngram, estimate) in own.iter() {
        let (total, spare) = histories.entry(&ngram[..ngram.len() - 1]).or_default();
        (*total, *spare) = (*total + estimate.count as f64, *spare + discount(estimate.count));
    }
    for (ngram, estimate) in own {
        let (total, spare) = histories[&ngram[..ngram.len() - 1]];
        let below = lower.as_ref().map_or(uniform, |lower| lower[&ngram[1..]].probability);
        estimate.probability =
            (estimate.count as f64 - discount(estimate.count) + spare * below) / total;
    }
    for (history, estimate) in lower.iter_mut().flat_map(|lower| lower.iter_mut()) {
        estimate.backoff = histories.get(history).map(|(total, spare)| spare / total);
    }
}

fn discounts(order: &Order) -> [f64; 3] {
    let n = [1, 2, 3, 4]
        .map(|count| order.values().filter(|estimate| estimate.count == count).count() as f64);
    let y = n[0] / (n[0] + 2.0 * n[1]);
    let discounts = [0, 1, 2].map(|i| (i + 1) as f64 - (i + 2) as f64 * y * n[i + 1] / n[i]);
    if discounts.iter().all(|&discount| discount > 0.0) { discounts } else { FALLBACK_DISCOUNTS }
}

impl TrainedModel<'_> {
    pub fn write_arpa(&self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, r"\data\")?;
        for (ngrams, order) in self.orders.iter().zip(1..) {
            writeln!(out, "ngram {order}={}", ngrams.len())?;
        }
        for (ngrams, order) in self.orders.iter().zip(1..) {
            writeln!(out, "\n\\{order}-grams:")?;
            let mut sorted: Vec<_> = ngrams.iter().collect();
            sorted.sort_unstable_by_key(|(ngram, _)| **ngram);
            for (&ngram, estimate) in sorted {
                let words: Vec<&str> =
                    ngram.iter().map(|&word| &self.names[word as usize][..]).collect();
                let log_probability =
                    if ngram == [START] { -99.0 } else { estimate.probability.log10() };
                write!(out, "{log_probability:.6}\t{}", words.join(" "))?;
                match estimate.backoff {
                    Some(backoff) => writeln!(out, "\t{:.6}", backoff.log10())?,
                    None => writeln!(out)?,
                }
            }
        }
        writeln!(out, "\n\\end\\")
    }
}
