use super::*;
use crate::{Partial, Word};

/// Each word takes 0.3 s. `|` stands for a pause of 10 s.
fn transcript(text: &str) -> Transcript {
    let mut now = 0.0;
    let mut segment = |text: &str| {
        let word = |word: &str| {
            now += 0.3;
            Word {
                word: word.into(),
                start: now - 0.3,
                end: now - 0.05,
                confidence: 0.5,
                unspoken: false,
            }
        };
        let segment = Segment::of(text.split_whitespace().map(word).collect());
        now += 10.0;
        segment
    };
    let segments: Vec<Segment> = text.split('|').filter_map(&mut segment).collect();
    Transcript { duration: segments.last().map_or(1.0, |segment| segment.end), segments }
}

#[test]
fn cues_keep_every_word_within_the_limits() {
    let rng = &mut fastrand::Rng::with_seed(0);
    let words = [
        "the",
        "and",
        "harbour",
        "naïveté",
        "late,",
        "ferry.",
        "I",
        "antidisestablishmentarianism",
        "|",
    ];
    for _ in 0..200 {
        let text: Vec<&str> =
            (0..rng.usize(..80)).map(|_| words[rng.usize(..words.len())]).collect();
        let transcript = transcript(&text.join(" "));
        let cues = cues::divide(&transcript);
        assert_eq!(
            cues.iter().flat_map(|cue| cue.lines.clone()).collect::<Vec<_>>().join(" "),
            transcript.text()
        );
        assert!(cues.windows(2).all(|pair| pair[0].end <= pair[1].start));
        for cue in &cues {
            assert!(
                cue.start < cue.end && cue.end <= transcript.duration.min(cue.start + 7.0),
                "{cue:?}"
            );
            assert!(
                cue.lines.len() <= 2 && cue.lines.iter().all(|line| line.chars().count() <= 42),
                "{cue:?}"
            );
        }
    }
}

#[test]
fn a_line_breaks_at_the_clause_and_a_short_cue_stays_up() {
    let srt = render(
        Format::Srt,
        "a",
        &transcript("yes | the morning ferry left the island and nobody on board minded"),
    );
    let expected = "1\n00:00:00,000 --> 00:00:00,833\nyes\n\n\
                    2\n00:00:10,300 --> 00:00:13,550\nthe morning ferry left the island\nand nobody on board minded\n\n";
    assert_eq!(srt, expected);
}

#[test]
fn markup_in_words_and_names_stays_text() {
    let transcript = transcript("R&D <b> --> \"q\"");
    assert!(
        render(Format::Vtt, "a", &transcript).ends_with("\nR&amp;D &lt;b&gt; --&gt; \"q\"\n\n")
    );
    let srt = render(Format::Srt, "a", &transcript);
    assert!(srt.matches("-->").count() == 1 && !srt.contains("<b>"));
    assert!(
        render(Format::Ctm, "dir/;;my call.wav", &transcript)
            .starts_with("__my_call 1 0.000 0.250 R&D 0.500\n")
    );
    let json: serde_json::Value =
        serde_json::from_str(&render(Format::Json, "\"a\"\n", &transcript)).unwrap();
    assert!(json["audio"] == "\"a\"\n" && json["text"] == transcript.text());
}

#[test]
fn a_partial_never_wraps_a_narrow_terminal() {
    let partial = Partial {
        start: 0.0,
        end: 1.0,
        text: "one two three four five".into(),
        stable: 3,
        words: Vec::new(),
    };
    let drawn = |columns, level| {
        let mut line = LiveLine::default();
        (line.partial, line.level) = (Some(partial.clone()), level);
        console::strip_ansi_codes(&line.draw(columns)).replace('\r', "")
    };
    assert_eq!(drawn(80, None), partial.text);
    assert_eq!(drawn(17, None), "three four five");
    assert_eq!(drawn(20, Some(0.02)), "▁▂▃▄···· four five");
    for (columns, level) in (1..40).flat_map(|columns| [(columns, None), (columns, Some(1.0))]) {
        assert!(drawn(columns, level).chars().count() < columns);
    }
}
