//! The shape of a FastConformer, as both back ends hold it.
//!
//! Conversion folds every constant factor and the batch norms into the weights, so each part here
//! is applied exactly as it stands.

use serde::{Deserialize, Serialize};

use super::{PANEL_WIDTH, TransducerSize};
use crate::Result;
use crate::support::units::HOPS_PER_FRAME;

/// The taps of a 3 by 3 subsampling convolution.
pub(crate) const SUBSAMPLING_TAPS: usize = 9;
pub(crate) const NORM_EPSILON: f32 = 1e-5;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dimensions {
    pub mel_bins: usize,
    pub subsampling_channels: usize,
    /// Of a frame between layers.
    pub width: usize,
    pub heads: usize,
    pub feed_forward_width: usize,
    pub conv_kernel: usize,
    pub layers: usize,
    /// The pieces and the blank.
    pub labels: usize,
    /// `None` for CTC.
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

    /// Of the head: CTC's logits and some padding, or what a transducer's joint network takes.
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
            check("number of decoder layers", layers, 1, 8)?;
            check("longest duration", durations.saturating_sub(1), 1, 32)?;
            check("limit on symbols in a frame", most_symbols, 1, 100)?;
        }
        check("number of pieces", self.labels.saturating_sub(1), 1, 65_000)
    }
}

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
    /// From a frame to CTC's logits, or to the joint network.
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
