//! The shape of a FastConformer, as both back ends hold it.
//!
//! Conversion folds every constant factor and the batch norms into the weights, so each part here
//! is applied exactly as it stands.

use super::Dimensions;
use crate::Result;

/// The taps of a 3 by 3 subsampling convolution.
pub(crate) const SUBSAMPLING_TAPS: usize = 9;
pub(crate) const NORM_EPSILON: f32 = 1e-5;

/// Makes a back end's own form of each named tensor.
pub(crate) trait Loader {
    /// An affine map: weights and a bias.
    type Matrix;
    type Vector;

    fn matrix(&self, name: &str, outputs: usize, inputs: usize) -> Result<Self::Matrix>;
    fn vector(&self, name: &str, len: usize) -> Result<Self::Vector>;
}

pub(crate) struct Network<M, V> {
    pub subsampling: Subsampling<M, V>,
    pub layers: Vec<Layer<M, V>>,
    /// Maps a frame to CTC's logits, or to the joint network's input.
    pub head: M,
}

/// Three convolutions of stride 2 over time and frequency, each followed by a ReLU.
pub(crate) struct Subsampling<M, V> {
    pub first: Filter<V>,
    /// The second and third convolution.
    pub depthwise: [Filter<V>; 2],
    pub pointwise: [M; 2],
    /// Its inputs are ordered by frequency, then channel.
    pub projection: M,
}

/// A convolution with one filter for each channel.
pub(crate) struct Filter<V> {
    /// `[taps, channels]`
    pub weights: V,
    pub bias: V,
}

pub(crate) struct Norm<V> {
    pub gain: V,
    pub bias: V,
}

pub(crate) struct Layer<M, V> {
    pub first_feed_forward: FeedForward<M, V>,
    pub attention: Attention<M, V>,
    pub convolution: Convolution<M, V>,
    pub second_feed_forward: FeedForward<M, V>,
    pub norm: Norm<V>,
}

pub(crate) struct FeedForward<M, V> {
    pub norm: Norm<V>,
    pub expand: M,
    pub contract: M,
}

/// The score of query `q` at frame `i` for key `k` at frame `j` is
/// `q·k + (q + position_shift)·p`, where `p` is `position` applied to the sinusoids of `i - j`.
pub(crate) struct Attention<M, V> {
    pub norm: Norm<V>,
    /// Its outputs are the query, the key and the value, side by side.
    pub project: M,
    pub position: M,
    pub position_shift: V,
    pub output: M,
}

pub(crate) struct Convolution<M, V> {
    pub norm: Norm<V>,
    /// Its outputs are the values and then their gates.
    pub expand: M,
    pub depthwise: Filter<V>,
    pub output: M,
}

impl<M, V> Network<M, V> {
    pub fn load(size: &Dimensions, loader: &impl Loader<Matrix = M, Vector = V>) -> Result<Self> {
        let channels = size.subsampling_channels;
        let filter = |name| Filter::load(loader, name, SUBSAMPLING_TAPS, channels);
        let pointwise = |name| loader.matrix(name, channels, channels);
        Ok(Self {
            subsampling: Subsampling {
                first: filter("subsampling.first")?,
                depthwise: [filter("subsampling.depthwise0")?, filter("subsampling.depthwise1")?],
                pointwise: [
                    pointwise("subsampling.pointwise0")?,
                    pointwise("subsampling.pointwise1")?,
                ],
                projection: loader.matrix(
                    "subsampling.projection",
                    size.width,
                    size.subsampled_width(),
                )?,
            },
            layers: (0..size.layers)
                .map(|i| Layer::load(size, loader, i))
                .collect::<Result<_>>()?,
            head: loader.matrix("head", size.output_width(), size.width)?,
        })
    }
}

impl<V> Filter<V> {
    fn load(
        loader: &impl Loader<Vector = V>,
        name: &str,
        taps: usize,
        channels: usize,
    ) -> Result<Self> {
        Ok(Self {
            weights: loader.vector(&format!("{name}.weights"), taps * channels)?,
            bias: loader.vector(&format!("{name}.bias"), channels)?,
        })
    }
}

impl<M, V> Layer<M, V> {
    fn load(
        size: &Dimensions,
        loader: &impl Loader<Matrix = M, Vector = V>,
        index: usize,
    ) -> Result<Self> {
        let Dimensions { width, feed_forward_width, conv_kernel, .. } = *size;
        let full = |name: &str| format!("layer{index}.{name}");
        let matrix = |name: &str, outputs, inputs| loader.matrix(&full(name), outputs, inputs);
        let vector = |name: &str| loader.vector(&full(name), width);
        let norm = |name: &str| -> Result<_> {
            Ok(Norm {
                gain: vector(&format!("{name}.gain"))?,
                bias: vector(&format!("{name}.bias"))?,
            })
        };
        let feed_forward = |name: &str| -> Result<_> {
            Ok(FeedForward {
                norm: norm(&format!("{name}.norm"))?,
                expand: matrix(&format!("{name}.expand"), feed_forward_width, width)?,
                contract: matrix(&format!("{name}.contract"), width, feed_forward_width)?,
            })
        };
        Ok(Self {
            first_feed_forward: feed_forward("feed_forward1")?,
            attention: Attention {
                norm: norm("attention.norm")?,
                project: matrix("attention.project", 3 * width, width)?,
                position: matrix("attention.position", width, width)?,
                position_shift: vector("attention.position_shift")?,
                output: matrix("attention.output", width, width)?,
            },
            convolution: Convolution {
                norm: norm("convolution.norm")?,
                expand: matrix("convolution.expand", 2 * width, width)?,
                depthwise: Filter::load(
                    loader,
                    &full("convolution.depthwise"),
                    conv_kernel,
                    width,
                )?,
                output: matrix("convolution.output", width, width)?,
            },
            second_feed_forward: feed_forward("feed_forward2")?,
            norm: norm("norm")?,
        })
    }
}
