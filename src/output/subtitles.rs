//! SubRip and WebVTT.

use super::cues::Cue;
use crate::Word;

pub(super) fn srt(cues: &[Cue]) -> String {
    // SubRip has no escapes. A word joiner, which is invisible, keeps text from being read as a
    // tag, an override or a time line.
    let escape = |text: &str| {
        text.replace('<', "<\u{2060}").replace('{', "{\u{2060}").replace("-->", "--\u{2060}>")
    };
    let numbered = |(cue, number): (&Cue, usize)| {
        let prefix = speaker(cue).map(|name| escape(&name) + ": ").unwrap_or_default();
        format!("{number}\n{}", block(cue, ',', &prefix, |word, _| escape(&word.word)))
    };
    cues.iter().zip(1..).map(numbered).collect()
}

/// With `word_times`, each word after a cue's first has its time before it.
pub(super) fn vtt(cues: &[Cue], word_times: bool) -> String {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let voice_tag =
        |cue| speaker(cue).map(|name| format!("<v {}>", escape(&name))).unwrap_or_default();
    let timed = |word: &Word, cue: &Cue| {
        let text = escape(&word.word);
        // A time must be later than the one before it, and within its cue.
        let is_own = |other: &&&Word| other.start == word.start;
        let is_first =
            cue.lines.iter().flatten().find(is_own).is_some_and(|first| std::ptr::eq(*first, word));
        let is_timed = word_times && is_first && cue.start < word.start && word.start < cue.end;
        if is_timed { format!("<{}>{text}", clock(word.start, '.')) } else { text }
    };
    std::iter::once("WEBVTT\n\n".into())
        .chain(cues.iter().map(|cue| block(cue, '.', &voice_tag(cue), timed)))
        .collect()
}

fn speaker(cue: &Cue) -> Option<String> {
    Some(cue.lines[0][0].speaker.as_ref()?.replace(char::is_control, " "))
}

fn block(
    cue: &Cue,
    decimal_mark: char,
    prefix: &str,
    escape: impl Fn(&Word, &Cue) -> String,
) -> String {
    let line = |words: &Vec<&Word>| {
        Vec::from_iter(words.iter().map(|word| escape(word, cue))).join(" ") + "\n"
    };
    let text: String = cue.lines.iter().map(line).collect();
    format!(
        "{} --> {}\n{prefix}{text}\n",
        clock(cue.start, decimal_mark),
        clock(cue.end, decimal_mark)
    )
}

pub(super) fn clock(seconds: f64, decimal_mark: char) -> String {
    let ms = (seconds * 1000.0).round() as u64;
    let (hours, minutes, seconds) = (ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60);
    format!("{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{:03}", ms % 1000)
}
