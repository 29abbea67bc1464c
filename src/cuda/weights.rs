//! Puts a model's weights on the device, as bf16 whatever their stored precision.

use cudarc::driver::CudaFunction;
use half::bf16;

use super::encoder::kernels::FLAT_THREADS;
use super::fp8::Gains;
use super::queue::{Buffer, Geometry, Queue};
use crate::Result;
use crate::model::{DEPTH_GROUP, Int8Weights, Loader, Matrix, ModelFile, Weights};

pub(super) struct Dense {
    pub outputs: usize,
    pub inputs: usize,
    /// `[outputs, inputs]` of bf16, or of FP8.
    pub weights: Buffer,
    pub fp8: Option<Gains>,
    pub bias_bf16: Buffer,
    pub bias_f32: Buffer,
}

pub(super) struct Uploader<'a> {
    pub model: &'a ModelFile,
    pub queue: &'a Queue,
    pub dequantise: CudaFunction,
}

impl Loader for Uploader<'_> {
    type Matrix = Dense;
    type Vector = Buffer;

    fn matrix(&self, name: &str, outputs: usize, inputs: usize) -> Result<Dense> {
        let Matrix { weights, bias, .. } = self.model.matrix(name, outputs, inputs)?;
        let weights = match weights {
            Weights::Int8(weights) => self.dequantised(&weights, outputs, inputs)?,
            Weights::Bf16(weights) => self.queue.upload(&weights)?,
            Weights::F32(weights) => self.queue.upload(&to_bf16(&weights))?,
        };
        let (bias_bf16, bias_f32) =
            (self.queue.upload(&to_bf16(&bias))?, self.queue.upload(&bias)?);
        Ok(Dense { outputs, inputs, weights, fp8: None, bias_bf16, bias_f32 })
    }

    fn vector(&self, name: &str, len: usize) -> Result<Buffer> {
        self.queue.upload(&self.model.tensor::<f32>(name, len)?)
    }
}

impl Uploader<'_> {
    fn dequantised(&self, weights: &Int8Weights, outputs: usize, inputs: usize) -> Result<Buffer> {
        let out = self.queue.allocate::<bf16>(outputs * inputs)?;
        let (panels, scales) =
            (self.queue.upload(&weights.panels)?, self.queue.upload(&weights.scales)?);
        let blocks = (outputs * inputs / DEPTH_GROUP).div_ceil(FLAT_THREADS);
        let arguments =
            [outputs as u64, inputs as u64, panels.address, scales.address, out.address];
        // SAFETY: the model file checked the lengths of both tensors against these dimensions.
        unsafe {
            self.queue.launch(
                &self.dequantise,
                Geometry::new([blocks, 1, 1], FLAT_THREADS),
                &arguments,
            )?
        };
        Ok(out)
    }
}

pub(super) fn to_bf16(values: &[f32]) -> Vec<bf16> {
    values.iter().map(|&value| bf16::from_f32(value)).collect()
}
