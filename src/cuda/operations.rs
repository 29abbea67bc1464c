//! The kernels of [`crate::ops`], and the queue that they run on.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};
use cudarc::driver::CudaFunction;

use super::Gpu;
use super::compile::Program;
use super::queue::{Address, Geometry, Queue};
use crate::Result;

pub(crate) const CTC_THREADS: usize = 128;
pub(crate) const MOST_STRIP_PAIRS: usize = 1024;
pub(crate) const SAMPLE_THREADS: usize = 256;
pub(crate) const PACK_THREADS: usize = 256;
pub(crate) const PACK_UNITS: usize = 8 * PACK_THREADS;

const KERNELS: [&str; 11] = [
    "ctc_normalise",
    "ctc_sweep",
    "ctc_gradient",
    "top_k_f32",
    "top_k_f16",
    "merge_beams",
    "sample_f32",
    "sample_f16",
    "pack",
    "unpack",
    "presence",
];

/// The parameter of `top_k_f32` and `top_k_f16`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct TopK {
    pub logits: Address,
    pub bias: Address,
    pub earned: Address,
    pub finished: Address,
    pub scores: Address,
    pub labels: Address,
    pub classes: u32,
    pub k: u32,
    pub end: u32,
    pub row_stride: u32,
}

pub(crate) struct Operations {
    pub gpu: Gpu,
    pub queue: Queue,
    kernels: HashMap<&'static str, CudaFunction>,
}

pub(super) fn program() -> Program {
    let constants = [
        ("CTC_THREADS", CTC_THREADS),
        ("MOST_STRIP_PAIRS", MOST_STRIP_PAIRS),
        ("SAMPLE_THREADS", SAMPLE_THREADS),
        ("PACK_THREADS", PACK_THREADS),
        ("PACK_UNITS", PACK_UNITS),
    ];
    Program::new(&["ctc.cu", "top_k.cu", "sample.cu", "pack.cu"], &constants, &[])
}

impl Operations {
    pub fn new(gpu: Gpu) -> Result<Self> {
        let module = program().load(&gpu)?;
        let kernels = KERNELS.into_iter().map(|name| Ok((name, module.kernel(name)?)));
        Ok(Self { queue: Queue::new(&gpu)?, kernels: kernels.collect::<Result<_>>()?, gpu })
    }

    /// # Safety
    /// As for [`Queue::launch`].
    pub unsafe fn launch(&self, kernel: &str, geometry: Geometry, arguments: &[u64]) -> Result<()> {
        // SAFETY: the caller vouches for the arguments.
        unsafe { self.queue.launch(&self.kernels[kernel], geometry, arguments) }
    }
}
