//! Divides a transcript into subtitles that can be read: short and balanced lines, broken where the
//! sentence allows it, shown for long enough, and never across a pause or a change of speaker.

use unicode_segmentation::UnicodeSegmentation;

use super::breaks::{self, AFTER_SENTENCE};
use crate::text::Lexicon;
use crate::{LayoutOptions, Segment, Transcript, Word};

/// A pause of this many seconds ends a cue.
const LONG_PAUSE: f64 = 1.0;

/// These costs are on the scale of those of [`breaks`].
const PER_CUE: f64 = 5.0;
const PER_LINE: f64 = 1.0;
/// A break between cues counts so many times, since the viewer cannot look back.
const CUE_BREAK_WEIGHT: f64 = 2.0;
/// Two lines that differ by half of the line length cost an eighth of this.
const IMBALANCE: f64 = 16.0;
/// This is for each second that a cue lacks to be read.
const PER_SECOND_OF_HASTE: f64 = 3.0;
const BRIEF_CUE: f64 = 6.0;
/// A cue in which a sentence ends, and the next only begins.
const SENTENCE_LEFT_OPEN: f64 = 5.0;
/// The same for a line.
const LINE_LEFT_OPEN: f64 = 3.0;

#[derive(Debug)]
pub(super) struct Cue<'a> {
    pub start: f64,
    pub end: f64,
    pub lines: Vec<Vec<&'a Word>>,
}

/// With `has_prefixes`, each cue's first line leaves room for its speaker.
pub(super) fn divide<'a>(
    transcript: &'a Transcript,
    layout: &LayoutOptions,
    has_prefixes: bool,
) -> Vec<Cue<'a>> {
    let with_language = |segment: &'a Segment| {
        let lexicon = Lexicon::of(segment.language.as_deref());
        segment.words.iter().map(move |word| (word, lexicon))
    };
    let words = Vec::from_iter(transcript.segments.iter().flat_map(with_language));
    let runs = words.chunk_by(|(before, _), (after, _)| {
        after.start - before.end < LONG_PAUSE
            && after.begins.is_none()
            && after.speaker == before.speaker
    });
    let mut cues =
        Vec::from_iter(runs.flat_map(|run| WordRun::new(run, layout, has_prefixes).divide()));

    // A cue that needs more reading time is extended into the silence after it. Words are never
    // dropped.
    let mut next_start = transcript.duration;
    for cue in cues.iter_mut().rev() {
        let length =
            cue.lines.iter().flatten().map(|word| width(word) + 1).sum::<usize>() - cue.lines.len();
        cue.end =
            cue.end.max(cue.start + reading_time(length, layout)).min(next_start).max(cue.start);
        next_start = cue.start;
    }
    cues
}

fn width(word: &Word) -> usize {
    if word.word.is_ascii() { word.word.len() } else { word.word.graphemes(true).count() }
}

fn reading_time(graphemes: usize, layout: &LayoutOptions) -> f64 {
    (graphemes as f64 / f64::from(layout.reading_speed))
        .max(seconds(layout.min_cue_ms))
        .min(seconds(layout.max_cue_ms))
}

fn seconds(ms: u32) -> f64 {
    f64::from(ms) / 1000.0
}

/// One speaker's words with no long pause among them.
struct WordRun<'a> {
    words: Vec<&'a Word>,
    layout: LayoutOptions,
    /// The columns that the speaker takes on the first line of each cue.
    indent: usize,
    /// The column at which each word would begin if all were on one long line.
    columns: Vec<usize>,
    /// The cost of a break before each word.
    break_costs: Vec<f64>,
}

/// The best way to set a cue's words up to some word in some number of lines.
#[derive(Clone, Copy)]
struct Lines {
    cost: f64,
    /// The word at which the last line begins.
    last: usize,
}

impl<'a> WordRun<'a> {
    fn new(run: &[(&'a Word, &Lexicon)], layout: &LayoutOptions, has_prefix: bool) -> Self {
        let mut columns = vec![0];
        for (word, _) in run {
            columns.push(columns[columns.len() - 1] + width(word) + 1);
        }
        let layout = LayoutOptions {
            lines: layout.lines.max(1),
            line_length: layout.line_length.max(1),
            ..*layout
        };
        let speaker = run[0].0.speaker.as_ref().filter(|_| has_prefix);
        Self {
            words: run.iter().map(|word| word.0).collect(),
            layout,
            indent: speaker.map_or(0, |name| name.graphemes(true).count() + ": ".len()),
            columns,
            break_costs: breaks::costs(run),
        }
    }

    /// Finds the division into cues that has the least total cost of cues and of breaks between them.
    fn divide(&self) -> Vec<Cue<'a>> {
        // `best[n]` holds the least cost of showing the first `n` words, with the last cue's first word
        // and its number of lines.
        let mut best = vec![(f64::INFINITY, 0, 0); self.words.len() + 1];
        best[0].0 = 0.0;
        for start in 0..self.words.len() {
            let before = best[start].0 + CUE_BREAK_WEIGHT * self.break_costs[start];
            for (end, ways) in (start + 1..).zip(self.line_table(start).chunks(self.layout.lines)) {
                let own = before + self.cue_cost(start, end);
                for (count, way) in (1..).zip(ways) {
                    // The lines' squared widths are least when they are equal, and only the excess counts.
                    let cost = own + way.cost
                        - self.squared(self.indent + self.width(start, end) + 1) / count as f64;
                    if cost < best[end].0 {
                        best[end] = (cost, start, count);
                    }
                }
            }
        }

        let (mut cues, mut end) = (Vec::new(), self.words.len());
        while end > 0 {
            let (_, start, count) = best[end];
            let (table, mut lines) = (self.line_table(start), vec![Vec::new(); count]);
            let times = (self.words[start].start, self.words[end - 1].end);
            for line in (0..count).rev() {
                let first = table[(end - start - 1) * self.layout.lines + line].last;
                (lines[line], end) = (self.words[first..end].to_vec(), first);
            }
            cues.push(Cue { start: times.0, end: times.1, lines });
        }
        cues.reverse();
        cues
    }

    /// For each word that a cue from `start` can end with, returns the best ways with one line, two, and so on.
    fn line_table(&self, start: usize) -> Vec<Lines> {
        let LayoutOptions { lines, line_length, max_cue_ms, .. } = self.layout;
        let mut table = Vec::<Lines>::new();
        for end in start + 1..=self.words.len() {
            let (row, indent) = (table.len(), |first| if first == start { self.indent } else { 0 });
            table.resize(row + lines, Lines { cost: f64::INFINITY, last: start });
            for first in (start..end).rev().take_while(|&first| {
                first + 1 == end || indent(first) + self.width(first, end) <= line_length
            }) {
                let own = PER_LINE
                    + self.squared(indent(first) + self.width(first, end) + 1)
                    + LINE_LEFT_OPEN * f64::from(self.is_left_open(first, end));
                if first == start {
                    table[row].cost = own;
                    continue;
                }
                for line in 1..lines {
                    let cost = table[(first - start - 1) * lines + line - 1].cost
                        + self.break_costs[first].max(0.0)
                        + own;
                    if cost < table[row + line].cost {
                        table[row + line] = Lines { cost, last: first };
                    }
                }
            }
            let is_too_long = end > start + 1
                && self.words[end - 1].end - self.words[start].start > seconds(max_cue_ms);
            if is_too_long || table[row..].iter().all(|way| way.cost.is_infinite()) {
                table.truncate(row);
                break;
            }
        }
        table
    }

    /// Returns what the cue of the words `start..end` costs, whatever its lines.
    fn cue_cost(&self, start: usize, end: usize) -> f64 {
        let (first, next) = (self.words[start].start, self.words.get(end).map(|next| next.start));
        let shown_for = next.unwrap_or(self.words[end - 1].end + LONG_PAUSE) - first;
        let haste = (reading_time(self.width(start, end), &self.layout) - shown_for).max(0.0);
        PER_CUE
            + PER_SECOND_OF_HASTE * haste
            + BRIEF_CUE * f64::from(shown_for < seconds(self.layout.min_cue_ms))
            + SENTENCE_LEFT_OPEN * f64::from(self.is_left_open(start, end))
    }

    /// Whether a sentence ends among these words, but not with the last of them.
    fn is_left_open(&self, start: usize, end: usize) -> bool {
        let is_end =
            |at: usize| self.break_costs.get(at).is_none_or(|&cost| cost <= AFTER_SENTENCE);
        !is_end(end) && (start + 1..end).any(is_end)
    }

    fn width(&self, start: usize, end: usize) -> usize {
        self.columns[end] - self.columns[start] - 1
    }

    fn squared(&self, width: usize) -> f64 {
        IMBALANCE * (width as f64 / self.layout.line_length as f64).powi(2)
    }
}
