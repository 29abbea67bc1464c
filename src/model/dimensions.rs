//! The sizes of a model's networks, and the limits that the kernels put on them.

use serde::{Deserialize, Serialize};

use crate::support::units::HOPS_PER_FRAME;

/// The number of outputs that one tile of a CPU product computes. Every matrix has a multiple of
/// this many outputs.
pub(crate) const PANEL_WIDTH: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dimensions {
    pub mel_bins: usize,
    pub subsampling_channels: usize,
    /// The width of a frame between layers.
    pub width: usize,
    pub heads: usize,
    pub feed_forward_width: usize,
    pub conv_kernel: usize,
    pub layers: usize,
    /// The number of labels, which are the pieces and the blank.
    pub labels: usize,
    /// This is `None` for a CTC model.
    #[serde(default)]
    pub transducer: Option<TransducerSize>,
}

impl Dimensions {
    pub fn blank(&self) -> u32 {
        self.labels as u32 - 1
    }

    pub fn head_width(&self) -> usize {
        self.width / self.heads
    }

    /// The frames that the convolution reads on either side of its own.
    pub fn conv_reach(&self) -> usize {
        self.conv_kernel / 2
    }

    /// Returns the width of the head's output. That is CTC's logits with some padding, or the input
    /// of a transducer's joint network.
    pub fn output_width(&self) -> usize {
        self.transducer.map_or(self.labels.next_multiple_of(PANEL_WIDTH), |joint| joint.width)
    }

    /// The width of a frame that leaves the last subsampling convolution.
    pub fn subsampled_width(&self) -> usize {
        self.mel_bins / HOPS_PER_FRAME * self.subsampling_channels
    }

    /// Checks what the kernels of both back ends assume.
    pub fn validate(&self) -> Result<(), String> {
        let check = |what: &str, value: usize, step: usize, most: usize| {
            if (step..=most).contains(&value) && value.is_multiple_of(step) {
                return Ok(());
            }
            Err(format!("its {what} is {value}, not a multiple of {step} from {step} to {most}"))
        };
        check("number of mel bins", self.mel_bins, HOPS_PER_FRAME, 128)?;
        check("number of subsampling channels", self.subsampling_channels, PANEL_WIDTH, 512)?;
        check("width", self.width, PANEL_WIDTH, 2048)?;
        check("number of heads", self.heads, 1, 64)?;
        check("width", self.width, 16 * self.heads, 128 * self.heads)?;
        check("feed-forward width", self.feed_forward_width, PANEL_WIDTH, 16_384)?;
        check("convolution kernel less one", self.conv_kernel.saturating_sub(1), 2, 30)?;
        check("number of layers", self.layers, 1, 256)?;
        if let Some(TransducerSize { width, layers, durations, most_symbols }) = self.transducer {
            check("decoder's width", width, PANEL_WIDTH, 2048)?;
            check("number of decoder layers", layers, 1, TransducerSize::MAX_LAYERS)?;
            check("longest duration", durations.saturating_sub(1), 1, 32)?;
            check("limit on symbols in a frame", most_symbols, 1, 100)?;
        }
        check("number of pieces", self.labels.saturating_sub(1), 1, 65_000)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct TransducerSize {
    pub width: usize,
    /// The number of LSTM layers.
    pub layers: usize,
    /// The number of durations, which are 0 frames, 1 frame, and so on.
    pub durations: usize,
    /// The most pieces at one frame, after which the search moves on whatever the duration.
    pub most_symbols: usize,
}

impl TransducerSize {
    pub const MAX_LAYERS: usize = 8;

    /// Returns the length of a hypothesis's state, which is each layer's output and cell, and then
    /// the prediction.
    pub fn state_len(&self) -> usize {
        (2 * self.layers + 1) * self.width
    }

    /// Returns the width of a row of logits, which has the labels, the durations, and padding.
    pub fn outputs(&self, labels: usize) -> usize {
        (labels + self.durations).next_multiple_of(PANEL_WIDTH)
    }
}
