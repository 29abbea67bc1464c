//! Reads Kaldi's data folders: `wav.scp`, and beside it `segments`, `text` and
//! `reco2file_and_channel`.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::item::{Excerpt, Item, KaldiUtterance, Origin};
use super::list_reader::{ListReader, for_each_line};
use super::source::AudioSource;
use crate::{Error, Result};

type Table<T> = Vec<(String, T)>;

pub(super) fn read(reader: &ListReader, list: &Path) -> Result<Vec<Item>> {
    let path = reader.folder.join(list);
    let sources = table(&path, |rest| match rest.strip_suffix('|') {
        Some(command) => Ok(AudioSource::Command(command.trim_end().into())),
        None if rest.is_empty() => Err("expected a recording's id, and then its file".into()),
        None => Ok(AudioSource::File(reader.locate(list, rest))),
    })?;
    let command = sources.iter().find(|(_, source)| matches!(source, AudioSource::Command(_)));
    if let Some((id, _)) = command.filter(|_| !reader.allows_commands) {
        return Err(Error::Config(format!(
            "{}: {id} is a command; if you trust this file, set `allow_commands: true`",
            path.display()
        )));
    }

    let by_id: HashMap<_, _> = sources.iter().map(|(id, source)| (&id[..], source)).collect();
    let whole = || sources.iter().map(|(id, _)| (id.clone(), (id.clone(), None))).collect();
    let segments =
        optional_table(&path, "segments", |rest| segment(rest, &by_id))?.unwrap_or_else(whole);
    let mut texts = lookup(optional_table(&path, "text", |rest| Ok(rest.to_owned()))?);
    let channels =
        lookup(optional_table(&path, "reco2file_and_channel", |rest| match fields(rest)[..] {
            [file, channel] => Ok((file.to_owned(), Some(channel.to_owned()))),
            _ => Err("expected a recording's id, a file's id and a channel".into()),
        })?);

    let item = |(id, (recording, excerpt)): (String, (String, _))| {
        let (source, text) = (by_id[&recording[..]].clone(), texts.remove(&id));
        let (recording, channel) = channels.get(&recording).cloned().unwrap_or((recording, None));
        let utterance = KaldiUtterance { id, folder: list.with_file_name(""), recording, channel };
        Item { excerpt, text, ..Item::new(source, Origin::Kaldi(utterance.into())) }
    };
    Ok(segments.into_iter().map(item).collect())
}

fn segment(
    rest: &str,
    sources: &HashMap<&str, &AudioSource>,
) -> Result<(String, Option<Excerpt>), String> {
    const EXPECTED: &str = "expected an utterance's id, a recording's id, a start and an end";
    let [recording, start, end] = fields(rest)[..] else { return Err(EXPECTED.into()) };
    let (Ok(start), Ok(end)) = (start.parse(), end.parse()) else {
        return Err(format!("{EXPECTED} in seconds, such as 1.5"));
    };
    if !sources.contains_key(recording) {
        return Err(format!("the recording {recording} is not in wav.scp"));
    }
    // Kaldi writes -1 for the recording's end.
    let excerpt = Excerpt::new(start, Some(end).filter(|&end| end != -1.0))?;
    Ok((recording.into(), Some(excerpt)))
}

/// Reads a file in which each line is a unique id, followed by the text that `parse` takes.
fn table<T>(path: &Path, parse: impl Fn(&str) -> Result<T, String>) -> Result<Table<T>> {
    let (mut rows, mut ids) = (Vec::new(), HashSet::new());
    for_each_line(path, |line| {
        let (id, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        if !ids.insert(id.to_owned()) {
            return Err(format!("the id {id} is also on an earlier line"));
        }
        rows.push((id.into(), parse(rest.trim_start())?));
        Ok(())
    })?;
    Ok(rows)
}

/// Reads the table `name` beside `wav.scp`. Returns `None` if the data folder has no such file.
fn optional_table<T>(
    wav_scp: &Path,
    name: &str,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<Table<T>>> {
    let path = wav_scp.with_file_name(name);
    path.is_file().then(|| table(&path, parse)).transpose()
}

fn lookup<T>(table: Option<Table<T>>) -> HashMap<String, T> {
    table.into_iter().flatten().collect()
}

fn fields(text: &str) -> Vec<&str> {
    text.split_whitespace().collect()
}
