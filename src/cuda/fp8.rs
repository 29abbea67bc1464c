//! Converts dense layers to FP8, whose products take half the time.
//!
//! FP8 is a floating format, so one gain serves a whole tensor. The gain of an input comes from the
//! largest value that the weights before it can give. So nothing saturates, no data is needed to
//! calibrate, and no frame depends on another.

use half::bf16;

use super::compile::Module;
use super::dense::{Dense, Gains};
use super::launch::{Kernel, kernel_arguments};
use super::memory::Fp8;
use super::{Buffer, Geometry, Ptr, Queue};
use crate::Result;
use crate::model::{Layer, Norm};

/// The largest value of the e4m3 format.
const FP8_MAX: f32 = 448.0;
/// The magnitude of SiLU's most negative value.
const SILU_MIN_MAGNITUDE: f32 = 0.28;

kernel_arguments! {
    pub(super) struct MeasureRows for measure_rows {
        inputs: u32,
        weights: Ptr<bf16>,
        bias: Ptr<f32>,
        gains: Ptr<f32>,
        shifts: Ptr<f32>,
        /// For each row, its largest weight and its largest output.
        out: Ptr<[f32; 2]> as "float2*",
    }
}

kernel_arguments! {
    pub(super) struct ToFp8 for to_fp8 {
        groups: u32,
        weights: Ptr<bf16> as "uint2*",
        gain: f32,
        out: Ptr<Fp8> as "u32*",
    }
}

pub(super) struct Fp8Converter<'a> {
    queue: &'a Queue,
    measure_rows: Kernel<MeasureRows>,
    to_fp8: Kernel<ToFp8>,
}

impl<'a> Fp8Converter<'a> {
    pub fn new(queue: &'a Queue, module: &Module) -> Result<Self> {
        Ok(Self {
            queue,
            measure_rows: module.kernel("measure_rows")?,
            to_fp8: module.kernel("to_fp8")?,
        })
    }

    /// Converts all of a layer's products except the output projections of attention and the
    /// convolution. Those two are 9% of the work, and their inputs have no tight bound.
    pub fn layer(&self, layer: &mut Layer<Dense, Buffer<f32>>) -> Result<()> {
        for module in [&mut layer.first_feed_forward, &mut layer.second_feed_forward] {
            let hidden = self.after_norm(&mut module.expand, &module.norm)?;
            self.convert(&mut module.contract, hidden.max(SILU_MIN_MAGNITUDE), None)?;
        }
        self.after_norm(&mut layer.attention.project, &layer.attention.norm)?;
        self.after_norm(&mut layer.convolution.expand, &layer.convolution.norm).map(drop)
    }

    /// Converts a dense layer that follows `norm`, and returns the largest output that it can give.
    fn after_norm(&self, dense: &mut Dense, norm: &Norm<Buffer<f32>>) -> Result<f32> {
        let read = |vector| self.queue.download::<f32>(vector, dense.inputs);
        let length = (dense.inputs as f32).sqrt();
        let bounds = read(&norm.gain)?.into_iter().zip(read(&norm.bias)?);
        let input = largest(bounds.map(|(gain, bias)| length * gain.abs() + bias.abs()));
        self.convert(dense, input, Some(norm))
    }

    /// Converts a dense layer. `norm` is the norm right before it, if there is one. The result
    /// bounds the layer's output only if there is.
    fn convert(
        &self,
        dense: &mut Dense,
        largest_input: f32,
        norm: Option<&Norm<Buffer<f32>>>,
    ) -> Result<f32> {
        let (&mut Dense { outputs, inputs, .. }, queue) = (&mut *dense, self.queue);
        let (rows, weights) = (queue.allocate(outputs)?, queue.allocate(outputs * inputs)?);
        let from = dense.weights.ptr().cast();
        let arguments = MeasureRows {
            inputs: inputs as u32,
            weights: from,
            bias: dense.bias_f32.ptr(),
            gains: norm.map_or(Ptr::NULL, |norm| norm.gain.ptr()),
            shifts: norm.map_or(Ptr::NULL, |norm| norm.bias.ptr()),
            out: rows.ptr(),
        };
        // SAFETY: the buffers have the layer's dimensions, which are multiples of 64.
        unsafe { queue.launch(&self.measure_rows, Geometry::by_rows(outputs), &arguments)? };
        let rows = queue.download::<[f32; 2]>(&rows, outputs)?;
        let [weight, output] = [0, 1].map(|field| largest(rows.iter().map(|row| row[field])));

        let (gains, groups) = (
            Gains { input: FP8_MAX / largest_input, weights: FP8_MAX / weight },
            outputs * inputs / 4,
        );
        let arguments =
            ToFp8 { groups: groups as u32, weights: from, gain: gains.weights, out: weights.ptr() };
        // SAFETY: as above.
        unsafe { queue.launch(&self.to_fp8, Geometry::flat(groups), &arguments)? };
        (dense.weights, dense.fp8) = (weights.into_bytes(), Some(gains));
        Ok(output)
    }
}

/// Returns the largest value, but never one so near 0 that a gain would overflow.
fn largest(values: impl Iterator<Item = f32>) -> f32 {
    values.fold(1e-6, f32::max)
}
