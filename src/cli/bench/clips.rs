//! The speech that a benchmark runs on, in memory.

use std::path::PathBuf;

use crate::capture::{self, AudioFile, read_samples};
use crate::eval::manifest;
use crate::{Error, Result};

pub(super) struct Clip {
    /// At 16 kHz.
    pub samples: Vec<f32>,
    pub text: Option<String>,
}

/// From audio files and manifests, or else the built-in sample.
pub(super) fn read(inputs: &[PathBuf]) -> Result<Vec<Clip>> {
    let mut clips = Vec::new();
    for path in inputs {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")) {
            for item in manifest::read(path)? {
                clips.push(Clip { samples: read_samples(item.open()?)?, text: item.text });
            }
        } else {
            clips.push(Clip { samples: read_samples(AudioFile::open(path)?)?, text: None });
        }
    }
    match inputs.first() {
        None => Ok(vec![Clip { samples: capture::sample()?, text: None }]),
        Some(path) if clips.iter().all(|clip| clip.samples.is_empty()) => {
            Err(Error::input(path.display(), "it holds no samples to time"))
        }
        Some(_) => Ok(clips),
    }
}
