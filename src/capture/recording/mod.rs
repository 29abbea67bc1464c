//! Reads a recording in any format, on the timeline that a player shows.
//!
//! ```text
//! bytes ─► joined files ─► demuxer ─► decoders ─► playback ─► downmix ─► one rate
//!   └───► ffmpeg ─┘
//! ```

mod address;
mod adts;
mod codecs;
mod conform;
mod container;
mod decode_queue;
mod demuxer;
mod ffmpeg;
mod joined;
mod matroska;
mod mp4;
mod packet_decoder;
mod playback;
mod read_ahead;
mod reader;
mod signature;
mod source_failure;
mod timeline;
mod tracks;
mod wav;

use std::fmt::{self, Debug};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tracing::{info, warn};

use super::{LONG_BLOCK_SAMPLES, LONG_RECORDING_SECONDS, RawFormat};
use crate::config::TrackChoice;
use crate::support::whole_file::names_open_descriptor;
use crate::{Config, Error, Result};
pub(crate) use address::Address;
use codecs::ReadError;
use demuxer::Demuxer;
use ffmpeg::{Ffmpeg, FfmpegInput};
pub(crate) use ffmpeg::{FfmpegProcess, version as ffmpeg_version};
use joined::JoinedFiles;
use playback::Playback;
use read_ahead::ReadAhead;
pub(crate) use reader::damage_warning;
use reader::{RecordingReader, SampleBlock};
use source_failure::SourceFailure;

/// This is short enough for a caller that plays a recording at its own pace.
const BLOCK_SAMPLES: usize = 4096;
const INSTALL_FFMPEG: &str = "install the ffmpeg package";

/// A recording in any supported format, which is decoded as it is read.
///
/// The format is found from the content, and one that is not built in goes through the `ffmpeg` on the
/// path. The samples are those of the default track, at the times that a player gives them.
/// [`Engine::transcribe`](crate::Engine::transcribe) takes one, and so does
/// [`Stream::push_file`](crate::Stream::push_file).
pub struct AudioFile {
    name: String,
    sample_rate: u32,
    channels: usize,
    samples_read: u64,
    /// What was read last.
    block: SampleBlock,
    reader: ReaderPlace,
    /// The length up to which a long file's packets are joined.
    block_samples: usize,
    source_failure: SourceFailure,
}

/// A long file's reader moves to a thread of its own.
enum ReaderPlace {
    Here(Box<RecordingReader>),
    Ahead(ReadAhead),
    /// That thread could not be started.
    Failed,
}

/// Where a recording's bytes come from.
pub(crate) enum RecordingBytes {
    /// An open file, with its path if the user has named it.
    File(File, Option<PathBuf>),
    Pipe(Box<dyn Read + Send>),
    Address(Address),
}

/// How an [`AudioFile`] is read. By default, its header gives its format and its track.
#[derive(Debug, Clone, Default)]
pub struct ReadOptions {
    pub(crate) track: Option<TrackChoice>,
    /// The format of samples that have no header.
    pub raw: Option<RawFormat>,
    pub(crate) is_built_in_only: bool,
}

impl ReadOptions {
    /// Takes the setting `track`, which [`Config::with_settings`] can give.
    pub fn of(config: &Config) -> Self {
        Self { track: config.commands.track.clone(), ..Self::default() }
    }
}

impl AudioFile {
    /// Opens a file and reads its header.
    ///
    /// # Errors
    /// [`Error::Input`] if it cannot be read, or is not audio in a supported format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &ReadOptions::default())
    }

    /// The same for another track, or for raw samples.
    pub fn open_with(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| Self::unreadable(&name, &error))?;
        Self::new(name, RecordingBytes::File(file, Some(path.into())), options)
    }

    /// Reads the bytes of a file from anywhere, such as memory, a pipe or a socket. Errors and
    /// warnings call it by `name`. An MP4 file is first copied to a temporary file, because its
    /// index may come last. If ffmpeg is needed, it can open no file or address that the bytes name.
    ///
    /// # Errors
    /// [`Error::Input`] if it cannot be read, or is not audio in a supported format.
    pub fn from_reader(
        name: impl Into<String>,
        reader: impl Read + Send + 'static,
    ) -> Result<Self> {
        Self::from_reader_with(name, reader, &ReadOptions::default())
    }

    /// The same for another track, or for raw samples.
    pub fn from_reader_with(
        name: impl Into<String>,
        reader: impl Read + Send + 'static,
        options: &ReadOptions,
    ) -> Result<Self> {
        let (name, source_failure) = (name.into(), SourceFailure::default());
        let audio =
            Self::new(name.clone(), RecordingBytes::Pipe(source_failure.watch(reader)), options);
        source_failure.check(&name)?;
        Ok(Self { source_failure, ..audio? })
    }

    pub(crate) fn new(name: String, bytes: RecordingBytes, options: &ReadOptions) -> Result<Self> {
        let (playback, ffmpeg) = start(bytes, options)
            .map_err(|error| explain(&name, error, options.is_built_in_only))?;
        let note = ffmpeg.as_ref().map_or(&playback.demuxer.note, |ffmpeg| &ffmpeg.note);
        note.iter().for_each(|note| info!("{name}: {note}"));
        Ok(Self {
            name,
            sample_rate: playback.rate,
            channels: playback.channels(),
            samples_read: 0,
            block: SampleBlock::default(),
            reader: ReaderPlace::Here(Box::new(RecordingReader::new(playback, ffmpeg))),
            block_samples: BLOCK_SAMPLES,
            source_failure: SourceFailure::default(),
        })
    }

    pub(crate) fn unreadable(name: &str, error: &io::Error) -> Error {
        Error::input(name, format!("{error}; check the path"))
    }

    /// What errors and warnings call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its samples a second, in each channel. A later part that has another rate is converted.
    pub fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    /// How many audio channels it begins with.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// Returns the next samples, with all channels mixed into one, or `None` at the end.
    ///
    /// # Errors
    /// [`Error::Input`] if the rest of the file cannot be read or decoded.
    pub fn read(&mut self) -> Result<Option<&[f32]>> {
        Ok(self.read_channels(true)?.map(|mixed| &mixed[0][..]))
    }

    /// Returns the next samples of each channel. If it `mixes` them, it returns only one channel. All the
    /// calls for one recording must agree on that.
    pub(crate) fn read_channels(&mut self, mixes: bool) -> Result<Option<&[Vec<f32>]>> {
        let count = if mixes { 1 } else { self.channels };
        while !self.block.is_last() {
            // Once reading has begun, it is too late to turn to ffmpeg.
            let block = self.read_block(count).map_err(|error| explain(&self.name, error, true));
            self.block = self.source_failure.check(&self.name).and(block)?;
            self.warnings().iter().for_each(|warning| warn!("{}: {warning}", self.name));
            if let len @ 1.. = self.block.planes[0].len() {
                self.samples_read += len as u64;
                return Ok(Some(&self.block.planes));
            }
        }
        Ok(None)
    }

    /// Lets a long file give many seconds at a time, which a stream can share among threads.
    pub(crate) fn allow_long_blocks(&mut self) {
        self.block_samples = LONG_BLOCK_SAMPLES;
    }

    /// Returns its ffmpeg, if that reads from something of no known length, such as a live stream.
    pub(crate) fn endless_process(&self) -> Option<FfmpegProcess> {
        self.ffmpeg().filter(|it| it.is_endless).map(|it| it.process.clone())
    }

    pub(crate) fn is_download(&self) -> bool {
        self.ffmpeg().is_some_and(|ffmpeg| ffmpeg.is_download)
    }

    fn ffmpeg(&self) -> Option<&Ffmpeg> {
        if let ReaderPlace::Here(reader) = &self.reader { reader.ffmpeg.as_ref() } else { None }
    }

    pub(crate) fn damaged_packets(&self) -> usize {
        self.block.damaged_packets
    }

    /// Returns what was wrong with a file that has been read to its end.
    pub(crate) fn warnings(&self) -> &[String] {
        self.block.warnings.as_deref().unwrap_or_default()
    }

    fn read_block(&mut self, count: usize) -> Result<SampleBlock, ReadError> {
        let is_long = self.samples_read > LONG_RECORDING_SECONDS * u64::from(self.sample_rate);
        self.reader = match std::mem::replace(&mut self.reader, ReaderPlace::Failed) {
            ReaderPlace::Here(reader) if is_long && reader.has_own_file() => {
                ReaderPlace::Ahead(ReadAhead::start(
                    reader,
                    count,
                    self.block_samples.min(LONG_BLOCK_SAMPLES / count),
                )?)
            }
            other => other,
        };
        match &mut self.reader {
            ReaderPlace::Here(reader) => reader.read(count),
            ReaderPlace::Ahead(read_ahead) => read_ahead.read(),
            ReaderPlace::Failed => {
                Err(ReadError::Other("no thread could be started to read it".into()))
            }
        }
    }
}

impl Debug for AudioFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AudioFile").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Tries the built-in readers, and then ffmpeg.
fn start(
    bytes: RecordingBytes,
    options: &ReadOptions,
) -> Result<(Playback, Option<Ffmpeg>), ReadError> {
    let (source, file, path): (Box<dyn Read + Send>, _, _) = match bytes {
        RecordingBytes::Address(_) if ffmpeg::version().is_none() => {
            return Err(ReadError::Foreign("on a network".into()));
        }
        RecordingBytes::Address(address) => {
            return delegate(FfmpegInput::Address(address), options);
        }
        RecordingBytes::File(file, path) if file.metadata()?.is_file() => {
            (Box::new(file.try_clone()?), Some(file), path)
        }
        RecordingBytes::File(fifo, _) => (Box::new(fifo), None, None),
        RecordingBytes::Pipe(pipe) => (pipe, None, None),
    };
    let (bytes, may_delegate) = (JoinedFiles::new(source), !options.is_built_in_only);
    let mut playback =
        Playback::new(Demuxer::new(bytes.clone(), file, options.track.clone(), may_delegate));
    let opened = match options.raw {
        Some(format) => {
            playback.demuxer.open_raw(format);
            Ok(())
        }
        None => playback.demuxer.open(path.as_deref()),
    };
    let Err(error) = opened.and_then(|()| playback.start()) else {
        bytes.forget_head();
        return Ok((playback, None));
    };
    let is_hopeless = matches!(error, ReadError::Unreadable(_) | ReadError::Other(_));
    if is_hopeless || !may_delegate || ffmpeg::version().is_none() {
        return Err(error);
    }
    let has_unread_file = playback.demuxer.has_next_movie()?;
    // A path such as /dev/stdin means something else in another process.
    let path = path.filter(|path| !names_open_descriptor(path));
    let input = match (path, playback.demuxer.file) {
        (Some(path), _) => FfmpegInput::Path(path),
        (None, Some(file)) => FfmpegInput::File(file),
        (None, None) => FfmpegInput::Pipe(Some(bytes.take_rewound().ok_or(error)?)),
    };
    let (mut playback, ffmpeg) = delegate(input, options)?;
    playback.demuxer.has_unread_file = has_unread_file;
    Ok((playback, ffmpeg))
}

fn delegate(
    input: FfmpegInput,
    options: &ReadOptions,
) -> Result<(Playback, Option<Ffmpeg>), ReadError> {
    let (mut ffmpeg, output) = Ffmpeg::start(input, options.track.as_ref())?;
    let bytes = JoinedFiles::new(Box::new(output));
    bytes.forget_head();
    let mut playback = Playback::new(Demuxer::new(bytes.clone(), None, None, false));
    let started = playback.demuxer.open_decoded().and_then(|()| playback.start());
    if (started.is_err() || playback.timeline.queue.is_empty()) && bytes.peek(1)?.is_empty() {
        let error = ffmpeg.finish().unwrap_or_else(Some);
        let error = error.map(|error| format!(" ({error})")).unwrap_or_default();
        if ffmpeg.is_download {
            let problem =
                format!("it gives no audio{error}; if its server cannot seek, download it first");
            return Err(ReadError::Other(problem));
        }
        return Err(ReadError::Other(format!(
            "it is damaged, and holds no audio that decodes{error}"
        )));
    }
    started.map(|()| (playback, Some(ffmpeg)))
}

fn explain(name: &str, error: ReadError, is_built_in_only: bool) -> Error {
    let problem = match error {
        ReadError::Unreadable(error) => return AudioFile::unreadable(name, &error),
        ReadError::Foreign(format) if is_built_in_only => {
            format!("it has {format}, which cannot be read here; convert it to WAV, FLAC or Opus")
        }
        ReadError::Foreign(format) => {
            format!("it is {format}, which needs ffmpeg; {INSTALL_FFMPEG}")
        }
        ReadError::Unknown if is_built_in_only => "it is not audio in a known format".into(),
        ReadError::Unknown => {
            format!(
                "it is not audio in a format that is built in; for more formats, {INSTALL_FFMPEG}"
            )
        }
        ReadError::Damaged(why) => {
            format!("it is damaged ({why}); convert it to WAV or FLAC, for example with ffmpeg")
        }
        ReadError::Other(problem) => problem,
    };
    Error::input(name, problem)
}
