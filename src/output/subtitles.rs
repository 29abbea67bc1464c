//! SubRip and WebVTT.

use super::cues::Cue;
use crate::Word;

pub(super) fn srt(cues: &[Cue]) -> String {
    // SubRip has no escapes. A word joiner, which is invisible, keeps text from being read as a
    // tag, an override or a time line.
    let escape = |word: &Word, _: &Cue| {
        word.word.replace('<', "<\u{2060}").replace('{', "{\u{2060}").replace("-->", "--\u{2060}>")
    };
    let numbered =
        cues.iter().zip(1..).map(|(cue, number)| format!("{number}\n{}", block(cue, ',', escape)));
    numbered.collect()
}

/// With `word_times`, each word after a cue's first has its time before it.
pub(super) fn vtt(cues: &[Cue], word_times: bool) -> String {
    let escape = |word: &Word, cue: &Cue| {
        let text = word.word.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        // A time must be later than the one before it, and within its cue.
        let is_own = |other: &&&Word| other.start == word.start;
        let is_first =
            cue.lines.iter().flatten().find(is_own).is_some_and(|first| std::ptr::eq(*first, word));
        let is_timed = word_times && is_first && cue.start < word.start && word.start < cue.end;
        if is_timed { format!("<{}>{text}", clock(word.start, '.')) } else { text }
    };
    std::iter::once("WEBVTT\n\n".into())
        .chain(cues.iter().map(|cue| block(cue, '.', escape)))
        .collect()
}

fn block(cue: &Cue, decimal_mark: char, escape: impl Fn(&Word, &Cue) -> String) -> String {
    let line = |words: &Vec<&Word>| {
        Vec::from_iter(words.iter().map(|word| escape(word, cue))).join(" ") + "\n"
    };
    let text: String = cue.lines.iter().map(line).collect();
    format!("{} --> {}\n{text}\n", clock(cue.start, decimal_mark), clock(cue.end, decimal_mark))
}

pub(super) fn clock(seconds: f64, decimal_mark: char) -> String {
    let ms = (seconds * 1000.0).round() as u64;
    let (hours, minutes, seconds) = (ms / 3_600_000, ms / 60_000 % 60, ms / 1000 % 60);
    format!("{hours:02}:{minutes:02}:{seconds:02}{decimal_mark}{:03}", ms % 1000)
}
