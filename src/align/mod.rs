//! Forced alignment of a known text with the model's scores.
//!
//! ```text
//! evidence, script ─► anchors ─► a trellis for each short stretch ─► timing
//! ```

mod anchors;
mod extra;
mod script;
#[cfg(test)]
mod tests;
mod timing;
mod trellis;

use serde::Serialize;

use crate::hypothesis::Evidence;
use crate::model::join_bytes;
use crate::support::units::{SAMPLE_RATE, seconds};
use crate::{Segment, Transcript, Word};
pub(crate) use script::{Script, Spellings};
use timing::{AlignedWord, Timing};

/// This is about two days of speech. The time and memory for finding anchors grow with the square
/// of the number of words.
const MAX_WORDS: usize = 500_000;

/// A segment ends at a pause of this length, and before it exceeds [`LONGEST_SEGMENT_SECONDS`].
const PAUSE_SECONDS: f64 = 0.7;
const LONGEST_SEGMENT_SECONDS: f64 = 30.0;

/// A known text, aligned with a recording.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// The length of the audio, in seconds.
    pub duration: f64,
    /// The segments hold all the words of the text, including the [unspoken](Word::unspoken) ones.
    pub segments: Vec<Segment>,
    /// The places with speech that the text lacks.
    pub extra_speech: Vec<ExtraSpeech>,
    /// The share of the letters of text and speech that agree, from 0 to 1. It is `None` for a text
    /// of numerals alone, unless there is no speech for them.
    pub fit: Option<f32>,
}

/// Speech that the text lacks.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ExtraSpeech {
    /// In seconds from the start of the audio.
    pub start: f64,
    /// In seconds from the start of the audio.
    pub end: f64,
    /// The speech as the model spells it.
    pub text: String,
}

impl Alignment {
    /// Returns the words that are spoken, for example to make subtitles of them.
    pub fn spoken(&self) -> Transcript {
        let is_spoken = |segment: &&Segment| segment.words.iter().all(|word| !word.unspoken);
        Transcript::new(self.duration, self.segments.iter().filter(is_spoken).cloned().collect())
    }
}

/// Fails with the reason if a text cannot be aligned with any audio.
pub(crate) fn check_text(text: &str, spellings: &Spellings) -> Result<(), String> {
    let script = Script::new(text, spellings);
    check_length(&script)?;
    match script.len() {
        0 => Err("it has no words; give the text that is spoken".into()),
        _ if script.is_foreign() => Err("the model has none of its letters; choose another".into()),
        _ => Ok(()),
    }
}

pub(crate) fn check_length(script: &Script) -> Result<(), String> {
    if script.len() <= MAX_WORDS {
        return Ok(());
    }
    Err(format!("it has over {MAX_WORDS} words; align a part at a time"))
}

/// Aligns `script` with audio that is `duration` seconds long.
pub(crate) fn align(
    script: &Script,
    evidence: &Evidence,
    spellings: &Spellings,
    duration: f64,
) -> Alignment {
    let mut timing = Timing::new(script, evidence, spellings);
    for stretch in anchors::stretches(script, evidence, spellings) {
        for step in trellis::best_path(script, evidence, spellings, &stretch) {
            timing.take(step);
        }
    }
    timing.place((duration * f64::from(SAMPLE_RATE)).round() as u64);

    let said = (0..evidence.frames.len()).filter_map(|frame| evidence.said(frame));
    let said: usize = said.map(|label| spellings.letters[label as usize].len()).sum();
    let all = script.letters.len() + said - timing.numeral_letters;
    let words = script.words.iter().zip(&timing.aligned_words);
    let agreed: f64 = words
        .map(|(word, aligned)| word.letters.len() as f64 * f64::from(aligned.confidence))
        .sum();
    let fit = if all == 0 {
        f64::from(script.words.is_empty())
    } else {
        2.0 * agreed.min(said as f64).abs() / all as f64
    };
    let is_fit_undefined = script.letters.is_empty() && timing.numeral_letters > 0;

    let extra = |extra::Extra { samples, mut text, .. }| {
        join_bytes(&mut text);
        ExtraSpeech { start: seconds(samples.start), end: seconds(samples.end), text }
    };
    Alignment {
        duration,
        segments: segments(script, &timing.aligned_words),
        extra_speech: timing.extras.into_iter().map(extra).collect(),
        fit: (!is_fit_undefined).then_some((fit.min(1.0) * 1e4).round() as f32 / 1e4),
    }
}

fn segments(script: &Script, aligned_words: &[AlignedWord]) -> Vec<Segment> {
    let (mut segments, mut words, mut has_ended) = (Vec::new(), Vec::<Word>::new(), false);
    for (written, aligned) in script.words.iter().zip(aligned_words) {
        let samples = aligned.samples.clone().unwrap_or_default();
        let (start, end) = (seconds(samples.start), seconds(samples.end));
        let word = Word {
            unspoken: aligned.is_unspoken,
            ..Word::new(written.text.into(), start, end, aligned.confidence)
        };
        if let Some((first, last)) = words.first().zip(words.last())
            && (has_ended
                || last.unspoken != word.unspoken
                || word.start - last.end >= PAUSE_SECONDS
                || word.end - first.start > LONGEST_SEGMENT_SECONDS)
        {
            segments.extend(Segment::of(std::mem::take(&mut words)));
        }
        words.push(word);
        has_ended = written.ends_sentence;
    }
    segments.extend(Segment::of(words));
    segments
}
