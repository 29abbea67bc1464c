//! Sets of recordings: how they are listed, and how all of one gets transcribed.
//!
//! Paths here stay as results show them, relative to one folder: a job's, or the current one.

mod files;
mod item_streams;
mod kaldi;
mod manifest;
mod pass;
mod run;
mod source;
mod transcriber;

use std::collections::HashSet;
use std::ops::Range;
use std::path::{Component, Path, PathBuf};

use crate::{Error, Result, output};
pub(crate) use files::is_named_like_audio;
pub(crate) use item_streams::ItemResult;
pub(crate) use manifest::OWN_KEYS as MANIFEST_KEYS;
pub(crate) use run::{Progress, by_source};
pub(crate) use source::AudioSource;
pub(crate) use transcriber::Transcriber;

/// What gets one transcript.
#[derive(Debug)]
pub(crate) struct Item {
    pub source: AudioSource,
    pub excerpt: Option<Excerpt>,
    /// The reference.
    pub text: Option<String>,
    /// To listen for in this item.
    pub phrases: Vec<String>,
    /// Words of `text` whose misses are also counted by themselves.
    pub rare_words: Vec<String>,
    pub origin: Origin,
}

/// In seconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Excerpt {
    pub start: f64,
    /// `None` is the recording's end.
    pub end: Option<f64>,
}

#[derive(Debug)]
pub(crate) enum Origin {
    File,
    Manifest { line: Box<str> },
    Kaldi(Box<kaldi::KaldiUtterance>),
}

/// Where lists are read.
pub(crate) struct Lister<'a> {
    pub folder: &'a Path,
    pub allows_commands: bool,
}

impl Lister<'_> {
    /// Each input is a file, a folder, a glob, a manifest or a `wav.scp`. A file that several of them
    /// name counts once. No search enters the folder `output`.
    pub fn expand(&self, inputs: &[String], output: &Path) -> Result<Vec<Item>> {
        let (mut items, mut seen, folder) = (Vec::new(), HashSet::new(), self.real_folder());
        for input in inputs {
            for path in files::find(self.folder, input, output)? {
                if !seen.insert(folder.join(&path)) {
                    continue;
                }
                if is_list(&path) {
                    items.extend(self.read(&path)?);
                } else {
                    items.push(Item::new(AudioSource::File(path), Origin::File));
                }
            }
        }
        Ok(items)
    }

    /// The same wherever the process runs.
    pub fn real_folder(&self) -> PathBuf {
        Path::new(".").join(self.folder).canonicalize().unwrap_or_default()
    }

    /// A manifest or a `wav.scp`.
    pub fn read(&self, list: &Path) -> Result<Vec<Item>> {
        let read = if has_extension(list, &["scp"]) { kaldi::read } else { manifest::read };
        let items = read(self, list)?;
        if items.is_empty() {
            let name = self.folder.join(list);
            return Err(Error::input(
                name.display(),
                "it is empty; list one recording on each line",
            ));
        }
        Ok(items)
    }

    /// A path in a list is relative to the list. Kaldi's and NeMo's recipes write theirs relative to
    /// where they run, and Windows writes backslashes.
    fn locate(&self, list: &Path, written: &str) -> PathBuf {
        let beside = |path: &str| tidy(&list.with_file_name("").join(path));
        let slashed = written.replace('\\', "/");
        let mut places = vec![beside(written), beside(&slashed), tidy(Path::new(&slashed))];
        places.dedup();
        let is_sure = places.len() == 1;
        let found = places.iter().position(|path| is_sure || self.folder.join(path).exists());
        places.swap_remove(found.unwrap_or(0))
    }
}

/// A list that the command line names.
pub(crate) fn read(list: &Path, allows_commands: bool) -> Result<Vec<Item>> {
    Lister { folder: Path::new(""), allows_commands }.read(list)
}

pub(crate) fn is_list(path: &Path) -> bool {
    has_extension(path, &["jsonl", "json", "scp"])
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|one| own.eq_ignore_ascii_case(one)))
}

/// Without `.` and doubled slashes.
fn tidy(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}

impl Item {
    fn new(source: AudioSource, origin: Origin) -> Self {
        Self { source, origin, excerpt: None, text: None, phrases: vec![], rare_words: vec![] }
    }

    /// Where it begins in its recording, in seconds.
    pub fn offset(&self) -> f64 {
        self.excerpt.map_or(0.0, |excerpt| excerpt.start)
    }

    /// Its part of a recording of `rate` samples a second.
    pub fn samples(&self, rate: u32) -> Range<u64> {
        let sample = |seconds: f64| (seconds * f64::from(rate)).round() as u64;
        sample(self.offset())..self.excerpt.and_then(|part| part.end).map_or(u64::MAX, sample)
    }

    pub fn utterance(&self) -> Option<&kaldi::KaldiUtterance> {
        if let Origin::Kaldi(utterance) = &self.origin { Some(utterance) } else { None }
    }

    /// What Kaldi's and NIST's tools call its recording.
    pub fn recording_id(&self) -> String {
        match self.utterance() {
            Some(utterance) => output::id(&utterance.recording),
            None => output::recording_id(&self.source.to_string()),
        }
    }

    /// For messages and reports.
    pub fn title(&self) -> String {
        match (self.utterance(), self.excerpt) {
            (Some(utterance), _) => format!("{} ({})", utterance.id, self.source),
            (None, Some(Excerpt { start, .. })) => format!("{} from {start} s", self.source),
            (None, None) => self.source.to_string(),
        }
    }
}

impl Excerpt {
    fn new(start: f64, end: Option<f64>) -> Result<Self, &'static str> {
        if !(0.0..f64::INFINITY).contains(&start) {
            return Err("it starts before 0; give seconds from the recording's start");
        }
        if end.is_some_and(|end| !(start..f64::INFINITY).contains(&end)) {
            return Err("it ends before it starts");
        }
        Ok(Self { start, end })
    }
}

/// Calls `parse` for each line of a list that is not empty.
fn for_each_line(path: &Path, mut parse: impl FnMut(&str) -> Result<(), String>) -> Result<()> {
    let text = crate::support::text_file::read_list(path)
        .map_err(|error| Error::input(path.display(), error))?;
    for (line, number) in crate::support::text_file::lines(&text).map(str::trim).zip(1..) {
        if !line.is_empty() {
            let place = |problem| Error::input(format!("{}:{number}", path.display()), problem);
            parse(line).map_err(place)?;
        }
    }
    Ok(())
}
