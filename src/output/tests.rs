use super::*;
use crate::{Partial, Word};

fn render(format: Format, audio: &str, transcript: &Transcript) -> String {
    super::render(format, audio, transcript, &LayoutOptions::default())
}

fn lines_of(cue: &cues::Cue) -> Vec<String> {
    cue.lines.iter().map(|line| Word::text_of(line.iter().copied())).collect()
}

/// Each word takes 0.3 s. `|` stands for a pause of 10 s.
fn transcript(text: &str) -> Transcript {
    let mut now = 0.0;
    let mut segment = |text: &str| {
        let word = |word: &str| {
            now += 0.3;
            Word::new(word.into(), now - 0.3, now - 0.05, 0.5)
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
        let (lines, line_length) = (rng.usize(1..=4), rng.usize(28..60));
        let layout = LayoutOptions {
            lines,
            line_length,
            max_cue_ms: rng.u32(1000..9000),
            ..LayoutOptions::default()
        };
        let (cues, longest) =
            (cues::divide(&transcript, &layout, false), f64::from(layout.max_cue_ms) / 1000.0);
        assert_eq!(cues.iter().flat_map(lines_of).collect::<Vec<_>>().join(" "), transcript.text());
        assert!(cues.windows(2).all(|pair| pair[0].end <= pair[1].start));
        for cue in &cues {
            assert!(
                cue.start < cue.end
                    && cue.end <= transcript.duration.min(cue.start + longest + 1e-9),
                "{cue:?}"
            );
            assert!(
                cue.lines.len() <= lines
                    && lines_of(cue).iter().all(|line| line.chars().count() <= line_length),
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

#[test]
fn no_break_follows_an_article_a_preposition_or_a_title_or_parts_a_verb_from_its_particle() {
    let text = "Also, I need to remember to check in with Dr. Patel about the plans for the U.S. office \
        on St. James Street. We gave up on the idea of a ferry to the island in the middle of the winter.";
    let transcript = transcript(text);
    for line_length in 26..=50 {
        let cues = cues::divide(
            &transcript,
            &LayoutOptions { line_length, ..LayoutOptions::default() },
            false,
        );
        let lines = Vec::from_iter(cues.iter().flat_map(lines_of));
        let bad = "to check in with Dr. about the for on St. James gave of a";
        assert!(
            lines
                .iter()
                .all(|line| !bad.split(' ').any(|word| line.ends_with(&format!(" {word}")))),
            "{lines:#?}"
        );
    }
}

#[test]
fn a_slow_reader_gets_longer_cues_and_words_can_have_times() {
    let transcript = transcript("the morning ferry | left");
    let layout = LayoutOptions { reading_speed: 5.0, word_times: true, ..LayoutOptions::default() };
    let first = "00:00:00.000 --> 00:00:03.400\nthe <00:00:00.300>morning <00:00:00.600>ferry\n\n";
    assert!(transcript.to_vtt_with(&layout).starts_with(&format!("WEBVTT\n\n{first}")));
}

#[test]
fn markdown_and_tsv_keep_words_as_text() {
    let transcript = transcript("1. *Stars* <b>[x](y) | =SUM(A1) \"said\" he.");
    let layout = LayoutOptions { timestamps: true, ..LayoutOptions::default() };
    assert_eq!(
        transcript.to_markdown(&LayoutOptions::default()).lines().next(),
        Some("1\\. \\*Stars\\* \\<b\\>\\[x\\](y) =SUM(A1) \"said\" he.")
    );
    assert_eq!(
        self::transcript("It rained. | We left.").to_text(&layout),
        "[00:00:00] It rained.\n\n[00:00:10] We left.\n"
    );
    assert!(
        transcript.to_tsv().ends_with("\n10.900\t11.750\t\"\u{2060}=SUM(A1) \"\"said\"\" he.\"\n")
    );
}

#[test]
fn a_cue_has_one_speaker_whose_prefix_counts_in_its_line() {
    let mut whole = transcript(&"and the ferry was late again ".repeat(12)).segments.remove(0);
    for (at, word) in whole.words.iter_mut().enumerate() {
        word.speaker = Some(["Alexandra", "S1"][at / 25 % 2].into());
    }
    let transcript = Transcript::new(30.0, whole.by_speaker());
    let has_one_speaker = |cue: &cues::Cue| {
        cue.lines.iter().flatten().all(|it| it.speaker == cue.lines[0][0].speaker)
    };
    assert!(cues::divide(&transcript, &LayoutOptions::default(), true).iter().all(has_one_speaker));
    let srt = transcript.to_srt();
    assert!(srt.lines().all(|line| line.len() <= 42) && srt.contains("\nAlexandra: and"), "{srt}");
}
