//! Decodes an audio file, a packet at a time.

use std::fmt::{self, Debug, Display};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};

use symphonia::core::codecs::audio::well_known::*;
use symphonia::core::codecs::audio::{AudioCodecId, AudioCodecParameters, AudioDecoder};
use symphonia::core::codecs::registry::CodecRegistry;
use symphonia::core::errors::Error as MediaError;
use symphonia::core::io::{MediaSource, ReadOnlySource};
use tracing::warn;

use super::Downmix;
use super::container::{Container, ContainerError};
use crate::{Error, Result};

static CODECS: LazyLock<CodecRegistry> = LazyLock::new(|| {
    let mut codecs = CodecRegistry::new();
    symphonia::default::register_enabled_codecs(&mut codecs);
    codecs.register_audio_decoder::<symphonia_adapter_libopus::OpusDecoder>();
    codecs
});

/// A recording in any supported format, which is decoded as it is read.
///
/// The format is found from the content. [`Engine::transcribe`](crate::Engine::transcribe) takes
/// one, and so does [`Stream::push_file`](crate::Stream::push_file).
pub struct AudioFile {
    name: String,
    container: Container,
    decoder: Box<dyn AudioDecoder>,
    sample_rate: u32,
    channels: usize,
    planes: Vec<Vec<f32>>,
    downmix: Downmix,
    /// Whether `planes` holds the first packet, which was decoded to learn the rate.
    primed: bool,
    frames: u64,
    damaged_packets: usize,
}

impl AudioFile {
    /// Opens a path from the command line, where `-` means standard input.
    pub(crate) fn from_argument(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::from_reader("-", io::stdin());
        }
        Self::open(path)
    }

    /// Opens a file and reads its header.
    ///
    /// # Errors
    /// [`Error::Input`] if it cannot be read, or is not audio in a supported format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| Self::unreadable(&name, &error))?;
        Self::new(name, Box::new(file))
    }

    /// Reads the bytes of a file from anywhere, such as memory, a pipe or a socket. Errors and
    /// warnings call it by `name`. An MP4 file is first copied to a temporary file, because its
    /// index may come last.
    ///
    /// # Errors
    /// [`Error::Input`] if it cannot be read, or is not audio in a supported format.
    pub fn from_reader(
        name: impl Into<String>,
        reader: impl Read + Send + 'static,
    ) -> Result<Self> {
        Self::new(name.into(), Box::new(ReadOnlySource::new(SyncReader(Mutex::new(reader)))))
    }

    pub(crate) fn new(name: String, source: Box<dyn MediaSource>) -> Result<Self> {
        let (container, parameters) = Container::open(source).map_err(|error| match error {
            ContainerError::Unreadable(error) => Self::unreadable(&name, &error),
            ContainerError::Empty => Error::input(&name, "it is empty; record or copy it again"),
            ContainerError::Undecodable(problem) => undecodable(&name, problem),
        })?;
        let mut file = Self {
            decoder: decoder(&name, &parameters)?,
            sample_rate: parameters.sample_rate.unwrap_or_default(),
            channels: parameters.channels.as_ref().map_or(1, |channels| channels.count()),
            name,
            container,
            planes: Vec::new(),
            downmix: Downmix::default(),
            primed: false,
            frames: 0,
            damaged_packets: 0,
        };
        file.primed = file.decode_packet()?;
        if file.primed {
            file.channels = file.planes.len();
        } else if file.damaged_packets > 0 || file.container.was_cut_short(0) {
            return Err(undecodable(&file.name, "it is damaged, and holds no audio that decodes"));
        }
        Ok(file)
    }

    pub(crate) fn unreadable(name: &str, error: &io::Error) -> Error {
        Error::input(name, format!("{error}; check the path"))
    }

    /// What errors and warnings call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its samples a second, in each channel.
    pub fn sample_rate(&self) -> u32 {
        self.sample_rate
    }

    /// How many audio channels it has.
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

    /// Returns the next samples of each channel. If it `mixes` them, it returns only one channel.
    pub(crate) fn read_channels(&mut self, mixes: bool) -> Result<Option<&[Vec<f32>]>> {
        if !(std::mem::take(&mut self.primed) || self.decode_packet()?) {
            self.warnings().iter().for_each(|warning| warn!("{}: {warning}", self.name));
            return Ok(None);
        }
        if mixes {
            self.downmix.mix(&mut self.planes);
            return Ok(Some(&self.planes[..1]));
        }
        if self.planes.len() != self.channels {
            return Err(undecodable(&self.name, "its channels change part of the way in"));
        }
        Ok(Some(&self.planes))
    }

    pub(crate) fn damaged_packets(&self) -> usize {
        self.damaged_packets
    }

    /// Returns the warning for so many damaged packets, if there are any.
    pub(crate) fn damage(count: usize) -> Option<String> {
        (count > 0).then(|| format!("{count} damaged packets were skipped"))
    }

    /// Returns what was wrong with a file that has been read to its end.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::from_iter(Self::damage(self.damaged_packets));
        if self.container.was_cut_short(self.frames) {
            let seconds = self.frames as f64 / f64::from(self.sample_rate);
            warnings.push(format!("it is cut short or damaged; only {seconds:.1} s could be read"));
        }
        warnings
    }

    /// Fills `planes` with at least one frame, unless the file has ended.
    fn decode_packet(&mut self) -> Result<bool> {
        loop {
            let packet = match self.container.next_packet() {
                Ok(Some(packet)) => packet,
                Ok(None) => return Ok(false),
                Err(MediaError::ResetRequired) => {
                    let Some(parameters) = self.container.next_stream() else { return Ok(false) };
                    self.decoder = decoder(&self.name, &parameters)?;
                    continue;
                }
                Err(error) => {
                    return Err(undecodable(&self.name, format!("it is damaged ({error})")));
                }
            };
            let audio = match self.decoder.decode(&packet) {
                Ok(audio) if audio.is_empty() => continue,
                Ok(audio) => audio,
                Err(MediaError::DecodeError(_) | MediaError::IoError(_)) => {
                    self.damaged_packets += 1;
                    if self.frames == 0 {
                        continue;
                    }
                    // Silence of the last packet's length keeps later times right.
                    self.planes.iter_mut().for_each(|plane| plane.fill(0.0));
                    self.frames += self.planes[0].len() as u64;
                    return Ok(true);
                }
                Err(error) => return Err(undecodable(&self.name, error)),
            };
            if self.frames > 0 && audio.spec().rate() != self.sample_rate {
                return Err(undecodable(&self.name, "its sample rate changes part of the way in"));
            }
            self.sample_rate = audio.spec().rate();
            self.frames += audio.frames() as u64;
            audio.copy_to_vecs_planar(&mut self.planes);
            return Ok(true);
        }
    }
}

impl Debug for AudioFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AudioFile").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Symphonia wants a source that is `Sync`, which a caller's reader need not be.
struct SyncReader<R>(Mutex<R>);

impl<R: Read> Read for SyncReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).read(out)
    }
}

fn undecodable(name: &str, problem: impl Display) -> Error {
    Error::input(name, format!("{problem}; convert it to WAV or FLAC, for example with ffmpeg"))
}

fn decoder(name: &str, parameters: &AudioCodecParameters) -> Result<Box<dyn AudioDecoder>> {
    if CODECS.get_audio_decoder(parameters.codec).is_none() {
        let codec = codec_name(parameters.codec);
        return Err(undecodable(name, format!("the codec {codec} is not supported")));
    }
    let decoder = CODECS.make_audio_decoder(parameters, &Default::default());
    decoder.map_err(|error| undecodable(name, error))
}

/// Names the codecs that the containers know and no decoder here does.
fn codec_name(codec: AudioCodecId) -> String {
    let name = match codec {
        CODEC_ID_AC3 => "AC-3",
        CODEC_ID_EAC3 => "E-AC-3",
        CODEC_ID_DCA => "DTS",
        CODEC_ID_TRUEHD => "TrueHD",
        CODEC_ID_SPEEX => "Speex",
        CODEC_ID_WMA => "WMA",
        CODEC_ID_WAVPACK => "WavPack",
        CODEC_ID_TTA => "TTA",
        _ => return format!("with the id {codec}"),
    };
    name.into()
}
