//! The transcript and the recording that `sayso listen` writes. Both are kept valid as they grow,
//! in case the process is killed. If one cannot be written, that is reported and listening goes on.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use hound::{SampleFormat, WavSpec, WavWriter};

use crate::cli::status::Status;
use crate::cli::stdout::keep_running_on_broken_pipe;
use crate::config::Format;
use crate::output::LiveFormat;
use crate::support::units::SAMPLE_RATE;
use crate::support::whole_file;
use crate::{Error, Event, LayoutOptions, Result};

/// The name of the audio in results and messages.
pub(super) const AUDIO_NAME: &str = "microphone";
/// The number of samples in 37 hours, which is all that a WAV file can hold.
const MAX_WAV_SAMPLES: u32 = 37 * 3600 * SAMPLE_RATE;

/// Output paths that have been checked, but whose files have not been created yet.
pub(super) struct CheckedPaths<'a> {
    transcript: Option<(&'a Path, Format)>,
    recording: Option<&'a Path>,
}

pub(super) struct OutputFiles {
    transcript: Option<(PathBuf, TranscriptFile)>,
    recording: Option<(PathBuf, WavWriter<BufWriter<File>>)>,
    status: Status,
}

struct TranscriptFile {
    file: File,
    format: LiveFormat,
}

impl OutputFiles {
    pub fn check_paths<'a>(
        transcript: Option<&'a Path>,
        recording: Option<&'a Path>,
    ) -> Result<CheckedPaths<'a>> {
        let wrong = |path: &Path, problem| Error::Config(format!("{}: {problem}", path.display()));
        let extension =
            |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if let Some(path) = transcript.into_iter().chain(recording).find(|path| path.exists()) {
            return Err(wrong(path, "it exists, and is not written over; give another name"));
        }
        if let Some(path) = recording.filter(|path| extension(path) != "wav") {
            return Err(wrong(path, "a recording is WAV; give a name that ends in .wav"));
        }
        let format = |path| Format::of_path(path).unwrap_or(Format::Text);
        Ok(CheckedPaths { transcript: transcript.map(|path| (path, format(path))), recording })
    }

    pub fn write(&mut self, event: &Event, duration: f64) {
        if let Some((path, transcript)) = &mut self.transcript
            && !matches!(event, Event::Partial(_))
            && let Err(error) = transcript.write(path, event, duration)
        {
            self.status.fail(&Error::unwritable(path, error));
            self.transcript = None;
        }
    }

    pub fn record(&mut self, samples: &[f32]) {
        if let Some((path, writer)) = &mut self.recording
            && let Err(error) = append(writer, samples)
        {
            self.status.fail(&Error::unwritable(path, error));
            self.recording = None;
        }
    }

    pub fn finish(mut self, duration: f64) -> Status {
        if let Some((path, mut transcript)) = self.transcript
            && let Err(error) = transcript.rewrite(&path, duration)
        {
            self.status.fail(&Error::unwritable(&path, error));
        }
        self.status
    }
}

impl CheckedPaths<'_> {
    pub fn create(self, layout: LayoutOptions) -> Result<OutputFiles> {
        let create = |path| {
            keep_running_on_broken_pipe();
            File::create_new(path).map_err(|error| Error::unwritable(path, error))
        };
        let transcript = self.transcript.map(|(path, format)| {
            let format = LiveFormat::new(format, layout, AUDIO_NAME, false);
            Ok((path.into(), TranscriptFile { file: create(path)?, format }))
        });
        let transcript = transcript.transpose()?;
        let recording = self.recording.map(|path| {
            let (sample_rate, sample_format) = (SAMPLE_RATE, SampleFormat::Int);
            let spec = WavSpec { channels: 1, sample_rate, bits_per_sample: 16, sample_format };
            let writer = WavWriter::new(BufWriter::new(create(path)?), spec);
            Ok((path.into(), writer.map_err(|error| Error::unwritable(path, error))?))
        });
        if let (Some((path, _)), Some(Err(_))) = (&transcript, &recording) {
            // The empty transcript is removed, because its existence would make the next attempt
            // fail.
            fs::remove_file(path).ok();
        }
        Ok(OutputFiles { transcript, recording: recording.transpose()?, status: Status::Success })
    }
}

impl TranscriptFile {
    fn write(&mut self, path: &Path, event: &Event, duration: f64) -> io::Result<()> {
        self.file.write_all(self.format.render(event).as_bytes())?;
        self.rewrite(path, duration)
    }

    /// Rewrites a file that is written whole, such as subtitles, because a cue depends on the words that follow it.
    fn rewrite(&mut self, path: &Path, duration: f64) -> io::Result<()> {
        let Some(text) = self.format.whole_file(duration) else { return Ok(()) };
        whole_file::write(path, |file| file.write_all(text.as_bytes()))
    }
}

fn append(writer: &mut WavWriter<BufWriter<File>>, samples: &[f32]) -> hound::Result<()> {
    if writer.len() > MAX_WAV_SAMPLES {
        return Err(io::Error::other("a WAV file holds only 37 hours").into());
    }
    samples.iter().try_for_each(|sample| writer.write_sample((sample * 32768.0).round() as i16))?;
    writer.flush()
}
