//! The prediction and joint networks of a token-and-duration transducer.

use super::{Loader, TransducerSize};
use crate::Result;

/// The logits are `joint(relu(frame + prediction))`, where the encoder's head gives the frame.
pub(crate) struct Transducer<M, V> {
    /// The label embeddings, `[labels, width]`. An utterance begins with the blank's embedding.
    pub embedding: V,
    /// The LSTM layers. Each maps its input and its previous output, side by side, to its input,
    /// forget, cell and output gates.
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
