//! The prediction and joint networks of a token-and-duration transducer.

use serde::{Deserialize, Serialize};

use super::{Loader, PANEL_WIDTH};
use crate::Result;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct TransducerSize {
    pub width: usize,
    /// Of the LSTM.
    pub layers: usize,
    /// They are 0 frames, 1 frame, and so on.
    pub durations: usize,
    /// The most pieces at one frame, after which the search moves on whatever the duration.
    pub most_symbols: usize,
}

impl TransducerSize {
    /// A hypothesis's state: each layer's output and cell, and then the prediction.
    pub fn state_len(&self) -> usize {
        (2 * self.layers + 1) * self.width
    }

    /// The width of a row of logits: the labels', the durations', and padding.
    pub fn outputs(&self, labels: usize) -> usize {
        (labels + self.durations).next_multiple_of(PANEL_WIDTH)
    }
}

/// The logits are `joint(relu(frame + prediction))`, where the encoder's head gives the frame.
pub(crate) struct Transducer<M, V> {
    /// `[labels, width]`. The blank's begins an utterance.
    pub embedding: V,
    /// From a layer's input and its last output, side by side, to its input, forget, cell and
    /// output gates.
    pub layers: Vec<M>,
    pub prediction: M,
    pub joint: M,
}

impl<M, V> Transducer<M, V> {
    pub fn load(
        size: &TransducerSize,
        labels: usize,
        loader: &impl Loader<Matrix = M, Vector = V>,
    ) -> Result<Self> {
        let width = size.width;
        let layer = |index| loader.matrix(&format!("lstm{index}"), 4 * width, 2 * width);
        Ok(Self {
            embedding: loader.vector("embedding", labels * width)?,
            layers: (0..size.layers).map(layer).collect::<Result<_>>()?,
            prediction: loader.matrix("prediction", width, width)?,
            joint: loader.matrix("joint", size.outputs(labels), width)?,
        })
    }
}
