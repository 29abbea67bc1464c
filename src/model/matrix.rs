//! The stored forms of a weight matrix.

use half::bf16;

use super::file::{ModelFile, ModelWriter};
use super::{PANEL_WIDTH, Precision};
use crate::Result;
use crate::support::mapped::Tensor;

/// The inputs that one lane of an integer dot-product instruction sums.
pub(crate) const DEPTH_GROUP: usize = 4;

pub(crate) struct Matrix {
    pub inputs: usize,
    pub weights: Weights,
    pub bias: Tensor<f32>,
}

pub(crate) enum Weights {
    Int8(Int8Weights),
    /// `[outputs, inputs]`
    Bf16(Tensor<bf16>),
    /// `[outputs, inputs]`
    F32(Tensor<f32>),
}

/// Int8 weights in the layout that the CPU reads, so that they are used straight from the mapped
/// file.
pub(crate) struct Int8Weights {
    /// `[outputs / PANEL_WIDTH, inputs / DEPTH_GROUP, PANEL_WIDTH, DEPTH_GROUP]`, from -127 to 127.
    pub panels: Tensor<i8>,
    /// The quantisation scale of each output.
    pub scales: Tensor<f32>,
    /// The sum of each output's weights, which takes an activation's zero point out of a product.
    pub sums: Tensor<i32>,
}

impl ModelFile {
    pub fn matrix(&self, name: &str, outputs: usize, inputs: usize) -> Result<Matrix> {
        let part = |part: &str| format!("{name}.{part}");
        let len = outputs * inputs;
        let weights = if self.has(&part("int8")) {
            Weights::Int8(Int8Weights {
                panels: self.tensor(&part("int8"), len)?,
                scales: self.tensor(&part("scales"), outputs)?,
                sums: self.tensor(&part("sums"), outputs)?,
            })
        } else if self.has(&part("bf16")) {
            Weights::Bf16(self.tensor(&part("bf16"), len)?)
        } else {
            Weights::F32(self.tensor(&part("f32"), len)?)
        };
        Ok(Matrix { inputs, weights, bias: self.tensor(&part("bias"), outputs)? })
    }
}

impl ModelWriter {
    /// `weights` is `[outputs, inputs]`, and `bias` is `[outputs]`.
    pub fn matrix(
        &mut self,
        name: &str,
        precision: Precision,
        weights: &[f32],
        bias: &[f32],
    ) -> Result<()> {
        let part = |part: &str| format!("{name}.{part}");
        let stored = format!("{name}.{precision}");
        match precision {
            Precision::F32 => self.tensor(&stored, weights)?,
            Precision::Bf16 => self
                .tensor(&stored, &weights.iter().map(|&w| bf16::from_f32(w)).collect::<Vec<_>>())?,
            Precision::Int8 => {
                let (panels, scales, sums) = quantise(weights, weights.len() / bias.len());
                self.tensor(&stored, &panels)?;
                self.tensor(&part("scales"), &scales)?;
                self.tensor(&part("sums"), &sums)?;
            }
        }
        self.tensor(&part("bias"), bias)
    }
}

/// Returns the panels, scales and sums of [`Int8Weights`].
fn quantise(weights: &[f32], inputs: usize) -> (Vec<i8>, Vec<f32>, Vec<i32>) {
    let mut panels = vec![0; weights.len()];
    let (mut scales, mut sums) = (Vec::new(), Vec::new());
    for (output, row) in weights.chunks_exact(inputs).enumerate() {
        let scale = row.iter().fold(f32::MIN_POSITIVE, |most, w| most.max(w.abs() / 127.0));
        let steps: Vec<i8> = row.iter().map(|w| (w / scale + 0.5_f32.copysign(*w)) as i8).collect();
        let panel = &mut panels[output / PANEL_WIDTH * PANEL_WIDTH * inputs..];
        let slots = panel.as_chunks_mut::<DEPTH_GROUP>().0[output % PANEL_WIDTH..].iter_mut();
        for (slot, group) in slots.step_by(PANEL_WIDTH).zip(steps.as_chunks().0) {
            *slot = *group;
        }
        scales.push(scale);
        sums.push(steps.iter().map(|&step| i32::from(step)).sum());
    }
    (panels, scales, sums)
}
