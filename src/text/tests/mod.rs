//! Tests of the text options, on sentences and on seeded speech.

mod numerals;
mod properties;
mod redaction;
mod style;

use std::collections::VecDeque;

use super::OptionsStage;
use crate::hypothesis::TextStage;
use crate::{Event, Partial, Segment, TextOptions, Transcript, Word};

const WORD_SECONDS: f64 = 0.25;

/// Takes the options as a query, such as `readable&redact=card`.
fn options(query: &str) -> TextOptions {
    let mut options = TextOptions::default();
    for pair in query.split('&') {
        let (name, value) = pair.split_once('=').unwrap_or((pair, "true"));
        options.set(name, value).unwrap();
    }
    options
}

/// `|` ends a segment with a pause of 0.625 s, and each further one adds a second. `@de` sets the language.
fn transcript(text: &str) -> Transcript {
    let (mut now, mut segments, mut words, mut language) = (0.0, Vec::new(), Vec::new(), None);
    for word in text.split_whitespace().chain(["|"]) {
        if word.starts_with('|') {
            segments.extend(
                Segment::of(std::mem::take(&mut words))
                    .map(|it| Segment { language: language.clone(), ..it }),
            );
            now += word.len() as f64 - 0.375;
        } else if let Some(code) = word.strip_prefix('@') {
            language = Some(code.to_owned());
        } else {
            words.push(Word::new(word.into(), now, now + WORD_SECONDS, 0.5));
            now += WORD_SECONDS;
        }
    }
    Transcript::new(now, segments)
}

/// Each case is a line of the form `spoken ~ written`, or a text that must stay as it is.
#[track_caller]
fn assert_cases(query: &str, cases: &str) {
    let (options, mut wrong) = (options(query), Vec::new());
    for case in cases.lines().map(str::trim).filter(|case| !case.is_empty()) {
        let (spoken, expected) = case
            .split_once(" ~ ")
            .map_or((case, transcript(case).text()), |it| (it.0, it.1.into()));
        let written = transcript(spoken).rewritten(&options);
        let [once, twice] = [written.text(), written.rewritten(&options).text()]
            .map(|text| text.replace('\n', "¶"));
        if once != expected || twice != expected {
            wrong.push(format!("{spoken} ~ {once} ~ {twice}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// Plays a transcript to a live stage, with a partial for each word, and moves the stage to a new one at
/// each final.
fn play(transcript: &Transcript, options: &TextOptions, rng: &mut fastrand::Rng) -> Vec<Event> {
    let new = || OptionsStage::new(options, None).live(true);
    let (mut stage, mut out) = (new(), VecDeque::new());
    for segment in &transcript.segments {
        stage.expire(segment.start, &mut out);
        let mut stable = 0;
        for count in 1..=segment.words.len() {
            let words = segment.words[..count].to_vec();
            stable = rng.usize(stable..count);
            let (start, end, text) = (segment.start, words[count - 1].end, Word::text_of(&words));
            stage.rewrite(Event::Partial(Partial { start, end, text, stable, words }), &mut out);
        }
        stage.rewrite(Event::Final(segment.clone()), &mut out);
        let saved = stage.save();
        stage = new();
        assert!(stage.load(&saved));
    }
    stage.finish(&mut out);
    out.into()
}

fn finals(events: Vec<Event>) -> Vec<Segment> {
    events
        .into_iter()
        .filter_map(|event| if let Event::Final(segment) = event { Some(segment) } else { None })
        .collect()
}
