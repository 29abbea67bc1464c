//! Turns a checkpoint into the tensors that [`Network`](super::Network) describes, one at a time.

use std::path::Path;

use super::checkpoint::Checkpoint;
use super::file::ModelWriter;
use super::{Dimensions, NORM_EPSILON, Precision, SUBSAMPLING_TAPS, TransducerSize};
use crate::Result;

pub(super) fn convert(checkpoint: &Checkpoint, precision: Precision, target: &Path) -> Result<()> {
    let size = checkpoint.dimensions;
    let writer = ModelWriter::create(target, precision, size, checkpoint.pieces.clone())?;
    let mut converter = CheckpointConverter { checkpoint, size, precision, writer };
    converter.subsampling()?;
    for layer in 0..size.layers {
        converter.layer(&format!("encoder.layers.{layer}"), &format!("layer{layer}"))?;
    }
    match &size.transducer {
        Some(joint) => converter.transducer(joint)?,
        None => converter.ctc_head()?,
    }
    converter.writer.finish()
}

struct CheckpointConverter<'a> {
    checkpoint: &'a Checkpoint,
    size: Dimensions,
    precision: Precision,
    writer: ModelWriter,
}

/// A layer's weights, `[outputs, inputs]`, and its bias, `[outputs]`.
struct Affine {
    weights: Vec<f32>,
    bias: Vec<f32>,
}

impl Affine {
    fn padded(mut self, outputs: usize) -> Self {
        self.weights.resize(self.weights.len() / self.bias.len() * outputs, 0.0);
        self.bias.resize(outputs, 0.0);
        self
    }

    fn scaled(mut self, factor: f32) -> Self {
        self.weights.iter_mut().chain(&mut self.bias).for_each(|value| *value *= factor);
        self
    }
}

impl CheckpointConverter<'_> {
    fn subsampling(&mut self) -> Result<()> {
        let channels = self.size.subsampling_channels;
        let layer = |index: usize| format!("encoder.subsampling.layers.{index}");
        for (index, name) in [(0, "first"), (2, "depthwise0"), (5, "depthwise1")] {
            let filter = self.read(&layer(index), channels, SUBSAMPLING_TAPS)?;
            self.write_filter(&format!("subsampling.{name}"), &filter)?;
        }
        for (index, name) in [(3, "pointwise0"), (6, "pointwise1")] {
            let pointwise = self.read(&layer(index), channels, channels)?;
            self.write_unquantised(&format!("subsampling.{name}"), &pointwise)?;
        }

        let (width, inputs) = (self.size.width, self.size.subsampled_width());
        let gain = if self.checkpoint.scales_input { (width as f32).sqrt() } else { 1.0 };
        let mut projection = self.read("encoder.subsampling.linear", width, inputs)?.scaled(gain);
        projection.weights = projection
            .weights
            .chunks_exact(inputs)
            .flat_map(|row| transposed(row, channels))
            .collect();
        self.write_unquantised("subsampling.projection", &projection)
    }

    fn layer(&mut self, from: &str, to: &str) -> Result<()> {
        for (theirs, ours) in [
            ("norm_feed_forward1", "feed_forward1.norm"),
            ("norm_self_att", "attention.norm"),
            ("norm_conv", "convolution.norm"),
            ("norm_feed_forward2", "feed_forward2.norm"),
            ("norm_out", "norm"),
        ] {
            let norm = self.read(&format!("{from}.{theirs}"), self.size.width, 1)?;
            self.writer.tensor(&format!("{to}.{ours}.gain"), &norm.weights)?;
            self.writer.tensor(&format!("{to}.{ours}.bias"), &norm.bias)?;
        }
        // The modules are written in the order of use, so that a first pass reads the file from
        // start to end.
        self.feed_forward(&format!("{from}.feed_forward1"), &format!("{to}.feed_forward1"))?;
        self.attention(&format!("{from}.self_attn"), &format!("{to}.attention"))?;
        self.convolution(&format!("{from}.conv"), &format!("{to}.convolution"))?;
        self.feed_forward(&format!("{from}.feed_forward2"), &format!("{to}.feed_forward2"))
    }

    fn feed_forward(&mut self, from: &str, to: &str) -> Result<()> {
        let Dimensions { width, feed_forward_width, .. } = self.size;
        let expand = self.read(&format!("{from}.linear1"), feed_forward_width, width)?;
        self.write(&format!("{to}.expand"), &expand)?;
        // A conformer adds half of each feed-forward module's output.
        let contract = self.read(&format!("{from}.linear2"), width, feed_forward_width)?;
        self.write(&format!("{to}.contract"), &contract.scaled(0.5))
    }

    /// The checkpoint scores `((q + u)·k + (q + v)·p) / √d`. Our query is `(q + u) / √d`, which
    /// leaves `(v - u) / √d` to be added for the positions.
    fn attention(&mut self, from: &str, to: &str) -> Result<()> {
        let width = self.size.width;
        let square = |name: &str| self.read(&format!("{from}.{name}"), width, width);
        let [mut query, key, value, position, output] = [
            square("q_proj")?,
            square("k_proj")?,
            square("v_proj")?,
            square("relative_k_proj")?,
            square("o_proj")?,
        ];
        let u = self.checkpoint.read(&format!("{from}.bias_u"), width)?;
        let v = self.checkpoint.read(&format!("{from}.bias_v"), width)?;
        let scale = (self.size.head_width() as f32).sqrt().recip();

        query.bias.iter_mut().zip(&u).for_each(|(bias, u)| *bias += u);
        let query = query.scaled(scale);
        let project = Affine {
            weights: [query.weights, key.weights, value.weights].concat(),
            bias: [query.bias, key.bias, value.bias].concat(),
        };
        let shift: Vec<f32> = v.iter().zip(&u).map(|(v, u)| (v - u) * scale).collect();
        self.write(&format!("{to}.project"), &project)?;
        self.write(&format!("{to}.position"), &position)?;
        self.writer.tensor(&format!("{to}.position_shift"), &shift)?;
        self.write(&format!("{to}.output"), &output)
    }

    fn convolution(&mut self, from: &str, to: &str) -> Result<()> {
        let Dimensions { width, conv_kernel, .. } = self.size;
        let expand = self.read(&format!("{from}.pointwise_conv1"), 2 * width, width)?;
        self.write(&format!("{to}.expand"), &expand)?;

        let mut depthwise = self.read(&format!("{from}.depthwise_conv"), width, conv_kernel)?;
        let norm = self.read(&format!("{from}.norm"), width, 1)?;
        let mean = self.checkpoint.read(&format!("{from}.norm.running_mean"), width)?;
        let variance = self.checkpoint.read(&format!("{from}.norm.running_var"), width)?;
        for (i, taps) in depthwise.weights.chunks_exact_mut(conv_kernel).enumerate() {
            let gain = norm.weights[i] / (variance[i] + NORM_EPSILON).sqrt();
            taps.iter_mut().for_each(|tap| *tap *= gain);
            depthwise.bias[i] = (depthwise.bias[i] - mean[i]) * gain + norm.bias[i];
        }
        self.write_filter(&format!("{to}.depthwise"), &depthwise)?;

        let output = self.read(&format!("{from}.pointwise_conv2"), width, width)?;
        self.write(&format!("{to}.output"), &output)
    }

    fn ctc_head(&mut self) -> Result<()> {
        let head = self.read("ctc_head", self.size.labels, self.size.width)?;
        self.write_unquantised("head", &head.padded(self.size.output_width()))
    }

    fn transducer(&mut self, joint: &TransducerSize) -> Result<()> {
        let (checkpoint, width, labels) = (self.checkpoint, joint.width, self.size.labels);
        self.write_unquantised("head", &self.read("encoder_projector", width, self.size.width)?)?;
        let embedding = checkpoint.read("decoder.embedding.weight", labels * width)?;
        self.writer.tensor("embedding", &embedding)?;
        for layer in 0..joint.layers {
            let read =
                |part: &str, len| checkpoint.read(&format!("decoder.lstm.{part}_l{layer}"), len);
            let (input, recurrent) =
                (read("weight_ih", 4 * width * width)?, read("weight_hh", 4 * width * width)?);
            let rows = input.chunks(width).zip(recurrent.chunks(width));
            let biases = read("bias_ih", 4 * width)?.into_iter().zip(read("bias_hh", 4 * width)?);
            let weights = rows.flat_map(|(input, recurrent)| [input, recurrent].concat()).collect();
            let gates = Affine { weights, bias: biases.map(|(a, b)| a + b).collect() };
            self.write(&format!("lstm{layer}"), &gates)?;
        }
        self.write("prediction", &self.read("decoder.decoder_projector", width, width)?)?;
        let head = self.read("joint.head", labels + joint.durations, width)?;
        self.write("joint", &head.padded(joint.outputs(labels)))
    }

    /// Some models of the family have no biases, which is the same as zeros.
    fn read(&self, name: &str, outputs: usize, inputs: usize) -> Result<Affine> {
        let weights = self.checkpoint.read(&format!("{name}.weight"), outputs * inputs)?;
        let bias = format!("{name}.bias");
        let bias = if self.checkpoint.has(&bias) {
            self.checkpoint.read(&bias, outputs)?
        } else {
            vec![0.0; outputs]
        };
        Ok(Affine { weights, bias })
    }

    fn write(&mut self, name: &str, affine: &Affine) -> Result<()> {
        self.writer.matrix(name, self.precision, &affine.weights, &affine.bias)
    }

    /// The matrices at the network's two ends stay in f32. They are 1% of the work, and no residual
    /// path would carry the signal past their rounding errors.
    fn write_unquantised(&mut self, name: &str, affine: &Affine) -> Result<()> {
        self.writer.matrix(name, Precision::F32, &affine.weights, &affine.bias)
    }

    fn write_filter(&mut self, name: &str, filter: &Affine) -> Result<()> {
        let weights: Vec<f32> = transposed(&filter.weights, filter.bias.len()).collect();
        self.writer.tensor(&format!("{name}.weights"), &weights)?;
        self.writer.tensor(&format!("{name}.bias"), &filter.bias)
    }
}

/// The values of a row-major matrix with `rows` rows, column by column.
fn transposed(values: &[f32], rows: usize) -> impl Iterator<Item = f32> {
    let columns = values.len() / rows;
    (0..columns).flat_map(move |column| values[column..].iter().step_by(columns).copied())
}
