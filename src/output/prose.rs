//! Text, Markdown and TSV.

use super::subtitles::clock;
use crate::text::rewrite_segments;
use crate::{LayoutOptions, Segment, TextBreak, TextOptions, Word};

/// What one speaker or channel says without a break.
struct Passage {
    label: Option<String>,
    start: f64,
    text: String,
}

/// Returns who says a segment, by its channel and its speaker, on one line.
pub(super) fn label_of(segment: &Segment) -> Option<String> {
    let parts =
        Vec::from_iter(segment.channel.as_deref().into_iter().chain(segment.speaker.as_deref()));
    (!parts.is_empty()).then(|| parts.join(" ").replace(char::is_control, " "))
}

pub(crate) fn text(segments: &[Segment], layout: &LayoutOptions) -> String {
    let passage = |Passage { label, start, text }| {
        let label = label.map(|label| format!("{label}: ")).unwrap_or_default();
        format!("{}{label}{text}", timestamp(start, layout))
    };
    Vec::from_iter(passages(segments, layout.timestamps).into_iter().map(passage)).join("\n\n")
        + "\n"
}

pub(crate) fn markdown(segments: &[Segment], layout: &LayoutOptions) -> String {
    let passage = |Passage { label, start, text }| {
        let label = label.map(|label| format!("**{}:** ", escape(&label))).unwrap_or_default();
        let lines = Vec::from_iter(text.lines().map(escape));
        format!("{}{label}{}\n", timestamp(start, layout), lines.join("\\\n"))
    };
    Vec::from_iter(passages(segments, true).into_iter().map(passage)).join("\n")
}

pub(crate) fn tsv(segments: &[Segment]) -> String {
    let has_channels = segments.iter().any(|segment| segment.channel.is_some());
    let has_speakers = segments.iter().any(|segment| segment.speaker.is_some());
    let rows = segments.iter().map(|segment| tsv_row(segment, has_speakers));
    rows.fold(tsv_header(has_channels, has_speakers), |table, row| table + &row)
}

pub(super) fn tsv_header(has_channels: bool, has_speakers: bool) -> String {
    let column = |is_there: bool, name| if is_there { name } else { "" };
    format!(
        "start\tend\t{}{}text\n",
        column(has_channels, "channel\t"),
        column(has_speakers, "speaker\t")
    )
}

pub(super) fn tsv_row(segment: &Segment, has_speakers: bool) -> String {
    let speaker = has_speakers.then(|| segment.speaker.as_deref().unwrap_or_default());
    let labels = String::from_iter(
        segment.channel.as_deref().into_iter().chain(speaker).map(|label| cell(label) + "\t"),
    );
    format!("{:.3}\t{:.3}\t{labels}{}\n", segment.start, segment.end, cell(&segment.text))
}

/// Returns the time that begins a paragraph, if the `layout` has one.
pub(super) fn timestamp(start: f64, layout: &LayoutOptions) -> String {
    let whole_seconds = || clock(start.floor(), '.').replace(".000", "");
    if layout.timestamps { format!("[{}] ", whole_seconds()) } else { String::new() }
}

/// If it `needs_paragraphs` and the text has none, they are found here.
fn passages(segments: &[Segment], needs_paragraphs: bool) -> Vec<Passage> {
    let has_breaks =
        segments.iter().flat_map(|segment| &segment.words).any(|word| word.begins.is_some());
    let paragraphs = (needs_paragraphs && !has_breaks).then_some(true);
    let (options, mut passages) =
        (TextOptions { paragraphs, ..TextOptions::default() }, Vec::new());
    let spoken = Vec::from_iter(segments.iter().filter(|segment| !segment.words.is_empty()));
    for turn in spoken.chunk_by(|a, b| a.channel == b.channel && a.speaker == b.speaker) {
        let own = rewrite_segments(turn.iter().copied().cloned().collect(), &options, None);
        let words = Vec::from_iter(own.iter().flat_map(|segment| &segment.words));
        for words in words.chunk_by(|_, next| next.begins != Some(TextBreak::Paragraph)) {
            passages.push(Passage {
                label: label_of(turn[0]),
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
