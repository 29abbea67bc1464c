//! Sets of recordings: how they are listed, and how all of one gets transcribed.
//!
//! Paths here stay as results show them, relative to one folder: a job's, or the current one.

mod files;
mod item;
mod item_streams;
mod kaldi;
mod list_reader;
mod manifest;
mod pass;
mod paths;
mod run;
mod source;
mod transcriber;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::{Error, Result};
pub(crate) use files::is_named_like_audio;
pub(crate) use item::{Item, Origin};
pub(crate) use item_streams::ItemResult;
pub(crate) use list_reader::Lister;
pub(crate) use manifest::OWN_KEYS as MANIFEST_KEYS;
use paths::has_extension;
pub(crate) use run::{Progress, by_source};
pub(crate) use source::AudioSource;
pub(crate) use transcriber::Transcriber;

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
}

/// A list that the command line names.
pub(crate) fn read(list: &Path, allows_commands: bool) -> Result<Vec<Item>> {
    Lister { folder: Path::new(""), allows_commands }.read(list)
}

pub(crate) fn is_list(path: &Path) -> bool {
    has_extension(path, &["jsonl", "json", "scp"])
}
