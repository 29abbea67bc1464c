//! Converts dense layers to eight bits, whose products take half the time.
//!
//! FP8 is a floating format, so one gain serves a whole tensor. The gain of an input comes from the
//! largest value that the weights before it can give. So nothing saturates, no data is needed to
//! calibrate, and no frame depends on another.
//!
//! Where a kernel for it exists, the products after a norm are in int8 instead, with a third of the
//! error. That needs a whole row to find its scale, which only a norm has.

use half::bf16;

use super::compile::Module;
use super::dense::{Dense, Gains, Operands};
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

kernel_arguments! {
    pub(super) struct ToInt8 for to_int8 {
        weights: Ptr<bf16> as "uint2*",
        out: Ptr<i8> as "u32*",
        scales: Ptr<f32>,
    }
}

pub(super) struct Quantiser<'a> {
    queue: &'a Queue,
    measure_rows: Kernel<MeasureRows>,
    to_fp8: Kernel<ToFp8>,
    to_int8: Option<Kernel<ToInt8>>,
}

type CudaNorm = Norm<Buffer<f32>>;

impl<'a> Quantiser<'a> {
    pub fn new(queue: &'a Queue, module: &Module, has_int8: bool) -> Result<Self> {
        Ok(Self {
            queue,
            measure_rows: module.kernel("measure_rows")?,
            to_fp8: module.kernel("to_fp8")?,
            to_int8: has_int8.then(|| module.kernel("to_int8")).transpose()?,
        })
    }

    /// The convolution's last product stays in bf16, since in FP8 it alone would have four times the error
    /// of all the others. So does that of attention, unless int8 has left room for its error.
    pub fn layer(&self, layer: &mut Layer<Dense, Buffer<f32>>) -> Result<()> {
        for module in [&mut layer.first_feed_forward, &mut layer.second_feed_forward] {
            let hidden = self.after_norm(&mut module.expand, &module.norm)?;
            self.round_to_fp8(&mut module.contract, hidden.max(SILU_MIN_MAGNITUDE))?;
        }
        let values = self.after_norm(&mut layer.attention.project, &layer.attention.norm)?;
        if self.to_int8.is_some() {
            // Attention's results are means of its values.
            self.round_to_fp8(&mut layer.attention.output, values)?;
        }
        self.after_norm(&mut layer.convolution.expand, &layer.convolution.norm).map(drop)
    }

    /// Converts a dense layer that follows `norm`, and returns the largest output that it can give.
    fn after_norm(&self, dense: &mut Dense, norm: &CudaNorm) -> Result<f32> {
        let [_, output] = self.measure(dense, Some(norm))?;
        if let Some(kernel) = &self.to_int8 {
            return self.round_to_int8(kernel, dense).map(|()| output);
        }
        let read = |vector| self.queue.download::<f32>(vector, dense.inputs);
        let length = (dense.inputs as f32).sqrt();
        let bounds = read(&norm.gain)?.into_iter().zip(read(&norm.bias)?);
        let input = largest(bounds.map(|(gain, bias)| length * gain.abs() + bias.abs()));
        self.round_to_fp8(dense, input).map(|()| output)
    }

    /// Returns a layer's largest weight, and a bound for its outputs if it follows a `norm`.
    fn measure(&self, dense: &Dense, norm: Option<&CudaNorm>) -> Result<[f32; 2]> {
        let (queue, outputs) = (self.queue, dense.outputs);
        let rows = queue.allocate(outputs)?;
        let arguments = MeasureRows {
            inputs: dense.inputs as u32,
            weights: dense.weights.ptr().cast(),
            bias: dense.bias_f32.ptr(),
            gains: norm.map_or(Ptr::NULL, |norm| norm.gain.ptr()),
            shifts: norm.map_or(Ptr::NULL, |norm| norm.bias.ptr()),
            out: rows.ptr(),
        };
        // SAFETY: the buffers have the layer's dimensions, which are multiples of 64.
        unsafe { queue.launch(&self.measure_rows, Geometry::by_rows(outputs), &arguments)? };
        let rows = queue.download::<[f32; 2]>(&rows, outputs)?;
        Ok([0, 1].map(|field| largest(rows.iter().map(|row| row[field]))))
    }

    fn round_to_fp8(&self, dense: &mut Dense, largest_input: f32) -> Result<()> {
        let ([weight, _], len) = (self.measure(dense, None)?, dense.outputs * dense.inputs);
        let gains = Gains { input: FP8_MAX / largest_input, weights: FP8_MAX / weight };
        let weights = self.queue.allocate(len)?;
        let arguments = ToFp8 {
            groups: len as u32 / 4,
            weights: dense.weights.ptr().cast(),
            gain: gains.weights,
            out: weights.ptr(),
        };
        // SAFETY: both buffers have the layer's dimensions.
        unsafe { self.queue.launch(&self.to_fp8, Geometry::flat(len / 4), &arguments)? };
        (dense.weights, dense.operands) = (weights.into_bytes(), Operands::Fp8(gains));
        Ok(())
    }

    fn round_to_int8(&self, kernel: &Kernel<ToInt8>, dense: &mut Dense) -> Result<()> {
        let (queue, outputs) = (self.queue, dense.outputs);
        let (weights, scales) = (queue.allocate(outputs * dense.inputs)?, queue.allocate(outputs)?);
        let arguments = ToInt8 {
            weights: dense.weights.ptr().cast(),
            out: weights.ptr(),
            scales: scales.ptr(),
        };
        // SAFETY: the buffers have the layer's dimensions, and after a norm its inputs are the width.
        unsafe { queue.launch(kernel, Geometry::by_rows(outputs), &arguments)? };
        (dense.weights, dense.operands) = (weights.into_bytes(), Operands::Int8(scales));
        Ok(())
    }
}

/// Returns the largest value, but never one so near 0 that a gain would overflow.
fn largest(values: impl Iterator<Item = f32>) -> f32 {
    values.fold(1e-6, f32::max)
}
