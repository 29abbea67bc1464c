//! Divides a transcript into subtitles that can be read: short lines, broken where the sentence
//! allows it, shown for long enough, and never across a pause.

use unicode_segmentation::UnicodeSegmentation;

use crate::hypothesis::joined;
use crate::{Transcript, Word};

const LINE_GRAPHEMES: usize = 42;
const SHORTEST_SECONDS: f64 = 5.0 / 6.0;
const LONGEST_SECONDS: f64 = 7.0;
const GRAPHEMES_PER_SECOND: f64 = 20.0;
/// A pause of this many seconds ends a cue.
const LONG_PAUSE: f64 = 1.0;

/// It is good to break a line before one of these words, and bad to break it after one.
const LINKING_WORDS: [&str; 24] = [
    "and", "but", "or", "because", "that", "which", "who", "when", "while", "if", "so", "as", "of",
    "in", "on", "at", "to", "for", "with", "from", "by", "about", "into", "than",
];
/// These stay with the word after them.
const DETERMINERS: [&str; 14] =
    ["a", "an", "the", "my", "your", "his", "its", "our", "their", "mr", "mrs", "ms", "dr", "prof"];

#[derive(Debug)]
pub(super) struct Cue {
    pub start: f64,
    pub end: f64,
    pub lines: Vec<String>,
}

pub(super) fn divide(transcript: &Transcript) -> Vec<Cue> {
    let words: Vec<&Word> = transcript.words().collect();
    let runs = words.chunk_by(|before, after| after.start - before.end < LONG_PAUSE);
    let mut cues: Vec<Cue> = runs.flat_map(divide_run).collect();

    // A cue that needs more reading time is extended into the silence after it. Words are never
    // dropped.
    let mut next_start = transcript.duration;
    for cue in cues.iter_mut().rev() {
        let graphemes: usize = cue.lines.iter().map(|line| line.graphemes(true).count()).sum();
        let wanted =
            (graphemes as f64 / GRAPHEMES_PER_SECOND).clamp(SHORTEST_SECONDS, LONGEST_SECONDS);
        cue.end = cue.end.max(cue.start + wanted).min(next_start);
        next_start = cue.start;
    }
    cues
}

/// Finds the division into cues that has the least total cost of cues and of breaks between them.
fn divide_run(words: &[&Word]) -> Vec<Cue> {
    const CUE_COST: f64 = 6.0;
    let run = WordRun::new(words);
    // `best[n]` holds the least cost of showing the first `n` words, and the indices at which the
    // last cue and its second line then begin.
    let mut best = vec![(0.0, 0, 0)];
    for end in 1..=words.len() {
        let layouts = (0..end).rev().map_while(|start| Some((start, run.lay_out(start, end)?)));
        let options = layouts.map(|(start, (cost, split))| {
            let is_brief = words[end - 1].end - words[start].start < SHORTEST_SECONDS;
            let cost =
                cost + CUE_COST * f64::from(1 + u8::from(is_brief)) + 2.0 * run.break_costs[start];
            (best[start].0 + cost, start, split)
        });
        best.push(options.min_by(|a, b| a.0.total_cmp(&b.0)).expect("one word always fits"));
    }

    let line = |words: &[&Word]| joined(words.iter().map(|word| &word.word[..]));
    let (mut cues, mut end) = (Vec::new(), words.len());
    while end > 0 {
        let (_, start, split) = best[end];
        let lines = [&words[start..split], &words[split..end]]
            .into_iter()
            .filter(|words| !words.is_empty());
        cues.push(Cue {
            start: words[start].start,
            end: words[end - 1].end,
            lines: lines.map(line).collect(),
        });
        end = start;
    }
    cues.reverse();
    cues
}

/// Words with no long pause among them.
struct WordRun<'a> {
    words: &'a [&'a Word],
    /// The column at which each word would begin if all were on one long line.
    columns: Vec<usize>,
    /// The cost of a break before each word.
    break_costs: Vec<f64>,
}

impl<'a> WordRun<'a> {
    fn new(words: &'a [&'a Word]) -> Self {
        let mut columns = vec![0];
        for word in words {
            columns.push(columns[columns.len() - 1] + word.word.graphemes(true).count() + 1);
        }
        let breaks = words.windows(2).map(|pair| break_cost(pair[0], pair[1]));
        Self { words, columns, break_costs: std::iter::once(0.0).chain(breaks).collect() }
    }

    /// Returns the cost of one cue of the words `start..end`, and the index at which its second
    /// line begins. Returns `None` if the words do not fit.
    fn lay_out(&self, start: usize, end: usize) -> Option<(f64, usize)> {
        let width = |from: usize, to: usize| self.columns[to] - self.columns[from] - 1;
        if end - start > 1 && self.words[end - 1].end - self.words[start].start > LONGEST_SECONDS {
            return None;
        }
        if end - start == 1 || width(start, end) <= LINE_GRAPHEMES {
            return Some((0.0, end));
        }
        let fits = |&split: &usize| width(start, split).max(width(split, end)) <= LINE_GRAPHEMES;
        let cost = |split: usize| {
            self.break_costs[split] + width(start, split).abs_diff(width(split, end)) as f64 / 12.0
        };
        (start + 1..end)
            .filter(fits)
            .map(|split| (cost(split), split))
            .min_by(|a, b| a.0.total_cmp(&b.0))
    }
}

fn break_cost(before: &Word, after: &Word) -> f64 {
    let is_among = |word: &Word, list: &[&str]| {
        list.iter().any(|entry| entry.eq_ignore_ascii_case(word.word.trim_end_matches('.')))
    };
    let is_capital = |word: &Word| word.word.starts_with(char::is_uppercase);
    let by_grammar = match before.word.trim_end_matches(['"', '”', '»', ')']).chars().last() {
        _ if is_among(before, &DETERMINERS) => 8.0,
        Some('.' | '?' | '!' | '…') => -2.0,
        Some(',' | ';' | ':') => 0.0,
        _ if is_capital(before) && is_capital(after) => 8.0,
        _ if is_among(before, &LINKING_WORDS) => 5.0,
        _ if is_among(after, &LINKING_WORDS) => 2.0,
        _ => 3.5,
    };
    by_grammar - 4.0 * (after.start - before.end)
}
