//! `sayso align`

use std::path::{Path, PathBuf};

use serde::Serialize;
use tracing::warn;

use super::options::{RawOptions, check_output_path};
use super::outputs::{probe, save};
use super::status::Status;
use super::stdout::print;
use crate::align::{Alignment, ExtraSpeech, Spellings, check_text};
use crate::capture::is_named_like_audio;
use crate::config::Format;
use crate::corpus::AudioSource;
use crate::model::Source;
use crate::output::SubtitleFile;
use crate::support::text_file;
use crate::text::rewrite_segments;
use crate::{Config, Engine, Error, Result, Segment, Word, output};

#[derive(clap::Args)]
pub(super) struct AlignArguments {
    /// An audio or video file, an address, or - for standard input
    audio: PathBuf,
    /// What is said in it: plain text, or SRT or VTT subtitles, which get new times
    text_file: PathBuf,
    /// Write to this file, in the format of its extension
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    raw: RawOptions,
}

#[derive(Serialize)]
struct Aligned<'a> {
    #[serde(flatten)]
    transcript: output::JsonTranscript<'a>,
    extra_speech: &'a [ExtraSpeech],
    #[serde(skip_serializing_if = "Option::is_none")]
    fit: Option<f32>,
}

pub(super) fn run(config: &Config, arguments: &AlignArguments) -> Result<Status> {
    let wrong = |problem: String| Error::input(arguments.text_file.display(), problem);
    if is_named_like_audio(&arguments.text_file) {
        return Err(wrong(
            "it is named like audio; give the recording first, and then its text".into(),
        ));
    }
    let inputs = [&arguments.audio, &arguments.text_file];
    if let Some(path) = &arguments.output {
        check_output_path(path, inputs)?;
        probe(path).map_err(|error| Error::unwritable(path, error))?;
    }
    let text = text_file::read(&arguments.text_file).map_err(|error| wrong(error.to_string()))?;
    let mut subtitles = SubtitleFile::parse(&text).map_err(wrong)?;
    if subtitles.is_some() && !config.text.redact.is_empty() {
        return Err(Error::Config(
            "align keeps the text of subtitles as it is, so it cannot redact them".into(),
        ));
    }
    let text = subtitles.as_ref().map_or(text, SubtitleFile::speech);
    let options = arguments.raw.read_options(config);
    let (audio, _) = AudioSource::of_argument(&arguments.audio).open(Path::new(""), &options)?;
    // The text is checked first, so that no model is downloaded for one that cannot be aligned.
    let (vocabulary, profile) = Source::find(&config.model)?.describe()?;
    profile.require_frame_scores("alignments")?;
    check_text(&text, &Spellings::new(&vocabulary)).map_err(wrong)?;

    let name = audio.name().to_owned();
    // The text is all that is known about the words, so no language model need be loaded.
    let engine = Engine::new(&config.for_alignment())?;
    let mut alignment = engine.align(audio, &text)?;
    if subtitles.is_none() {
        alignment.segments = rewrite_segments(alignment.segments, &config.text, None);
        for extra in &mut alignment.extra_speech {
            extra.text = config.text.only_redaction().rewrite_text(&extra.text);
        }
    }
    let Alignment { duration, ref segments, ref extra_speech, fit } = alignment;
    let unspoken = segments.iter().flat_map(|segment| &segment.words).filter(|word| word.unspoken);
    if let flagged @ ((1.., _) | (_, 1..)) = (unspoken.count(), extra_speech.len()) {
        let (words, places) = flagged;
        warn!(
            "{name} and its text differ; unspoken words: {words}; places with speech that the text lacks: {places}"
        );
    }
    if let Some(subtitles) = &mut subtitles {
        subtitles.retime(segments.iter().flat_map(|segment| &segment.words), duration);
    }
    let by_extension = arguments.output.as_deref().and_then(Format::of_path);
    let asked = config.commands.asked_formats.first().copied().or(by_extension);
    let result = match asked.unwrap_or(config.commands.format) {
        format @ (Format::Srt | Format::Vtt) if let Some(file) = &subtitles => {
            file.write(format == Format::Vtt)
        }
        Format::Text
            if asked.is_none()
                && let Some(file) = &subtitles =>
        {
            file.write(file.is_vtt)
        }
        Format::Text => table(segments, extra_speech),
        Format::Json => {
            let text = Word::text_of(segments.iter().flat_map(|segment| &segment.words));
            let transcript = output::JsonTranscript {
                audio: &name,
                duration,
                text,
                speakers: Vec::new(),
                segments,
            };
            output::json_line(&Aligned { transcript, extra_speech, fit })
        }
        format => output::render(format, &name, &alignment.spoken(), &config.layout),
    };
    match &arguments.output {
        Some(path) => {
            save(path, result.as_bytes()).map_err(|error| Error::unwritable(path, error))?
        }
        None => print(&result)?,
    }
    Ok(Status::Success)
}

/// Formats a table with a line for each word, and for each stretch of speech that the text lacks.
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
