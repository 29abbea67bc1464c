//! Reads lists of recordings, and transcribes all the items in them.
//!
//! Paths here are kept as results show them. They are relative to one folder, which is a job's or
//! the current one.

mod files;
mod item;
mod item_streams;
mod kaldi;
mod list_reader;
mod manifest;
mod pass;
mod run;
mod source;
mod transcriber;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::support::paths::has_extension;
use crate::{Error, Result};
pub(crate) use item::{Excerpt, Item, Origin};
pub(crate) use item_streams::{ItemResult, NO_WORDS};
pub(crate) use list_reader::ListReader;
pub(crate) use manifest::MANIFEST_KEYS;
pub(crate) use run::{Progress, by_source};
pub(crate) use source::AudioSource;
pub(crate) use transcriber::Transcriber;

impl ListReader<'_> {
    /// Returns the items of all `inputs`, each of which is a file, a folder, a glob, a manifest or
    /// a `wav.scp`. A file that several of them name counts once. The folder `output` is never
    /// searched.
    pub fn expand(&self, inputs: &[String], output: &Path) -> Result<Vec<Item>> {
        let (mut items, mut seen, folder) = (Vec::new(), HashSet::new(), self.absolute_folder());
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

    /// Returns the folder as an absolute path, which does not depend on the working directory.
    pub fn absolute_folder(&self) -> PathBuf {
        Path::new(".").join(self.folder).canonicalize().unwrap_or_default()
    }

    /// Reads the items of a manifest or a `wav.scp`.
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
}

/// Returns the recordings that a command line names, with the files of its folders and globs.
pub(crate) fn of_arguments(arguments: &[PathBuf]) -> Result<Vec<Item>> {
    let mut sources = Vec::new();
    for argument in arguments {
        let source = AudioSource::of_argument(argument);
        let is_pattern = argument.is_dir() || (!source.is_there() && files::is_glob(argument));
        if !is_pattern {
            sources.push(source);
            continue;
        }
        let found = files::find(Path::new(""), &argument.to_string_lossy(), Path::new(""))?;
        // One that holds nothing is reported as a failed input.
        let nothing = found.is_empty().then_some(source);
        sources.extend(found.into_iter().map(AudioSource::File).chain(nothing));
    }
    Ok(sources.into_iter().map(|source| Item::new(source, Origin::File)).collect())
}

/// Reads a list that is named on the command line, and so is relative to the current folder.
pub(crate) fn read(list: &Path, allows_commands: bool) -> Result<Vec<Item>> {
    ListReader { folder: Path::new(""), allows_commands }.read(list)
}

pub(crate) fn is_list(path: &Path) -> bool {
    has_extension(path, &["jsonl", "json", "scp"])
}
