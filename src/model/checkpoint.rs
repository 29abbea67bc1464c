//! Reads a checkpoint in the layout of Hugging Face transformers.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use half::{bf16, f16};
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Dimensions, TransducerSize};
use crate::support::{digest, text_file};
use crate::{Error, Result};

pub(super) const CONFIG: &str = "config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const SUPPORTED: &str =
    "use a Parakeet CTC or TDT checkpoint in the layout of transformers, as in `sayso model list`";

pub(super) struct Checkpoint {
    pub name: String,
    pub dimensions: Dimensions,
    /// Whether the subsampled frames are multiplied by the square root of their width.
    pub scales_input: bool,
    pub pieces: Vec<String>,
    weights: File,
    index: Metadata,
    data_offset: usize,
}

#[derive(Deserialize)]
struct ModelKind {
    #[serde(default)]
    model_type: String,
}

#[derive(Deserialize)]
struct ModelConfig {
    vocab_size: usize,
    pad_token_id: usize,
    encoder_config: EncoderConfig,
}

#[derive(Deserialize)]
struct TransducerConfig {
    blank_token_id: usize,
    decoder_hidden_size: usize,
    num_decoder_layers: usize,
    durations: Vec<usize>,
    max_symbols_per_step: usize,
    hidden_act: String,
}

#[derive(Deserialize)]
struct EncoderConfig {
    num_mel_bins: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    conv_kernel_size: usize,
    subsampling_conv_channels: usize,
    scale_input: bool,
    #[serde(flatten)]
    rest: HashMap<String, serde_json::Value>,
}

#[derive(Deserialize)]
struct Tokenizer {
    model: TokenizerModel,
}

#[derive(Deserialize)]
struct TokenizerModel {
    vocab: HashMap<String, usize>,
}

impl Checkpoint {
    /// `name` is the model's name as the user gave it, for error messages.
    pub fn open(folder: &Path, name: &str) -> Result<Self> {
        let (dimensions, scales_input) = read_config(&folder.join(CONFIG), name)?;
        let (pieces, _) = read_pieces(folder, name)?;
        let weights = File::open(folder.join(WEIGHTS)).map_err(|e| missing(name, WEIGHTS, e))?;
        // SAFETY: the map is read only, and only its header is read before it is dropped. Tensors
        // are read through the file, so that their pages do not count as this process's memory.
        let map = unsafe { memmap2::Mmap::map(&weights) }.map_err(|e| missing(name, WEIGHTS, e))?;
        let (header_len, index) =
            SafeTensors::read_metadata(&map).map_err(|error| damaged(name, WEIGHTS, error))?;
        let data_offset = size_of::<u64>() + header_len;
        Ok(Self {
            name: name.into(),
            dimensions,
            scales_input,
            pieces,
            weights,
            index,
            data_offset,
        })
    }

    pub fn has(&self, tensor: &str) -> bool {
        self.index.info(tensor).is_some()
    }

    /// The `len` values of a tensor, in row-major order.
    pub fn read(&self, tensor: &str, len: usize) -> Result<Vec<f32>> {
        let unsupported_tensor =
            |why: &str| Error::model(&self.name, format!("{tensor} {why}; {SUPPORTED}"));
        let info = self.index.info(tensor).ok_or_else(|| unsupported_tensor("is missing"))?;
        if info.shape.iter().product::<usize>() != len {
            return Err(unsupported_tensor(&format!(
                "has the shape {:?}, unlike {CONFIG}",
                info.shape
            )));
        }
        let (start, end) = info.data_offsets;
        let mut bytes = vec![0; end - start];
        (&self.weights)
            .seek(SeekFrom::Start((self.data_offset + start) as u64))
            .and_then(|_| (&self.weights).read_exact(&mut bytes))
            .map_err(|error| damaged(&self.name, WEIGHTS, error))?;

        let halves = bytes.as_chunks().0.iter();
        let values: Vec<f32> = match info.dtype {
            Dtype::F32 => bytes.as_chunks().0.iter().map(|&b| f32::from_le_bytes(b)).collect(),
            Dtype::BF16 => halves.map(|&b| bf16::from_le_bytes(b).to_f32()).collect(),
            Dtype::F16 => halves.map(|&b| f16::from_le_bytes(b).to_f32()).collect(),
            other => return Err(unsupported_tensor(&format!("has the type {other:?}"))),
        };
        if !values.iter().fold(true, |all, value| all & value.is_finite()) {
            return Err(damaged(&self.name, WEIGHTS, format!("{tensor} holds NaN or infinity")));
        }
        Ok(values)
    }
}

pub(super) fn read_pieces(folder: &Path, name: &str) -> Result<(Vec<String>, Dimensions)> {
    let (dimensions, _) = read_config(&folder.join(CONFIG), name)?;
    let tokenizer: Tokenizer = read_json(&folder.join(TOKENIZER), name)?;
    let mut pieces = vec![String::new(); dimensions.blank() as usize];
    for (piece, id) in tokenizer.model.vocab {
        if let Some(slot) = pieces.get_mut(id) {
            *slot = piece;
        }
    }
    if let Some(id) = pieces.iter().position(String::is_empty) {
        return Err(damaged(name, TOKENIZER, format!("it has no piece {id}")));
    }
    Ok((pieces, dimensions))
}

/// Returns the dimensions and [`Checkpoint::scales_input`], or an error if the model is not
/// supported.
pub(super) fn read_config(path: &Path, name: &str) -> Result<(Dimensions, bool)> {
    let unsupported = |what: String| Error::model(name, format!("{what}; {SUPPORTED}"));
    let ModelKind { model_type } = read_json(path, name)?;
    let (blank, transducer) = match &model_type[..] {
        "parakeet_ctc" => (None, None),
        "parakeet_tdt" => {
            let config: TransducerConfig = read_json(path, name)?;
            if config.hidden_act != "relu" || config.durations.iter().zip(0..).any(|(&a, b)| a != b)
            {
                return Err(unsupported("it needs relu, and durations of 0, 1 and so on".into()));
            }
            let size = TransducerSize {
                width: config.decoder_hidden_size,
                layers: config.num_decoder_layers,
                durations: config.durations.len(),
                most_symbols: config.max_symbols_per_step,
            };
            (Some(config.blank_token_id), Some(size))
        }
        _ => return Err(unsupported(format!("the model type `{model_type}` is not supported"))),
    };
    let ModelConfig { vocab_size, pad_token_id, encoder_config: encoder } = read_json(path, name)?;
    if vocab_size.checked_sub(1) != Some(blank.unwrap_or(pad_token_id)) {
        return Err(unsupported("its blank is not the last label".into()));
    }
    let fixed = serde_json::json!({
        "hidden_act": "silu",
        "num_key_value_heads": encoder.num_attention_heads,
        "subsampler_hidden_act": "relu",
        "subsampling_conv_kernel_size": 3,
        "subsampling_conv_stride": 2,
        "subsampling_factor": 8,
    });
    for (key, value) in &encoder.rest {
        if fixed.get(key).is_some_and(|expected| expected != value) {
            return Err(unsupported(format!("{key} is {value}, not {}", fixed[key])));
        }
    }
    let dimensions = Dimensions {
        mel_bins: encoder.num_mel_bins,
        subsampling_channels: encoder.subsampling_conv_channels,
        width: encoder.hidden_size,
        heads: encoder.num_attention_heads,
        feed_forward_width: encoder.intermediate_size,
        conv_kernel: encoder.conv_kernel_size,
        layers: encoder.num_hidden_layers,
        labels: vocab_size,
        transducer,
    };
    dimensions.validate().map_err(unsupported)?;
    Ok((dimensions, encoder.scale_input))
}

/// Returns a key that changes whenever a file of the checkpoint in `folder` does, but not if the
/// folder moves.
pub(super) fn fingerprint(folder: &Path) -> Result<String> {
    let stamp = |file| match fs::metadata(folder.join(file)) {
        Ok(metadata) => Ok(digest::stamp(&metadata)),
        Err(error) => Err(missing(folder.display(), file, error)),
    };
    let stamps = [stamp(CONFIG)?, stamp(TOKENIZER)?, stamp(WEIGHTS)?];
    Ok(digest::key(&serde_json::json!(stamps).to_string()))
}

fn read_json<T: DeserializeOwned>(path: &Path, name: &str) -> Result<T> {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let text = text_file::read(path).map_err(|error| missing(name, &file, error))?;
    serde_json::from_str(&text).map_err(|error| damaged(name, &file, error))
}

fn missing(name: impl Display, file: &str, cause: impl Display) -> Error {
    Error::model(name, format!("{file} cannot be read ({cause}); {SUPPORTED}"))
}

pub(super) fn damaged(name: &str, file: &str, cause: impl Display) -> Error {
    let remedy = if Path::new(name).is_dir() {
        "copy it again".into()
    } else {
        format!("run `sayso model pull --force {name}`")
    };
    Error::model(name, format!("{file} is damaged or cut short ({cause}); {remedy}"))
}
