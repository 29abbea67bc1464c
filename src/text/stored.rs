//! Applies text options to results that are complete.

use std::collections::VecDeque;

use super::editing::{spoken_of, untimed};
use super::stage::OptionsStage;
use crate::hypothesis::TextStage;
use crate::support::text_file;
use crate::{Event, Segment, TextOptions, Transcript, Word};

impl Transcript {
    /// Returns it as a stream with these `options` would have written it. They apply on top of any
    /// that it was made with, unless it is first taken back with [`Self::as_spoken`].
    #[must_use]
    pub fn rewritten(&self, options: &TextOptions) -> Self {
        let rewrite = |segments| rewrite_segments(segments, options, None);
        Self::new(self.duration, Segment::rewrite_channels(self.segments.clone(), rewrite))
    }

    /// Returns it with the words that the model wrote, except for those that were redacted.
    #[must_use]
    pub fn as_spoken(&self) -> Self {
        Self::new(self.duration, self.segments.iter().map(as_spoken).collect())
    }
}

impl TextOptions {
    /// Rewrites English text that has no times, line by line.
    pub fn rewrite_text(&self, text: &str) -> String {
        rewrite_lines(text, self, None).join("\n")
    }
}

/// The `language` is for segments that have none of their own.
pub(crate) fn rewrite_segments(
    segments: Vec<Segment>,
    options: &TextOptions,
    language: Option<&str>,
) -> Vec<Segment> {
    if options.is_plain() {
        return segments;
    }
    let (mut stage, mut events) = (OptionsStage::new(options, language), VecDeque::new());
    segments.into_iter().for_each(|segment| stage.rewrite(Event::Final(segment), &mut events));
    stage.finish(&mut events);
    let segment = |event| if let Event::Final(segment) = event { Some(segment) } else { None };
    events.into_iter().filter_map(segment).collect()
}

pub(crate) fn as_spoken(segment: &Segment) -> Segment {
    let mut words = [spoken_of(&segment.words), segment.omitted.clone()].concat();
    words.sort_by(|a, b| a.start.total_cmp(&b.start));
    match Segment::of(words) {
        Some(spoken) if spoken.words != segment.words => Segment {
            language: segment.language.clone(),
            channel: segment.channel.clone(),
            ..spoken
        },
        _ => segment.clone(),
    }
}

/// Returns a line for each line of the `text`. Only redaction looks beyond a line, since a number may
/// have been read out over several.
pub(crate) fn rewrite_lines(
    text: &str,
    options: &TextOptions,
    language: Option<&str>,
) -> Vec<String> {
    /// Each line is given a time, by which its words find their way back to it.
    const SECONDS_PER_LINE: f64 = 0.5;
    let mut lines = Vec::<Vec<Word>>::new();
    for line in text_file::lines(text) {
        lines.push(untimed(line, lines.len() as f64 * SECONDS_PER_LINE));
    }
    let all = lines.iter_mut().filter_map(|words| Segment::of(std::mem::take(words))).collect();
    for word in rewrite_segments(all, &options.only_redaction(), language)
        .into_iter()
        .flat_map(|it| it.words)
    {
        lines[(word.start / SECONDS_PER_LINE) as usize].push(Word { end: word.start, ..word });
    }
    let style = TextOptions { paragraphs: Some(false), ..options.without_redaction() };
    let rewrite = |words| {
        Transcript::new(0.0, rewrite_segments(Vec::from_iter(Segment::of(words)), &style, language))
            .text()
    };
    lines.into_iter().map(rewrite).collect()
}
