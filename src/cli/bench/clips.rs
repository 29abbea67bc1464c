//! The speech that a benchmark runs on, in memory.

use std::path::{Path, PathBuf};

use crate::capture::{self, ReadOptions, read_samples};
use crate::corpus::AudioSource;
use crate::support::units::SAMPLE_RATE;
use crate::{Config, Error, Result, corpus};

#[derive(Default)]
pub(super) struct Clip {
    /// The samples, at 16 kHz.
    pub samples: Vec<f32>,
    pub text: Option<String>,
    pub phrases: Vec<String>,
}

/// Reads clips from audio files and manifests. Without inputs, it returns the built-in sample.
pub(super) fn read(inputs: &[PathBuf], config: &Config) -> Result<Vec<Clip>> {
    let mut clips = Vec::new();
    for path in inputs {
        if corpus::is_list(path) {
            clips.extend(read_list(path, config)?);
        } else {
            clips.push(Clip {
                samples: read_samples(
                    AudioSource::of_argument(path).open(Path::new(""), &ReadOptions::of(config))?.0,
                )?,
                ..Clip::default()
            });
        }
    }
    match inputs.first() {
        None => Ok(vec![Clip { samples: capture::sample()?, ..Clip::default() }]),
        Some(path) if clips.iter().all(|clip| clip.samples.is_empty()) => {
            Err(Error::input(path.display(), "it holds no samples to time"))
        }
        Some(_) => Ok(clips),
    }
}

fn read_list(path: &Path, config: &Config) -> Result<Vec<Clip>> {
    let (items, mut clips) = (corpus::read(path, config.commands.job.allow_commands)?, Vec::new());
    for indices in corpus::by_source(items.iter()) {
        let whole = read_samples(
            items[indices[0]].source.open(Path::new(""), &ReadOptions::of(config))?.0,
        )?;
        for item in indices.iter().map(|&index| &items[index]) {
            let wanted = item.samples(SAMPLE_RATE);
            let [start, end] = [wanted.start, wanted.end].map(|at| whole.len().min(at as usize));
            let (text, phrases) = (item.text.clone(), item.phrases.clone());
            clips.push(Clip { samples: whole[start..end].into(), text, phrases });
        }
    }
    Ok(clips)
}
