//! Puts a model's weights on the device, as bf16 whatever their stored precision.

use std::cell::{Cell, RefCell};

use half::bf16;

use super::bulk_upload::BulkUpload;
use super::launch::{Kernel, kernel_arguments};
use super::{Buffer, Geometry, Ptr, Queue};
use crate::Result;
use crate::model::{DEPTH_GROUP, Int8Weights, Loader, Matrix, ModelFile, VoiceProjection, Weights};

/// A dense layer on the device.
pub(super) struct Dense {
    pub outputs: usize,
    pub inputs: usize,
    /// The weights, `[outputs, inputs]`.
    pub weights: Buffer<u8>,
    pub operands: Operands,
    pub bias_bf16: Buffer<bf16>,
    pub bias_f32: Buffer<f32>,
}

/// The type of a layer's weights, and of its input.
pub(super) enum Operands {
    Bf16,
    Fp8(Gains),
    /// Both are written by `kernels/row.cuh`. This has the scale of each row of the weights.
    Int8(Buffer<f32>),
}

/// The factors that scale a product's two operands before they are rounded to FP8.
#[derive(Clone, Copy)]
pub(super) struct Gains {
    pub input: f32,
    pub weights: f32,
}

impl Dense {
    pub fn of_voices(
        queue: &Queue,
        VoiceProjection { weights, bias, .. }: &VoiceProjection,
    ) -> Result<Self> {
        Ok(Self {
            outputs: bias.len(),
            inputs: weights.len() / bias.len(),
            weights: queue.upload(weights)?.into_bytes(),
            operands: Operands::Bf16,
            bias_bf16: queue.upload(&to_bf16(bias))?,
            bias_f32: queue.upload(bias)?,
        })
    }

    pub fn fp8(&self) -> Option<Gains> {
        if let Operands::Fp8(gains) = self.operands { Some(gains) } else { None }
    }

    /// Returns the gain for the kernel that writes its input, or 0 unless it takes FP8.
    pub fn fp8_gain(&self) -> f32 {
        self.fp8().map_or(0.0, |gains| gains.input)
    }
}

impl Gains {
    /// Returns the factor that removes both gains from the product.
    pub fn output_scale(self) -> f32 {
        1.0 / (self.input * self.weights)
    }
}

kernel_arguments! {
    pub(super) struct Dequantise for dequantise {
        outputs: u32,
        inputs: u32,
        panels: Ptr<i8> as "char4*",
        scales: Ptr<f32>,
        out: Ptr<bf16> as "uint2*",
    }
}

pub(super) struct Uploader<'a> {
    pub model: &'a ModelFile,
    pub queue: &'a Queue,
    pub dequantise: Kernel<Dequantise>,
    /// The size of the matrices uploaded so far. Vectors are too small to count.
    pub bytes: Cell<usize>,
    /// The matrices that are stored in bf16. None may be used before this has run.
    pub bulk: RefCell<BulkUpload>,
}

impl Loader for Uploader<'_> {
    type Matrix = Dense;
    type Vector = Buffer<f32>;

    fn matrix(&self, name: &str, outputs: usize, inputs: usize) -> Result<Dense> {
        let Matrix { weights, bias, .. } = self.model.matrix(name, outputs, inputs)?;
        let weights = match weights {
            Weights::Int8(weights) => self.dequantised(&weights, outputs, inputs)?,
            Weights::Bf16(weights) => self.bulk.borrow_mut().add(self.queue, weights)?,
            Weights::F32(weights) => self.queue.upload(&to_bf16(&weights))?,
        };
        let (bias_bf16, bias_f32) =
            (self.queue.upload(&to_bf16(&bias))?, self.queue.upload(&bias)?);
        self.bytes.update(|bytes| bytes + outputs * inputs * size_of::<bf16>());
        Ok(Dense {
            outputs,
            inputs,
            weights: weights.into_bytes(),
            operands: Operands::Bf16,
            bias_bf16,
            bias_f32,
        })
    }

    fn vector(&self, name: &str, len: usize) -> Result<Buffer<f32>> {
        self.queue.upload(&self.model.tensor::<f32>(name, len)?)
    }
}

impl Uploader<'_> {
    fn dequantised(
        &self,
        weights: &Int8Weights,
        outputs: usize,
        inputs: usize,
    ) -> Result<Buffer<bf16>> {
        let out = self.queue.allocate::<bf16>(outputs * inputs)?;
        let (panels, scales) =
            (self.queue.upload(&weights.panels)?, self.queue.upload(&weights.scales)?);
        let arguments = Dequantise {
            outputs: outputs as u32,
            inputs: inputs as u32,
            panels: panels.ptr(),
            scales: scales.ptr(),
            out: out.ptr(),
        };
        let geometry = Geometry::flat(outputs * inputs / DEPTH_GROUP);
        // SAFETY: the model file checked the lengths of both tensors against these dimensions.
        unsafe { self.queue.launch(&self.dequantise, geometry, &arguments)? };
        Ok(out)
    }
}

pub(super) fn to_bf16(values: &[f32]) -> Vec<bf16> {
    values.iter().map(|&value| bf16::from_f32(value)).collect()
}
