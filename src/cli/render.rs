//! `sayso render`

use std::path::{Path, PathBuf};
use std::slice;

use serde_json::Value;

use super::outputs::{OutputOptions, Outputs};
use super::status::Status;
use crate::config::Channels;
use crate::corpus::{Item, ItemResult};
use crate::job::Record;
use crate::model::language_code;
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
    #[command(flatten)]
    outputs: OutputOptions,
}

pub(super) fn run(config: &Config, arguments: &RenderArguments) -> Result<Status> {
    let RenderArguments { input, from_spoken, outputs } = arguments;
    let (name, text) = match input == Path::new("-") {
        true => ("standard input".into(), text_file::read_standard_input()),
        false => (input.display().to_string(), text_file::read_list(input)),
    };
    let text = text.map_err(|error| {
        Error::input(&name, format!("{error}; give JSON results or plain text"))
    })?;
    let language = config.language.as_deref().map(language_code);
    if !text.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"')) {
        let items = [Item::named(&name)];
        let mut outputs =
            Outputs::new(config, outputs, slice::from_ref(input), &items, &Channels::Mix)?;
        let lines = rewrite_lines(&text, &config.text, language.as_deref());
        outputs.write_untimed(0, &String::from_iter(lines.iter().flat_map(|line| [line, "\n"])))?;
        return outputs.finish();
    }

    let mut status = Status::Success;
    let records = read_records(&text, &name, &mut status)?;
    let items = Vec::from_iter(records.iter().map(Record::item));
    let has_channels = records.iter().any(|record| !record.channels.is_empty());
    let channels = if has_channels { &Channels::Split } else { &Channels::Mix };
    let mut outputs = Outputs::new(config, outputs, slice::from_ref(input), &items, channels)?;
    outputs.status = status;
    let rewrite = |segments: Vec<Segment>| {
        let segments =
            if *from_spoken { segments.iter().map(as_spoken).collect() } else { segments };
        rewrite_segments(segments, &config.text, language.as_deref())
    };
    for (index, record) in records.into_iter().enumerate() {
        outputs.write_record(index, &record.rewritten(rewrite))?;
    }
    outputs.finish()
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
