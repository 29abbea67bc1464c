//! Fuzz targets for audio and video. No target starts ffmpeg.

use std::io::Cursor;

use super::files::write_temporary;
use crate::Result;
use crate::capture::{AudioFile, ReadOptions, RecordingBytes};

/// A few bytes can stand for hours of silence, so reading stops after this many samples.
const MAX_SAMPLES: usize = 1 << 20;

pub(super) fn wav(data: &[u8]) {
    let is_wav = matches!(data, [b'R', b'I' | b'F', ..]) && data.get(8..12) == Some(b"WAVE");
    if is_wav {
        containers(data);
    }
}

/// A file can be searched for its index, and a pipe cannot, so they take different paths.
pub(super) fn containers(data: &[u8]) {
    let options = ReadOptions { is_built_in_only: true, ..ReadOptions::default() };
    let pipe = RecordingBytes::Pipe(Box::new(Cursor::new(data.to_vec())));
    AudioFile::new(String::new(), pipe, &options).and_then(read_start).ok();
    AudioFile::open_with(&write_temporary(data).1, &options).and_then(read_start).ok();
}

fn read_start(mut audio: AudioFile) -> Result<()> {
    let mut count = 0;
    while count < MAX_SAMPLES
        && let Some(samples) = audio.read()?
    {
        count += samples.len();
    }
    Ok(())
}
