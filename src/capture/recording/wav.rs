//! A WAV demuxer for what recorders and pipes really write: RIFF, RIFX and RF64, with size fields
//! that are zero, placeholders or a little off. Symphonia's own refuses these; its decoders are used.

use std::io::{self, Cursor, Read};

use symphonia::core::audio::{Channels, Position};
use symphonia::core::codecs::audio::well_known::*;
use symphonia::core::codecs::audio::{AudioCodecId, AudioCodecParameters};
use symphonia::core::packet::Packet;
use symphonia::core::units::{Duration, Timestamp};

use crate::capture::{Encoding, RawFormat};

/// A pipe's packets are small, so that a live one is not held up. This is 32 ms at 16 kHz.
pub(super) const PIPE_PACKET_FRAMES: usize = 512;
/// A file's are as long as those of FLAC usually are, which takes less work.
pub(super) const FILE_PACKET_FRAMES: usize = 4096;
/// A writer that cannot seek back puts a size near 2^31 or 2^32 in the header.
const PLACEHOLDER_SIZES: std::ops::RangeInclusive<u64> = 0x7FFF_0000..=0xFFFF_FFFF;
const EXTENSIBLE: u16 = 0xFFFE;

pub(super) struct WavReader {
    source: Box<dyn Read + Send + Sync>,
    packet_frames: usize,
    big_endian: bool,
    /// A block is one frame of PCM, or many of ADPCM.
    block_bytes: usize,
    block_frames: usize,
    /// The bytes of audio that are left according to the header. It is `None` once the audio has
    /// proved longer than the header says.
    promised: Option<u64>,
    size_is_placeholder: bool,
    size_is_odd: bool,
    /// Bytes that do not fill a block yet.
    buffer: Vec<u8>,
}

impl WavReader {
    /// Takes samples that have no header. The `format` must have 1 to 1,000 channels.
    pub fn raw(
        source: Box<dyn Read + Send + Sync>,
        packet_frames: usize,
        format: RawFormat,
    ) -> (Self, AudioCodecParameters) {
        let (codec, sample_bytes) = match format.encoding {
            Encoding::S16le => (CODEC_ID_PCM_S16LE, 2),
            Encoding::F32le => (CODEC_ID_PCM_F32LE, 4),
            Encoding::Mulaw => (CODEC_ID_PCM_MULAW, 1),
            Encoding::Alaw => (CODEC_ID_PCM_ALAW, 1),
        };
        let reader = Self {
            block_bytes: sample_bytes * format.channels,
            ..Self::at_start(source, packet_frames)
        };
        let channels = Channels::Discrete(format.channels as u16);
        let parameters = reader.parameters(codec, format.sample_rate, channels);
        (reader, parameters)
    }

    /// Reads the header, up to the first sample.
    pub fn new(
        source: Box<dyn Read + Send + Sync>,
        packet_frames: usize,
    ) -> io::Result<(Self, AudioCodecParameters)> {
        let mut reader = Self::at_start(source, packet_frames);
        reader.big_endian = reader.bytes(12)?.starts_with(b"RIFX");
        let (mut parameters, mut size_64) = (None, None);
        loop {
            let header = reader.bytes(8)?;
            let size = reader.number(&header[4..]);
            let mut unread = size + size % 2;
            match &header[..4] {
                b"data" => {
                    let size = size_64.unwrap_or(size);
                    reader.promised = Some(size);
                    reader.size_is_placeholder = PLACEHOLDER_SIZES.contains(&size);
                    reader.size_is_odd = size % 2 == 1;
                    let missing = || io::Error::other("the WAV header has no format chunk");
                    return Ok((reader, parameters.ok_or_else(missing)?));
                }
                b"fmt " if size >= 16 => {
                    let chunk = reader.bytes(size.min(40))?;
                    unread -= chunk.len() as u64;
                    parameters = Some(reader.parse_format(&chunk)?);
                }
                b"ds64" if size >= 16 => {
                    let chunk = reader.bytes(16)?;
                    unread -= 16;
                    size_64 = Some(reader.number(&chunk[8..]));
                }
                _ => {}
            }
            io::copy(&mut (&mut reader.source).take(unread), &mut io::sink())?;
        }
    }

    pub fn next_packet(&mut self) -> io::Result<Option<Packet>> {
        if self.promised == Some(0) {
            self.look_past_promised_end()?;
        }
        let packet_bytes = self.packet_frames.div_ceil(self.block_frames) * self.block_bytes;
        let wanted = (packet_bytes - self.buffer.len()) as u64;
        let mut source = (&mut self.source).take(self.promised.map_or(wanted, |n| n.min(wanted)));
        self.buffer.reserve(packet_bytes);
        let read = source.read_to_end(&mut self.buffer)?;
        if read == 0 {
            return Ok(None);
        }
        self.promised = self.promised.map(|bytes| bytes - read as u64);

        let blocks = self.buffer.len() / self.block_bytes;
        let rest = self.buffer.split_off(blocks * self.block_bytes);
        let frames = Duration::new((blocks * self.block_frames) as u64);
        Ok(Some(Packet::new(0, Timestamp::ZERO, frames, std::mem::replace(&mut self.buffer, rest))))
    }

    /// Returns whether the header promised more audio. Call it after the last packet.
    pub fn was_cut_short(&self) -> bool {
        // Some writers count the header in the size of the audio.
        const SLACK_BYTES: u64 = 64;
        !self.size_is_placeholder && self.promised.is_some_and(|bytes| bytes > SLACK_BYTES)
    }

    fn at_start(source: Box<dyn Read + Send + Sync>, packet_frames: usize) -> Self {
        Self {
            source,
            packet_frames,
            big_endian: false,
            block_bytes: 0,
            block_frames: 1,
            promised: None,
            size_is_placeholder: false,
            size_is_odd: false,
            buffer: Vec::new(),
        }
    }

    /// What follows the promised bytes is audio too, unless it is another chunk or a tag.
    fn look_past_promised_end(&mut self) -> io::Result<()> {
        let mut next = Vec::new();
        (&mut self.source).take(9).read_to_end(&mut next)?;
        let is_trailer = |bytes: &[u8]| {
            let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b" _".contains(byte);
            bytes.len() < 8
                || bytes.starts_with(b"ID3")
                || bytes.starts_with(b"TAG")
                || (bytes[..4].iter().all(is_name) && self.number(&bytes[4..8]) < 1 << 24)
        };
        if is_trailer(&next) || (self.size_is_odd && is_trailer(&next[1..])) {
            self.source = Box::new(io::empty());
        } else {
            let rest = std::mem::replace(&mut self.source, Box::new(io::empty()));
            self.source = Box::new(Cursor::new(next).chain(rest));
            self.promised = None;
        }
        Ok(())
    }

    fn parse_format(&mut self, chunk: &[u8]) -> io::Result<AudioCodecParameters> {
        let field = |at: usize| chunk.get(at..at + 2).map_or(0, |bytes| self.number(bytes) as u16);
        let tag = if field(0) == EXTENSIBLE { field(24) } else { field(0) };
        let (channels, block_bytes) = (usize::from(field(2)), usize::from(field(12)));
        let mask = chunk.get(20..24).filter(|_| field(0) == EXTENSIBLE && channels > 2);
        let damaged = || io::Error::other("the WAV header is damaged");
        if channels == 0 || block_bytes == 0 {
            return Err(damaged());
        }
        // Samples fill their container from the top, so 24 bits in 4 bytes read as 32.
        let codec = self.codec(tag, block_bytes / channels)?;
        let nibbles_after =
            |header: usize| block_bytes.checked_sub(header * channels).map(|n| 2 * n);
        self.block_frames = match codec {
            CODEC_ID_ADPCM_MS => nibbles_after(7).ok_or_else(damaged)? / channels + 2,
            CODEC_ID_ADPCM_IMA_WAV => nibbles_after(4).ok_or_else(damaged)? / channels + 1,
            _ => 1,
        };
        self.block_bytes = block_bytes;

        let layout =
            mask.and_then(|mask| Position::from_wave_channel_mask(self.number(mask) as u32));
        let layout = layout.map(Channels::Positioned).filter(|layout| layout.count() == channels);
        let channels = layout.unwrap_or(Channels::Discrete(channels as u16));
        Ok(self.parameters(codec, self.number(&chunk[4..8]) as u32, channels))
    }

    fn parameters(
        &self,
        codec: AudioCodecId,
        rate: u32,
        channels: Channels,
    ) -> AudioCodecParameters {
        let mut parameters = AudioCodecParameters::new();
        parameters
            .for_codec(codec)
            .with_sample_rate(rate)
            .with_channels(channels)
            .with_frames_per_block(self.block_frames as u64)
            .with_max_frames_per_packet(
                self.packet_frames.next_multiple_of(self.block_frames) as u64
            );
        parameters
    }

    fn codec(&self, tag: u16, sample_bytes: usize) -> io::Result<AudioCodecId> {
        let ordered = |little, big| if self.big_endian { big } else { little };
        Ok(match (tag, sample_bytes) {
            (0x01, 1) => CODEC_ID_PCM_U8,
            (0x01, 2) => ordered(CODEC_ID_PCM_S16LE, CODEC_ID_PCM_S16BE),
            (0x01, 3) => ordered(CODEC_ID_PCM_S24LE, CODEC_ID_PCM_S24BE),
            (0x01, 4) => ordered(CODEC_ID_PCM_S32LE, CODEC_ID_PCM_S32BE),
            (0x03, 4) => ordered(CODEC_ID_PCM_F32LE, CODEC_ID_PCM_F32BE),
            (0x03, 8) => ordered(CODEC_ID_PCM_F64LE, CODEC_ID_PCM_F64BE),
            (0x06, 1) => CODEC_ID_PCM_ALAW,
            (0x07, 1) => CODEC_ID_PCM_MULAW,
            (0x02, _) => CODEC_ID_ADPCM_MS,
            (0x11, _) => CODEC_ID_ADPCM_IMA_WAV,
            _ => {
                let name = match tag {
                    0x01 | 0x03 | 0x06 | 0x07 => format!("PCM in {sample_bytes} bytes"),
                    0x31 => "GSM 6.10".into(),
                    0x40 | 0x45 | 0x64 => "G.726".into(),
                    0x50 | 0x55 => "MPEG audio".into(),
                    0x65 | 0x28F => "G.722".into(),
                    0x2000 => "AC-3".into(),
                    _ => format!("format {tag:#06x}"),
                };
                return Err(io::Error::new(io::ErrorKind::Unsupported, format!("{name} in WAV")));
            }
        })
    }

    fn bytes(&mut self, len: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len as usize];
        self.source.read_exact(&mut bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other("the WAV header is cut short"),
            _ => error,
        })?;
        Ok(bytes)
    }

    fn number(&self, bytes: &[u8]) -> u64 {
        let shift_in = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        if self.big_endian {
            bytes.iter().fold(0, shift_in)
        } else {
            bytes.iter().rev().fold(0, shift_in)
        }
    }
}
