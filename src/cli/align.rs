//! `sayso align`

use std::path::PathBuf;

use serde::Serialize;
use tracing::warn;

use super::{Status, print};
use crate::align::{self, Alignment, ExtraSpeech, MOST_WORDS, Script, Spellings};
use crate::capture::AudioFile;
use crate::config::Format;
use crate::hypothesis::{Evidence, joined};
use crate::model::Source;
use crate::{Config, Engine, Error, Mode, Result, Segment, Transcript, output, text_file};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// An audio file, or - for standard input
    audio: PathBuf,
    /// What is said in it, as plain text
    text_file: PathBuf,
}

#[derive(Serialize)]
struct Aligned<'a> {
    #[serde(flatten)]
    transcript: output::Record<'a>,
    extra_speech: &'a [ExtraSpeech],
    #[serde(skip_serializing_if = "Option::is_none")]
    fit: Option<f32>,
}

pub(super) fn run(config: &Config, arguments: &Arguments) -> Result<Status> {
    let wrong = |problem: String| Error::input(arguments.text_file.display(), problem);
    let text = text_file::read(&arguments.text_file).map_err(|error| wrong(error.to_string()))?;
    let audio = AudioFile::from_argument(&arguments.audio)?;
    let spellings =
        Spellings::new(&Source::find(&config.model)?.vocabulary()?.for_ctc("alignments")?);
    let script = Script::new(&text, &spellings);
    match script.len() {
        0 => return Err(wrong("it has no words; give the text that is spoken".into())),
        1..=MOST_WORDS if !script.is_foreign() => {}
        1..=MOST_WORDS => {
            return Err(wrong("the model has none of its letters; choose another".into()));
        }
        _ => return Err(wrong(format!("it has over {MOST_WORDS} words; align a part at a time"))),
    }

    let name = audio.name().to_owned();
    let (evidence, duration) = listen(config, audio)?;
    let Alignment { mut segments, extra_speech, fit } =
        align::align(&script, &evidence, &spellings, duration);
    let unspoken = segments.iter().flat_map(|segment| &segment.words).filter(|word| word.unspoken);
    if let flagged @ ((1.., _) | (_, 1..)) = (unspoken.count(), extra_speech.len()) {
        let (words, places) = flagged;
        warn!("{name}: unspoken words: {words}; places with speech that the text lacks: {places}");
    }
    print(&match config.format {
        Format::Text => table(&segments, &extra_speech),
        Format::Json => {
            let text = joined(text.split_whitespace());
            let transcript = output::Record { audio: &name, duration, text, segments: &segments };
            output::json_line(&Aligned { transcript, extra_speech: &extra_speech, fit })
        }
        format => {
            segments.retain(|segment| !segment.words[0].unspoken);
            output::render(format, &name, &Transcript { duration, segments })
        }
    })?;
    Ok(Status::Success)
}

/// Also returns the duration.
fn listen(config: &Config, mut audio: AudioFile) -> Result<(Evidence, f64)> {
    // The text is all that is known about the words.
    let engine = Engine::new(&Config { phrases: None, nbest: 0, ..config.with_open_vocabulary() })?;
    let mut stream = engine.named_stream(audio.name(), Mode::File, audio.sample_rate())?;
    stream.gather_evidence();
    while let Some(samples) = audio.read()? {
        stream.push(samples)?;
        while stream.try_next()?.is_some() {}
    }
    stream.close()?;
    while stream.wait_next()?.is_some() {}
    Ok((stream.evidence.take().unwrap_or_default(), stream.duration()))
}

/// A line for each word, and for each place with extra speech.
fn table(segments: &[Segment], extra_speech: &[ExtraSpeech]) -> String {
    let words = segments.iter().flat_map(|segment| &segment.words).map(|word| {
        let score =
            if word.unspoken { "unspoken".into() } else { format!("{:.2}", word.confidence) };
        (word.start, word.end, score, &word.word)
    });
    let extras = extra_speech.iter().map(|it| (it.start, it.end, "extra".into(), &it.text));
    let mut lines: Vec<_> = words.chain(extras).collect();
    lines.sort_by(|a, b| a.0.total_cmp(&b.0));
    lines
        .iter()
        .map(|(start, end, score, text)| format!("{start:.2}\t{end:.2}\t{score}\t{text}\n"))
        .collect()
}
