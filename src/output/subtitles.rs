//! SubRip and WebVTT.

use super::cues::Cue;

pub(super) fn srt(cues: &[Cue]) -> String {
    // SubRip has no escapes. A word joiner, which is invisible, keeps text from being read as a
    // tag, an override or a time line.
    let escape = |line: &str| {
        line.replace('<', "<\u{2060}").replace('{', "{\u{2060}").replace("-->", "--\u{2060}>")
    };
    let numbered =
        cues.iter().zip(1..).map(|(cue, number)| format!("{number}\n{}", block(cue, ',', escape)));
    numbered.collect()
}

pub(super) fn vtt(cues: &[Cue]) -> String {
    let escape = |line: &str| line.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    std::iter::once("WEBVTT\n\n".into())
        .chain(cues.iter().map(|cue| block(cue, '.', escape)))
        .collect()
}

fn block(cue: &Cue, decimal_mark: char, escape: impl Fn(&str) -> String) -> String {
    let text: String = cue.lines.iter().map(|line| escape(line) + "\n").collect();
    format!("{} --> {}\n{text}\n", clock(cue.start, decimal_mark), clock(cue.end, decimal_mark))
}

pub(super) fn clock(seconds: f64, decimal_mark: char) -> String {
    let ms = (seconds * 1000.0).round() as u64;
    let (hours, minutes, seconds) = (ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60);
    format!("{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{:03}", ms % 1000)
}
