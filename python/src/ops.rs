//! `sayso::ops` on other libraries' tensors.

use std::ptr;
use std::sync::Arc;

use half::{bf16, f16};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use sayso::Device;
use sayso::ops::{
    Activations, Array, Beams, CtcBatch, CtcWorkspace, Element, QueuedCtcLoss, Ragged, Sampling,
};

use crate::convert::{InputError, OrRaise};
use crate::dlpack::{DataType, Imported, Place, Tensor};
use crate::process::enter;

/// DLPack's numbers for the kinds of device.
const CPU: i32 = 1;
const CUDA: i32 = 2;

#[pyclass(frozen, module = "sayso._native")]
pub struct Ops(Place);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct CtcChoices {
    blank: u32,
    batch_first: bool,
    needs_gradient: bool,
}

/// All the labels as i64le, how many each item has, and the length of a row if they are padded.
#[derive(FromPyObject)]
struct LabelRows(PyBackedBytes, Vec<usize>, Option<usize>);

/// Evaluates the `body` with the values of a `tensor`, as `f32` or as `f16`.
macro_rules! with_logits {
    ($ops:ident, $tensor:ident, |$values:ident| $body:expr) => {
        if $tensor.data_type == DataType::F16 {
            let $values = $ops.values::<f16>(&$tensor, "logits")?;
            $body
        } else {
            let $values = $ops.floats(&$tensor, "logits")?;
            $body
        }
    };
}

/// Evaluates the `body` with `T` as an integer that is as wide as the values of a `tensor`.
macro_rules! with_bits {
    ($tensor:ident, $body:expr) => {
        with_bits!($tensor, $body, 8 => u8, 16 => u16, 32 => u32, _ => u64)
    };
    ($tensor:ident, $body:expr, $($bits:pat => $type:ty),*) => {
        match $tensor.data_type.bits {
            $($bits => {
                type T = $type;
                $body
            })*
        }
    };
}

#[pymethods]
impl Ops {
    #[new]
    fn new(py: Python, device: [i32; 2]) -> PyResult<Self> {
        enter()?;
        let chosen = match device {
            [CPU, _] => Device::Cpu,
            [CUDA, ordinal] => Device::Cuda(ordinal as usize),
            _ => return Err(InputError::new_err("tensors must be on the CPU or on an NVIDIA GPU")),
        };
        let ops = py.detach(|| sayso::ops::Ops::new(chosen)).or_raise()?;
        Ok(Self(Place { ops, device, stream: None, _owner: None }))
    }

    /// The `owner` must keep the `stream` alive. 1 is the default stream, to DLPack and to CUDA.
    fn on_stream(&self, stream: usize, owner: Py<PyAny>) -> Self {
        // SAFETY: the place keeps the owner, and each result keeps the place.
        let ops = unsafe { self.0.ops.on_stream(ptr::without_provenance_mut(stream)) };
        Self(Place {
            ops,
            device: self.0.device,
            stream: Some(stream),
            _owner: Some(Arc::new(owner)),
        })
    }

    /// Returns each item's loss, and their gradient if it `needs_gradient`.
    fn ctc(
        &self,
        py: Python,
        logits: Imported,
        labels: LabelRows,
        lengths: Vec<usize>,
        choices: CtcChoices,
    ) -> PyResult<(Tensor, Option<Tensor>)> {
        let CtcChoices { blank, batch_first, needs_gradient } = choices;
        let [first, second, classes] = logits.shape[..] else {
            return Err(wrong("logits", "they must have three dimensions"));
        };
        if lengths.len() != if batch_first { first } else { second } {
            return Err(wrong("lengths", "there must be one for each item"));
        }
        let labels = labels.ragged()?;
        let (values, lengths) = (&self.floats(&logits, "logits")?, &lengths[..]);
        let activations = match batch_first {
            true => Activations::BatchMajor { values, lengths },
            false => Activations::TimeMajor { values, lengths },
        };
        let batch = CtcBatch::new(activations, &labels, classes, blank);
        let QueuedCtcLoss { losses, gradient, .. } = self.run(py, |ops| {
            ops.queue_ctc_loss(&batch, &mut CtcWorkspace::default(), needs_gradient)
        })?;
        let gradient = gradient.map(|values| self.tensor(values, DataType::F32, &logits.shape));
        Ok((self.tensor(losses, DataType::F32, &[lengths.len()]), gradient))
    }

    /// Unlike PyTorch's copy to a GPU, this does not wait for the work that is queued.
    fn upload(&self, py: Python, values: Vec<f32>, shape: Vec<usize>) -> PyResult<Tensor> {
        if values.len() != shape.iter().product::<usize>() {
            return Err(wrong("values", "they do not fit the shape"));
        }
        Ok(self.tensor(self.run(py, |ops| ops.upload(&values))?, DataType::F32, &shape))
    }

    fn top_k(&self, py: Python, logits: Imported, k: usize) -> PyResult<[Tensor; 2]> {
        let (&classes, rows) = logits.shape.split_last().ok_or_else(no_classes)?;
        let best = with_logits!(self, logits, |values| self
            .run(py, |ops| ops.top_k(&values, classes, k)))?;
        let shape = [rows, &[k]].concat();
        Ok([
            self.tensor(best.scores, DataType::F32, &shape),
            self.tensor(best.labels, DataType::I32, &shape),
        ])
    }

    fn beam_step(
        &self,
        py: Python,
        logits: Imported,
        scores: Imported,
        k: usize,
        finished: Option<(Imported, u32)>,
        bias: Option<Imported>,
    ) -> PyResult<[Tensor; 3]> {
        let [items, per_item, classes] = logits.shape[..] else {
            return Err(wrong("logits", "they must be [items, beams, classes]"));
        };
        let mut shapes = finished.iter().map(|(mask, _)| &mask.shape).chain([&scores.shape]);
        if shapes.any(|shape| *shape != [items, per_item]) {
            return Err(wrong("scores and finished", "they must be [items, beams]"));
        }
        let scores = self.floats(&scores, "scores")?;
        let mask =
            |(mask, end): &(Imported, u32)| self.values(mask, "finished").map(|mask| (mask, *end));
        let finished = finished.as_ref().map(mask).transpose()?;
        let bias = bias.as_ref().map(|bias| self.floats(bias, "bias")).transpose()?;
        let mut beams = Beams::new(per_item, &scores);
        (beams.finished, beams.bias) =
            (finished.as_ref().map(|(mask, end)| (mask, *end)), bias.as_ref());
        let step = with_logits!(self, logits, |values| self
            .run(py, |ops| ops.beam_step(&values, classes, k, &beams)))?;
        let integers = |values| self.tensor(values, DataType::I32, &[items, k]);
        Ok([
            self.tensor(step.scores, DataType::F32, &[items, k]),
            integers(step.labels),
            integers(step.parents),
        ])
    }

    fn sample(
        &self,
        py: Python,
        logits: Imported,
        seed: u64,
        temperature: f32,
        top_k: Option<usize>,
        top_p: f32,
    ) -> PyResult<Tensor> {
        let (&classes, rows) = logits.shape.split_last().ok_or_else(no_classes)?;
        let mut sampling = Sampling::default();
        (sampling.temperature, sampling.top_k, sampling.top_p) = (temperature, top_k, top_p);
        let labels = with_logits!(self, logits, |values| self
            .run(py, |ops| ops.sample(&values, classes, &sampling, seed)))?;
        Ok(self.tensor(labels, DataType::I32, rows))
    }

    fn pack(&self, py: Python, padded: Imported, lengths: Vec<usize>) -> PyResult<Tensor> {
        let step = match &padded.shape[..] {
            [rows, _, step @ ..] if *rows == lengths.len() => step,
            _ => {
                return Err(wrong(
                    "padded",
                    "it must be [rows, length, ...], with a row for each of the lengths",
                ));
            }
        };
        let width = step.iter().product();
        with_bits!(padded, {
            let values = self.values::<T>(&padded, "padded")?;
            let rows = self.run(py, |ops| ops.pack(&values, &lengths, width))?;
            let shape = [&[lengths.iter().sum()], step].concat();
            Ok(self.tensor(rows.into_values(), padded.data_type, &shape))
        })
    }

    fn unpack(
        &self,
        py: Python,
        packed: Imported,
        lengths: Vec<usize>,
        length: Option<usize>,
        fill: Bound<PyAny>,
    ) -> PyResult<[Tensor; 2]> {
        let step =
            packed.shape.get(1..).ok_or_else(|| wrong("packed", "it must be [steps, ...]"))?;
        let width: usize = step.iter().product();
        let sizes = Vec::from_iter(lengths.iter().map(|steps| steps.saturating_mul(width)));
        let (float, integer) = (fill.extract::<f64>()?, || fill.extract::<i64>());
        let fill = match (packed.data_type.code, packed.data_type.bits) {
            (DataType::FLOAT, 16) => f16::from_f64(float).to_bits().into(),
            (DataType::BRAIN_FLOAT, 16) => bf16::from_f64(float).to_bits().into(),
            (DataType::FLOAT, 32) => (float as f32).to_bits().into(),
            (DataType::FLOAT, 64) => float.to_bits(),
            (DataType::INT | DataType::UNSIGNED, _) => integer()? as u64,
            _ if packed.data_type == DataType::BOOL => (float != 0.0).into(),
            _ => return Err(wrong("packed", "its type is not supported")),
        };
        with_bits!(packed, {
            let rows =
                Ragged::from_lengths(self.values::<T>(&packed, "packed")?, &sizes).or_raise()?;
            let padded = self.run(py, |ops| ops.unpack(&rows, width, length, fill as T))?;
            let steps = [lengths.len(), padded.length];
            let values = self.tensor(padded.values, packed.data_type, &[&steps, step].concat());
            Ok([values, self.tensor(padded.mask, DataType::BOOL, &steps)])
        })
    }
}

impl Ops {
    fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&sayso::ops::Ops) -> sayso::Result<T> + Send,
    ) -> PyResult<T> {
        enter()?;
        py.detach(|| work(&self.0.ops)).or_raise()
    }

    fn values<T: Element>(&self, tensor: &Imported, name: &str) -> PyResult<Array<T>> {
        // SAFETY: each tensor is an argument of a method above, and no such array outlives that call.
        unsafe { tensor.borrow(&self.0, name) }
    }

    fn floats(&self, tensor: &Imported, name: &str) -> PyResult<Array<f32>> {
        if tensor.data_type != DataType::F32 {
            return Err(wrong(name, "their type is not supported; convert them to float32"));
        }
        self.values(tensor, name)
    }

    fn tensor<T: Element>(&self, values: Array<T>, data_type: DataType, shape: &[usize]) -> Tensor {
        Tensor::new(&self.0, values, data_type, shape)
    }
}

impl LabelRows {
    /// The padding is not read, so it may be any number, such as -100.
    fn ragged(&self) -> PyResult<Ragged<u32>> {
        let (mut rest, misfit) =
            (self.0.as_chunks().0, || wrong("label_lengths", "they do not fit the labels"));
        let label = |bytes: &[u8; 8]| {
            u32::try_from(i64::from_le_bytes(*bytes))
                .map_err(|_| wrong("labels", "they must be integers from 0 on"))
        };
        let row = |&count: &usize| {
            let padded = rest.split_off(..self.2.unwrap_or(count)).ok_or_else(misfit)?;
            padded.get(..count).ok_or_else(misfit)?.iter().map(label).collect()
        };
        let rows: Vec<Vec<u32>> = self.1.iter().map(row).collect::<PyResult<_>>()?;
        if rest.is_empty() { Ok(Ragged::from_iter(rows)) } else { Err(misfit()) }
    }
}

fn wrong(name: &str, problem: &str) -> PyErr {
    InputError::new_err(format!("{name}: {problem}"))
}

fn no_classes() -> PyErr {
    wrong("logits", "they must be [..., classes]")
}
