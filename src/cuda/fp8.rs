//! Turns dense layers to FP8, whose products take half the time.
//!
//! FP8 is a floating format, so one gain serves a whole tensor. The gain of an input comes from the
//! largest value that the weights before it can give. So nothing saturates, no data is needed to
//! calibrate, and no frame depends on another.

use cudarc::driver::CudaFunction;

use super::WARP;
use super::compile::Module;
use super::encoder::kernels::{FLAT_THREADS, ROWS_PER_BLOCK};
use super::queue::{Buffer, Geometry, Queue};
use super::weights::Dense;
use crate::Result;
use crate::model::{Layer, Norm};

/// Of e4m3.
const LARGEST: f32 = 448.0;
/// SiLU's least value, without its sign.
const SILU_DIP: f32 = 0.28;

/// What the two sides of a product are multiplied by before they are rounded.
#[derive(Clone, Copy)]
pub(super) struct Gains {
    pub input: f32,
    pub weights: f32,
}

impl Gains {
    /// What undoes both.
    pub fn of_sums(self) -> f32 {
        1.0 / (self.input * self.weights)
    }
}

pub(super) struct Converter<'a> {
    queue: &'a Queue,
    measure_rows: CudaFunction,
    to_fp8: CudaFunction,
}

impl<'a> Converter<'a> {
    pub fn new(queue: &'a Queue, module: &Module) -> Result<Self> {
        Ok(Self {
            queue,
            measure_rows: module.kernel("measure_rows")?,
            to_fp8: module.kernel("to_fp8")?,
        })
    }

    /// All its products but the two last ones of attention and the convolution, which are 9% of
    /// the work and whose inputs have no tight bound.
    pub fn layer(&self, layer: &mut Layer<Dense, Buffer>) -> Result<()> {
        for module in [&mut layer.first_feed_forward, &mut layer.second_feed_forward] {
            let hidden = self.after_norm(&mut module.expand, &module.norm)?;
            self.convert(&mut module.contract, hidden.max(SILU_DIP), [0; 2])?;
        }
        self.after_norm(&mut layer.attention.project, &layer.attention.norm)?;
        self.after_norm(&mut layer.convolution.expand, &layer.convolution.norm).map(drop)
    }

    /// Returns the largest output that it can give.
    fn after_norm(&self, dense: &mut Dense, norm: &Norm<Buffer>) -> Result<f32> {
        let read = |vector| self.queue.download::<f32>(vector, dense.inputs);
        let length = (dense.inputs as f32).sqrt();
        let reaches = read(&norm.gain)?.into_iter().zip(read(&norm.bias)?);
        let input = largest(reaches.map(|(gain, bias)| length * gain.abs() + bias.abs()));
        self.convert(dense, input, [norm.gain.address, norm.bias.address])
    }

    fn convert(&self, dense: &mut Dense, largest_input: f32, norm: [u64; 2]) -> Result<f32> {
        let (&mut Dense { outputs, inputs, .. }, queue) = (&mut *dense, self.queue);
        let (rows, weights) =
            (queue.allocate::<[f32; 2]>(outputs)?, queue.allocate::<u8>(outputs * inputs)?);
        let geometry = Geometry::new([outputs / ROWS_PER_BLOCK, 1, 1], ROWS_PER_BLOCK * WARP);
        let (from, bias) = (dense.weights.address, dense.bias_f32.address);
        let arguments = [inputs as u64, from, bias, norm[0], norm[1], rows.address];
        // SAFETY: the buffers have the layer's dimensions, which are multiples of 64.
        unsafe { queue.launch(&self.measure_rows, geometry, &arguments)? };
        let rows = queue.download::<[f32; 2]>(&rows, outputs)?;
        let [weight, output] = [0, 1].map(|field| largest(rows.iter().map(|row| row[field])));

        let (gains, groups) = (
            Gains { input: LARGEST / largest_input, weights: LARGEST / weight },
            outputs * inputs / 4,
        );
        let geometry = Geometry::new([groups.div_ceil(FLAT_THREADS), 1, 1], FLAT_THREADS);
        let arguments = [groups as u64, from, gains.weights.to_bits().into(), weights.address];
        // SAFETY: as above.
        unsafe { queue.launch(&self.to_fp8, geometry, &arguments)? };
        (dense.weights, dense.fp8) = (weights, Some(gains));
        Ok(output)
    }
}

/// Never so near 0 that a gain would overflow.
fn largest(values: impl Iterator<Item = f32>) -> f32 {
    values.fold(1e-6, f32::max)
}
