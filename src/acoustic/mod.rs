//! Acoustic scoring: a FastConformer with saved state, from features to logits.
//!
//! In every layer a window attends to itself and to the keys and values of the channel's last
//! committed frames, and its convolution continues from the last of them. [`Layout`] works out
//! where those frames are, for both back ends. The CUDA encoder is in `crate::cuda`.

mod context;
pub(crate) mod cpu;
mod layout;
mod positions;

pub(crate) use context::{Context, Fill, Values};
pub(crate) use layout::{FrameSource, Layout, Lookback};
pub(crate) use positions::Positions;

#[cfg(test)]
pub(crate) mod tests;
