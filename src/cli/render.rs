//! `sayso render`

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::slice;

use serde_json::Value;

use super::outputs::{OutputOptions, Outputs};
use super::status::Status;
use crate::config::Channels;
use crate::corpus::{Item, ItemResult};
use crate::job::Record;
use crate::model::language_code;
use crate::speakers::check_name;
use crate::support::text_file;
use crate::text::{as_spoken, rewrite_lines, rewrite_segments};
use crate::{Config, Error, Event, Result, Segment};

#[derive(clap::Args)]
pub(super) struct RenderArguments {
    /// What --format json or a batch job wrote, or plain text, or - for standard input
    input: PathBuf,
    /// Start from the words that the model wrote, and not from the style that the results have
    #[arg(long)]
    from_spoken: bool,
    /// Give a speaker a name, as in S1=Anna. Give it again for more. Two with one name become one
    #[arg(long, value_name = "SPEAKER=NAME", value_parser = renaming)]
    rename: Vec<(String, String)>,
    #[command(flatten)]
    outputs: OutputOptions,
}

pub(super) fn run(config: &Config, arguments: &RenderArguments) -> Result<Status> {
    let RenderArguments { input, from_spoken, rename, outputs } = arguments;
    let (name, text) = match input == Path::new("-") {
        true => ("standard input".into(), text_file::read_standard_input()),
        false => (input.display().to_string(), text_file::read_list(input)),
    };
    let text = text.map_err(|error| {
        Error::input(&name, format!("{error}; give JSON results or plain text"))
    })?;
    let language = config.language.as_deref().map(language_code);
    if !text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"')) {
        check_speakers(rename, &[])?;
        let items = [Item::named(&name)];
        let mut outputs =
            Outputs::new(config, outputs, slice::from_ref(input), &items, &Channels::Mix)?;
        let lines = rewrite_lines(&text, &config.text, language.as_deref());
        outputs.write_untimed(0, &String::from_iter(lines.iter().flat_map(|line| [line, "\n"])))?;
        return outputs.finish();
    }

    let mut status = Status::Success;
    let records = read_records(&text, &name, &mut status)?;
    check_speakers(rename, &records)?;
    let items = Vec::from_iter(records.iter().map(Record::item));
    let has_channels = records.iter().any(|record| !record.channels.is_empty());
    let channels = if has_channels { &Channels::Split } else { &Channels::Mix };
    let mut outputs = Outputs::new(config, outputs, slice::from_ref(input), &items, channels)?;
    outputs.status = status;
    let new_name =
        |own: &str| rename.iter().rfind(|it| it.0.eq_ignore_ascii_case(own)).map(|it| it.1.clone());
    let rewrite = |mut segments: Vec<Segment>| {
        segments.iter_mut().for_each(|segment| segment.rename_speaker(new_name));
        let segments =
            if *from_spoken { segments.iter().map(as_spoken).collect() } else { segments };
        rewrite_segments(segments, &config.text, language.as_deref())
    };
    for (index, record) in records.into_iter().enumerate() {
        outputs.write_record(index, &record.rewritten(rewrite))?;
    }
    outputs.finish()
}

fn renaming(text: &str) -> Result<(String, String), String> {
    let (speaker, name) = text.split_once('=').ok_or("write it as in S1=Anna")?;
    check_name(name.trim()).map(|()| (speaker.trim().into(), name.trim().into()))
}

/// Fails if a speaker who is to be renamed is in none of the `records`.
fn check_speakers(rename: &[(String, String)], records: &[Record]) -> Result<()> {
    let segments = records.iter().flat_map(|record| &record.segments);
    let known = BTreeSet::from_iter(segments.filter_map(|it| it.speaker.as_deref()));
    let is_unknown =
        |it: &&(String, String)| !known.iter().any(|own| own.eq_ignore_ascii_case(&it.0));
    let Some((speaker, _)) = rename.iter().find(is_unknown) else { return Ok(()) };
    Err(Error::Config(match known.is_empty() {
        true => "the results have no speakers to rename; transcribe with --speakers".into(),
        false => {
            format!("there is no speaker {speaker}; there are {}", Vec::from_iter(known).join(", "))
        }
    }))
}

/// Reads whole results, or the events of live streams. A job's failures are reported in the `status`.
fn read_records(text: &str, name: &str, status: &mut Status) -> Result<Vec<Record>> {
    let (mut records, mut streams) = (Vec::new(), Vec::<(String, Vec<Segment>)>::new());
    for (object, number) in serde_json::Deserializer::from_str(text).into_iter::<Value>().zip(1..) {
        let wrong = |error| {
            Error::input(name, format!("result {number} is not as sayso writes it ({error})"))
        };
        let object = object.map_err(wrong)?;
        let audio = object["audio"].as_str().unwrap_or(name).to_owned();
        match (object["type"].as_str(), object["error"].as_str()) {
            (None, Some(problem)) => status.fail(&Error::input(audio, problem)),
            (None, None) => records.push(serde_json::from_value(object).map_err(wrong)?),
            (Some(kind), _) => {
                if streams.last().is_none_or(|stream| stream.0 != audio) {
                    streams.push((audio, Vec::new()));
                }
                if kind == "final"
                    && let Event::Final(segment) = serde_json::from_value(object).map_err(wrong)?
                {
                    streams
                        .last_mut()
                        .into_iter()
                        .for_each(|stream| stream.1.push(segment.clone()));
                }
            }
        }
    }
    for (audio, finals) in streams {
        // The events do not say when the audio ended, so the last subtitle gets time to be read.
        let duration = finals.last().map_or(0.0, |last| last.end + 1.0);
        records.push(Record::new(&Item::named(&audio), ItemResult::of_mix(finals, duration)));
    }
    Ok(records)
}
