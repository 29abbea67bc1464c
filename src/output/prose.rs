//! Text, Markdown and TSV.

use super::subtitles::clock;
use crate::text::rewrite_segments;
use crate::{LayoutOptions, Segment, TextBreak, TextOptions, Word};

/// A segment, with the label of its audio channel if it has one.
pub(crate) type LabelledSegment<'a> = (Option<&'a str>, &'a Segment);

pub(super) const TSV_HEADER: &str = "start\tend\ttext\n";

/// What one channel says without a break.
struct Passage<'a> {
    label: Option<&'a str>,
    start: f64,
    text: String,
}

pub(crate) fn text(segments: &[LabelledSegment], layout: &LayoutOptions) -> String {
    let passage = |Passage { label, start, text }| {
        let label = label.map(|label| format!("{label}: ")).unwrap_or_default();
        format!("{}{label}{text}", timestamp(start, layout))
    };
    Vec::from_iter(passages(segments, layout.timestamps).into_iter().map(passage)).join("\n\n")
        + "\n"
}

pub(crate) fn markdown(segments: &[LabelledSegment], layout: &LayoutOptions) -> String {
    let passage = |Passage { label, start, text }| {
        let label = label.map(|label| format!("**{}:** ", escape(label))).unwrap_or_default();
        let lines = Vec::from_iter(text.lines().map(escape));
        format!("{}{label}{}\n", timestamp(start, layout), lines.join("\\\n"))
    };
    Vec::from_iter(passages(segments, true).into_iter().map(passage)).join("\n")
}

pub(crate) fn tsv(segments: &[LabelledSegment]) -> String {
    let has_labels = segments.iter().any(|segment| segment.0.is_some());
    let header = if has_labels { "start\tend\tchannel\ttext\n" } else { TSV_HEADER };
    segments.iter().map(tsv_row).fold(header.into(), |table, row| table + &row)
}

pub(super) fn tsv_row(&(label, segment): &LabelledSegment) -> String {
    let label = label.map(|label| cell(label) + "\t").unwrap_or_default();
    format!("{:.3}\t{:.3}\t{label}{}\n", segment.start, segment.end, cell(&segment.text))
}

/// Returns the time that begins a paragraph, if the `layout` has one.
pub(super) fn timestamp(start: f64, layout: &LayoutOptions) -> String {
    let whole_seconds = || clock(start.floor(), '.').replace(".000", "");
    if layout.timestamps { format!("[{}] ", whole_seconds()) } else { String::new() }
}

/// If it `needs_paragraphs` and the text has none, they are found here.
fn passages<'a>(segments: &[LabelledSegment<'a>], needs_paragraphs: bool) -> Vec<Passage<'a>> {
    let has_breaks =
        segments.iter().flat_map(|segment| &segment.1.words).any(|word| word.begins.is_some());
    let paragraphs = (needs_paragraphs && !has_breaks).then_some(true);
    let (options, mut passages) =
        (TextOptions { paragraphs, ..TextOptions::default() }, Vec::new());
    let spoken = Vec::from_iter(segments.iter().filter(|segment| !segment.1.words.is_empty()));
    for turn in spoken.chunk_by(|a, b| a.0 == b.0) {
        let own = rewrite_segments(
            turn.iter().map(|segment| segment.1.clone()).collect(),
            &options,
            None,
        );
        let words = Vec::from_iter(own.iter().flat_map(|segment| &segment.words));
        for words in words.chunk_by(|_, next| next.begins != Some(TextBreak::Paragraph)) {
            passages.push(Passage {
                label: turn[0].0,
                start: words[0].start,
                text: Word::text_of(words.iter().copied()),
            });
        }
    }
    passages
}

/// Keeps a line from being read as Markdown or HTML.
fn escape(line: &str) -> String {
    let number = line.len() - line.trim_start_matches(|c: char| c.is_ascii_digit()).len();
    let begins_list =
        |at: usize| at == number && line[at + 1..].chars().next().is_none_or(|next| next == ' ');
    let mut escaped = String::new();
    for (at, mark) in line.char_indices() {
        let is_markup = match mark {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '~' | '|' | '$' => true,
            '#' | '-' | '+' | '=' => at == 0,
            '.' | ')' => number > 0 && begins_list(at),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\').into_iter().chain([mark]));
    }
    escaped
}

/// Keeps a text within its cell. A word joiner, which is invisible, keeps a spreadsheet from taking it for a formula.
fn cell(text: &str) -> String {
    let guard = if text.starts_with(['=', '+', '-', '@']) { "\u{2060}" } else { "" };
    let text = format!("{guard}{}", Vec::from_iter(text.split_whitespace()).join(" "));
    if text.contains('"') { format!("\"{}\"", text.replace('"', "\"\"")) } else { text }
}
