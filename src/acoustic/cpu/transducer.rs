//! A transducer's prediction and joint networks on the CPU. The CUDA twins are in
//! `kernels/transducer_networks.cuh`.

use std::sync::Arc;

use rayon::ThreadPool;

use super::linear::{CpuEpilogue, Linear, Quantised};
use super::math::gated;
use super::{CpuEncoder, Isa, MappedWeights};
use crate::Result;
use crate::model::{ModelFile, Tensor, Transducer, TransducerSize};

pub(crate) struct CpuPredictor {
    isa: Isa,
    /// The encoder's thread pool. Callers should run this type's methods in it.
    pub pool: Arc<ThreadPool>,
    pub size: TransducerSize,
    network: Transducer<Linear, Tensor<f32>>,
}

impl CpuPredictor {
    /// Returns `None` if the model is not a transducer.
    pub fn new(model: &ModelFile, encoder: &CpuEncoder) -> Result<Option<Self>> {
        let Some(size) = encoder.size.transducer else { return Ok(None) };
        let network = Transducer::load(&size, encoder.size.labels, &MappedWeights(model))?;
        Ok(Some(Self { isa: encoder.isa, pool: encoder.pool.clone(), size, network }))
    }

    /// Advances each state by its label.
    pub fn predict(&self, states: &mut [(&mut [f32], u32)]) {
        let width = self.size.width;
        for (index, layer) in self.network.layers.iter().enumerate() {
            let mut inputs = Vec::with_capacity(states.len() * 2 * width);
            for (state, label) in states.iter() {
                inputs.extend_from_slice(match index.checked_sub(1) {
                    Some(below) => &state[2 * below * width..][..width],
                    None => &self.network.embedding[*label as usize * width..][..width],
                });
                inputs.extend_from_slice(&state[2 * index * width..][..width]);
            }
            for ((state, _), gates) in
                states.iter_mut().zip(self.apply(layer, &inputs).chunks(4 * width))
            {
                let (output, cell) = state[2 * index * width..][..2 * width].split_at_mut(width);
                self.isa.vectorise(
                    #[inline(always)]
                    || update_cell(gates, output, cell),
                );
            }
        }
        let top = 2 * (self.size.layers - 1) * width;
        let inputs =
            Vec::from_iter(states.iter().flat_map(|(state, _)| &state[top..][..width]).copied());
        let predictions = self.apply(&self.network.prediction, &inputs);
        for ((state, _), prediction) in states.iter_mut().zip(predictions.chunks(width)) {
            state[top + 2 * width..].copy_from_slice(prediction);
        }
    }

    /// Returns the joint network's logits for each pair of a prediction state and an encoder frame.
    pub fn join<'a>(&self, pairs: impl Iterator<Item = (&'a [f32], &'a [f32])>) -> Vec<f32> {
        let sum = |(state, frame): (&'a [f32], &'a [f32])| {
            let prediction = &state[state.len() - self.size.width..];
            prediction.iter().zip(frame).map(|(a, b)| (a + b).max(0.0))
        };
        self.apply(&self.network.joint, &Vec::from_iter(pairs.flat_map(sum)))
    }

    fn apply(&self, linear: &Linear, inputs: &[f32]) -> Vec<f32> {
        let mut outputs = Vec::new();
        if !inputs.is_empty() {
            linear.apply(
                self.isa,
                inputs,
                CpuEpilogue::Store,
                &mut outputs,
                &mut Quantised::default(),
            );
        }
        outputs
    }
}

#[inline(always)]
fn update_cell(gates: &[f32], output: &mut [f32], cell: &mut [f32]) {
    let (tanh, width) = (|x: f32| gated(2.0, 2.0 * x) - 1.0, output.len());
    let [input_gate, forget_gate, cell_gate, output_gate] =
        [0, 1, 2, 3].map(|gate| &gates[gate * width..][..width]);
    for i in 0..width {
        cell[i] = gated(cell[i], forget_gate[i]) + gated(tanh(cell_gate[i]), input_gate[i]);
        output[i] = gated(tanh(cell[i]), output_gate[i]);
    }
}
