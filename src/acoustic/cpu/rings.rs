//! A channel's saved frames on the CPU.

use super::math;
use crate::acoustic::{Context, Values};
use crate::model::Dimensions;

/// A gate value whose sigmoid is exactly 1. The CPU keeps the convolution's inputs with their gates
/// already applied, so it exports them with this gate.
const OPEN_GATE: f32 = 32.0;

/// One layer's part of a channel. The rings grow as they fill.
#[derive(Clone, Default)]
pub(super) struct LayerRings {
    /// `[slots, 2 * width]`
    pub keys_and_values: Vec<f32>,
    /// `[slots, width]`
    pub taps: Vec<f32>,
}

impl LayerRings {
    pub fn clear(&mut self) {
        self.keys_and_values.clear();
        self.taps.clear();
    }
}

pub(super) fn to_context(layers: &[LayerRings], width: usize) -> Context {
    let (mut keys, mut taps) = (Vec::new(), Vec::new());
    for slot in 0..layers[0].keys_and_values.len() / (2 * width) {
        for layer in layers {
            keys.extend_from_slice(&layer.keys_and_values[slot * 2 * width..][..2 * width]);
        }
    }
    for slot in 0..layers[0].taps.len() / width {
        for layer in layers {
            taps.extend_from_slice(&layer.taps[slot * width..][..width]);
            taps.extend(std::iter::repeat_n(OPEN_GATE, width));
        }
    }
    Context { keys: Values::F32(keys), taps: Values::F32(taps) }
}

pub(super) fn from_context(context: &Context, size: &Dimensions) -> Vec<LayerRings> {
    let mut layers = vec![LayerRings::default(); size.layers];
    for (index, row) in context.keys.to_f32().chunks_exact(2 * size.width).enumerate() {
        layers[index % size.layers].keys_and_values.extend_from_slice(row);
    }
    for (index, row) in context.taps.to_f32().chunks_exact(2 * size.width).enumerate() {
        let (values, gates) = row.split_at(size.width);
        let gated = values.iter().zip(gates).map(|(&value, &gate)| math::gated(value, gate));
        layers[index % size.layers].taps.extend(gated);
    }
    layers
}
