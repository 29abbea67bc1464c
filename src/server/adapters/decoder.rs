//! Audio that arrives in messages, as raw samples or in a container such as a browser's WebM.

use std::io::{self, Read};
use std::thread;

use axum::body::Bytes;
use symphonia::core::io::ReadOnlySource;
use tokio::sync::mpsc;

use crate::capture::{AudioFile, Downmix, Encoding, PcmDecoder};
use crate::server::protocol::{Code, Refusal};
use crate::server::served::{NAME, check_rate};

pub(super) const MOST_CHANNELS: usize = 20;
/// A container that gives no samples for this long is not one that can be streamed.
const MOST_BYTES_UNHEARD: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct RawFormat {
    pub encoding: Encoding,
    pub sample_rate: u32,
    pub channels: usize,
}

/// As many samples for each side.
pub(super) struct Packet {
    pub sample_rate: u32,
    pub sides: Vec<Vec<f32>>,
}

pub(super) struct RawDecoder {
    pub format: RawFormat,
    pcm: PcmDecoder,
    /// Samples that do not make a frame yet.
    remainder: Vec<f32>,
    downmix: Option<Downmix>,
}

/// Demuxers pull their bytes, so this one has a thread. The two take turns: after [`Self::feed`],
/// [`Self::next`] gives packets until the thread has used the bytes up.
pub(super) struct ContainerDecoder {
    bytes: Option<mpsc::Sender<Bytes>>,
    /// `None` asks for more bytes.
    packets: mpsc::Receiver<Result<Option<Packet>, Refusal>>,
    bytes_unheard: usize,
}

impl RawDecoder {
    /// Unless it `splits` the channels into sides, it mixes them.
    pub fn new(format: RawFormat, splits: bool) -> Result<Self, Refusal> {
        check_rate(format.sample_rate)?;
        check_channels(format.channels)?;
        let (pcm, downmix) = (PcmDecoder::new(format.encoding), (!splits).then(Downmix::default));
        Ok(Self { format, pcm, remainder: Vec::new(), downmix })
    }

    pub fn decode(&mut self, bytes: &[u8]) -> Packet {
        let RawFormat { sample_rate, channels, .. } = self.format;
        self.remainder.extend(self.pcm.decode(bytes));
        let frames = self.remainder.chunks_exact(channels);
        let side = |channel| frames.clone().map(|frame| frame[channel]).collect();
        let mut sides: Vec<Vec<f32>> = (0..channels).map(side).collect();
        self.remainder.drain(..sides[0].len() * channels);
        if let Some(downmix) = &mut self.downmix {
            downmix.mix(&mut sides);
            sides.truncate(1);
        }
        Packet { sample_rate, sides }
    }
}

impl ContainerDecoder {
    pub fn start(first: Bytes, splits: bool) -> Result<Self, Refusal> {
        if first.get(4..8) == Some(b"ftyp") {
            return Err(Code::BadAudio.because("MP4 cannot be streamed; send WebM or Ogg"));
        }
        let ((bytes, more), (sender, packets)) = (mpsc::channel(1), mpsc::channel(1));
        let (bytes_unheard, asks) = (first.len(), sender.clone());
        let source = Box::new(ReadOnlySource::new(Messages { unread: first, more, asks }));
        let decode = move || {
            let bad = |error| Refusal::of(error, Code::BadAudio);
            let work = || {
                let mut file = AudioFile::new(NAME.into(), source).map_err(bad)?;
                while let Some(packet) = read(&mut file, splits)?
                    && sender.blocking_send(Ok(Some(packet))).is_ok()
                {}
                Ok(())
            };
            // If the connection has gone, nobody is left to tell.
            work().or_else(|refusal| sender.blocking_send(Err(refusal))).ok();
        };
        let thread = thread::Builder::new().name("sayso-demuxer".into());
        thread.spawn(decode).map_err(|error| Code::Overloaded.because(error))?;
        Ok(Self { bytes: Some(bytes), packets, bytes_unheard })
    }

    pub async fn feed(&mut self, bytes: Bytes) -> Result<(), Refusal> {
        if self.bytes_unheard > MOST_BYTES_UNHEARD {
            return Err(Code::BadAudio.because("the container gives no audio; send WebM or Ogg"));
        }
        self.bytes_unheard += bytes.len();
        match &self.bytes {
            Some(sender) if sender.send(bytes).await.is_ok() => Ok(()),
            _ => Err(Code::BadAudio.because("audio came after the container's end; connect again")),
        }
    }

    pub fn end(&mut self) {
        self.bytes = None;
    }

    pub async fn next(&mut self) -> Result<Option<Packet>, Refusal> {
        let packet = self.packets.recv().await.unwrap_or(Ok(None))?;
        Ok(packet.inspect(|_| self.bytes_unheard = 0))
    }
}

/// The next packet of a file.
pub(super) fn read(file: &mut AudioFile, splits: bool) -> Result<Option<Packet>, Refusal> {
    if splits {
        check_channels(file.channels())?;
    }
    let sample_rate = file.sample_rate();
    let sides = file.read_channels(!splits).map_err(|error| Refusal::of(error, Code::BadAudio))?;
    Ok(sides.map(|sides| Packet { sample_rate, sides: sides.to_vec() }))
}

fn check_channels(channels: usize) -> Result<(), Refusal> {
    if (1..=MOST_CHANNELS).contains(&channels) {
        return Ok(());
    }
    Err(Code::BadRequest
        .because(format_args!("there are {channels} channels, but must be 1 to {MOST_CHANNELS}")))
}

struct Messages {
    unread: Bytes,
    more: mpsc::Receiver<Bytes>,
    asks: mpsc::Sender<Result<Option<Packet>, Refusal>>,
}

impl Read for Messages {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty()
            && !out.is_empty()
            && !self.more.is_closed()
            && self.asks.blocking_send(Ok(None)).is_ok()
        {
            self.unread = self.more.blocking_recv().unwrap_or_default();
        }
        let part = self.unread.split_to(self.unread.len().min(out.len()));
        out[..part.len()].copy_from_slice(&part);
        Ok(part.len())
    }
}
