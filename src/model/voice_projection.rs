//! The table that turns the output of one of the encoder's layers into voice vectors.
//!
//! `scripts/fit_voices.py` writes it as a safetensors file, with a `weight` of `[VOICE_WIDTH, width]` in
//! bf16, a `bias` in f32, and its format's `version` and its `layer` as metadata.

use std::path::Path;

use half::bf16;
use safetensors::{Dtype, SafeTensors};

use super::{Dimensions, ModelFile};
use crate::support::mapped::too_new;
use crate::{Error, Result};

/// The number of values in a frame's voice vector.
pub(crate) const VOICE_WIDTH: usize = 64;
const VERSION: u32 = 1;
const MAX_BYTES: u64 = 4 << 20;

/// The tables of the catalogue's models, by [their checksums](ModelFile::checksum).
const BUILT_IN: [(u32, &[u8]); 2] = [
    (0xf9ca_09db, include_bytes!("../../models/parakeet-ctc.voices.safetensors")),
    (0x5d59_3fff, include_bytes!("../../models/parakeet-tdt.voices.safetensors")),
];

pub(crate) struct VoiceProjection {
    /// It takes the output of this layer, counted from 1.
    pub layer: usize,
    /// `[VOICE_WIDTH, width]`
    pub weights: Vec<bf16>,
    pub bias: Vec<f32>,
    /// Voice vectors can be compared only if they come from tables with the same checksum.
    pub checksum: u32,
}

impl VoiceProjection {
    /// Reads the user's `own` table, or else the built-in one if the `model` has one.
    pub fn find(model: &ModelFile, own: Option<&Path>) -> Result<Option<Self>> {
        let Some(path) = own else {
            let checksum = model.checksum()?;
            let built_in = BUILT_IN.iter().find(|entry| entry.0 == checksum);
            return Ok(built_in.and_then(|entry| Self::parse(entry.1, &model.dimensions()).ok()));
        };
        let read = || match path.metadata().map_err(|error| error.to_string())?.len() {
            ..=MAX_BYTES => std::fs::read(path).map_err(|error| error.to_string()),
            _ => Err(NOT_A_TABLE.into()),
        };
        let table = read().and_then(|bytes| Self::parse(&bytes, &model.dimensions()));
        table.map(Some).map_err(|why| {
            Error::Config(format!("{}: {why}; check `voice_projection`", path.display()))
        })
    }

    /// The error for a model that has none.
    pub fn missing() -> Error {
        Error::Config(
            "this model cannot tell speakers apart; use --model parakeet-tdt, or fit a table for it \
             with scripts/fit_voices.py and give that as --voice-projection"
                .into(),
        )
    }

    fn parse(bytes: &[u8], size: &Dimensions) -> Result<Self, String> {
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(|_| NOT_A_TABLE)?;
        let number = |key: &str| header.metadata().as_ref()?.get(key)?.parse::<u32>().ok();
        let (version, layer) = number("version").zip(number("layer")).ok_or(NOT_A_TABLE)?;
        if version > VERSION {
            return Err(too_new(version));
        }
        let tensors = SafeTensors::deserialize(bytes).map_err(|_| NOT_A_TABLE)?;
        let tensor = |name, kind, shape: &[usize]| {
            let found =
                tensors.tensor(name).ok().filter(|it| it.dtype() == kind && it.shape() == shape);
            found.map(|tensor| tensor.data()).ok_or(OTHER_MODEL)
        };
        let table = Self {
            layer: layer as usize,
            weights: values(tensor("weight", Dtype::BF16, &[VOICE_WIDTH, size.width])?),
            bias: values(tensor("bias", Dtype::F32, &[VOICE_WIDTH])?),
            checksum: crc32fast::hash(bytes),
        };
        if !(1..=size.layers).contains(&table.layer) {
            return Err(OTHER_MODEL.into());
        }
        let is_finite = table.weights.iter().all(|it| it.is_finite())
            && table.bias.iter().all(|it| it.is_finite());
        if is_finite { Ok(table) } else { Err(NOT_A_TABLE.into()) }
    }
}

const NOT_A_TABLE: &str = "it is not a table from scripts/fit_voices.py";
const OTHER_MODEL: &str = "it was fitted for a model of another size";

fn values<T: bytemuck::Pod>(bytes: &[u8]) -> Vec<T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
}
