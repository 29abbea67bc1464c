//! Raw samples, from packets that may be cut anywhere.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Encoding {
    #[default]
    S16le,
    F32le,
    Mulaw,
    Alaw,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct RawFormat {
    pub encoding: Encoding,
    pub sample_rate: u32,
    pub channels: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PcmDecoder {
    pub encoding: Encoding,
    /// Bytes that do not make a sample yet.
    remainder: Vec<u8>,
}

impl PcmDecoder {
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, remainder: Vec::new() }
    }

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
