//! Raw samples, from packets that may be cut anywhere.

use serde::{Deserialize, Serialize};

use super::resample::RATES;
use crate::{Error, Result};

/// How raw samples are stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Encoding {
    /// Integers of 16 bits, little-endian
    #[default]
    S16le,
    /// Floats of 32 bits, little-endian
    F32le,
    /// G.711, as in American and Japanese telephony
    Mulaw,
    /// G.711, as in all other telephony
    Alaw,
}

/// The format of samples that have no header. Their channels are interleaved.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RawFormat {
    pub(crate) encoding: Encoding,
    pub(crate) sample_rate: u32,
    pub(crate) channels: usize,
}

impl RawFormat {
    /// # Errors
    /// [`Error::Input`] unless the rate is from 4,000 to 768,000 Hz, and there are 1 to 64 channels.
    pub fn new(encoding: Encoding, sample_rate: u32, channels: usize) -> Result<Self> {
        if !RATES.contains(&sample_rate) || !(1..=64).contains(&channels) {
            let found = format!("they have {channels} channels at {sample_rate} Hz");
            let (lowest, highest) = RATES.into_inner();
            let problem = format!("{found}, but need 1 to 64 at {lowest} to {highest} Hz");
            return Err(Error::input("the samples", problem));
        }
        Ok(Self { encoding, sample_rate, channels })
    }
}

/// Turns packets of bytes, such as those of a telephone call, into samples for a [`Stream`](crate::Stream).
#[derive(Debug, Serialize, Deserialize)]
pub struct PcmDecoder {
    pub(crate) encoding: Encoding,
    /// Bytes that do not make a sample yet.
    remainder: Vec<u8>,
}

impl PcmDecoder {
    /// Makes a decoder for one stream.
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, remainder: Vec::new() }
    }

    /// A packet may end within a sample, which then comes with the next one.
    pub fn decode(&mut self, packet: &[u8]) -> Vec<f32> {
        let bytes = [&self.remainder, packet].concat();
        let scaled = |sample: i16| f32::from(sample) / 32768.0;
        let (samples, rest) = match self.encoding {
            Encoding::S16le => convert(&bytes, |sample| scaled(i16::from_le_bytes(sample))),
            Encoding::F32le => convert(&bytes, f32::from_le_bytes),
            Encoding::Mulaw => convert(&bytes, |[code]| scaled(expand_mulaw(code))),
            Encoding::Alaw => convert(&bytes, |[code]| scaled(expand_alaw(code))),
        };
        self.remainder = rest.to_vec();
        samples
    }
}

fn convert<const N: usize>(bytes: &[u8], sample: impl Fn([u8; N]) -> f32) -> (Vec<f32>, &[u8]) {
    let (whole, rest) = bytes.as_chunks();
    (whole.iter().copied().map(sample).collect(), rest)
}

/// G.711 codes are tiny floats: a sign, three bits of exponent and four of mantissa.
fn fields(code: u8) -> (bool, u8, i16) {
    (code >> 7 == 1, code >> 4 & 7, (code & 15).into())
}

fn expand_mulaw(code: u8) -> i16 {
    const BIAS: i16 = 132;
    let (is_negative, exponent, mantissa) = fields(!code);
    let magnitude = ((8 * mantissa + BIAS) << exponent) - BIAS;
    if is_negative { -magnitude } else { magnitude }
}

fn expand_alaw(code: u8) -> i16 {
    let (is_positive, exponent, mantissa) = fields(code ^ 0x55);
    let magnitude = match exponent {
        0 => 16 * mantissa + 8,
        _ => (16 * mantissa + 264) << (exponent - 1),
    };
    if is_positive { magnitude } else { -magnitude }
}
