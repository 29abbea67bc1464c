//! The fuzz target for the text options. The first line is a replacement, and each other is a segment.

use crate::{LayoutOptions, Redaction, Replacements, Segment, TextOptions, Transcript, Word};

pub(super) fn run(data: &[u8]) {
    let text = String::from_utf8_lossy(data);
    let (rule, speech) = text.split_once('\n').unwrap_or(("", &text));
    let (mut now, replace) = (0.0, Replacements::parse(rule).unwrap_or_default());
    let mut word = |text: &str| {
        now += 0.25;
        Word::new(text.into(), now, now + 0.25, 1.0)
    };
    let segments = Vec::from_iter(
        speech
            .lines()
            .filter_map(|line| Segment::of(line.split_whitespace().map(&mut word).collect())),
    );
    let (readable, layout) = (
        TextOptions { readable: true, replace, ..TextOptions::default() },
        LayoutOptions::default(),
    );
    let strict = TextOptions {
        dictation: true,
        redact: Redaction::list("all").unwrap(),
        ..readable.clone()
    };
    for (options, language) in
        [(&readable, "en"), (&strict, "en"), (&strict, "de"), (&readable, "fr")]
    {
        let segments =
            segments.iter().map(|it| Segment { language: Some(language.into()), ..it.clone() });
        let transcript = Transcript::new(now + 1.0, segments.collect()).rewritten(options);
        drop((
            transcript.to_srt(),
            transcript.to_markdown(&layout),
            transcript.to_tsv(),
            transcript.as_spoken(),
        ));
    }
}
