//! Finds the recordings of known speakers.

use std::path::{Path, PathBuf};

use super::is_named_like_audio;
use crate::{Error, Result};

/// Lists the recordings in a `folder` of voices in order, each with the name of its speaker.
pub(crate) fn voice_clips(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let wrong = |problem: String| {
        Error::Config(format!(
            "{}: {problem}; `voices` is a folder with a recording such as Anna.wav for each person",
            folder.display()
        ))
    };
    let mut clips = Vec::new();
    for entry in folder.read_dir().map_err(|error| wrong(error.to_string()))? {
        let path = entry.map_err(|error| wrong(error.to_string()))?.path();
        let name = path.file_stem().unwrap_or_default().to_string_lossy().trim().to_owned();
        if is_named_like_audio(&path) && !name.starts_with('.') {
            clips.push((name, path));
        }
    }
    clips.sort();
    if clips.is_empty() { Err(wrong("it has no recordings".into())) } else { Ok(clips) }
}
