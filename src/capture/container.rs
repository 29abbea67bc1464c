//! Finds a file's container by its content, and reads the packets of its audio track.

use std::io::{self, BufReader, Cursor, Read, Seek};

use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::errors::Error as MediaError;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, Track, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream, ReadOnlySource};
use symphonia::core::packet::Packet;

use super::wav::{self, WavReader};

pub(super) enum Container {
    Wav(WavReader),
    Other { reader: Box<dyn FormatReader>, track: Track },
}

/// Why a file gave no packets.
pub(super) enum ContainerError {
    /// The operating system's reason.
    Unreadable(io::Error),
    Empty,
    /// What is wrong with the content.
    Undecodable(String),
}

impl From<io::Error> for ContainerError {
    fn from(error: io::Error) -> Self {
        match error.raw_os_error() {
            Some(_) => Self::Unreadable(error),
            None => Self::Undecodable(error.to_string()),
        }
    }
}

impl Container {
    pub fn open(
        mut source: Box<dyn MediaSource>,
    ) -> Result<(Self, AudioCodecParameters), ContainerError> {
        let mut head = Vec::new();
        (&mut source).take(12).read_to_end(&mut head)?;
        if head.is_empty() {
            return Err(ContainerError::Empty);
        }
        if wav::is_wav(&head) {
            let source = BufReader::with_capacity(1 << 16, Cursor::new(head).chain(source));
            let (reader, parameters) = WavReader::new(Box::new(source))?;
            return Ok((Self::Wav(reader), parameters));
        }

        let stream = MediaSourceStream::new(rewound(head, source)?, Default::default());
        let reader = symphonia::default::get_probe()
            .probe(&Hint::new(), stream, Default::default(), Default::default())
            .map_err(|error| {
                ContainerError::Undecodable(format!(
                    "it is damaged, or not audio in a known format ({error})"
                ))
            })?;
        let (track, parameters) = audio_track(&*reader).ok_or_else(|| {
            ContainerError::Undecodable("it has no audio track in a known codec".into())
        })?;
        Ok((Self::Other { reader, track }, parameters))
    }

    pub fn next_packet(&mut self) -> Result<Option<Packet>, MediaError> {
        match self {
            Self::Wav(reader) => Ok(reader.next_packet()?),
            Self::Other { reader, track } => loop {
                match reader.next_packet() {
                    Ok(Some(packet)) if packet.track_id != track.id => {}
                    // Live recordings have no end mark.
                    Err(MediaError::IoError(error))
                        if error.kind() == io::ErrorKind::UnexpectedEof =>
                    {
                        return Ok(None);
                    }
                    other => return other,
                }
            },
        }
    }

    /// Moves on to the next of several chained streams, as in a recording of Ogg radio.
    pub fn next_stream(&mut self) -> Option<AudioCodecParameters> {
        let Self::Other { reader, track } = self else { return None };
        let parameters;
        (*track, parameters) = audio_track(&**reader)?;
        Some(parameters)
    }

    /// Returns whether the header promised more than the `frames` that were decoded. Call it after
    /// the last packet.
    pub fn was_cut_short(&self, frames: u64) -> bool {
        // Encoder delay and padding make the counts differ a little.
        const SLACK_FRAMES: u64 = 8192;
        match self {
            Self::Wav(reader) => reader.was_cut_short(),
            // Raw AAC has no header, so its length is an estimate.
            Self::Other { reader, .. } if reader.format_info().short_name == "aac" => false,
            Self::Other { track, .. } => {
                track.num_frames.is_some_and(|n| n > frames + SLACK_FRAMES)
            }
        }
    }
}

/// Puts `head` back in front of `source`.
fn rewound(head: Vec<u8>, mut source: Box<dyn MediaSource>) -> io::Result<Box<dyn MediaSource>> {
    if source.is_seekable() {
        source.rewind()?;
        return Ok(source);
    }
    let is_mp4 = head.get(4..8) == Some(b"ftyp");
    let mut whole = Cursor::new(head).chain(source);
    if !is_mp4 {
        return Ok(Box::new(ReadOnlySource::new(whole)));
    }
    // MP4 usually has its index at the end, which a pipe cannot seek to.
    let mut spool = tempfile::tempfile()?;
    io::copy(&mut whole, &mut spool)?;
    spool.rewind()?;
    Ok(Box::new(spool))
}

fn audio_track(reader: &dyn FormatReader) -> Option<(Track, AudioCodecParameters)> {
    let track = reader.default_track(TrackType::Audio)?;
    Some((track.clone(), track.codec_params.as_ref()?.audio()?.clone()))
}
