//! The encoder's part of a channel's saved state, in a form that both back ends can load.

use std::borrow::Cow;

use half::bf16;
use half::slice::HalfFloatSliceExt;
use serde::{Deserialize, Serialize};

use crate::model::Dimensions;
use crate::support::sealed;

/// The frames that a channel has saved for each layer. Both ring buffers are
/// `[slots, layers, 2 * width]`, and hold only the slots that have been written.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Context {
    /// Each frame's key and value.
    pub keys: Values,
    /// Each frame's input to the convolution, and its gate.
    pub taps: Values,
}

/// Saved values keep the precision of the back end that wrote them, so that loading them there
/// again loses nothing.
#[derive(Serialize, Deserialize)]
pub(crate) enum Values {
    F32(#[serde(with = "sealed::plain")] Vec<f32>),
    Bf16(#[serde(with = "sealed::plain")] Vec<bf16>),
}

/// How full a channel's ring buffers are.
#[derive(Clone, Copy)]
pub(crate) struct Fill {
    pub left_frames: usize,
    pub committed_frames: u64,
}

impl Fill {
    /// Returns the number of values in the ring of keys, and in the ring of convolution inputs.
    pub fn ring_lengths(self, size: &Dimensions) -> [usize; 2] {
        [self.left_frames, size.conv_reach()].map(|ring| {
            self.committed_frames.min(ring as u64) as usize * size.layers * 2 * size.width
        })
    }
}

impl Context {
    pub fn is_valid(&self, size: &Dimensions, fill: Fill) -> bool {
        let len = |values: &Values| match values {
            Values::F32(values) => values.iter().filter(|value| value.is_finite()).count(),
            Values::Bf16(values) => values.iter().filter(|value| value.is_finite()).count(),
        };
        [&self.keys, &self.taps].map(|values| (values.len(), len(values)))
            == fill.ring_lengths(size).map(|len| (len, len))
    }
}

impl Default for Values {
    fn default() -> Self {
        Self::F32(Vec::new())
    }
}

impl Values {
    fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.len(),
            Self::Bf16(values) => values.len(),
        }
    }

    pub fn to_f32(&self) -> Cow<'_, [f32]> {
        match self {
            Self::F32(values) => values.into(),
            Self::Bf16(values) => values.to_f32_vec().into(),
        }
    }

    pub fn to_bf16(&self) -> Cow<'_, [bf16]> {
        match self {
            Self::F32(values) => values.iter().copied().map(bf16::from_f32).collect(),
            Self::Bf16(values) => values.into(),
        }
    }
}
