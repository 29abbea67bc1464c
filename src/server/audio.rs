//! Audio that arrives in messages, as raw samples or in a container such as a browser's WebM.

use std::io::{self, Read};
use std::thread;

use axum::body::Bytes;
use tokio::sync::mpsc;

use super::refusal::{Code, Refusal};
use crate::capture::{AudioFile, Downmix, PcmDecoder, RawFormat, ReadOptions, RecordingBytes};

pub(super) const MAX_CHANNELS: usize = 20;
/// A container that gives no samples for this long is not one that can be streamed.
const MAX_BYTES_WITHOUT_AUDIO: usize = 4 << 20;

/// The same number of samples for each audio channel that is transcribed separately.
pub(super) struct Packet {
    pub sample_rate: u32,
    pub channels: Vec<Vec<f32>>,
}

pub(super) struct RawDecoder {
    pub format: RawFormat,
    pcm: PcmDecoder,
    /// Samples that do not make a frame yet.
    remainder: Vec<f32>,
    downmix: Option<Downmix>,
    /// The rest of the last message.
    unread: Option<Bytes>,
}

/// Demuxers pull their bytes, so this one has a thread. The two take turns: after [`Self::feed`],
/// [`Self::next`] gives packets until the thread has used the bytes up.
pub(super) struct ContainerDecoder {
    bytes: Option<mpsc::Sender<Bytes>>,
    /// The thread's packets. It sends `None` to ask for more bytes.
    packets: mpsc::Receiver<Result<Option<Packet>, Refusal>>,
    bytes_without_audio: usize,
}

impl RawDecoder {
    /// It mixes the channels unless it `splits` them.
    pub fn new(format: RawFormat, splits: bool) -> Result<Self, Refusal> {
        check_rate(format.sample_rate)?;
        check_channels(format.channels)?;
        let pcm = PcmDecoder::new(format.encoding);
        let downmix = (!splits).then(|| Downmix::new(format.sample_rate));
        Ok(Self { format, pcm, remainder: Vec::new(), downmix, unread: None })
    }

    pub fn feed(&mut self, message: Bytes) {
        self.unread = Some(message);
    }

    /// Returns the next part of the message that it was fed. An empty message gives one empty packet,
    /// so that it opens a stream, or is refused one, as any other does.
    pub fn next_packet(&mut self) -> Option<Packet> {
        let mut unread = self.unread.take()?;
        let packet = self.decode(&next_part(&mut unread).unwrap_or_default());
        self.unread = Some(unread).filter(|rest| !rest.is_empty());
        Some(packet)
    }

    pub fn decode(&mut self, bytes: &[u8]) -> Packet {
        let RawFormat { sample_rate, channels: count, .. } = self.format;
        self.remainder.extend(self.pcm.decode(bytes));
        let frames = self.remainder.chunks_exact(count);
        let samples_of = |channel| frames.clone().map(|frame| frame[channel]).collect();
        let mut channels: Vec<Vec<f32>> = (0..count).map(samples_of).collect();
        self.remainder.drain(..channels[0].len() * count);
        if let Some(downmix) = &mut self.downmix {
            downmix.mix(&mut channels, None);
        }
        Packet { sample_rate, channels }
    }
}

impl ContainerDecoder {
    pub fn start(first: Bytes, splits: bool) -> Result<Self, Refusal> {
        if first.get(4..8) == Some(b"ftyp") {
            return Err(Code::BadAudio.because("MP4 cannot be streamed; send WebM or Ogg"));
        }
        let ((bytes, more), (sender, packets)) = (mpsc::channel(1), mpsc::channel(1));
        let (bytes_without_audio, asks) = (first.len(), sender.clone());
        let source = MessageReader { unread: first, more, asks };
        let decode = move || {
            let bad = |error| Refusal::of(error, Code::BadAudio);
            let work = || {
                // ffmpeg would read ahead, and could not take turns with the connection.
                let options = ReadOptions { is_built_in_only: true, ..ReadOptions::default() };
                let bytes = RecordingBytes::Pipe(Box::new(source));
                let mut file = AudioFile::new("the stream".into(), bytes, &options).map_err(bad)?;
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
        Ok(Self { bytes: Some(bytes), packets, bytes_without_audio })
    }

    pub async fn feed(&mut self, bytes: Bytes) -> Result<(), Refusal> {
        if self.bytes_without_audio > MAX_BYTES_WITHOUT_AUDIO {
            return Err(Code::BadAudio.because("the container gives no audio; send WebM or Ogg"));
        }
        self.bytes_without_audio += bytes.len();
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
        Ok(packet.inspect(|_| self.bytes_without_audio = 0))
    }
}

/// Takes the first bytes of a message. A long one is taken in parts, as the engine has room for them.
pub(super) fn next_part(message: &mut Bytes) -> Option<Bytes> {
    const BYTES_AT_ONCE: usize = 16 << 10;
    (!message.is_empty()).then(|| message.split_to(message.len().min(BYTES_AT_ONCE)))
}

/// Refuses unusual rates. One that is no multiple of 25 could need a resampling filter that is a
/// second long.
pub(super) fn check_rate(sample_rate: u32) -> Result<(), Refusal> {
    if (8_000..=192_000).contains(&sample_rate) && sample_rate.is_multiple_of(25) {
        return Ok(());
    }
    Err(Code::BadRequest.because(format_args!(
        "sample_rate is {sample_rate}, but must be a multiple of 25 from 8000 to 192000"
    )))
}

/// Returns the next packet of a file.
pub(super) fn read(file: &mut AudioFile, splits: bool) -> Result<Option<Packet>, Refusal> {
    if splits {
        check_channels(file.channels())?;
    }
    let sample_rate = file.sample_rate();
    let channels =
        file.read_channels(!splits).map_err(|error| Refusal::of(error, Code::BadAudio))?;
    Ok(channels.map(|channels| Packet { sample_rate, channels: channels.to_vec() }))
}

fn check_channels(channels: usize) -> Result<(), Refusal> {
    if (1..=MAX_CHANNELS).contains(&channels) {
        return Ok(());
    }
    Err(Code::BadRequest
        .because(format_args!("there are {channels} channels, but must be 1 to {MAX_CHANNELS}")))
}

struct MessageReader {
    unread: Bytes,
    more: mpsc::Receiver<Bytes>,
    asks: mpsc::Sender<Result<Option<Packet>, Refusal>>,
}

impl Read for MessageReader {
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
