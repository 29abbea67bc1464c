//! A demuxer for raw AAC. Each frame has its own rate and channels, and Symphonia's reads only the first's.

use std::io::{self, BufReader, ErrorKind, Read};

use symphonia::core::audio::{Channels, Position};
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::codecs::audio::well_known::CODEC_ID_AAC;

use super::joined::JoinedFiles;
use super::signature::tag_bytes;

const RATES: [u32; 12] =
    [96_000, 88_200, 64_000, 48_000, 44_100, 32_000, 24_000, 22_050, 16_000, 12_000, 11_025, 8000];
const HEADER_BYTES: usize = 7;

pub(super) struct AdtsReader {
    source: BufReader<JoinedFiles>,
    /// The sample rate and the code for the channels.
    format: (u32, u8),
    pub was_cut_short: bool,
}

impl AdtsReader {
    pub fn new(source: JoinedFiles) -> Self {
        Self { source: BufReader::new(source), format: (0, 0), was_cut_short: false }
    }

    /// Returns a frame's data, and its parameters if they are not those of the frame before it.
    pub fn next_frame(&mut self) -> io::Result<Option<(Vec<u8>, Option<AudioCodecParameters>)>> {
        let Some((header, rate, len)) = self.next_header()? else { return Ok(None) };
        let mut data = vec![0; len - HEADER_BYTES];
        self.was_cut_short = !self.fill(&mut data)?;
        let has_checksum = header[1] & 1 == 0;
        data.drain(..if has_checksum { 2 } else { 0 });

        let format = (rate, (header[2] & 1) << 2 | header[3] >> 6);
        let parameters = (std::mem::replace(&mut self.format, format) != format).then(|| {
            let mut parameters = AudioCodecParameters::new();
            parameters.for_codec(CODEC_ID_AAC).with_sample_rate(rate);
            // A count of 0 says that the layout is described within the frames, which only ffmpeg reads.
            let positions = Position::from_count(format.1.into()).filter(|_| format.1 > 0);
            parameters.channels = positions.map(Channels::Positioned);
            parameters
        });
        Ok((!self.was_cut_short).then_some((data, parameters)))
    }

    /// Skips tags and damage. Returns the next header, with its sample rate and its frame's length.
    fn next_header(&mut self) -> io::Result<Option<([u8; HEADER_BYTES], u32, usize)>> {
        let (mut header, mut known) = ([0; HEADER_BYTES], 0);
        while self.fill(&mut header[known..])? {
            let [_, _, _, high, middle, low, _] = header.map(usize::from);
            let len = (high & 3) << 11 | middle << 3 | low >> 5;
            if header[0] == 0xFF
                && header[1] & 0xF6 == 0xF0
                && len > HEADER_BYTES + 2
                && let Some(&rate) = RATES.get(usize::from(header[2] >> 2 & 15))
            {
                return Ok(Some((header, rate, len)));
            }
            known = if header.starts_with(b"ID3") {
                let mut rest = [0; 3];
                self.fill(&mut rest)?;
                let body = tag_bytes(&[&header[..], &rest].concat()).map_or(0, |len| len - 10);
                io::copy(&mut (&mut self.source).take(body), &mut io::sink())?;
                0
            } else {
                header.rotate_left(1);
                HEADER_BYTES - 1
            };
        }
        Ok(None)
    }

    /// Returns whether there were so many `bytes`.
    fn fill(&mut self, bytes: &mut [u8]) -> io::Result<bool> {
        match self.source.read_exact(bytes) {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(false),
            read => read.map(|()| true),
        }
    }
}
